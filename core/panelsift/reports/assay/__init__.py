"""The assay sheet: what a lab needs to take a locked panel over."""
