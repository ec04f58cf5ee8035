"""Fills in a search's defaults, and refuses a spec that contradicts itself or the data."""

import numpy as np

from panelsift.base.errors import InputError, quoted
from panelsift.base.schema import Finding, Ints
from panelsift.experiments.search.cohorts import TRAIN, VALIDATION, Cohorts
from panelsift.experiments.search.spec import PanelSearchSpec
from panelsift.learners import Classifier
from panelsift.learners.lda import Lda
from panelsift.models.recipe import Fold
from panelsift.models.threshold import Threshold
from panelsift.selection.calibrating import Calls
from panelsift.selection.exhaustive.recipes import search_type
from panelsift.selection.problem import screen_of
from panelsift.selection.query import Query, RankBy
from panelsift.study.study import Study

# The default recipe has its own weights. This gives its panels their `cv_auc`.
PLAIN_DISCRIMINANT = Lda(shrinkage=0.05)
_SHRUNK = Lda(shrinkage="auto")


def resolve_spec(spec: PanelSearchSpec, cohorts: Cohorts) -> tuple[PanelSearchSpec, list[Finding]]:
    required, size = spec.required_features, spec.sizes[-1]
    if len(required) > spec.sizes[0]:
        message = f"{len(required)} required features do not fit in a panel of {spec.sizes[0]}."
        raise InputError(message, field="required_features")
    if not spec.candidates.features and spec.candidates.count < size:
        raise InputError(f"A panel of {size} needs a candidates.count of at least {size}.", field="candidates.count")
    if twice := [name for name in spec.named if name in spec.covariates]:
        message = f"{quoted(twice)} is a covariate, which is in every model already. Name it in one place."
        raise InputError(message, field="covariates")
    training = cohorts.everyone.subset(cohorts.parts == TRAIN)
    is_default = spec.classifier is None and spec.rank_by is None and spec.scale in (None, "soft_clip")
    if spec.rank_by == "taught" or is_default or (spec.outcome and spec.rank_by is None):
        if spec.classifier is not None:
            message = "The default recipe, which alone takes other outcomes than classes, has its own weights."
            raise InputError(f"{message} Leave `classifier` out, or choose another `rank_by`.", field="classifier")
        recipe = {"rank_by": "taught", "scale": spec.scale or "soft_clip"}
    else:
        classifier = (spec.classifier or Lda()).resolved(spec.sizes[0], len(training), in_search=True)
        on_ranks = classifier == _SHRUNK and spec.rank_by in (None, "separation")
        recipe = {
            "classifier": classifier,  # type: ignore[dict-item]
            "rank_by": _rank_by(spec, classifier, cohorts),
            "scale": spec.scale or ("rank" if on_ranks else "standard"),
        }
    spec, warnings = spec.model_copy(update=recipe).resolved(training)
    if unmatched := [name for name in spec.candidates.among or () if not training.dataset.matches(name)]:
        message = f"{len(unmatched)} entries of candidates.among match no feature: {quoted(unmatched, 200)}."
        warnings.append(Finding(code="unmatched_candidates", message=message))
    return spec, warnings


def check_classes(spec: PanelSearchSpec, study: Study) -> None:
    classes, positive = study.outcome.levels, spec.label and spec.label.positive
    if spec.label and len(classes) == 2:
        if positive is None:
            message = f"Set label.positive to the class that a high score should mean: {quoted(classes)}."
            raise InputError(message, field="label.positive")
    elif spec.label and positive is not None:
        pointer = "".join(f" {finding.message}" for finding in study.outcome.findings())
        raise InputError(
            f"label.positive asks for a two-class panel, and {spec.label.column!r} has {len(classes)} classes: "
            f"{quoted(classes)}. Join or choose them with label.classes, or leave label.positive out to tell all "
            f"apart.{pointer}",
            field="label.positive",
        )
    elif spec.threshold != Threshold() or spec.prevalence is not None:
        there = f"there are {len(classes)}" if spec.label else "this outcome has none"
        raise InputError(f"`threshold` and `prevalence` need two classes, and {there}.", field="threshold")


