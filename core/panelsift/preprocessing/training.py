"""Fits the steps to any training set of a study. What depends on no other sample is worked out only once."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeVar, cast

import numpy as np

from panelsift.base.groups import evenly_spaced, subject_cells
from panelsift.base.schema import Bools, Floats, Ints
from panelsift.base.work import Work
from panelsift.preprocessing.chain import Chain, Measurement, Scale
from panelsift.preprocessing.impute import Impute, share_of_random_gaps
from panelsift.preprocessing.spec import Preprocessing, inspected, looks_linear
from panelsift.preprocessing.step import Context
from panelsift.preprocessing.transforms import Profiles, Transform, transformed
from panelsift.study.study import Study

Found = TypeVar("Found")

# A larger table is held in single precision where every feature is read at once. A panel's own values never are.
_MOST_DOUBLES = 4_000_000
# The default recipe works in single precision anyway, so it gains from this much sooner.
_MOST_CLIPPED_DOUBLES = 200_000
# Values are taken in blocks of about this many, whose temporaries stay in the cache.
_BLOCK = 1 << 17
# So many features show whether gaps fall at random.
_WITNESSES = 300


class Memo:
    """Lets the recipes of one fold share what they compute."""

    @cached_property
    def _found(self) -> dict[Hashable, Any]:
        return {}

    def once(self, function: Callable[..., Found], *arguments: Hashable) -> Found:
        """`function(self, *arguments)`, computed the first time that it is asked for."""
        if (key := (function, *arguments)) not in self._found:
            self._found[key] = function(self, *arguments)
        return self._found[key]

    def forget(self) -> None:
        """What was found may refer back to this, and would then hold its large arrays until a garbage collection."""
        self._found.clear()


class Presence(NamedTuple):
    """What the presence filter can say before it knows the training set."""

    # The columns that some training set could keep. The masks have an entry for each.
    usable: Ints
    forced: Bools
    certain: Bools
    certain_or_forced: Bools
    # Places among the usable columns, and in which samples each was detected.
    doubtful: Ints
    seen: Bools


@dataclass(eq=False)
class Preprocessor(Memo):
    """Takes a resolved spec. Reads no label."""

    study: Study
    spec: Preprocessing
    scale: Scale = "standard"
    # Features that pass the presence filter whatever they hold; and how many others must, of `allowed` if it is given.
    always: Ints = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    fewest_features: int = 0
    allowed: Ints | None = None
    # No training set has fewer samples, so features that none could keep are dropped at once.
    fewest_samples: int = 0
    # For a permutation test: whose markers each sample takes, once the covariates' part is set aside.
    donors: Ints | None = None

    def training_set(self, rows: Ints) -> "TrainingSet":
        return TrainingSet(self, rows)

    @property
    def is_large(self) -> bool:
        most = _MOST_CLIPPED_DOUBLES if self.scale == "soft_clip" else _MOST_DOUBLES
        return len(self.study) * len(self.study.names) > most

    @cached_property
    def profiles(self) -> Profiles:
        return Profiles(self.study.raw(), cast(Transform, self.spec.transform), self.spec.normalize)

    @cached_property
    def logged(self) -> bool:
        """Whether normalisation meets logarithms, and so must subtract."""
        subtracts = self.spec.transform == "none" and self.spec.normalize in ("median", "quantile")
        return subtracts and (bool(self.study.dataset.logged) or not looks_linear(inspected(self.study)))

    @cached_property
    def _table(self) -> tuple[Floats, Bools, Bools]:
        """Every column before normalisation, where a feature was detected, and which samples are too low for logs."""
        study, lowest = self.study, {"log2": 0.0, "log1p": -1.0}.get(self.spec.transform, -np.inf)
        values = np.empty((len(study), len(study.names)), np.float32 if self.is_large else np.float64)
        seen, has_zeros = np.empty(values.shape, dtype=bool), np.empty(len(study), dtype=bool)
        step = max(1, _BLOCK // values.shape[1])
        for rows in (slice(start, start + step) for start in range(0, len(study), step)):
            raw = study.raw(rows, slice(None))
            seen[rows] = (raw > lowest) & (raw != 0) & (raw < np.inf)
            has_zeros[rows] = (raw[:, : len(study.features)] <= lowest).any(axis=1)
            values[rows] = self._transformed(raw, np.arange(values.shape[1]))
        return cast(Floats, values), seen if self.donors is None else seen[self.donors], has_zeros

    def measured(self, reference: Floats, columns: Ints | None = None) -> Floats:
        """Of every sample, transformed and normalised. The whole table is shared, and must not be changed."""
        n_features = len(self.study.features)
        if self.donors is not None:
            whole = self.once(_with_markers_permuted, tuple(reference.tolist()))
        elif self.spec.normalize != "none":
            columns = np.arange(len(self.study.names)) if columns is None else columns
            values = self.profiles.normalized(reference, self.logged, columns.clip(max=n_features - 1))
            values[:, columns >= n_features] = self.study.raw(columns=columns[columns >= n_features])
            return values
        elif columns is not None and self.is_large:
            return self._transformed(self.study.raw(columns=columns), columns)
        else:
            whole = self._table[0]
        return whole if columns is None else whole.take(columns, axis=1).astype(np.float64, copy=False)

    def _transformed(self, raw: Floats, columns: Ints) -> Floats:
        values, is_clinical = (
            transformed(raw, cast(Transform, self.spec.transform)),
            columns >= len(self.study.features),
        )
        values[:, is_clinical] = raw[:, is_clinical]
        return values

    def detections_needed(self, n_samples: int) -> float:
        return max(1.0, (self.spec.min_present or 0.0) * n_samples - 1e-9)

    @cached_property
    def presence(self) -> Presence:
        seen, study = self._table[1], self.study
        totals, forced = seen.sum(axis=0, dtype=np.int32), np.arange(len(study.names)) >= len(study.features)
        forced[self.always], forced[study.covariates] = True, True
        least = self.detections_needed(self.fewest_samples) if self.fewest_samples else 0
        usable = np.flatnonzero(forced | (totals >= least))
        certain = self.fewest_samples - (len(study) - totals[usable]) >= max(least, 1)
        doubtful = np.flatnonzero(~certain)
        seen = seen if len(doubtful) == len(totals) else seen.take(usable[doubtful], axis=1)
        return Presence(usable, forced[usable], certain, certain | forced[usable], doubtful, seen)

    @property
    def usable(self) -> Ints:
        return self.presence.usable

    @cached_property
    def complete(self) -> Floats | None:
        """The usable columns, where a training set has nothing to learn about them before they are scaled."""
        if self.spec.normalize != "none":
            return None
        values = self.measured(np.empty(0))
        values = values if len(self.usable) == values.shape[1] else values.take(self.usable, axis=1)
        return None if np.isnan(values.sum()) else values

    @cached_property
    def units(self) -> tuple[Ints, Ints]:
        """A unit is a subject's samples with one outcome: each unit's first sample, and each sample's unit."""
        first, unit_of = subject_cells(self.study.outcome.distinct(), self.study.subjects)
        return (first, unit_of) if len(first) < len(unit_of) else (np.arange(len(first)),) * 2

    def work(self, n_columns: int | None = None) -> Work:
        """Of fitting the chain to every feature, or to some."""
        n_values = len(self.study) * (len(self.study.names) if n_columns is None else n_columns)
        passes = {"standard": 6, "soft_clip": 12, "rank": 25}[self.scale] / (2 if self.is_large else 1)
        return Work(calls=250, values=passes * n_values) + self.normalizing(n_values)

    def normalizing(self, n_values: int) -> Work:
        return Work(values={"none": 0, "quantile": 10}.get(self.spec.normalize, 5) * n_values)

    def set_up(self) -> Work:
        """What each process does once, which includes loading the dataset."""
        n_values = len(self.study) * len(self.study.names)
        return Work(calls=2000 + 2 * len(self.study) + len(self.study.names), values=20 * n_values) + self.normalizing(
            3 * n_values
        )

    def memory_bytes(self) -> int:
        """The dataset, and three tables in the making."""
        each = 4 if self.is_large and self.spec.normalize == "none" else 8 if self.spec.normalize == "none" else 16
        return self.study.dataset.values.nbytes + (3 * each + 1) * len(self.study) * len(self.study.names)


