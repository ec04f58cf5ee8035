"""What is reported of held-out predictions, whichever kind of experiment made them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from pydantic import Field

from panelsift.base.errors import InputError
from panelsift.base.schema import Finding, Schema, optional
from panelsift.base.table import Table
from panelsift.outcomes import Figures, Level, Outcome, Scored
from panelsift.outcomes.base import read_column
from panelsift.stats.intervals import Interval
from panelsift.study.resampling.splits import Splits
from panelsift.study.study import Study

_MOST_LEVELS = 20
Method = Literal["test_set", "nested_cv", "leave_one_group_out", "cross_validation"]


class Primary(Schema):
    """The outcome's primary metric, under its own name. Null where it is undefined, as for a group of one class."""

    auc: float | None = None
    c_index: float | None = optional()
    r2: float | None = optional()
    ci: Interval | None = None

    @property
    def primary(self) -> float | None:
        return next((value for value in (self.auc, self.c_index, self.r2) if value is not None), None)


class Lead(Schema):
    lead: float | None = Field(None, description="By how much the panel is ahead, on the same samples")
    lead_ci: Interval | None = None
    panel_is: Literal["ahead", "as_good", "behind"] | None = Field(
        None, description="`ahead` or `behind` only where `lead_ci` rules out a tie"
    )


class GroupFigures(Primary):
    n: int
    accuracy: float | None = optional()
    accuracy_ci: Interval | None = optional()
    sensitivity: float | None = optional()
    sensitivity_ci: Interval | None = optional()
    specificity: float | None = optional()
    specificity_ci: Interval | None = optional()


class HeldOutGroup(GroupFigures):
    group: str


class Subgroup(GroupFigures):
    column: str
    level: str


class Metrics(Figures):
    n: int
    n_subjects: int
    auc_ci: Interval | None = None
    ci: Interval | None = optional("Of the primary metric, whichever that is")


class Estimate(Figures):
    """Measured on samples that took no part in any choice."""

    ci: Interval
    method: Method
    n: int
    auc_by_fold: list[float] = Field(description="The primary metric of each fold that has one")
    by_group: list[HeldOutGroup] | None = None


class ScoreRow(Schema):
    """One held-out prediction. An AUC or C-index is the mean over folds, by their sizes; R² is of all the rows."""

    model_config = Schema.model_config | {"validate_by_name": True, "serialize_by_alias": True}

    sample: str
    subject: str
    repeat: int
    fold: int
    outcome: Level | float | dict[str, float] = Field(description="The class, the number, or `time` and `event`")
    score: float | None = Field(description="With more than two classes, the highest probability")
    call: str | None = Field(None, alias="class")
    risk: float | None = None
    probabilities: dict[str, float] | None = None
    baselines: dict[str, float | None] | None = None


def primary_of(scored: Scored) -> dict[str, Any]:
    """The fields of `Primary`."""
    return {scored.outcome.metric: scored.primary, "ci": scored.interval}


def lead_of(panel: Scored, *baselines: Scored) -> dict[str, Any]:
    """The fields of `Lead`, over the mean of the baselines. This one rule decides what counts as ahead."""
    if panel.primary is None:
        return {}
    lead, (low, high) = panel.lead(*baselines)
    return {
        "lead": lead,
        "lead_ci": (low, high),
        "panel_is": "ahead" if low > 0 else "behind" if high < 0 else "as_good",
    }


def metrics_of(scored: Scored, *, detailed: bool = False) -> Metrics:
    return Metrics(
        **primary_of(scored),
        **scored.outcome.figures(scored, detailed=detailed),
        auc_ci=scored.interval if scored.outcome.metric == "auc" else None,
        n=len(scored.once),
        n_subjects=len(np.unique(scored.subjects)),
    )


def estimate_of(scored: Scored, method: Method, groups: list[HeldOutGroup] | None) -> Estimate:
    if scored.primary is None:
        message = (
            f"The held-out samples are too few or too alike for the {scored.outcome.metric_name}. Hold others out."
        )
        raise InputError(message, field="split" if method == "test_set" else None)
    return Estimate(
        **primary_of(scored),
        **scored.outcome.figures(scored, detailed=True),
        method=method,
        n=len(scored.once),
        auc_by_fold=scored.by_split[~np.isnan(scored.by_split)].tolist(),
        by_group=groups,
    )


