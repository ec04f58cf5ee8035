"""What an assay lab needs to know of a panel's markers, measured on its training samples."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from pydantic import Field

from panelsift.base.groups import evenly_spaced
from panelsift.base.randomness import stream
from panelsift.base.schema import Bools, Floats, Schema, defined
from panelsift.data.vocabulary import accessions
from panelsift.outcomes import Predicted
from panelsift.study.study import Study

IMPRECISIONS = (0.1, 0.2)
_N_REMEASURED = 2000
_MOST_DESCRIBED = 100


class Marker(Schema):
    feature: str
    gene: str | None
    accession: str | None
    direction: Literal["up", "down"] | None = Field(description="Alone, between the groups of `Assay.compared`")
    log2_fold_change: float | None = Field(description="Of the detected values; null if a group has none")
    detection_rate: float


class Imprecision(Schema):
    """The training samples, measured again with a random error in each marker."""

    cv: float = Field(description="The coefficient of variation of the assay")
    flipped: float | None = Field(description="The share of calls that change; null where there are no classes")
    score_change: float = Field(description="The mean absolute change of the score")


class Assay(Schema):
    n_samples: int
    compared: list[str] = Field(description="Directions and fold changes are of the second group over the first")
    markers: list[Marker] = Field(description="The first hundred")
    imprecision: list[Imprecision]


def describe_assay(
    study: Study,
    features: list[str],
    measured: Floats,
    is_marker: Bools,
    log2_unit: float | None,
    predict: Callable[[Floats], Predicted],
) -> Assay:
    """`measured` holds logarithms in which a doubling is `log2_unit`, or with None, linear values."""
    groups = [study.strata == code for code in (study.strata.min(), study.strata.max())]
    dataset, markers = study.dataset, []
    for column in np.flatnonzero(is_marker)[:_MOST_DESCRIBED]:
        name, values = features[column], measured[:, column]
        info = {key: cells[dataset.feature_index[name]] for key, cells in dataset.feature_info.items()}
        seen = ~np.isnan(values)
        with np.errstate(divide="ignore", invalid="ignore"):
            first, second = (values[group & seen].sum() / (group & seen).sum() for group in groups)
            change = np.log2(second / first) if log2_unit is None else (second - first) / log2_unit
        # What is never detected in a group is lower there.
        rise = seen[groups[1]].mean() - seen[groups[0]].mean() if np.isnan(second - first) else second - first
        markers.append(
            Marker(
                feature=name,
                gene=info.get("gene"),
                accession=info.get("accession") or accessions(name),
                direction="up" if rise > 0 else "down" if rise < 0 else None,
                log2_fold_change=defined(change),
                detection_rate=seen.mean(),
            )
        )
    return Assay(
        n_samples=len(study),
        compared=[study.outcome.levels[code] for code in (study.strata.min(), study.strata.max())],
        markers=markers,
        imprecision=_remeasured(measured, is_marker, log2_unit, predict),
    )


def _remeasured(
    measured: Floats, is_marker: Bools, log2_unit: float | None, predict: Callable[[Floats], Predicted]
) -> list[Imprecision]:
    count = _N_REMEASURED if len(is_marker) <= _MOST_DESCRIBED else _N_REMEASURED // 10
    rows = evenly_spaced(len(measured), count)
    again = np.arange(count) % len(rows)
    values, calls = (column[again] for column in predict(measured[rows]))
    errors, found = stream(0, "imprecision").standard_normal((count, len(is_marker))) * is_marker, []
    for cv in IMPRECISIONS:
        doublings = errors * np.sqrt(np.log1p(cv**2)) / np.log(2)
        first = measured[rows[again]]
        second = predict(first * 2**doublings if log2_unit is None else first + log2_unit * doublings)
        flipped = (second.calls != calls).mean() if (calls >= 0).any() else None
        found.append(Imprecision(cv=cv, flipped=flipped, score_change=np.abs(second.values - values)[:, -1].mean()))
    return found
