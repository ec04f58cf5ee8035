"""The preprocessing options, and how `auto` is decided without labels."""

from typing import Literal

import numpy as np
from pydantic import Field

from panelsift.base.errors import InputError
from panelsift.base.schema import Finding, Floats, Schema
from panelsift.preprocessing.transforms import Normalization, Transform, detected, transformed

# No logarithm of an intensity comes near this.
LARGEST_LOG = 100.0
# Enough columns to judge the scale of a table.
_INSPECTED_FEATURES = 2000


class Preprocessing(Schema):
    transform: Literal["auto"] | Transform = "auto"
    normalize: Normalization = "none"
    min_present: float = Field(0.1, ge=0, le=1, description="Share of training samples in which a feature is detected")
    impute: Literal["auto", "minimum", "median"] = "auto"


def resolve_preprocessing(
    spec: Preprocessing, training: Floats, logged: bool | None
) -> tuple[Preprocessing, list[Finding]]:
    """Replace each `auto` by a choice, from the source format and the training values."""
    values = _inspected(training)
    transform, warnings = _choose_transform(spec.transform, values, logged)
    impute = spec.impute
    if impute == "auto":
        # A zero among intensities says that nothing was detected.
        undetected = transform == "log2" and (values == 0).mean() > 0.05
        impute = "minimum" if undetected or _missing_when_scarce(transformed(values, transform)) else "median"
    are_logs = transform == "none" and (logged or spec.transform == "auto" or _negative_share(values) > 0.01)
    if spec.normalize == "total" and are_logs:
        raise InputError("normalize 'total' needs intensities, and these values are logarithms. Use 'median'.")
    return spec.model_copy(update={"transform": transform, "impute": impute}), warnings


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
    return bool(np.median(skew) > 0.5) or _are_proportional(np.log(level[varies]), np.log(spread[varies]))


def _are_proportional(log_levels: Floats, log_spreads: Floats) -> bool:
    """Logarithms never span a wide range of levels with spreads to match."""
    if len(log_levels) < 10 or np.ptp(np.quantile(log_levels, [0.25, 0.75])) < 0.7 or np.ptp(log_spreads) == 0:
        return False
    return bool(np.corrcoef(log_levels, log_spreads)[0, 1] > 0.6 and np.polyfit(log_levels, log_spreads, 1)[0] > 0.7)


def _missing_when_scarce(values: Floats) -> bool:
    """Whether faint features are missing more often, as they are where values fall under a detection limit."""
    missing = np.isnan(values).mean(axis=0)
    seen = missing < 1
    if seen.sum() < 10 or missing[seen].mean() < 0.05:
        return False
    levels = np.nanmean(values[:, seen], axis=0)
    if np.ptp(levels) == 0 or np.ptp(missing[seen]) == 0:
        return False
    return bool(np.corrcoef(levels, missing[seen])[0, 1] < -0.3)
