"""What is checked and filled in at submit time."""

from typing import TypeVar

import numpy as np

from panelsift import audit
from panelsift.base.errors import InputError
from panelsift.base.schema import Finding
from panelsift.data.dataset import Dataset
from panelsift.experiments.kind import ComparisonSpec
from panelsift.learners import AnyClassifier
from panelsift.learners.knn import Knn
from panelsift.learners.lda import Lda
from panelsift.preprocessing import resolve_preprocessing
from panelsift.study.design import select_study
from panelsift.study.study import Study
from panelsift.validation.folds import Folds

SpecT = TypeVar("SpecT", bound=ComparisonSpec)


def admit(spec: SpecT, dataset: Dataset) -> tuple[SpecT, Study, list[Finding]]:
    """Check the design, and fill in what the dataset decides."""
    study = select_study(spec, dataset)
    warnings = audit.admit(spec, study)
    preprocessing, resolving = resolve_preprocessing(spec.preprocessing, study.values, dataset.logged)
    warnings += resolving
    return spec.model_copy(update={"preprocessing": preprocessing, "subject": study.subject_column}), study, warnings


def fewest_features(folds: Folds) -> int:
    """How many features pass the presence filter in every training set, and in the whole study."""
    training = np.vstack([~folds.splits.held_out, np.ones(len(folds.study.strata), dtype=bool)])
    blocks = np.array_split(training, -(-len(training) // 256))
    return min(int(folds.passing(block).sum(axis=1).min()) for block in blocks)


def check_width(width: int, available: int, option: str) -> None:
    if width > available:
        raise InputError(
            f"{option} asks for {width} features, but only {available} pass the presence filter in the training set "
            "that has fewest. Ask for fewer, or lower preprocessing.min_present."
        )


def resolve_classifier(classifier: AnyClassifier, fewest_features: int, fewest_samples: int) -> AnyClassifier:
    """Fill in the defaults, and refuse settings under which the classifier could learn nothing."""
    if isinstance(classifier, Lda) and classifier.shrinkage is None:
        return Lda(shrinkage=0.0)
    if isinstance(classifier, Knn) and classifier.k >= fewest_samples:
        raise InputError(f"knn has k = {classifier.k}, and a training set has only {fewest_samples} samples. Lower k.")
    if isinstance(classifier, Knn) and classifier.metric == "correlation" and fewest_features < 3:
        raise InputError("knn's correlation metric needs at least 3 features. Ask for more, or use another metric.")
    return classifier
