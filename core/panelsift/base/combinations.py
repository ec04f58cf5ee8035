"""Combinations by number, in lexicographic order, so that a range of them needs no list of the others."""

from functools import lru_cache
from math import comb

import numpy as np

from panelsift.base.schema import Ints


def unrank(numbers: Ints, n: int, size: int) -> Ints:
    """A row for each number: that combination of `size` out of `n`, ascending."""
    # Counting from the end turns lexicographic order into the combinatorial number system.
    total = comb(n, size)
    remainder = total - 1 - numbers
    members = np.empty((len(numbers), size), dtype=np.int64)
    for position, counts in enumerate(_binomials(n, size)):
        if total <= 4 * len(numbers):  # a table of every answer is then cheaper than searching
            digit = np.repeat(np.arange(n), np.diff(counts, append=total)).take(remainder)
        else:
            digit = np.searchsorted(counts, remainder, side="right") - 1
        remainder = remainder - counts.take(digit)
        members[:, position] = n - 1 - digit
    return members


def rank(members: Ints, n: int) -> Ints:
    """The number of each ascending row."""
    size = members.shape[1]
    return comb(n, size) - 1 - _binomials(n, size)[np.arange(size), n - 1 - members].sum(axis=1)


@lru_cache(maxsize=32)
def _binomials(n: int, size: int) -> Ints:
    """C(digit, size - position). Entries past the count of combinations are never chosen, so they are capped."""
    cap = comb(n, size)
    rows = [[min(comb(digit, size - position), cap) for digit in range(n)] for position in range(size)]
    return np.array(rows, dtype=np.int64).reshape(size, n)
