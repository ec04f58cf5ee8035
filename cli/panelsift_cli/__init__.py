"""The `panelsift` command."""
