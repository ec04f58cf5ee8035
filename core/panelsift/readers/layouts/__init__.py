"""Plain tables: where the samples lie, and which columns are measurements."""
