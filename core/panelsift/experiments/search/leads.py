"""Words a search's leads over its baselines. It takes JSON and imports nothing heavy, so that the command can too."""

from collections.abc import Mapping
from typing import Any

from panelsift.base.wording import decimal, listed

# The headline has the other two.
_NAMES = {
    "lasso": "the lasso",
    "top_ranked": "the top-ranked features",
    "random_panels": "random panels",
    "all_features": "a model of all features",
}
_STANDINGS = {"ahead": "ahead of", "as_good": "not clearly different from", "behind": "behind"}


def against_baselines(baselines: Mapping[str, Mapping[str, Any] | None]) -> str:
    """One sentence from the JSON of a search's `baselines`. A result of release 0.1.0 has figures and no `panel_is`."""
    by_standing: dict[str | None, list[str]] = {}
    for key, name in _NAMES.items():
        if baseline := baselines.get(key):
            value = next((baseline[m] for m in ("auc", "c_index", "r2") if baseline.get(m) is not None), None)
            by_standing.setdefault(baseline.get("panel_is"), []).append(f"{name} ({decimal(value)})")
    if None in by_standing:
        return f"The same samples were scored by {listed(name for names in by_standing.values() for name in names)}."
    clauses = [f"{words} {listed(by_standing[key])}" for key, words in _STANDINGS.items() if key in by_standing]
    return f"On the same samples, the panel is {'; it is '.join(clauses)}."
