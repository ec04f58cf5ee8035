"""Compiled numerical loops: arrays in, arrays out."""
