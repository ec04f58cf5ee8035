"""The best features by their F statistic, handed to classifiers: a cross-validation's grid, and a cascade of such."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, cycle
from typing import Literal

import numpy as np

from panelsift.base.schema import Floats, Ints
from panelsift.base.work import Work
from panelsift.learners import Classifier
from panelsift.models.model import Predictor, Stage
from panelsift.models.recipe import Fit, Fold, Part, Recipe, Record
from panelsift.outcomes import INCONCLUSIVE
from panelsift.preprocessing.training import Preprocessor
from panelsift.selection.problem import design_of, features_of

Selection = Literal["anova", "pairwise_union"]


@dataclass(frozen=True, eq=False)
class TopFeatures(Recipe):
    """Ranks the features once. A variant for each classifier and each of the ascending `counts` of the best."""

    classes: list[str]
    # The groups of those classes that it tells apart.
    between: list[list[str]]
    classifiers: list[Classifier]
    counts: Ints
    selection: Selection
    seed: int

    @cached_property
    def group_of(self) -> Ints:
        """For each class its group, or -1 for one that takes no part."""
        groups = {name: number for number, group in enumerate(self.between) for name in group}
        return np.array([groups.get(name, -1) for name in self.classes])

    @cached_property
    def _takes_all(self) -> bool:
        return bool((self.group_of >= 0).all())

    def fit(self, fold: Fold) -> list[Fit]:
        groups = self.group_of[fold.outcome.strata]
        chosen, fits = fold.training.preprocessor.usable[self._choose(fold, self.group_of[fold.outcomes.strata])], []
        for classifier in self.classifiers:
            for count in self.counts:
                columns = np.r_[fold.study.covariates, chosen[:count]]
                scaled, features = fold.training.scaled(np.sort(columns)), [fold.study.names[one] for one in columns]
                x = scaled.x[np.ix_(groups >= 0, np.searchsorted(scaled.columns, columns))]
                fitted = classifier.fit(x, groups[groups >= 0], len(self.between), self.seed)
                stage = Stage.model_validate({"features": features, "between": self.between, "classifier": fitted})
                fits.append(Fit.of(fold, scaled, fitted).changed(stages=[stage]))
        return fits

    def held_out(self, fold: Fold, part: Part) -> Record:
        """Fits nested counts at once. Calls are of groups, `values` rises with the second, and `chosen` is one row."""
        from panelsift.kernels.selection import standardized

        training, preprocessor = fold.training, fold.training.preprocessor
        groups, covariates = self.group_of[fold.outcomes.strata], preprocessor.study.covariates
        usable, chosen = preprocessor.usable, self._choose(fold, groups)
        columns, widths = chosen, self.counts
        if len(covariates):
            columns, widths = np.r_[np.searchsorted(usable, covariates), chosen], widths + len(covariates)
        x, unseen = standardized(_complete(fold), columns, int(widths[-1]), training.rows, fold.held_out)
        groups = groups[training.rows]
        if not self._takes_all:
            x, groups = x[groups >= 0], groups[groups >= 0]
        found = [each.held_out(x, groups, len(self.between), self.seed, unseen, widths) for each in self.classifiers]
        calls, scores = found[0] if len(found) == 1 else map(np.concatenate, zip(*found, strict=True))
        # Under permuted labels or in an inner split the filter may leave too few, and those are not reported.
        ranking = usable[chosen] if len(chosen) == self.counts[-1] else np.full(self.counts[-1], -1)
        return Record(scores[:, :, None], calls, ranking[None], _NO_MERIT)

    def work(self, fold: Fold) -> Work:
        preprocessor, n_groups, counts = fold.training.preprocessor, len(self.between), self.counts.tolist()
        n_trained = int((self.group_of[fold.outcome.strata] >= 0).sum())
        n_rankings = n_groups - 1 if self.selection == "pairwise_union" else 1
        n_values = len(fold.study) * len(preprocessor.usable)
        ranking = Work(calls=50, values=30 * len(preprocessor.usable) + 0.4 * n_values) * n_rankings
        filling = Work() if preprocessor.complete is not None else Work(calls=300, values=8 * n_values)
        adjusting = preprocessor.work() if len(fold.study.covariates) else Work()
        fitting = sum((each.held_out_work(n_trained, counts, n_groups) for each in self.classifiers), Work())
        return (
            ranking
            + filling
            + adjusting
            + preprocessor.normalizing(n_values)
            + fitting
            + Work(values=3 * n_trained * counts[-1])
        )

    def _choose(self, fold: Fold, groups: Ints) -> Ints:
        """The best of the usable columns, best first. A subject's samples of one class count once."""
        from panelsift.kernels.selection import group_means, ranking_keys

        training, count = fold.training, int(self.counts[-1])
        preprocessor, passed = training.preprocessor, training.passing()
        if len(preprocessor.study.covariates):
            first, values = training.once(design_of).first, training.once(features_of).x
            rows, groups, places = np.arange(len(first)), groups[training.rows[first]], np.flatnonzero(passed)
            passed = ~np.isin(training.everything.columns, fold.study.covariates)
        else:
            (first, unit_of), values, rows, places = preprocessor.units, _complete(fold), training.rows, None
            if len(first) < len(unit_of):
                is_shared = values is preprocessor.complete
                values = preprocessor.once(_unit_means) if is_shared else group_means(values, unit_of, len(first))
                rows, groups = np.unique(unit_of[rows]), groups[first]

        def ranking(labels: Ints) -> Ints:
            keys = ranking_keys(values, rows, labels, len(self.between), passed)
            keys.sort()
            best = keys[:count] & 0xFFFFFFFF
            return best if places is None else places[best]

        if self.selection == "anova" or len(self.between) == 2:
            return ranking(groups)
        pairs = combinations(range(len(self.between)), 2)
        rankings = [ranking(np.where((groups == a) | (groups == b), groups, -1)) for a, b in pairs]
        chosen: dict[int, None] = {}
        for turn in cycle([iter(own.tolist()) for own in rankings]):
            if len(chosen) == len(rankings[0]):
                break
            chosen[next(column for column in turn if column not in chosen)] = None
        return np.array(list(chosen), dtype=np.int64)


