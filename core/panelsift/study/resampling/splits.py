"""Which samples each split trains on and holds out, and what their overlap does to an interval."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from panelsift.base.schema import Bools, Floats, Ints
from panelsift.base.table import Table
from panelsift.study.study import Study

# Splits share their training samples, and so their luck. With Nadeau and Bengio's (2003) own weight of 1, intervals on
# noise cover too seldom. benchmarks/honesty.py checks this one.
OVERLAP = 2.0


@dataclass(frozen=True, eq=False)
class Splits:
    # A row a split, repeat after repeat, and a column a sample.
    held_out: Bools
    training: Bools
    repeats: int = 1
    # The one split's model is the model that is reported.
    is_test_set: bool = False

    @classmethod
    def of_folds(cls, folds: Ints) -> Self:
        """From each sample's fold, a row a repeat."""
        held_out = (folds[:, None] == np.unique(folds)[:, None]).reshape(-1, folds.shape[1])
        return cls(held_out, ~held_out, len(folds))

    def __len__(self) -> int:
        return len(self.held_out)

    @property
    def _share(self) -> float:
        return float(self.held_out.sum() / (self.held_out | self.training).sum())

    @property
    def inflation(self) -> float:
        """The variance of a mean over the splits, as a multiple of that of one independent call on each sample."""
        return 1.0 if self.is_test_set else 1 / (self._share * len(self)) + OVERLAP / (1 - self._share)

    @property
    def optimism(self) -> float:
        """By how much the reported model has more samples to learn from."""
        return 1.0 if self.is_test_set else 1 / (1 - self._share)

    def of_samples(self, which: Ints) -> Self:
        return replace(self, held_out=self.held_out.take(which, axis=1), training=self.training.take(which, axis=1))

    def among(self, members: Bools) -> Self:
        """The same splits in a larger study, of which they were drawn for the `members`."""
        sides = np.zeros((2, len(self), len(members)), dtype=bool)
        sides[:, :, members] = self.held_out, self.training
        return replace(self, held_out=sides[0], training=sides[1])

    def followed_by(self, held_out: Bools, training: Bools) -> Self:
        return replace(
            self, held_out=np.vstack([self.held_out, held_out]), training=np.vstack([self.training, training])
        )

    def by_repeat(self, by_split: Floats | Ints) -> Floats:
        """Adds up the folds of each repeat."""
        return by_split.reshape(self.repeats, -1).sum(axis=1, dtype=np.float64)

    def repeat_and_fold(self, numbers: Ints) -> dict[str, Ints]:
        return dict(zip(("repeat", "fold"), np.divmod(numbers, len(self) // self.repeats), strict=True))

    def table(self, study: Study) -> Table:
        """Rows shaped like `SplitRow`."""
        sizes = self.held_out.sum(axis=1)
        test = np.full((len(self), sizes.max()), -1, dtype=np.int32)
        test[np.arange(sizes.max()) < sizes[:, None]] = np.nonzero(self.held_out)[1]
        return Table({**self.repeat_and_fold(np.arange(len(self))), "test": test}, {"test": study.samples})


@dataclass(frozen=True)
class Scheme(ABC):
    """A way to split a study. All the samples of a subject stay on one side."""

    # The field of a spec that asks for it.
    field: ClassVar[str]
    repeats: int
    # Names the random stream.
    purpose: str
    # The whole name of `field`, such as "nested.by".
    option: str

    @abstractmethod
    def splits(self, study: Study, strata: Ints, seed: int) -> Splits:
        """Each stratum gets its share of both sides, as far as the scheme allows."""
