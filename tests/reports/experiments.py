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
SMALL = {"kind": "panel_search", "panel_size": 2, "candidates": {"count": 5}, "nested": {"repeats": 1}}
BY_SITE = {"covariates": CLINICAL, "subgroups": ["sex", "age"]}
UPDATE = {"kind": "model_update", "resampling": {"folds": 3, "repeats": 1}, "subgroups": ["site"]}
# These run on the clinical study.
CLINICAL_SPECS = {
    "sites": SMALL | BY_SITE | {"label": LABEL, "nested": {"by": "site"}},
    "survival": SMALL | BY_SITE | {"outcome": SURVIVAL},
    "number": SMALL | {"outcome": NUMBER, "split": {"fractions": {"train": 0.7, "test": 0.3}}, "panel_size": [1, 2]},
    "grid by site": GRID | BY_SITE | {"label": LABEL, "resampling": {"by": "site"}},
    "cascade by site": SPECS["cascade"] | BY_SITE | {"resampling": {"by": "site"}},
    "survival differential": {"kind": "differential", "outcome": SURVIVAL, "covariates": ["age"]},
    "number differential": {"kind": "differential", "outcome": NUMBER},
    "survival permutation": {"kind": "permutation_test", "permutations": 20},
    "number enrichment": {"kind": "enrichment"},
    "survival evaluation": {"kind": "model_evaluation", "outcome": SURVIVAL, "subgroups": ["site"]},
    "number evaluation": {"kind": "model_evaluation", "outcome": NUMBER},
    "sites update": UPDATE | {"label": LABEL, "update": "threshold"},
    "survival update": UPDATE | {"outcome": SURVIVAL, "update": "calibration"},
    "number update": UPDATE | {"outcome": NUMBER, "update": "weights"},
}
SPECS |= CLINICAL_SPECS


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
    spec, dataset = SPECS[name], clinical_study() if name in CLINICAL_SPECS else awkward_study()
    source = {"permutation": "grid", "enrichment": "search", "evaluation": "search"}.get(name, name.split()[0])
    if spec["kind"] in ("permutation_test", "enrichment"):
        inputs["experiment"] = fields["parent"] = experiment(source)
    if spec["kind"] == "enrichment":
        gmt = f"{QUOTES} {'long ' * 30}\tP1\t{MARKUP}\t{DOLLARS}\nOther\tP2\t{MARKUP}\tPROT0001\tPROT0002\n"
        inputs["gene_sets"] = read_gene_sets(gmt.encode())
    if spec["kind"].startswith("model_"):
        inputs["model"] = experiment(source).models[0]
        dataset = clinical_study(seed=5) if name in CLINICAL_SPECS else dataset
    return Experiment(**vars(panelsift.run(spec, dataset, **inputs)) | fields)
