"""Every classifier's cross-validation on small, tall and wide tables, beside a scikit-learn pipeline.

Both sides run in this process on one core, and are timed by CPU. panelsift's side includes the replicate guard, the
design audit and the result; the pipeline's gives accuracies alone.
"""

import sys
import time
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from threadpoolctl import threadpool_limits

import panelsift
from benchmarks.harness import show_ratio
from benchmarks.peers.sklearn_classifiers import QuantileNormalizer, every_classifier
from panelsift.data.dataset import Dataset

FOLDS = 5


class Shape(NamedTuple):
    samples: int
    features: int
    classes: int
    chosen: int
    replicates: int = 1
    missing: float = 0.0
    normalize: str = "none"


SHAPES = [
    Shape(30, 50, 2, 5),
    Shape(30, 20_000, 2, 1000),
    Shape(300, 2000, 8, 20, replicates=2, missing=0.1),
    Shape(300, 2000, 3, 1000, normalize="quantile"),
    Shape(300, 20_000, 2, 20),
    Shape(3000, 50, 8, 20, normalize="quantile"),
    Shape(3000, 2000, 2, 200, replicates=3),
]


def simulate(shape: Shape) -> Dataset:
    rng = np.random.default_rng(0)
    subject = np.arange(shape.samples) // shape.replicates
    y = subject % shape.classes
    logs = rng.normal(size=(subject[-1] + 1, shape.features))[subject] + rng.uniform(15, 25, shape.features)
    logs += 0.3 * rng.normal(size=logs.shape)
    logs[:, :20] += 0.6 * rng.normal(size=(shape.classes, 20))[y]
    logs[rng.random(logs.shape) < shape.missing] = np.nan
    annotations = {"group": [f"G{code}" for code in y], "person": [f"P{code}" for code in subject]}
    names = [f"S{row:04}" for row in range(len(y))], [f"F{column:05}" for column in range(shape.features)]
    return Dataset(np.exp2(logs), *names, annotations, subject="person" if shape.replicates > 1 else None)


def cpu_seconds(action: Callable[[], object]) -> float:
    """The least of up to three runs, so that neither side pays for imports."""
    times: list[float] = []
    while len(times) < 3 and sum(times[1:]) < 0.5:
        began = time.process_time()
        action()
        times.append(time.process_time() - began)
    return min(times)


def compare(shape: Shape, dataset: Dataset, name: str) -> None:
    classifier, peer = every_classifier(shape.classes)[name]
    spec = {
        "kind": "cross_validation",
        "label": {"column": "group"},
        "preprocessing": {"transform": "log2", "normalize": shape.normalize, "impute": "median"},
        "classifiers": [classifier],
        "feature_counts": [shape.chosen],
        "resampling": {"folds": FOLDS, "repeats": 1},
    }
    steps = [FunctionTransformer(np.log2)]
    steps += [QuantileNormalizer()] * (shape.normalize == "quantile") + [SimpleImputer(strategy="median")] * bool(
        shape.missing
    )
    pipeline = make_pipeline(*steps, SelectKBest(k=shape.chosen), StandardScaler(), peer)
    y = np.unique(dataset.annotations["group"], return_inverse=True)[1]
    groups = dataset.annotations["person"] if dataset.subject else None
    folds = (StratifiedGroupKFold if groups else StratifiedKFold)(FOLDS, shuffle=True, random_state=0)
    ours = cpu_seconds(lambda: panelsift.run(spec, dataset))
    theirs = cpu_seconds(
        lambda: cross_val_score(pipeline, dataset.values, y, groups=groups, cv=folds, error_score="raise")
    )
    show_ratio(f"  {name}", ours, "scikit-learn", theirs)


def main(*names: str) -> None:
    """Names limit the run to those classifiers."""
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for shape in SHAPES:
            print(shape)
            dataset = simulate(shape)
            for name in names or every_classifier(2):
                compare(shape, dataset, name)


if __name__ == "__main__":
    main(*sys.argv[1:])
