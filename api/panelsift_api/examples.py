"""The example specs that /docs offers."""

from typing import Any

from fastapi.openapi.models import Example

_TWO_CLASSES = {"dataset_id": "ds_...", "label": {"column": "diagnosis", "positive": "cancer"}}
_MANY_CLASSES = {"dataset_id": "ds_...", "label": {"column": "stage"}}
_SVM = {"name": "linear_svm"}

_SPECS: dict[str, dict[str, Any]] = {
    "Best five proteins, with a nested estimate": {"kind": "panel_search", **_TWO_CLASSES},
    "Network search across three cohorts": {
        "kind": "panel_search",
        **_TWO_CLASSES,
        "split": {"column": "study", "train": ["A"], "validation": ["C"], "test": ["B"]},
        "preprocessing": {"transform": "log2", "normalize": "quantile"},
        "classifier": {"name": "neural_net", "hidden": 3, "epochs": 100},
        "rank_by": "validation_auc",
    },
    "Compare classifiers and feature counts": {
        "kind": "cross_validation",
        **_MANY_CLASSES,
        "classifiers": [{"name": "lda"}, {"name": "knn", "k": 6}, _SVM],
        "feature_counts": [10, 15, 20],
    },
    "Classify in two stages": {
        "kind": "cascade",
        **_MANY_CLASSES,
        "stages": [
            {"between": [["cancer"], ["benign", "control"]], "n_features": 8, "classifier": _SVM},
            {"between": [["benign"], ["control"]], "n_features": 5, "classifier": _SVM},
        ],
    },
    "Test an experiment against chance": {"kind": "permutation_test", "experiment_id": "exp_...", "permutations": 1000},
    "Test each protein, allowing for replicates": {"kind": "differential", **_TWO_CLASSES, "subject": "patient"},
    "Pathways of the best panels": {"kind": "enrichment", "gene_sets_id": "gs_...", "experiment_id": "exp_..."},
    "A locked model on a new cohort": {"kind": "model_evaluation", "model_id": "mod_...", **_TWO_CLASSES},
    "Refit a model's threshold": {"kind": "model_update", "model_id": "mod_...", "update": "threshold", **_TWO_CLASSES},
}

SPEC_EXAMPLES = {summary: Example(summary=summary, value=spec) for summary, spec in _SPECS.items()}
