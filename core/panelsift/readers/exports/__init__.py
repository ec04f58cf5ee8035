"""The exports of search engines and assay vendors."""
