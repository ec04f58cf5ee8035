"""Sample sheets, and who each sample came from."""
