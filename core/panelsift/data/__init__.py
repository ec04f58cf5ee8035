"""Datasets and gene sets, as they are once read."""
