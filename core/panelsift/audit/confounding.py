"""Batches and clinical variables that predict the outcome by themselves, so that markers may only be following them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import Field
from scipy.special import chdtrc

from panelsift.audit.columns import Coded
from panelsift.audit.disguises import is_recoding
from panelsift.base.errors import quoted
from panelsift.base.groups import evenly_spaced
from panelsift.base.randomness import stream
from panelsift.base.schema import Finding, Floats, Ints, Schema, optional
from panelsift.data.vocabulary import DEMOGRAPHIC, is_named, names_an_id
from panelsift.outcomes import Classes, Outcome
from panelsift.outcomes.continuous import Continuous
from panelsift.study.study import Study

_MOST_SAMPLES = 5000
_SIGNIFICANT = 0.005
# What a batch must reach to earn a warning, and a clinical variable: in most studies, age or stage says a little.
_BATCH_LIMITS = {"auc": 0.6, "c_index": 0.6, "r2": 0.05}
_ANNOTATION_LIMITS = {"auc": 0.7, "c_index": 0.7, "r2": 0.2}
_NAMES = {"auc": "an AUC", "c_index": "a C-index", "r2": "an R²"}
# More categories than this would be flattered by their own samples, and are judged on others.
_FEW_LEVELS = 5
_FOLDS = 5
_MOST_LEVELS = 20


class Confounding(Schema):
    """How well one column alone predicts the outcome. It has the one metric that fits the outcome."""

    column: str
    auc: float | None = optional()
    c_index: float | None = optional()
    r2: float | None = optional()
    p_value: float = Field(description="Chi-squared test of independence, or of a trend, counting each subject once")
    counts: dict[str, dict[str, int]] = Field(description="Subjects by value, then class. Empty for a number")

    @property
    def figure(self) -> tuple[str, float]:
        return next((name, value) for name in _NAMES if (value := getattr(self, name)) is not None)


@dataclass(frozen=True, eq=False)
class _Judge:
    """Measures columns against the outcomes of a bounded number of samples."""

    study: Study
    places: Ints

    @cached_property
    def outcome(self) -> Outcome:
        return self.study.outcome.take(self.places)

    @cached_property
    def target(self) -> Floats:
        return self.outcome.target()

    def read(self, name: str, is_batch: bool) -> Coded:
        """Text with too many values for a category may still have an order."""
        column = Coded.of(self.study, name, self.places)
        is_category = len(column.levels) <= (len(column.known) / 2 if is_batch else _MOST_LEVELS)
        return column if is_category else column.graded(is_batch=is_batch)

    def measure(self, column: Coded, is_batch: bool) -> Confounding | None:
        """None where the column or the outcome is constant, or a category has nearly as many values as subjects."""
        subjects = self.study.subjects[self.places]
        cells = (subjects * len(column.levels) + column.codes) * len(self.outcome.levels) + self.outcome.strata
        rows = column.known[np.sort(np.unique(cells[column.known], return_index=True)[1])]
        if len(column.levels) < 2 or len(np.unique(self.outcome.strata[rows])) < 2:
            return None
        outcome, target = self.outcome.take(rows), self.target[rows]
        if isinstance(outcome, Classes):
            present, strata = np.unique(outcome.strata, return_inverse=True)
            outcome = Classes(strata, [outcome.levels[code] for code in present])
            target = outcome.target()
        target, codes, ways = target - target.mean(axis=0), column.codes[rows], []
        is_number = column.numbers is not None and len(column.levels) > 2
        if is_number:
            ways.append(_as_number(column, rows, outcome, target))
        # Batches may be numbered in any order, and one class may have been run in the middle of another.
        if is_number and is_batch and len(column.levels) > _MOST_LEVELS:
            ranks = np.searchsorted(np.sort(codes), codes)
            stretches = np.unique(ranks * int(np.clip(len(rows) // 10, 2, 10)) // len(rows), return_inverse=True)[1]
            ways.append(_as_category(column.name, None, stretches, outcome, target))
        elif (is_batch or not is_number) and len(column.levels) <= len(rows) / 2:
            ways.append(_as_category(column.name, column.levels, codes, outcome, target))
        return min(ways, key=lambda way: way.p_value, default=None)


def measure_confounding(study: Study, batches: list[str]) -> tuple[list[Confounding], list[Confounding]]:
    """Of the batches, and of the other annotations that are not in the model, the strongest first."""
    if len(study.outcome.levels) < 2:
        return [], []
    judge = _Judge(study, evenly_spaced(len(study), _MOST_SAMPLES))
    distinct: dict[bytes, Coded] = {}
    for name in batches:  # of those that group the samples alike, the first
        column = judge.read(name, is_batch=True)
        first_places = np.unique(column.codes, return_index=True, return_inverse=True)
        grouping = first_places[1][first_places[2]]
        distinct.setdefault((grouping if column.numbers is None else column.codes).tobytes(), column)
    skipped = {*batches, *study.outcome_columns, study.subject_column, *(item.source for item in study.clinical)}
    names = [name for name in sorted(study.dataset.annotations) if name not in skipped and not names_an_id(name)]
    clinical = [
        column
        for column in (judge.read(name, is_batch=False) for name in names)
        if len(column.known) >= len(judge.places) / 2
        and (column.numbers is not None or len(column.levels) <= _MOST_LEVELS)
        # That all cases are men looks like a recoding of the label, and is the worst confounding there is.
        and (is_named(DEMOGRAPHIC, column.name) or not is_recoding(column, judge.outcome))
    ]
    of_batches = [found for column in distinct.values() if (found := judge.measure(column, is_batch=True))]
    of_clinical = [found for column in clinical if (found := judge.measure(column, is_batch=False))]
    return of_batches, sorted(of_clinical, key=lambda item: -item.figure[1])


def _as_number(column: Coded, rows: Ints, outcome: Outcome, target: Floats) -> Confounding:
    values = column.values[rows] / np.nanmax(np.abs(column.values))
    ascending = np.sort(values)
    ranks = (np.searchsorted(ascending, values) + np.searchsorted(ascending, values, side="right")).astype(np.float64)
    by_value, by_rank = (x[:, None] * (x @ target) / (x @ x) for x in (values - values.mean(), ranks - ranks.mean()))
    figure = max(_metric(outcome, fitted) for fitted in (by_value, by_rank))
    p_value = _p_value(target, by_rank, 1)
    return Confounding.model_validate({"column": column.name, outcome.metric: figure, "p_value": p_value, "counts": {}})


def _as_category(name: str, levels: list[str] | None, codes: Ints, outcome: Outcome, target: Floats) -> Confounding:
    n_levels, n_strata = codes.max() + 1, len(outcome.levels)

    def means(weights: Floats, prior: float) -> Floats:
        sums = np.column_stack([np.bincount(codes, column * weights) for column in target.T])
        return (sums / (np.bincount(codes, weights) + prior)[:, None])[codes]

    fitted = means(np.ones(len(codes)), 0)
    if n_levels <= _FEW_LEVELS:
        figure = _metric(outcome, fitted)
    else:
        shuffled = stream(0, "confounding").permutation(len(codes))
        folds = np.argsort(shuffled[np.argsort(outcome.strata[shuffled], kind="stable")]) % _FOLDS
        held_out = np.choose(folds[:, None], [means(1.0 * (folds != fold), 1) for fold in range(_FOLDS)])
        figure = _metric(outcome, held_out)
    table = np.bincount(codes * n_strata + outcome.strata, minlength=n_levels * n_strata).reshape(-1, n_strata).tolist()
    counts = {level: dict(zip(outcome.levels, table[code], strict=True)) for code, level in enumerate(levels or [])}
    p_value = _p_value(target, fitted, n_levels - 1)
    return Confounding.model_validate({"column": name, outcome.metric: figure, "p_value": p_value, "counts": counts})


def _metric(outcome: Outcome, fitted: Floats) -> float:
    level = outcome.values.mean() if isinstance(outcome, Continuous) else 0
    return float(np.nan_to_num(outcome.primary(fitted + level), nan=outcome.chance))


def _p_value(target: Floats, fitted: Floats, n_terms: int) -> float:
    """By Pillai's trace. For classes against categories, this is Pearson's chi-squared test."""
    explained = np.trace(np.linalg.pinv(target.T @ target, rcond=1e-10, hermitian=True) @ (fitted.T @ fitted))
    return float(chdtrc(max(n_terms, 1) * max(target.shape[1] - 1, 1), len(target) * max(explained, 0)))


def confounding_warnings(batches: list[Confounding], annotations: list[Confounding]) -> list[Finding]:
    """The first sentence of each message stands alone, since a report's headline quotes it."""
    warnings = [
        Finding(
            code="batch_predicts_label",
            message=f"{_statement(item)} {_most_lopsided(item)}Features may reflect how samples were collected or "
            "measured, and no cross-validation or permutation test can tell. Confirm the result on samples in which "
            "that column says nothing of the outcome.",
        )
        for item in batches
        if _is_strong(item, _BATCH_LIMITS)
    ]
    if strong := [item for item in annotations if _is_strong(item, _ANNOTATION_LIMITS)]:
        others = ", ".join(f"{item.column!r} ({item.figure[1]:.2f})" for item in strong[1:6])
        message = (
            f"{_statement(strong[0])} {f'Others that predict it: {others}. ' if others else ''}Markers may only be "
            f"following such a variable. If it is known before the outcome is, put it in `covariates`, as in "
            f"[{quoted([strong[0].column])}], to see what they add to it."
        )
        warnings.append(Finding(code="annotation_predicts_label", message=message))
    return warnings


def _is_strong(item: Confounding, limits: dict[str, float]) -> bool:
    metric, value = item.figure
    return item.p_value < _SIGNIFICANT and value >= limits[metric]


def _statement(item: Confounding) -> str:
    metric, value = item.figure
    predicted = "label" if metric == "auc" else "outcome"
    return f"{item.column!r} alone predicts the {predicted} with {_NAMES[metric]} of {value:.2f}."


def _most_lopsided(item: Confounding) -> str:
    if not item.counts:
        return ""
    counts = np.array([list(row.values()) for row in item.counts.values()])
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    row, column = np.unravel_index(np.argmax((counts - expected) / np.sqrt(expected + 1e-9)), counts.shape)
    level = list(item.counts)[row]
    return (
        f"Of the {counts[row].sum()} subjects in {level!r}, {counts[row, column]} are "
        f"{list(item.counts[level])[column]!r}, against {counts[:, column].sum() / counts.sum():.0%} overall. "
    )
