"""The time to an event, which some subjects have not had, measured by Harrell's C-index (1982)."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field

from panelsift.base.errors import InputError, quoted
from panelsift.base.groups import effective_size, evenly_spaced
from panelsift.base.schema import Bools, Floats, Ints, Schema, optional
from panelsift.base.table import Table
from panelsift.data.dataset import Column, Dataset
from panelsift.outcomes.base import Level, Outcome, OutcomeSpec, Scored, has_level, read_column, read_numbers
from panelsift.stats.calibration import calibration_of, decision_curve_by
from panelsift.stats.intervals import Interval, Reach, wilson_interval
from panelsift.stats.roc import weighted_auc
from panelsift.stats.time_to_event import CoxFit, kaplan_meier

# Codes that leave no doubt: the event, and its absence.
_PLAIN_CODES = [("1", "0"), ("true", "false"), ("yes", "no"), ("dead", "alive"), ("event", "censored")]
_MOST_STEPS = 500


class RiskGroup(Schema):
    """The Kaplan-Meier curve of a third of the samples, by their held-out risk."""

    group: Literal["low", "middle", "high"]
    n: int
    events: int
    times: list[float]
    survival: list[float]
    at_risk: list[int] = Field(description="Just before each of `times`")


class SurvivalFigures(Schema):
    c_index: float | None = optional("The share of comparable pairs in which the higher score has the earlier event")
    events: int | None = optional()
    horizon: float | None = optional("The time that `auc_at_horizon`, `calibration` and `decision_curve` refer to")
    auc_at_horizon: float | None = optional("Events by the horizon against those known to be free of one")
    kaplan_meier: list[RiskGroup] | None = optional()


@dataclass(frozen=True, eq=False)
class Survival(Outcome):
    time: Floats
    event: Bools
    horizon: float

    type, metric, metric_name, chance = "survival", "c_index", "C-index", 0.5
    levels = ["censored", "event"]  # noqa: RUF012

    @property
    def strata(self) -> Ints:  # type: ignore[override]
        return self.event.astype(np.int64)

    def take(self, rows: Ints | Bools) -> Self:
        return type(self)(self.time[rows], self.event[rows], self.horizon)

    def distinct(self) -> Ints:
        """In the order of time, with events ahead of those censored at the same time."""
        return 2 * np.unique(self.time, return_inverse=True)[1] + ~self.event

    def target(self, covariates: Floats | None = None) -> Floats:
        """Deviance residuals: Cox's martingale residuals, without the long tail that long survivors give them."""
        known = np.empty((len(self.time), 0)) if covariates is None else covariates
        martingale = CoxFit(known, self.time, self.event, penalty=0.1).martingale_residuals
        deviance = -2 * (martingale + self.event * np.log((self.event - martingale).clip(1e-9)))
        residuals = np.sign(martingale) * np.sqrt(deviance.clip(0))
        return (residuals - residuals.mean())[:, None]

    def assess(self, values: Floats, groups: Ints) -> tuple[Floats, Floats]:
        from panelsift.kernels.concordance import count_pairs

        stages = self.distinct()
        order = np.lexsort((stages, groups))
        indices, influence = np.full(groups.max() + 1, np.nan), np.full(len(groups), np.nan)
        for rows in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
            ranks = np.unique(values[rows, -1], return_inverse=True)[1]
            concordant, comparable = count_pairs(ranks, stages[rows], self.event[rows])
            if comparable.any():
                indices[groups[rows[0]]] = index = concordant.sum() / comparable.sum()
                influence[rows] = 2 * (concordant - index * comparable) / comparable.mean()
        return indices, influence

    def interval(self, value: float, error: float | None, subjects: Ints, reach: Reach) -> Interval:
        """Wilson's, on the number of independent pairs that would give this error.

        A few events can show a tiny error by chance, so each is worth four pairs at most.
        """
        most = 4 * max(effective_size(subjects[self.event]), 1)
        return wilson_interval(
            value, min(value * (1 - value) / error**2, most) if error and 0 < value < 1 else most, reach
        )

    def imbalance(self, groups: Ints) -> float:
        """Influences understate the error in a group of a few samples."""
        sizes = np.bincount(groups)[groups]
        return float(np.mean((sizes / np.maximum(sizes - 1, 1)) ** 2))

    def implied_metric(self, explained: Floats) -> Floats:
        return 0.5 + np.arcsin(np.sqrt(explained)) / np.pi

    def figures(self, scored: Scored, *, detailed: bool) -> dict[str, Any]:
        once, risks = self.take(scored.once), scored.values[:, 0]
        figures: dict[str, Any] = {"events": int(once.event.sum()), "horizon": self.horizon}
        # Those whose fate at the horizon is known stand in for those who were censored before it (Uno et al. 2007).
        happened = self.event & (self.time <= self.horizon)
        censoring = kaplan_meier(once.time, once.event, of_censoring=True)
        # Follow-up often ends at the very horizon, and whoever got there has a known fate.
        weights = (happened | (self.time >= self.horizon)) / censoring.before(np.minimum(self.time, self.horizon))
        splits = scored.each_split()
        areas = np.array([weighted_auc(scored.values[rows, -1], happened[rows], weights[rows]) for rows in splits])
        if (known := ~np.isnan(areas)).any():
            figures["auc_at_horizon"] = np.average(areas[known], weights=np.array([*map(len, splits)])[known])
        if detailed and known.any():
            figures["calibration"] = calibration_of(risks, happened, weights, scored.information * (weights > 0).mean())
            figures["decision_curve"] = decision_curve_by(self.horizon, risks, self.time, self.event)
        if detailed:
            figures["kaplan_meier"] = once._risk_groups(risks[scored.once])
        return figures

    def _risk_groups(self, risks: Floats) -> list[dict[str, Any]]:
        third, groups = np.searchsorted(np.quantile(risks, [1 / 3, 2 / 3]), risks), []
        for number in np.unique(third):
            members = self.take(third == number)
            curve = kaplan_meier(members.time, members.event)
            shown = np.union1d(evenly_spaced(len(curve.times), _MOST_STEPS), len(curve.times) - 1)
            steps = {name: getattr(curve, name)[shown].tolist() for name in ("times", "survival", "at_risk")}
            counts = {"n": len(members.time), "events": int(members.event.sum())}
            groups.append({"group": ("low", "middle", "high")[number], **counts, **steps})
        return groups

    def table(self) -> Table:
        return Table({"outcome.time": self.time, "outcome.event": self.strata})

    def scarcest(self, subjects: Ints) -> tuple[int, str]:
        return len(np.unique(subjects[self.event])), "subjects with an event"

    def median_follow_up(self) -> float:
        """Or the first event, if that comes later."""
        return float(max(np.median(self.time), self.time[self.event].min(initial=self.time.max())))


