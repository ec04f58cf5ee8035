"""Statistics that know nothing of experiments."""
