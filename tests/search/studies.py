"""Small studies and specs that the search's tests share."""

from dataclasses import replace

import numpy as np

import panelsift
from panelsift.simulation import simulate_study

LABEL = {"column": "diagnosis", "positive": "cancer"}
SPLIT = {"column": "study", "train": ["A"], "validation": ["C"], "test": ["B"]}
RANKS = {"rank_by": "separation"}
PAPER = {
    "preprocessing": {"transform": "log2", "normalize": "quantile"},
    "classifier": {"name": "neural_net", "hidden": 3, "epochs": 100},
    "rank_by": "validation_auc",
}


def small_study(seed=0, missing=0.0, **options):
    dataset = simulate_study({"A": 40, "B": 40, "C": 20}, **{"n_features": 40, "n_markers": 3, "seed": seed} | options)
    gaps = np.random.default_rng(seed).random(dataset.values.shape) < missing
    return replace(dataset, values=np.where(gaps, np.nan, dataset.values))


def search(dataset, **options):
    defaults = {"kind": "panel_search", "label": LABEL, "split": SPLIT, "candidates": {"count": 10}, "panel_size": 3}
    defaults["nested"] = {"repeats": 1}
    return panelsift.run(defaults | options, dataset)


def rows_of(dataset, *cohorts):
    return np.flatnonzero(np.isin(dataset.annotations["study"], cohorts))


def is_cancer(dataset):
    return np.array(dataset.annotations["diagnosis"]) == "cancer"


def annotated(dataset, **columns):
    return replace(dataset, annotations=dataset.annotations | {k: [str(x) for x in v] for k, v in columns.items()})


def reordered(dataset, rows, columns=None):
    columns = np.arange(len(dataset.features)) if columns is None else columns
    return replace(
        dataset,
        values=dataset.values[np.ix_(rows, columns)],
        samples=[f"{dataset.samples[row]}{'x' * list(rows[:i]).count(row)}" for i, row in enumerate(rows)],
        features=[dataset.features[column] for column in columns],
        annotations={name: [column[row] for row in rows] for name, column in dataset.annotations.items()},
    )


def warning_codes(experiment):
    return {warning.code for warning in experiment.result.warnings}
