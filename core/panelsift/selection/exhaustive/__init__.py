"""Tries every panel of some candidates."""
