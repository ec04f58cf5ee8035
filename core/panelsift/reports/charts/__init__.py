"""A chart is its numbers, as a schema, and a method that draws them. Only `svg` imports matplotlib when loaded."""
