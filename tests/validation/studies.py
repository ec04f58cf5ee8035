"""Small studies and specs that the resampling tests share."""

import numpy as np

import panelsift
from panelsift.data.dataset import Dataset

LDA, SVM = {"name": "lda"}, {"name": "linear_svm"}
STAGES = [
    {"between": [["a"], ["b", "c"]], "n_features": 4, "classifier": LDA},
    {"between": [["b"], ["c"]], "n_features": 3, "classifier": LDA},
]


def study(sizes=(20, 24, 18), n_features=30, effect=1.2, replicates=1, missing=0.0, seed=0):
    """Intensities of classes a, b, c..., each with two markers. `replicates` is one number, or one a subject."""
    rng = np.random.default_rng(seed)
    y = np.repeat(np.arange(len(sizes)), sizes)
    logs = rng.normal(size=(len(y), n_features)) + effect * (np.arange(n_features) // 2 == y[:, None])
    subject = np.repeat(np.arange(len(y)), replicates)
    values = np.exp2(10 + logs[subject] + 0.1 * rng.normal(size=(len(subject), n_features)))
    values[rng.random(values.shape) < missing * np.linspace(0, 2, n_features)] = np.nan
    return Dataset(
        values=values,
        samples=[f"S{number:04d}" for number in range(len(subject))],
        features=[f"F{number:04d}" for number in range(n_features)],
        annotations={"group": [chr(97 + code) for code in y[subject]], "person": [f"P{each}" for each in subject]},
        subject="person" if len(subject) > len(y) else None,
        logged=False,
    )


def cross_validate(dataset, **options):
    defaults = {"classifiers": [LDA], "feature_counts": [4], "resampling": {"repeats": 6, "test_fraction": 0.25}}
    return panelsift.run({"kind": "cross_validation", "label": {"column": "group"}} | defaults | options, dataset)


def cascade(dataset, **options):
    defaults = {"stages": STAGES, "resampling": {"repeats": 6, "test_fraction": 0.25}}
    return panelsift.run({"kind": "cascade", "label": {"column": "group"}} | defaults | options, dataset)


def permute(experiment, permutations=19, **options):
    spec = {"kind": "permutation_test", "permutations": permutations} | options
    return panelsift.run(spec, experiment=experiment).result
