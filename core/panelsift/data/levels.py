"""Puts proteins that were summarised from peptides in different files on one level."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice

import numpy as np

from panelsift.base.errors import InputError, quoted
from panelsift.base.schema import Finding
from panelsift.data.dataset import Dataset, Offsets


@dataclass(frozen=True)
class Levels:
    summary: str | None
    offsets: dict[str, Offsets]
    # What to add, by cohort and feature.
    shifts: dict[str, dict[str, float]]
    incomparable: set[str]

    def warnings(self) -> list[Finding]:
        message = f"{quoted(sorted(self.incomparable))} were left out: the cohorts measured them by different peptides."
        return [Finding(code="different_peptides", message=message)] if self.incomparable else []


def kept_offsets(dataset: Dataset, inputs: list[str], panel: list[str]) -> dict[str, Offsets] | None:
    """What a model keeps. Inputs that only serve to normalise may be thousands, and keep only three peptides."""
    offsets = {name: own for name in inputs if (own := dataset.peptide_offsets.get(name))}
    return {name: own if name in panel else dict(islice(own.items(), 3)) for name, own in offsets.items()} or None


def shifts_onto(dataset: Dataset, offsets: Mapping[str, Offsets], panel: list[str]) -> dict[str, float]:
    """What to add to each feature to put it on a model's level. Refuses a panel that was measured by other peptides."""
    shifts = {name: dataset.shift_onto(name, own) for name, own in offsets.items()}
    if apart := [name for name in panel if np.isnan(shifts.get(name, 0))]:
        raise InputError(
            f"This dataset measured {quoted(apart)} by none of the model's peptides, so the values cannot be compared. "
            f"Measure one of those, such as {quoted(offsets[apart[0]], 3)}, or fit the model to these values with a "
            "`model_update` of its weights.",
            code="peptides_differ",
            field="dataset_id",
        )
    return {name: shift for name, shift in shifts.items() if not np.isnan(shift)}


def common_levels(cohorts: Mapping[str, Dataset], features: list[str]) -> Levels:
    """The level is that of the first cohort that has the protein's peptides."""
    summaries = {name: part.summary for name, part in cohorts.items() if part.summary}
    if len(set(summaries.values())) > 1:
        listed = ", ".join(f"{name!r} by {summary}" for name, summary in summaries.items())
        raise InputError(
            f"The cohorts' peptides were summarised in different ways: {listed}. Upload them again with the same "
            "`summary`, and TMT plexes all with a reference channel or all without.",
            code="summary_mismatch",
        )
    offsets: dict[str, Offsets] = {}
    shifts: dict[str, dict[str, float]] = {}
    for name, part in cohorts.items():
        if part.peptide_offsets:
            shifts[name] = {key: part.shift_onto(key, offsets.get(key, {})) for key in features}
            offsets |= {key: part.peptide_offsets.get(key, {}) for key in features if not offsets.get(key)}
    incomparable = {key for found in shifts.values() for key, shift in found.items() if np.isnan(shift)}
    if len(incomparable) == len(features):
        raise InputError("The cohorts have no peptide in common, so their proteins' values cannot be compared.")
    return Levels(next(iter(summaries.values()), None), offsets, shifts, incomparable)