def query_of(spec: PanelSearchSpec, cohorts: Cohorts) -> Query:
    """Of a resolved spec."""
    study, candidates = cohorts.everyone, spec.candidates
    required, allowed = _columns(study, spec.required_features), None
    if candidates.features:
        allowed = np.setdiff1d(_columns(study, candidates.features), required)
    elif candidates.among:
        matched = {name for entry in candidates.among for name in study.dataset.matches(entry) if name in study.index}
        allowed = _columns(study, sorted(matched))
    assert spec.rank_by
    return Query(
        sizes=spec.sizes,
        rank_by=spec.rank_by,
        classifier=spec.classifier or PLAIN_DISCRIMINANT,
        calls=Calls(spec.threshold, spec.prevalence),
        required=required,
        allowed=allowed,
        is_named=bool(candidates.features),
        n_candidates=len(required) + len(allowed) if allowed is not None and candidates.features else candidates.count,
        max_p=candidates.max_p,
        folds=spec.folds,
        is_validation=cohorts.parts == VALIDATION,
        seed=spec.seed,
    )


def count_candidates(spec: PanelSearchSpec, query: Query, fold: Fold) -> int:
    """On the real outcomes the screen must give enough candidates by itself, and named ones must have been seen."""
    fold = search_type(query).learning_fold(fold, query)
    study, size = fold.study, spec.sizes[-1]
    for column, values in zip(
        named := _columns(study, spec.named), study.raw(fold.training.rows, named).T, strict=True
    ):
        name = study.names[column]
        if np.isnan(values).all():
            raise InputError(f"{name!r} has no value in the training samples. Leave it out.", field="candidates")
        is_logged = spec.preprocessing.transform == "log2" and column < len(study.features)
        if is_logged and set(values[~np.isnan(values)]) == {0, 1}:
            raise InputError(
                f"{name!r} holds only 0 and 1, and log2 would make it constant, since zero has no logarithm. If it is "
                "a clinical variable, list it in `covariates`, or in the upload option `annotations`.",
                field="required_features",
            )
    present = np.setdiff1d(fold.training.detected(), np.r_[study.covariates, query.required])
    free = (
        present
        if query.allowed is None
        else query.allowed
        if query.is_named
        else np.intersect1d(present, query.allowed)
    )
    if (available := len(free) + len(query.required)) < size:
        mend = "preprocessing.min_present" if query.allowed is None else "name more candidates"
        raise InputError(
            f"A panel of {size} needs as many candidates, and there are {available}: {len(present)} features pass the "
            f"presence filter. Lower panel_size or {mend}.",
            field="panel_size",
        )
    if (limit := query.max_p) is not None:
        p_values = fold.once(screen_of).p_values[query.eligible(fold)]
        if (available := int((p_values < limit).sum()) + len(query.required)) < size:
            raise InputError(
                f"{available - len(query.required)} features pass the screen at p < {limit:g} (the smallest p is "
                f"{np.fmin.reduce(p_values, initial=1.0):.2g}), and the panel needs {size - len(query.required)}. "
                "Raise or remove candidates.max_p, or lower panel_size.",
                field="candidates.max_p",
            )
    return min(available, query.n_candidates)


def _columns(study: Study, names: list[str]) -> Ints:
    if unusable := [name for name in names if name not in study.index]:
        message = f"{unusable[0]!r} is excluded, or is the label, subject, batch, split or a filter."
        raise InputError(message, field="candidates")
    return np.array(sorted({study.index[name] for name in names}), dtype=np.int64)


def _rank_by(spec: PanelSearchSpec, classifier: Classifier, cohorts: Cohorts) -> RankBy:
    can_separate = classifier.has_moments and len(cohorts.everyone.outcome.levels) == 2
    problem = None
    if spec.outcome:
        problem = f"rank_by {spec.rank_by!r} needs classes. Leave it out."
    elif spec.rank_by == "separation" and not can_separate:
        problem = "rank_by 'separation' needs the `lda` classifier and two classes. Use 'pooled_auc'."
    elif spec.rank_by == "validation_auc" and VALIDATION not in cohorts.parts:
        problem = "rank_by 'validation_auc' needs a validation part. Add one to `split`, or use 'cv_auc'."
    if problem:
        raise InputError(problem, field="rank_by")
    return spec.rank_by or ("separation" if can_separate else "pooled_auc")
