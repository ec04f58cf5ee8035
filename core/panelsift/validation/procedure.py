"""What is done in each split, and how it is run over true and permuted labels."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from panelsift.base.arrays import Arrays
from panelsift.base.randomness import stream
from panelsift.base.schema import Floats, Ints
from panelsift.base.shards import Shard, ranges
from panelsift.learners import Classifier
from panelsift.models.locking import lock_model
from panelsift.models.model import Model, Stage
from panelsift.outcomes.metrics import auc
from panelsift.study.splits import counterparts, permuted_labels
from panelsift.validation.folds import Fold, Folds, Selection
from panelsift.validation.resampling import Splits
from panelsift.validation.summary import accuracy_by_repeat


class Trial(NamedTuple):
    """One split's outcome. `calls` and `scores` have a row a cell and a column a held-out sample."""

    chosen: Ints
    calls: Ints
    scores: Floats


@dataclass(frozen=True, eq=False)
class Step:
    """Ranks the features once, and fits each classifier to each number of the best."""

    classes: list[str]
    # The groups of those classes that it tells apart.
    between: list[list[str]]
    classifiers: list[Classifier]
    widths: Ints
    selection: Selection
    seed: int

    @cached_property
    def group_of(self) -> Ints:
        """For each class its group, or -1 for one that takes no part."""
        groups = {name: number for number, group in enumerate(self.between) for name in group}
        return np.array([groups.get(name, -1) for name in self.classes])

    def run(self, fold: Fold, y: Ints) -> Trial:
        groups, width = self.group_of[y], int(self.widths[-1])
        chosen = fold.choose(groups, len(self.between), width, self.selection)
        x, unseen = fold.standardized(chosen, width)
        labels = groups[fold.training]
        if -1 in self.group_of.tolist():
            x, labels = x[labels >= 0], labels[labels >= 0]
        found = [
            each.held_out(x, labels, len(self.between), self.seed, unseen, self.widths) for each in self.classifiers
        ]
        return Trial(chosen, *(found[0] if len(found) == 1 else map(np.concatenate, zip(*found, strict=True))))

    def record(self, folds: Folds, fold: Fold) -> Arrays:
        """What the summary needs of one split. Splits join along the last axis."""
        if len(fold.held_out):
            chosen, calls, scores = self.run(fold, folds.study.strata)
        else:  # an inner split may hold no sample of a small pair of classes
            calls = np.empty((len(self.classifiers) * len(self.widths), 0), dtype=np.int64)
            chosen, scores = np.empty(0, dtype=np.int64), np.empty(calls.shape)
        # Only an inner split can have too few features, and what it chose is not reported.
        chosen = np.resize(chosen, self.widths[-1])
        truth = self.group_of[folds.study.strata[fold.held_out]]
        areas = [auc(row, truth[truth >= 0] == 1) for row in scores[:, truth >= 0]] if len(self.between) == 2 else []
        return {"chosen": folds.columns[chosen, None], "calls": calls.astype(np.int8), "auc": np.array(areas)[:, None]}

    def seconds(self, folds: Folds) -> float:
        """Roughly what one split costs, beyond its preprocessing."""
        trained = (~folds.splits.held_out[0] & (self.group_of[folds.study.strata] >= 0)).sum()
        n_groups, widths = len(self.between), self.widths.tolist()
        rankings = n_groups - 1 if self.selection == "pairwise_union" else 0
        choosing = rankings * (1e-5 * n_groups + 3e-10 * trained * len(folds.columns)) + 3e-9 * trained * widths[-1]
        return float(choosing + sum(each.held_out_seconds(trained, widths, n_groups) for each in self.classifiers))


def shards_of(count: int, seconds_each: float, setup: float) -> tuple[list[Shard], float]:
    """Shards long enough to be worth their `setup`, and what they all cost."""
    least = int(min(4 * setup / seconds_each, count / 2)) + 1
    shards = ranges(count, seconds_each)
    if shards[0]["stop"] < least:
        shards = ranges(count, seconds_each, multiple=least)
    return shards, count * (seconds_each + 5e-5) + len(shards) * setup


def joined(records: Iterable[Arrays]) -> Arrays:
    listed = list(records)
    return {name: np.concatenate([record[name] for record in listed], axis=-1) for name in listed[0]}


def permuted_accuracies(folds: Folds, classify: Callable[[Fold, Ints], Ints], seed: int, numbers: range) -> Floats:
    """The accuracy of each cell (columns) under each permutation (rows). Number 0 is the true labels.

    The splits move with the labels. Were they kept, only the true labels would enjoy stratified splits, and noise
    would look significant too often.
    """
    study, splits = folds.study, folds.splits
    by_subject = splits.held_out[:, np.unique(study.subjects, return_index=True)[1]]

    def draw(number: int) -> tuple[Ints, Splits]:
        if not number:
            return study.strata, splits
        y = permuted_labels(study.strata, study.subjects, study.batches, stream(seed, "permutation", number))
        places = counterparts(study.strata, y, study.subjects)[study.subjects]
        return y, replace(splits, held_out=by_subject.take(places, axis=1))

    accuracies = []
    # Each stage takes a batch of permutations, since the fits evict NumPy's code from the cache.
    size = max(1, 500 // len(splits))
    for start in range(0, len(numbers), size):
        drawn = [draw(number) for number in numbers[start : start + size]]
        upcoming = folds.each(np.vstack([own.held_out for _, own in drawn]))
        calls = [[classify(fold, y) for fold in islice(upcoming, len(splits))] for y, _ in drawn]
        for by_split, (y, own) in zip(calls, drawn, strict=True):
            accuracies.append(accuracy_by_repeat(np.concatenate(by_split, axis=1), y, own).mean(axis=1))
    return np.array(accuracies)


def lock_steps(folds: Folds, steps: list[Step]) -> Model:
    """Fit steps of one classifier and one width each to all the samples."""
    study, whole = folds.study, folds.whole()
    fitted, measured = study.fit_preprocessing(folds.spec)
    stages = []
    for step in steps:
        groups = step.group_of[study.strata]
        columns = folds.columns[whole.choose(groups, len(step.between), int(step.widths[0]), step.selection)]
        positions = np.searchsorted(fitted.kept, columns)
        x = fitted.narrowed(positions).standardize(measured[:, positions])
        classifier = step.classifiers[0].fit(x[groups >= 0], groups[groups >= 0], len(step.between), step.seed)
        features = [study.features[column] for column in columns]
        stages.append(Stage.model_validate({"features": features, "between": step.between, "classifier": classifier}))
    return lock_model(study, fitted, stages)
