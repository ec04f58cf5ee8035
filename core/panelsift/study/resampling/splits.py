"""Which samples each split trains on and holds out, and what their overlap does to an interval."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from panelsift.base.schema import Bools, Floats, Ints
from panelsift.base.table import Table
from panelsift.study.study import Study

# Both are variances, as multiples of a test set's, and benchmarks/honesty.py derives them.
# Splits share their training samples, so repeats cannot average all of the error away (Nadeau and Bengio 2003).
OVERLAP = 1.75
# The reported model also learns from the share that a split held out, and may find markers that the splits missed.
LUCK = 30.0


def allowances(share: float, n_splits: int, overlap: float = OVERLAP, luck: float = LUCK) -> tuple[float, float]:
    """The `inflation` and the `optimism` of so many splits, each of which holds out this share of the samples."""
    inflation = 1 / (share * n_splits) + overlap
    return inflation, float(np.sqrt(1 + luck * share / inflation))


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
    def share(self) -> float:
        return float(self.held_out.sum() / (self.held_out | self.training).sum())

    @property
    def inflation(self) -> float:
        """The variance of a mean over the splits, as a multiple of that of one independent call on each sample."""
        return 1.0 if self.is_test_set else allowances(self.share, len(self))[0]

    @property
    def optimism(self) -> float:
        """How many times further an interval reaches up than down."""
        return 1.0 if self.is_test_set else allowances(self.share, len(self))[1]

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
