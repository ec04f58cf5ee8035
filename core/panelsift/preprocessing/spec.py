"""The preprocessing options, and how `auto` is decided without labels."""

from typing import Literal

import numpy as np
from pydantic import Field

from panelsift.base.errors import InputError
from panelsift.base.groups import evenly_spaced
from panelsift.base.schema import Finding, Floats, Schema
from panelsift.preprocessing.transforms import Normalization, Transform, detected
from panelsift.study.study import Study

# No logarithm of an intensity comes near this.
LARGEST_LOG = 100.0
# Enough to judge the scale of a table.
_INSPECTED_FEATURES, _INSPECTED_VALUES = 2000, 200_000
_USUALLY_PRESENT = 0.1


class Preprocessing(Schema):
    transform: Literal["auto"] | Transform = "auto"
    normalize: Normalization = "none"
    min_present: float | None = Field(
        None,
        ge=0,
        le=1,
        description="Share of training samples in which a feature is detected. "
        "Default: 0.1, or half the smallest class's share if that is less",
    )
    impute: Literal["auto", "low", "minimum", "median"] = Field(
        "auto",
        description="`auto` is `low`, but the median where a fold's training samples show that gaps fall at random",
    )


def resolve_preprocessing(
    spec: Preprocessing, training: Floats, logged: bool | None, smallest_share: float = 1.0
) -> tuple[Preprocessing, list[Finding]]:
    """Choose the transform from the source format and the training values.

    A feature that is found only in the smallest class, which has this share, must pass the presence filter.
    """
    values = _inspected(training)
    transform, warnings = _choose_transform(spec.transform, values, logged)
    are_logs = transform == "none" and (logged or spec.transform == "auto" or _negative_share(values) > 0.01)
    if spec.normalize == "total" and are_logs:
        message = "normalize 'total' needs intensities, and these values are logarithms. Use 'median'."
        raise InputError(message, field="preprocessing.normalize")
    present = min(_USUALLY_PRESENT, round(smallest_share / 2, 4)) if spec.min_present is None else spec.min_present
    return spec.model_copy(update={"transform": transform, "min_present": present}), warnings


def inspected(study: Study, most: int = _INSPECTED_VALUES) -> Floats:
    """Enough of a study's values to judge their scale."""
    columns = np.arange(0, len(study.features), max(1, len(study.features) // _INSPECTED_FEATURES))
    return study.raw(evenly_spaced(len(study), max(20, most // len(columns))), columns)


def _choose_transform(
    asked: Literal["auto"] | Transform, values: Floats, logged: bool | None
) -> tuple[Transform, list[Finding]]:
    if asked == "auto":
        return ("log2" if logged is False or (logged is None and looks_linear(values)) else "none"), []
    if asked != "none" and logged:
        message = f"This format's values are logarithms already, so transform {asked!r} was not applied."
        return "none", [Finding(code="already_logged", message=message)]
    if asked != "none" and logged is None and not looks_linear(values):
        message = (
            f"Transform {asked!r} was applied as asked, but the values look like logarithms already "
            f"({_negative_share(values):.0%} are negative). If they are, set preprocessing.transform to 'none'."
        )
        return asked, [Finding(code="looks_logged", message=message)]
    return asked, []


def _inspected(values: Floats) -> Floats:
    return values[:, :: max(1, values.shape[1] // _INSPECTED_FEATURES)]


def _negative_share(values: Floats) -> float:
    return float((values < 0).sum() / max(1, np.isfinite(values).sum()))


def looks_linear(values: Floats) -> bool:
    """Intensities are not negative, and are large, or skewed to the right, or vary in proportion to their level."""
    values = _inspected(values)
    seen = np.where(detected(values), values, np.nan)
    seen = seen[:, np.isfinite(seen).sum(axis=0) >= 3]
    if not seen.size or _negative_share(values) > 0.01:
        return False
    # A stray column of large numbers must not get a table of logarithms logged again.
    if (np.nanmax(seen, axis=0) > LARGEST_LOG).mean() > 0.2:
        return True
    level = np.nanmean(seen, axis=0)
    deviations = seen - level
    spread = np.sqrt(np.nanmean(deviations**2, axis=0))
    if not (varies := (spread > 1e-9 * np.abs(level)) & (level > 0)).any():
        return False
    skew = np.nanmean((deviations[:, varies] / spread[varies]) ** 3, axis=0)
    # Logarithms can be skewed too, but they vary by only a few percent of their level.
    is_skewed = np.median(skew) > 0.5 and np.median(spread[varies] / level[varies]) > 0.1
    return bool(is_skewed) or _are_proportional(np.log(level[varies]), np.log(spread[varies]))


def _are_proportional(log_levels: Floats, log_spreads: Floats) -> bool:
    """Logarithms never span a wide range of levels with spreads to match."""
    if len(log_levels) < 10 or np.ptp(np.quantile(log_levels, [0.25, 0.75])) < 0.7 or np.ptp(log_spreads) == 0:
        return False
    return bool(np.corrcoef(log_levels, log_spreads)[0, 1] > 0.6 and np.polyfit(log_levels, log_spreads, 1)[0] > 0.7)
