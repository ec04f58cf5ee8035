"""What every step offers that treats each column by itself."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Literal, NamedTuple, Self

import numpy as np

from panelsift.base.groups import scattered
from panelsift.base.schema import Bools, Floats, Ints, Schema
from panelsift.preprocessing.transforms import medians_of_sorted

Fill = Literal["low", "minimum", "median"]

# The median of more samples than this is no steadier to any purpose.
_MOST_SORTED = 1000


class Context(NamedTuple):
    """What a step may know beside the values."""

    fill: Fill
    is_clinical: Bools
    is_log2: bool = False
    # A feature with a smaller share of gaps than this lost them by chance, and gets its median whatever `fill` says.
    random_gaps: float = 0.0


class Step(Schema):
    """Its array fields have an entry for each column, and as JSON they are all that it needs."""

    @classmethod
    @abstractmethod
    def fit(cls, x: Floats, context: Context) -> tuple[Self, Floats]:
        """The step, and the training values after it. It may overwrite x."""

    @abstractmethod
    def apply(self, x: Floats) -> Floats:
        """No row depends on another."""

    def narrowed(self, positions: Ints) -> Self:
        return self.model_copy(update={name: value[positions] for name, value in self if name != "type"})

    def joined(self, others: Sequence[Self]) -> Self:
        """With the same step of further columns."""
        names = (name for name, _ in self if name != "type")
        return self.model_copy(update={n: np.concatenate([getattr(one, n) for one in (self, *others)]) for n in names})


def column_medians(x: Floats, wanted: Bools | None = None) -> Floats:
    """Of the values that are present."""
    rows = x if len(x) <= _MOST_SORTED else x[scattered(len(x), _MOST_SORTED)]
    ascending = np.array((rows if wanted is None or wanted.all() else rows.compress(wanted, axis=1)).T, order="C")
    ascending.sort(axis=1)
    return medians_of_sorted(ascending)
