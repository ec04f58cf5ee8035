"""Random streams that depend on the seed and their purpose alone, never on who computes them."""

import zlib

import numpy as np


def stream(seed: int, purpose: str, *numbers: int) -> np.random.Generator:
    """The generator for, say, repeat 7 of the splits: `stream(seed, "split", 7)`."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(zlib.crc32(purpose.encode()), *numbers)))
