"""Preprocesses and ranks the features anew in each training set.

The steps are those of `fit_preprocessing`. Here, what depends on no other sample is worked out only once.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, cycle
from typing import Literal, cast

import numpy as np

from panelsift.base.groups import subject_cells
from panelsift.base.schema import Bools, Floats, Ints
from panelsift.preprocessing import Preprocessing
from panelsift.preprocessing.fitted import detected, detections_needed, fill_values, shifts_levels
from panelsift.preprocessing.transforms import Profiles, Transform
from panelsift.study.study import Study
from panelsift.validation.resampling import Splits

Selection = Literal["anova", "pairwise_union"]


@dataclass(slots=True)
class Fold:
    """All samples as one training set sees them. Columns are those of `Folds.columns`."""

    training: Ints
    held_out: Ints
    passed_filter: Bools
    # Imputed, but not standardised.
    values: Floats
    # What the ranking reads: the mean of each subject's samples of one class, and one of those samples.
    unit_values: Floats
    unit_samples: Ints
    training_units: Ints

    def choose(self, y: Ints, n_classes: int, count: int, selection: Selection) -> Ints:
        """The best columns, best first. Samples whose `y` is negative have no say."""
        labels = y[self.unit_samples]
        if selection == "anova" or n_classes == 2:
            return self._ranking(labels, n_classes, count)
        pairs = combinations(range(n_classes), 2)
        rankings = [
            self._ranking(np.where((labels == a) | (labels == b), labels, -1), n_classes, count) for a, b in pairs
        ]
        chosen: dict[int, None] = {}
        for ranking in cycle([iter(ranking.tolist()) for ranking in rankings]):
            if len(chosen) == len(rankings[0]):
                break
            chosen[next(column for column in ranking if column not in chosen)] = None
        return np.array(list(chosen), dtype=np.int64)

    def standardized(self, columns: Ints, width: int) -> tuple[Floats, Floats]:
        """The training and the held-out samples. Under permuted labels, the filter may leave fewer than `width`."""
        from panelsift.kernels.selection import standardized

        return standardized(self.values, columns, width, self.training, self.held_out)

    def _ranking(self, labels: Ints, n_classes: int, count: int) -> Ints:
        from panelsift.kernels.selection import ranking_keys

        keys = ranking_keys(self.unit_values, self.training_units, labels, n_classes, self.passed_filter)
        keys.sort()
        return keys[:count] & 0xFFFFFFFF


class Folds:
    """Makes the `Fold` of any training set with as many subjects as those of the splits."""

    def __init__(self, study: Study, spec: Preprocessing, splits: Splits) -> None:
        self.study, self.spec, self.splits = study, spec, splits
        firsts = np.unique(study.subjects, return_index=True)[1]
        fewest_subjects = (~splits.with_inner[:, firsts]).sum(axis=1).min()
        smallest = int(np.sort(np.bincount(study.subjects))[:fewest_subjects].sum())
        seen = detected(spec, study.values)
        totals = seen.sum(axis=0)
        # Columns that no training set could keep are dropped now, and only the doubtful ones are counted in each.
        self.columns = np.flatnonzero(totals >= detections_needed(spec, smallest))
        absences = len(study) - totals[self.columns]
        self._doubtful = np.flatnonzero(smallest - absences < detections_needed(spec, smallest))
        self._seen = seen.take(self.columns[self._doubtful], axis=1).astype(np.float32)
        self._profiles = Profiles(study.values, cast(Transform, spec.transform), spec.normalize)
        self._incomplete = bool(absences.any())
        self._unit_samples, self._unit_of = subject_cells(study.strata, study.subjects)
        if len(self._unit_samples) == len(study):
            self._unit_samples = np.arange(len(study))

    def passing(self, training: Bools) -> Bools:
        """For each training set, which columns pass the presence filter."""
        passed = np.ones((len(training), len(self.columns)), dtype=bool)
        needed = detections_needed(self.spec, training.sum(axis=1, keepdims=True))
        passed[:, self._doubtful] = training.astype(np.float32) @ self._seen >= needed
        return passed

    def each(self, held_out: Bools) -> Iterator[Fold]:
        return self._each(~held_out, held_out)

    def whole(self) -> Fold:
        """Trains on every sample, and predicts those same samples."""
        everyone = np.ones((1, len(self.study.strata)), dtype=bool)
        return next(self._each(everyone, everyone))

    def seconds(self) -> tuple[float, float]:
        """Roughly what it costs to set up, and then to preprocess and rank for one training set."""
        normalizing = {"none": 0.0, "quantile": 1.2e-8}.get(self.spec.normalize, 6e-9)
        imputing = 1.4e-8 if self._incomplete and np.isnan(self.study.values).any() else 0.0
        each = 5e-5 + len(self.columns) * (3e-8 + len(self.study.strata) * (4e-10 + normalizing + imputing))
        setup = 4e-3 + len(self.study.features) * (8e-7 + len(self.study.strata) * (2.2e-8 + 3 * normalizing))
        return setup, each + 1e-4 * bool(normalizing + imputing)

    def _each(self, training: Bools, held_out: Bools) -> Iterator[Fold]:
        size = max(1, 2**18 // max(len(self.columns), len(self.study.strata)))
        for start in range(0, len(training), size):
            trained = training[start : start + size]
            sides = trained, held_out[start : start + size], trained[:, self._unit_samples]
            members = ([mask.nonzero()[0] for mask in side] for side in sides)
            for rows, tested, units, passed in zip(*members, self.passing(trained), strict=True):
                yield Fold(rows, tested, passed, *(self._fixed or self._learned(rows)), self._unit_samples, units)

    @cached_property
    def _transformed(self) -> Floats:
        return self._profiles.normalized(np.empty(0), False, self.columns)

    @cached_property
    def _fixed(self) -> tuple[Floats, Floats] | None:
        """The values, where there is nothing for a training set to learn about them."""
        if self.spec.normalize != "none" or np.isnan(self._transformed).any():
            return None
        return self._transformed, self._unit_means(self._transformed)

    @cached_property
    def _logged(self) -> bool:
        return shifts_levels(self.spec, self.study.values, bool(self.study.dataset.logged))

    def _learned(self, training: Ints) -> tuple[Floats, Floats]:
        if self.spec.normalize == "none":
            values = self._transformed
        else:
            values = self._profiles.normalized(self._profiles.reference(training), self._logged, self.columns)
        missing = np.isnan(values)
        if len(gappy := np.flatnonzero(missing.any(axis=0))):
            fill, by_minimum = np.zeros(values.shape[1]), np.array(self.spec.impute == "minimum")
            # A few hundred columns at a time, to stay in the cache.
            for block in np.array_split(gappy, -(-len(gappy) * len(values) // 65_536)):
                fill[block] = fill_values(values.take(block, axis=1)[training], by_minimum)
            values = np.where(missing, fill, values)
        return values, self._unit_means(values)

    def _unit_means(self, values: Floats) -> Floats:
        if len(self._unit_samples) == len(values):
            return values
        from panelsift.kernels.selection import group_means

        return group_means(values, self._unit_of, len(self._unit_samples))
