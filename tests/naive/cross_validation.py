"""Recomputes a cross-validation from its published splits, one training set at a time."""

from itertools import combinations

import numpy as np
import pandas as pd
from sklearn.feature_selection import f_classif

from tests.science.chains import FittedChain


def preprocessed_splits(experiment, classes=None):
    """For each split: its repeat, and the standardised training and test samples, indexed by class and subject."""
    dataset, spec = experiment.dataset, experiment.spec
    subjects = dataset.annotations[spec.subject] if spec.subject else dataset.samples
    index = pd.MultiIndex.from_arrays([dataset.annotations[spec.label.column], subjects], names=["label", "subject"])
    compared = index.isin(classes or experiment.result.classes, level="label")
    for split in experiment.tables["splits"].rows():
        tested = np.isin(dataset.samples, split["test"])
        steps = FittedChain(spec.preprocessing, dataset.values[compared & ~tested])
        table = pd.DataFrame(steps.apply(dataset.values), index, np.array(dataset.features)[steps.kept])
        yield split["repeat"], table[compared & ~tested], table[compared & tested]


def labels(table):
    return table.index.get_level_values("label").to_numpy()


def by_f(training, groups=None):
    means = training.groupby(["label", "subject"]).mean()
    return means.columns[np.argsort(-f_classif(means, [(groups or {}).get(n, n) for n in labels(means)])[0])].tolist()


def pairwise_union(training):
    rankings = [
        by_f(training[np.isin(labels(training), pair)]) for pair in combinations(np.unique(labels(training)), 2)
    ]
    chosen = []
    for turn in range(training.shape[1]):
        chosen.append(next(name for name in rankings[turn % len(rankings)] if name not in chosen))
    return chosen


def calls(twin, training, test, features):
    classes, y = np.unique(labels(training), return_inverse=True)
    return classes[twin(training[features].to_numpy(), y, test[features].to_numpy()).argmax(axis=1)]
