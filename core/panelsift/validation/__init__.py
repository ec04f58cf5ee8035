"""The resampling engine behind cross-validation, the cascade and their permutation tests."""
