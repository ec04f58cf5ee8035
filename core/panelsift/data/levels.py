"""Puts proteins that were summarised from peptides in different files on one level."""

from collections.abc import Mapping
from dataclasses import dataclass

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
