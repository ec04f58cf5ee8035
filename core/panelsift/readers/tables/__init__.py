"""From rows of cells to a table with a header and numbers."""
