"""The AUC of many panels at once, with half credit for ties."""

import numpy as np
from numpy.typing import NDArray

from panelsift.base.schema import Bools, Floats, Ints
from panelsift.kernels.jit import kernel

Scores = NDArray[np.float32]

_LANES = 64
# Counting pairs is vectorised but quadratic. Past this many pairs a sample, sorting is faster.
_MOST_PAIRS_A_SAMPLE = 100


def panel_aucs(scores: Scores, positive: Bools) -> Floats:
    """`scores` has a row a panel and a column a sample."""
    positives, negatives = np.flatnonzero(positive), np.flatnonzero(~positive)
    n_pairs = len(positives) * len(negatives)
    if n_pairs <= _MOST_PAIRS_A_SAMPLE * len(positive):
        half_wins = _count_pairs(np.ascontiguousarray(scores), positives, negatives)
    else:
        half_wins = _merge_sorted(*(np.sort(scores.take(side, axis=1), axis=1) for side in (positives, negatives)))
    return half_wins / (2 * n_pairs)


@kernel
def _count_pairs(scores: Scores, positives: Ints, negatives: Ints) -> Ints:
    """A panel in each vector lane."""
    half_wins = np.empty(len(scores), dtype=np.int64)
    # Rows come in fours and twos. Nothing is above or equal to the NaN that pads them.
    highs = np.full(((len(positives) + 3) // 4 * 4, _LANES), np.nan, dtype=np.float32)
    lows = np.full(((len(negatives) + 1) // 2 * 2, _LANES), np.nan, dtype=np.float32)
    counts = np.empty(_LANES, dtype=np.int32)
    for start in range(0, len(scores), _LANES):
        width = min(_LANES, len(scores) - start)
        rows = scores[start : start + width]
        for block, samples in ((highs, positives), (lows, negatives)):
            for place in range(len(samples)):
                sample = np.uint64(samples[place])  # unsigned, which spares numba its test for a negative index
                for lane in range(width):
                    block[place, lane] = rows[lane, sample]
        counts[:] = 0
        for four in range(len(highs) // 4):
            for two in range(len(lows) // 2):
                i, j = np.uint32(4 * four), np.uint32(2 * two)
                for lane in range(width):
                    count = counts[lane]
                    for high in (highs[i, lane], highs[i + 1, lane], highs[i + 2, lane], highs[i + 3, lane]):
                        for low in (lows[j, lane], lows[j + 1, lane]):
                            count = np.int32(count + (high > low) + (high >= low))
                    counts[lane] = count
        for lane in range(width):
            half_wins[start + lane] = counts[lane]
    return half_wins


@kernel
def _merge_sorted(positives: Scores, negatives: Scores) -> Ints:
    half_wins = np.zeros(len(positives), dtype=np.int64)
    for panel in range(len(positives)):
        lows = negatives[panel]
        below, not_above, total = 0, 0, 0
        for high in positives[panel]:
            while below < len(lows) and lows[below] < high:
                below += 1
            not_above = max(not_above, below)
            while not_above < len(lows) and lows[not_above] <= high:
                not_above += 1
            total += below + not_above
        half_wins[panel] = total
    return half_wins
