"""Splits and permutations whose unit is the subject."""