def _with_markers_permuted(preprocessor: Preprocessor, reference: tuple[float, ...]) -> Floats:
    """Each marker keeps what the covariates explain of it, and takes the rest from another sample."""
    values = replace(preprocessor, donors=None).measured(np.array(reference))
    known, columns = preprocessor.study.covariates, np.arange(values.shape[1])
    complete = Impute.fit(values.copy(), Context("median", columns < 0))[1]
    design = np.column_stack([np.ones(len(values)), complete[:, known]]).astype(values.dtype)
    explained = design @ (np.linalg.pinv(design) @ complete)
    permuted = explained + (values - explained)[preprocessor.donors]
    permuted[:, known] = values[:, known]
    return permuted


@dataclass(frozen=True, eq=False)
class Scaled:
    """Some columns of the study, and their training values after a chain that was fitted to those alone."""

    columns: Ints
    chain: Chain
    x: Floats
    # Of every sample and perhaps more columns, among which these are at `places`.
    measured: Floats
    places: Ints

    def apply(self, rows: Ints) -> Floats:
        height = max(1, _BLOCK // len(self.places))
        x = np.empty((len(rows), len(self.places)), self.measured.dtype)
        for block in (slice(start, start + height) for start in range(0, len(rows), height)):
            x[block] = self.chain.apply(self.measured[rows[block]].take(self.places, axis=1))
        return x

    def narrowed(self, positions: Ints) -> Self:
        x = self.x.take(positions, axis=1).astype(np.float64, copy=False)
        return type(self)(
            self.columns[positions], self.chain.narrowed(positions), x, self.measured, self.places[positions]
        )


@dataclass(eq=False)
class TrainingSet(Memo):
    """All that is learned from some samples without their labels, each part when it is first needed."""

    preprocessor: Preprocessor
    rows: Ints
    # An inner fold fills gaps as the fold round it does.
    outer: "TrainingSet | None" = None

    @cached_property
    def reference(self) -> Floats:
        return (
            np.empty(0)
            if self.preprocessor.spec.normalize == "none"
            else self.preprocessor.profiles.reference(self.rows)
        )

    @property
    def measurement(self) -> Measurement:
        spec, logged = self.preprocessor.spec, self.preprocessor.logged
        return Measurement(transform=spec.transform, normalize=spec.normalize, logged=logged, reference=self.reference)

    @cached_property
    def random_gaps(self) -> float:
        """The share of gaps under which `impute: auto` gives a feature its median."""
        preprocessor = self.preprocessor
        if self.outer:
            return self.outer.random_gaps
        if preprocessor.spec.impute != "auto" or preprocessor.study.dataset.below_limit:
            return 0.0
        values, _, has_zeros = preprocessor._table
        # A zero among intensities says that nothing was detected.
        if has_zeros[self.rows].any():
            return 0.0
        columns = self.detected()
        return share_of_random_gaps(values.take(columns[evenly_spaced(len(columns), _WITNESSES)], axis=1)[self.rows])

    def detected(self) -> Ints:
        """The features that pass the presence filter on their own merit."""
        presence = self.preprocessor.presence
        passed = presence.usable[self._marked(presence.certain)]
        return passed[passed < len(self.preprocessor.study.features)]

    def passing(self) -> Bools:
        """Which of the usable columns pass the presence filter, or are let through."""
        preprocessor, presence = self.preprocessor, self.preprocessor.presence
        passed = self._marked(presence.certain_or_forced)
        if preprocessor.fewest_features:
            wanted = ~presence.forced
            if preprocessor.allowed is not None:
                wanted &= np.isin(presence.usable, preprocessor.allowed)
            if (passed & wanted).sum() < preprocessor.fewest_features:
                # A fold must always give a panel, so the features that it detected most often fill up.
                order = presence.doubtful[np.argsort(-presence.seen[self.rows].sum(axis=0), kind="stable")]
                passed[order[wanted[order]][: preprocessor.fewest_features]] = True
        return passed

    def _marked(self, already: Bools) -> Bools:
        from panelsift.kernels.selection import mark_frequent

        presence, marks = self.preprocessor.presence, already.copy()
        needed = self.preprocessor.detections_needed(len(self.rows))
        mark_frequent(presence.seen, self.rows, needed, presence.doubtful, marks)
        return marks

    def context(self, columns: Ints) -> Context:
        study, spec = self.preprocessor.study, self.preprocessor.spec
        is_log2 = spec.transform == "log2" or bool(study.dataset.logged)
        fill = "low" if spec.impute == "auto" else spec.impute
        return Context(fill, columns >= len(study.features), is_log2, self.random_gaps)

    def scaled(self, columns: Ints) -> Scaled:
        measured = self.preprocessor.measured(self.reference, columns)
        chain, x = Chain.fit(measured[self.rows], self.preprocessor.scale, self.context(columns))
        return Scaled(columns, chain, x, measured, np.arange(len(columns)))

    @cached_property
    def everything(self) -> Scaled:
        """Every column that passes the filter."""
        columns, measured = self.preprocessor.usable[self.passing()], self.preprocessor.measured(self.reference)
        x, chains = np.empty((len(self.rows), len(columns)), measured.dtype), []
        for block, values in self._blocks(measured, columns):
            chain, x[:, block] = Chain.fit(values, self.preprocessor.scale, self.context(columns[block]))
            chains.append(chain)
        return Scaled(columns, chains[0].joined(chains[1:]), x, measured, columns)

    @cached_property
    def filled(self) -> Floats:
        """The usable columns of every sample, imputed and not scaled."""
        columns, measured = self.preprocessor.usable, self.preprocessor.measured(self.reference)
        first, *rest = (Impute.fit(x, self.context(columns[block]))[0] for block, x in self._blocks(measured, columns))
        return first.joined(rest).apply(
            measured if len(columns) == measured.shape[1] else measured.take(columns, axis=1)
        )

    def _blocks(self, measured: Floats, columns: Ints) -> Iterator[tuple[slice, Floats]]:
        """The training rows, a few columns at a time."""
        width = max(128, _BLOCK // len(self.rows))
        for block in (slice(start, start + width) for start in range(0, len(columns), width)):
            first, last = columns[block][[0, -1]]
            values = measured[self.rows, first : last + 1]
            yield (
                block,
                values if values.shape[1] == len(columns[block]) else values.take(columns[block] - first, axis=1),
            )