def chance_findings(estimate: Estimate, outcome: Outcome) -> list[Finding]:
    message = (
        f"On unseen samples the {outcome.metric_name} is {estimate.primary:.2f}, and its interval "
        f"({estimate.ci[0]:.2f} to {estimate.ci[1]:.2f}) does not rule out chance. "
        "These data do not show that the panel works."
    )
    return [Finding(code="not_better_than_chance", message=message)] if estimate.ci[0] <= outcome.chance else []


def by_group(scored: Scored, study: Study, column: str | None) -> list[HeldOutGroup] | None:
    if column is None:
        return None
    # By itself, each group is a test set for the model of the others.
    alone = replace(scored, inflation=1.0, optimism=1.0)
    return [HeldOutGroup(group=name, **figures) for name, figures in _by_level(alone, study, study.column(column))]


def subgroups_of(scored: Scored, study: Study, columns: Sequence[str]) -> list[Subgroup]:
    return [
        Subgroup(column=column, level=level, **figures)
        for column in dict.fromkeys(columns)
        for level, figures in _by_level(scored, study, subgroup_levels(study, column))
    ]


def subgroup_levels(study: Study, column: str) -> list[str | None]:
    """Each sample's level. A column of many numbers, such as age, is cut at its median."""
    read_column(study.dataset, column, "subgroups")
    levels = study.column(column)
    if (n_levels := len(set(levels) - {None})) <= _MOST_LEVELS // 2:
        return levels
    try:
        numbers = study.dataset.numbers(column)[study.rows]
    except InputError:
        if n_levels <= _MOST_LEVELS:
            return levels
        message = f"Column {column!r} has {n_levels} different values, and a subgroup column may have {_MOST_LEVELS}."
        raise InputError(message, field="subgroups") from None
    cut = np.nanmedian(numbers)
    return [None if np.isnan(value) else f"≤ {cut:g}" if value <= cut else f"> {cut:g}" for value in numbers]


def scores_table(scored: Scored, study: Study, splits: Splits, baselines: Mapping[str, Scored] = {}) -> Table:
    """Rows shaped like `ScoreRow`."""
    outcome, classes = scored.outcome.table(), scored.outcome.levels if scored.outcome.type == "classes" else []
    subjects = (
        study.samples if study.subject_column is None else [str(name) for name in study.column(study.subject_column)]
    )
    columns: dict[str, Any] = {
        "sample": scored.samples,
        "subject": scored.samples,
        **splits.repeat_and_fold(scored.splits),
    }
    labels = {"sample": study.samples, "subject": subjects, **outcome.labels}

    def score(of: Scored) -> Any:
        if len(classes) <= 2:
            return of.values[:, -1]
        return of.values.max(axis=1) if of.values.shape[1] > 1 else np.full(len(of.values), np.nan)

    columns |= {**outcome.columns, "score": score(scored)}
    if classes:
        columns["class"], labels["class"] = (
            np.where(scored.calls < 0, len(classes), scored.calls),
            [*classes, "inconclusive"],
        )
    if len(classes) == scored.values.shape[1] > 2:
        columns |= {f"probabilities.{name}": shares for name, shares in zip(classes, scored.values.T, strict=True)}
    if scored.outcome.type == "survival":
        columns["risk"] = scored.values[:, 0]
    return Table(columns | {f"baselines.{name}": score(one) for name, one in baselines.items()}, labels)


def _by_level(scored: Scored, study: Study, levels: list[str | None]) -> list[tuple[str, dict[str, Any]]]:
    found, of_prediction = [], np.array(levels, dtype=object)[scored.samples]
    for level in sorted(set(filter(None, of_prediction))):
        part = scored.where(of_prediction == level)
        figures, hits = {"n": len(part.once), **primary_of(part)}, part.calls == part.outcome.strata
        if study.outcome.type == "classes":
            figures["accuracy"], figures["accuracy_ci"] = part.share(hits)
            for code, name in enumerate(("specificity", "sensitivity") if len(study.outcome.levels) == 2 else ()):
                figures[name], figures[f"{name}_ci"] = part.share(hits, part.outcome.strata == code)
        found.append((level, figures))
    return found
