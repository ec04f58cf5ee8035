"""What cross-validations and cascades share."""
