"""How firmly the data single out the best panel."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from panelsift.base.schema import Finding, Floats, Ints
from panelsift.experiments.search.result import Stability, Substitute
from panelsift.selection.exhaustive.ranking import Ranking, best_of
from panelsift.selection.exhaustive.search import Search

_MOST_TOP_PANELS = 100


def top_panels(search: Search, size: int, ranking: Ranking) -> Ints:
    """The best hundred, or the best tenth of a small search."""
    return search.panels(size, ranking.number[: max(1, min(_MOST_TOP_PANELS, search.count(size) // 10))])


def top_shares(search: Search, size: int, ranking: Ranking) -> Floats:
    top = top_panels(search, size, ranking)
    return np.bincount(top.ravel(), minlength=len(search.names)) / len(top)


def stability_of(search: Search, size: int, ranking: Ranking, fold_panels: Sequence[list[str]] | None) -> Stability:
    """`ranking` is ordered, and `fold_panels` are the winners of the outer folds."""
    best = search.panels(size, ranking.number[:1])[0]
    chosen = Counter(name for panel in fold_panels or [] for name in panel)
    return Stability(
        n_top=len(top_panels(search, size, ranking)),
        n_tied=int((ranking.score >= search.tie_floor(ranking.score[0])).sum()),
        n_identical=int((ranking.score == ranking.score[0]).sum()),
        substitutes=[_best_substitute(search, best, member, ranking) for member in best],
        nested_share={name: count / len(fold_panels) for name, count in chosen.most_common()} if fold_panels else None,
    )


def tie_warnings(stability: Stability) -> list[Finding]:
    message = (
        f"{stability.n_identical:,} panels tie with exactly the best score. They are ordered by held-out log loss or "
        "separation, and then by name, so the first is not shown to be better than the others."
    )
    return [Finding(code="tied_panels", message=message)] if stability.n_identical > 1 else []


def _best_substitute(search: Search, best: Ints, member: int, ranking: Ranking) -> Substitute:
    spare = np.setdiff1d(np.arange(len(search.names)), best)
    if search.is_required[member] or not len(spare):
        return Substitute(feature=search.names[member], substitute=None, score=None)
    swapped = np.sort(np.column_stack([np.tile(best[best != member], (len(spare), 1)), spare]), axis=1)
    swaps = dict(zip(search.numbers(swapped).tolist(), spare, strict=True))
    found = ranking.take(np.flatnonzero(np.isin(ranking.number, list(swaps)))[:1])
    if not len(found.number):  # none of them is among the stored panels
        found = best_of((search.best(len(best), number, number + 1, 1) for number in swaps), 1)
    substitute = search.names[swaps[int(found.number[0])]]
    return Substitute(feature=search.names[member], substitute=substitute, score=float(found.score[0]))