_NO_MERIT = np.empty((0, 0))


@dataclass(frozen=True, eq=False)
class Cascade(Recipe):
    """A tree of stages of one variant each. Its record has a row for each stage, and a last one for the whole."""

    stages: list[TopFeatures]

    def fit(self, fold: Fold) -> list[Fit]:
        fits = [stage.fit(fold)[0] for stage in self.stages]
        stages: list[Stage] = [fit.predictor.stages[0] for fit in fits]
        scaled = fold.training.scaled(np.unique(np.concatenate([fit.scaled.columns for fit in fits])))
        features = [fold.study.names[column] for column in scaled.columns]
        return [
            Fit(
                fold.training, scaled, Predictor(classes=fold.classes, features=features, stages=stages, threshold=None)
            )
        ]

    def held_out(self, fold: Fold, part: Part) -> Record:
        records = [stage.held_out(fold, part) for stage in self.stages]
        calls = [record.calls[0] for record in records]
        # The whole has a score only where its one stage sets the second class against the first.
        rising = {(0, 1): 1, (1, 0): -1}.get(tuple(self.stages[0].group_of.tolist()), np.nan)
        values = [*(record.values[0] for record in records), rising * records[0].values[0]]
        chosen = np.hstack([record.chosen for record in records])
        return Record(np.array(values), np.array([*calls, self._route(calls)]), chosen, _NO_MERIT)

    def work(self, fold: Fold) -> Work:
        return sum((stage.work(fold) + Work(calls=60) for stage in self.stages), Work())

    def _route(self, calls: list[Ints], at: int = 0) -> Ints:
        """The class that each sample ends at, given what every stage would say of it."""
        final = np.full(calls[at].shape, INCONCLUSIVE)
        for group in range(len(self.stages[at].between)):
            inside = self.stages[at].group_of == group
            below = [number for number, stage in enumerate(self.stages) if np.array_equal(stage.group_of >= 0, inside)]
            final = np.where(calls[at] == group, self._route(calls, below[0]) if below else inside.argmax(), final)
        return final


def _complete(fold: Fold) -> Floats:
    complete = fold.training.preprocessor.complete
    return fold.training.filled if complete is None else complete


def _unit_means(preprocessor: Preprocessor) -> Floats:
    from panelsift.kernels.selection import group_means

    first, unit_of = preprocessor.units
    assert preprocessor.complete is not None
    return group_means(preprocessor.complete, unit_of, len(first))
