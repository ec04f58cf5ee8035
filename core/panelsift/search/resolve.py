"""Fills in a search's defaults, and refuses a spec that contradicts itself or the data."""

import numpy as np

from panelsift.base.errors import InputError, quoted
from panelsift.base.schema import Finding
from panelsift.learners.lda import Lda
from panelsift.preprocessing import resolve_preprocessing
from panelsift.search.cohorts import Cohorts
from panelsift.search.spec import PanelSearchSpec, RankBy, Threshold
from panelsift.study.study import Study


def resolve_spec(spec: PanelSearchSpec, cohorts: Cohorts) -> tuple[PanelSearchSpec, list[Finding]]:
    development = cohorts.development
    study = development.study
    required = list(dict.fromkeys(spec.required_features))
    if len(required) > spec.sizes[0]:
        raise InputError(f"{len(required)} required features do not fit in a panel of {spec.sizes[0]}.")
    if not spec.candidates.features and spec.candidates.count < spec.sizes[-1]:
        raise InputError(f"A panel of {spec.sizes[-1]} needs a candidates.count of at least {spec.sizes[-1]}.")
    classifier = spec.classifier
    if isinstance(classifier, Lda) and classifier.shrinkage is None:
        classifier = Lda(shrinkage="auto")
    is_default_recipe = classifier == Lda(shrinkage="auto") and spec.rank_by in (None, "separation")
    measured = study.values[development.training, : len(study.names) - len(study.clinical)]
    preprocessing, warnings = resolve_preprocessing(spec.preprocessing, measured, study.dataset.logged)
    resolved = {
        "classifier": classifier,
        "preprocessing": preprocessing,
        "rank_by": _rank_by(spec, len(study.outcome.levels), bool(np.any(development.is_validation))),
        "scale": spec.scale or ("rank" if is_default_recipe else "standard"),
        "required_features": required,
        "subject": study.subject_column,
    }
    return spec.model_copy(update=resolved), warnings


def check_classes(spec: PanelSearchSpec, study: Study) -> None:
    classes = study.outcome.levels
    if len(classes) == 2:
        if spec.label.positive is None:
            raise InputError(f"Set label.positive to the class that a high score should mean: {quoted(classes)}.")
    elif spec.label.positive is not None:
        raise InputError(
            f"label.positive asks for a two-class panel, and {spec.label.column!r} has {len(classes)} classes: "
            f"{quoted(classes)}. Join or choose them with label.classes, or leave label.positive out to tell all apart."
        )
    elif spec.threshold != Threshold() or spec.prevalence is not None:
        raise InputError(f"`threshold` and `prevalence` need two classes, and there are {len(classes)}.")


def _rank_by(spec: PanelSearchSpec, n_classes: int, has_validation: bool) -> RankBy:
    can_separate = isinstance(spec.classifier, Lda) and n_classes == 2
    if spec.rank_by == "separation" and not can_separate:
        raise InputError("rank_by 'separation' needs the `lda` classifier and two classes. Use 'pooled_auc'.")
    if spec.rank_by == "validation_auc" and not has_validation:
        raise InputError("rank_by 'validation_auc' needs a validation part. Add one to `split`, or use 'cv_auc'.")
    return spec.rank_by or ("separation" if can_separate else "pooled_auc")
