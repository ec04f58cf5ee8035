"""Judges recipes on samples that they have not seen."""
