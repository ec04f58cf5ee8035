"""The steps in their order. A new step is one file, and an entry in `SCALES` and `AnyStep`."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from panelsift.base.schema import Floats, Ints, Schema, StoredFloats
from panelsift.preprocessing.impute import Impute
from panelsift.preprocessing.ranks import RankScale
from panelsift.preprocessing.soft_clip import SoftClip
from panelsift.preprocessing.standardize import Standardize
from panelsift.preprocessing.step import Context, Step
from panelsift.preprocessing.transforms import Normalization, Profiles, Transform

Scale = Literal["standard", "rank", "soft_clip"]
# What follows imputing and standardising.
SCALES: dict[Scale, list[type[Step]]] = {"standard": [], "rank": [RankScale], "soft_clip": [SoftClip]}
AnyStep = SoftClip


class Measurement(Schema):
    """Puts each sample on the training scale by itself. Missing values stay missing."""

    transform: Transform
    normalize: Normalization
    logged: bool
    reference: StoredFloats

    def apply(self, raw: Floats, n_markers: int, columns: Ints) -> Floats:
        """Some columns of `raw`. Those after the first `n_markers` are clinical, and are left as they are."""
        measured, is_marker = raw.take(columns, axis=1), columns < n_markers
        profiles = Profiles(raw[:, :n_markers], self.transform, self.normalize)
        measured[:, is_marker] = profiles.normalized(self.reference, self.logged, columns[is_marker])
        return measured


@dataclass(frozen=True, eq=False)
class Chain:
    """Turns measured values into complete, scaled ones."""

    steps: list[Step]

    @classmethod
    def fit(cls, measured: Floats, scale: Scale, context: Context) -> tuple[Self, Floats]:
        """The chain, and the training values after it. It may overwrite `measured`."""
        steps: list[Step] = []
        kinds: list[type[Step]] = [Impute, Standardize, *SCALES[scale]]
        for kind in kinds:
            step, measured = kind.fit(measured, context)
            steps.append(step)
        return cls(steps), measured

    def apply(self, measured: Floats) -> Floats:
        for step in self.steps:
            measured = step.apply(measured)
        return np.ascontiguousarray(measured)

    def narrowed(self, positions: Ints) -> Self:
        return replace(self, steps=[step.narrowed(positions) for step in self.steps])

    def joined(self, others: list[Self]) -> Self:
        by_step = zip(self.steps, *(other.steps for other in others), strict=True)
        return replace(self, steps=[first.joined(rest) for first, *rest in by_step])
