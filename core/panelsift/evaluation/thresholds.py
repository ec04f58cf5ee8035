"""Whether a threshold still works on new samples."""

from panelsift.base.schema import Finding
from panelsift.models.threshold import Expected
from panelsift.outcomes import Figures

# A rate has failed where even the top of its interval is this far below what development promised.
_FAR_WORSE = 0.2
# What is promised by a model that states nothing.
_USUAL = 0.7


def threshold_findings(figures: Figures, expected: Expected | None, *, only_target: bool = False) -> list[Finding]:
    for name in ("sensitivity", "specificity"):
        if (interval := getattr(figures, f"{name}_ci")) is None:
            continue
        promised = getattr(expected, name) if expected else _USUAL
        target = expected.target if expected and expected.rule == name else None
        if target is not None and interval[1] < target:
            against = f"short of the target of {target:.0%}"
        elif not only_target and interval[1] < promised - _FAR_WORSE:
            against = f"against {promised:.0%} in development" if expected else "worse than a coin"
        else:
            continue
        message = (
            f"The threshold failed: on new samples the {name} is {getattr(figures, name):.0%}, {against}. "
            "Do not use these calls. A `model_update` sets the threshold on samples like these."
        )
        return [Finding(code="threshold_failed", message=message)]
    return []
