"""Scored panels of one size, and how the best of them are kept in bounded memory."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from panelsift.base.schema import Floats, Ints


class Ranking(NamedTuple):
    # Combination numbers, whose order is that of the feature names.
    number: Ints
    score: Floats
    # Breaks ties, lower first: the held-out log loss, or minus the squared distance.
    loss: Floats
    # NaN where not computed.
    cv_auc: Floats
    validation_auc: Floats

    def take(self, which: Ints | slice) -> Self:
        return type(self)._make(column[which] for column in self)

    def contenders(self, count: int) -> Self:
        """The best `count`, in no particular order."""
        if len(self.number) <= count:
            return self
        floor = np.partition(self.score, -count)[-count]
        above, level = np.flatnonzero(self.score > floor), np.flatnonzero(self.score == floor)
        level = level[np.lexsort((self.number[level], self.loss[level]))]
        return self.take(np.r_[above, level[: count - len(above)]])

    def ordered(self) -> Self:
        """Best first: by score, then loss, then names."""
        # Unstable sorts that end in one of unique integers are much faster than one lexsort.
        count, by_number = len(self.number), np.argsort(self.number, kind="stable")
        scores, losses = (np.unique(column, return_inverse=True)[1] for column in (-self.score, self.loss))
        key = (scores * count + losses)[by_number] * count + np.arange(count)
        return self.take(by_number[np.sort(key) % count])


def best_of(rankings: Iterable[Ranking], count: int) -> Ranking:
    """The best `count` of them all, in no particular order."""
    held: list[Ranking] = []
    for ranking in rankings:
        held.append(ranking)
        if sum(len(part.number) for part in held) > 2 * count:
            held = [joined(held).contenders(count)]
    return joined(held).contenders(count)


def joined(rankings: list[Ranking]) -> Ranking:
    return Ranking._make(np.concatenate(columns) for columns in zip(*rankings, strict=True))
