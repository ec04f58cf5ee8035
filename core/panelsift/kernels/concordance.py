"""Counts the pairs behind Harrell's C-index, for each sample, in n log n steps."""

import numpy as np

from panelsift.base.schema import Bools, Floats, Ints
from panelsift.kernels.jit import kernel


@kernel
def count_pairs(ranks: Ints, stages: Ints, event: Bools) -> tuple[Floats, Floats]:
    """Each sample's concordant and comparable pairs. A pair is comparable if its earlier stage ends in an event.

    Samples come in ascending order of `stages`. `ranks` number the distinct scores from 0; a tie counts half.
    """
    n = len(ranks)
    concordant, comparable = np.zeros(n), np.zeros(n)
    # Forwards, each sample meets the earlier events. Backwards, each event meets the later samples.
    for forwards in (True, False):
        tree, added, total = np.zeros(n + 2), 0, 0
        for step in range(n):
            sample = step if forwards else n - 1 - step
            while stages[other := added if forwards else n - 1 - added] != stages[sample]:
                if event[other] or not forwards:
                    place = ranks[other] + 1
                    total += 1
                    while place <= n:
                        tree[place] += 1
                        place += place & -place
                added += 1
            if forwards or event[sample]:
                lower = (_count_below(tree, ranks[sample]) + _count_below(tree, ranks[sample] + 1)) / 2
                concordant[sample] += total - lower if forwards else lower
                comparable[sample] += total
    return concordant, comparable


@kernel
def _count_below(tree: Floats, rank: int) -> float:
    count = 0.0
    while rank:
        count += tree[rank]
        rank -= rank & -rank
    return count