class SurvivalSpec(OutcomeSpec):
    type: Literal["survival"] = "survival"
    time: str = Field(description="The column of times to the event, or to the end of follow-up")
    event: str = Field(description="The column that says which of the two it was")
    event_value: Level | list[Level] | None = Field(None, description="May be left out for 1 and 0, or yes and no")
    censored_values: list[Level] | None = Field(None, description="Needed where several other values mean no event")
    horizon: float | None = Field(None, gt=0, description="The time that risks refer to. Default: median follow-up")

    @property
    def columns(self) -> list[str]:
        return [self.time, self.event]

    def read(self, dataset: Dataset, included: Bools) -> tuple[Ints, Survival]:
        if self.time == self.event:
            raise InputError("The time and the event must be two columns.", field="outcome.time")
        time, status = (
            read_numbers(dataset, self.time, included, "outcome.time"),
            read_column(dataset, self.event, "outcome.event"),
        )
        rows = np.flatnonzero(~np.isnan(time) & [code is not None for code in status])
        if (n_times := len(np.unique(time[rows]))) < 2:
            held = (
                "All the chosen samples have the same time"
                if n_times
                else "No chosen sample with an event code has a time"
            )
            raise InputError(f"{held} in {self.time!r}. Check that it holds the follow-up.", field="outcome.time")
        if negative := [dataset.samples[row] for row in rows[time[rows] < 0]]:
            message = f"Samples {quoted(negative)} have a negative time in {self.time!r}. Mend or empty those cells."
            raise InputError(message, field="outcome.time")
        event = self._events(status, {str(status[row]) for row in rows})[rows]
        if not event.any():
            message = f"None of the chosen samples has an event in {self.event!r}, so there is nothing to predict."
            raise InputError(message, field="outcome.event")
        outcome = Survival(time[rows], event, 0.0)
        return rows, Survival(outcome.time, event, self.horizon or outcome.median_follow_up())

    def resolved(self, outcome: Outcome) -> Self:
        assert isinstance(outcome, Survival)
        horizon, last = self.horizon or outcome.median_follow_up(), outcome.time.max()
        if horizon > last:
            message = f"The horizon, {horizon:g}, is past all follow-up, which ends at {last:g}. Choose an earlier one."
            raise InputError(message, field="outcome.horizon")
        if horizon <= 0 or not (outcome.time[outcome.event] <= horizon).any():
            message = (
                f"No event comes before the horizon, {horizon:g}. Choose a later one, in the unit of {self.time!r}."
            )
            raise InputError(message, field="outcome.horizon")
        return self.model_copy(update={"horizon": horizon})

    def _events(self, status: Column, found: set[str]) -> Bools:
        if self.event_value is None:
            for yes, no in _PLAIN_CODES:
                if {code.lower() for code in found} <= {yes, no}:
                    return np.array([str(code).lower() == yes for code in status])
            message = (
                f"Column {self.event!r} holds {quoted(sorted(found))}. Set outcome.event_value to the event's code."
            )
            raise InputError(message, field="outcome.event_value")
        wanted = [self.event_value] if isinstance(self.event_value, str) else self.event_value
        events = has_level(status, wanted, self.event, "outcome.event_value")
        if len(others := found - {*wanted, *(self.censored_values or [])}) > (self.censored_values is None):
            raise InputError(
                f"Beside the event, {self.event!r} holds {quoted(sorted(others))}. List those that mean no event in "
                "outcome.censored_values, and any other event in outcome.event_value; empty unknown cells.",
                field="outcome.censored_values",
            )
        return events
