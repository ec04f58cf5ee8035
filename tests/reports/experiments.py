"""One small experiment of every kind, on a study whose names are as awkward as users' names get."""

from dataclasses import replace
from functools import cache

import numpy as np

import panelsift
from panelsift.audit.merge import merge_datasets
from panelsift.readers.gene_sets import read_gene_sets
from panelsift.reports import Experiment
from panelsift.simulation import simulate_study

MARKUP = "<img src=x>"
DOLLARS = r"$a_{$\frac"
QUOTES = '"it\'s" &amp; </svg>'
GROUP = ";".join(f"A0A024QZ{number:02d}" for number in range(40))
FOREIGN = "\u86cb\u767d\x0b\u03b2"
ILL, WELL = "<b>ill</b>", "_$well$"
DATASET_NAME = '<script>alert("x")</script>'

LABEL = {"column": "diagnosis", "positive": ILL}
SURVIVAL = {"type": "survival", "time": "months", "event": "status"}
NUMBER = {"type": "continuous", "column": "<u>score"}
CLINICAL = ["age", "sex"]
STAGES = [
    {"between": [[ILL], ["early", WELL]], "n_features": 3, "classifier": {"name": "lda"}},
    {"between": [["early"], [WELL]], "n_features": 2, "classifier": {"name": "lda"}},
]
SEARCH = {
    "kind": "panel_search",
    "label": LABEL,
    "split": {"column": "cohort", "train": ["A"], "validation": ["$C$"], "test": ["<i>B"]},
    "candidates": {"count": 8},
}
GRID = {"kind": "cross_validation", "classifiers": [{"name": "lda"}, {"name": "knn", "k": 3}, {"name": "knn", "k": 5}]}
GRID |= {"feature_counts": [5, 2], "resampling": {"repeats": 6}}
SPECS = {
    "search": SEARCH | {"name": QUOTES, "prevalence": 0.02},
    "network": SEARCH | {"classifier": {"name": "neural_net"}, "preprocessing": {"normalize": "quantile"}},
    "nested": {"kind": "panel_search", "label": {"column": "stage"}, "candidates": {"count": 5}, "panel_size": [1, 2]},
    "grid": GRID | {"label": LABEL},
    "pairs": GRID | {"label": {"column": "stage"}, "pairwise": True},
    "cascade": {"kind": "cascade", "label": {"column": "stage"}, "stages": STAGES, "resampling": {"folds": 3}},
    "differential": {"kind": "differential", "label": LABEL, "batch": "cohort"},
    "permutation": {"kind": "permutation_test", "permutations": 30},
    "enrichment": {"kind": "enrichment"},
    "evaluation": {"kind": "model_evaluation", "label": LABEL, "where": {"cohort": ["<i>B"]}},
}


def cohort(seed, n_features, size=42):
    study = simulate_study({"s": size}, n_features=n_features, effect=1.3, seed=seed)
    diagnosis = [ILL if name == "cancer" else WELL for name in study.annotations["diagnosis"]]
    stage = ["early" if row % 6 == 1 or row % 6 == 2 else name for row, name in enumerate(diagnosis)]
    values = study.values / np.median(study.values, axis=0) * 1e6
    values[np.random.default_rng(seed).random(values.shape) < 0.02] = np.nan
    features = [MARKUP, DOLLARS, QUOTES, GROUP, FOREIGN, *study.features[5:]]
    return replace(study, values=values, features=features, annotations={"diagnosis": diagnosis, "stage": stage})


@cache
def awkward_study():
    return merge_datasets({"A": cohort(0, 30), "<i>B": cohort(1, 34), "$C$": cohort(2, 41)})


@cache
def clinical_study(seed=4):
    """With covariates, three sites, and outcomes of every type that follow the first marker."""
    study, rng = cohort(seed, 30, size=120), np.random.default_rng(seed)
    ill, signal = np.array(study.annotations["diagnosis"]) == ILL, np.nan_to_num(np.log2(study.values[:, 0] / 1e6))
    months, follow_up = rng.exponential(30 * np.exp(-1.5 * signal)), rng.uniform(20, 90, 120)
    columns = {
        "age": rng.normal(60 + 4 * ill, 9).round(),
        "sex": rng.choice(['f "x"', "m"], 120),
        "site": rng.choice(["North", MARKUP, DOLLARS], 120),
        "months": np.minimum(months, follow_up).round(1),
        "status": (months < follow_up).astype(int),
        NUMBER["column"]: rng.normal(20 + 6 * signal, 3).round(1),
    }
    annotations = study.annotations | {name: list(map(str, values)) for name, values in columns.items()}
    return replace(study, samples=[f"{seed}-{name}" for name in study.samples], annotations=annotations)


def finished(spec, dataset, **fields):
    return Experiment(**vars(panelsift.run(spec, dataset)), **fields)


@cache
def experiment(name):
    inputs, fields = {}, {"id": f"id-of-{name}", "dataset_name": DATASET_NAME}
    if name in ("permutation", "enrichment"):
        inputs["experiment"] = fields["parent"] = experiment("grid" if name == "permutation" else "search")
    if name == "enrichment":
        gmt = f"{QUOTES} {'long ' * 30}\tP1\t{MARKUP}\t{DOLLARS}\nOther\tP2\t{MARKUP}\tPROT0001\tPROT0002\n"
        inputs["gene_sets"] = read_gene_sets(gmt.encode())
    if name == "evaluation":
        fields["models"] = experiment("search").models[:1]
        inputs["model"] = fields["models"][0]
    return Experiment(**vars(panelsift.run(SPECS[name], awkward_study(), **inputs)) | fields)
