"""Chooses the candidates that the panels are drawn from."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from panelsift.base.errors import InputError, unknown_name
from panelsift.base.groups import codes
from panelsift.base.schema import Floats, Ints
from panelsift.preprocessing import FittedPreprocessing
from panelsift.preprocessing.fitted import detected
from panelsift.search.cohorts import Development
from panelsift.search.spec import PanelSearchSpec
from panelsift.stats.mixed_model import compare_classes
from panelsift.study.study import Study


@dataclass(frozen=True, eq=False)
class Learned:
    """Every feature of the samples that the screen and the reported models learn from. Holds no label."""

    rows: Ints
    steps: FittedPreprocessing
    x: Floats
    # How many features passed the presence filter or were named.
    n_present: int


@dataclass(frozen=True, eq=False)
class Screen:
    # One entry a column of `Learned.x`.
    p_values: Floats
    # Positions among those columns, strongest first.
    order: Ints


def learning_rows(spec: PanelSearchSpec, development: Development) -> Ints:
    """`separation` holds nothing out, so it learns from the validation samples too."""
    return np.arange(len(development.study.strata)) if spec.rank_by == "separation" else development.training


def learn(spec: PanelSearchSpec, development: Development) -> Learned:
    study, rows = development.study, learning_rows(spec, development)
    named = named_columns(study, [*spec.required_features, *(spec.candidates.features or [])])
    fit = partial(study.fit_preprocessing, spec.preprocessing, rows, ranked=spec.scale == "rank")
    steps, measured = fit(always_keep=named)
    if (n_present := len(steps.kept)) < spec.sizes[-1]:
        # An outer fold must always give a panel, so the features that it detected most often fill up.
        by_presence = np.argsort(-detected(spec.preprocessing, study.values[rows]).sum(axis=0), kind="stable")
        steps, measured = fit(always_keep=np.union1d(named, by_presence[: spec.sizes[-1]]))
    return Learned(rows, steps, steps.standardize(measured), n_present)


def screen_features(study: Study, learned: Learned) -> Screen:
    """The ANOVA of each feature, which is the mixed model where there are replicates."""
    subjects = codes(study.subjects[learned.rows].tolist())
    tests = compare_classes(learned.x, study.strata[learned.rows], len(study.outcome.levels), subjects)
    # Rounding lets identical features tie, and then their names decide.
    strength = np.nan_to_num(tests.f).astype(np.float32)
    evidence = np.log(np.nan_to_num(tests.p_value, nan=1.0) + 1e-300).astype(np.float32)
    return Screen(tests.p_value, np.lexsort((-strength, evidence)))


def choose_candidates(spec: PanelSearchSpec, study: Study, learned: Learned, screen: Screen) -> Ints:
    """Columns of the study, in name order.

    An outer fold or a permutation must always give a panel, so where too few pass `max_p` the next best fill up.
    """
    required = named_columns(study, spec.required_features)
    if spec.candidates.features:
        chosen = np.union1d(required, named_columns(study, spec.candidates.features))
    else:
        order = screen.order[~np.isin(learned.steps.kept[screen.order], required)]
        count = spec.candidates.count
        if spec.candidates.max_p is not None:
            passing = int((screen.p_values[order] < spec.candidates.max_p).sum())
            count = min(count, max(len(required) + passing, spec.sizes[-1]))
        chosen = np.r_[required, learned.steps.kept[order[: count - len(required)]]]
    return np.array(sorted(chosen, key=study.names.__getitem__), dtype=np.int64)


def check_screen(spec: PanelSearchSpec, study: Study, learned: Learned, screen: Screen) -> None:
    """On the real labels, the screen must give enough candidates by itself, and named ones must have been seen."""
    named = named_columns(study, [*spec.required_features, *(spec.candidates.features or [])])
    if (available := len(named) if spec.candidates.features else learned.n_present) < spec.sizes[-1]:
        mend = "name more candidates" if spec.candidates.features else "preprocessing.min_present"
        raise InputError(
            f"A panel of {spec.sizes[-1]} needs as many candidates, and there are {available}: "
            f"{learned.n_present} features pass the presence filter. Lower panel_size or {mend}."
        )
    for column in named:
        name, values = study.names[column], study.values[learned.rows, column]
        if np.isnan(values).all():
            raise InputError(f"{name!r} has no value in the training samples. Leave it out.")
        is_logged = spec.preprocessing.transform == "log2" and name in study.dataset.feature_index
        if is_logged and set(values[~np.isnan(values)]) == {0, 1}:
            raise InputError(
                f"{name!r} holds only 0 and 1, and log2 would make it constant, since zero has no logarithm. If it is "
                "a clinical variable, list it in the upload option `annotations`, and it will be used as it is."
            )
    if (limit := spec.candidates.max_p) is not None:
        free = screen.p_values[~np.isin(learned.steps.kept, named)]
        if (passing := int((free < limit).sum())) < (needed := spec.sizes[-1] - len(named)):
            raise InputError(
                f"{passing} features pass the screen at p < {limit:g} (the smallest p is "
                f"{np.fmin.reduce(free, initial=1.0):.2g}), and the panel needs {needed}. "
                "Raise or remove candidates.max_p, or lower panel_size."
            )


def named_columns(study: Study, names: list[str]) -> Ints:
    for name in names:
        if name not in study.index:
            if name in study.dataset.feature_index:
                raise InputError(f"{name!r} is excluded, or is the label, subject, batch, split or a filter.")
            raise unknown_name("feature", name, [*study.names, *study.dataset.annotations])
    return np.array(sorted({study.index[name] for name in names}), dtype=np.int64)
