"""How firmly the data single out the best panel and its size."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from panelsift.base.schema import Finding, Floats, Ints
from panelsift.outcomes.metrics import Z95, auc_interval
from panelsift.search.procedure import Search
from panelsift.search.ranking import Ranking, best_of
from panelsift.search.result import Stability, Substitute

_MOST_TOP_PANELS = 100


def tie_floor(search: Search, score: float) -> float:
    """The lowest selection score that is within one standard error of this one."""
    development = search.development
    rows: Ints | slice = {"validation_auc": development.validation, "cv_auc": development.training}.get(
        str(search.spec.rank_by), slice(None)
    )
    study = search.study
    return min(
        score, auc_interval(score, study.strata[rows], study.subjects[rows], len(study.outcome.levels), 1 / Z95**2)[0]
    )


def choose_size(winners: Mapping[int, Sequence[float]]) -> int:
    """Takes each size's best score and its `tie_floor`.

    Selection scores rise with size by chance alone, so the smallest size that ties with the best is chosen.
    """
    floor = max(floor for _, floor in winners.values())
    return min(size for size, (score, _) in winners.items() if score >= floor)


def top_panels(search: Search, size: int, ranking: Ranking) -> Ints:
    """The best hundred, or the best tenth of a small search."""
    return search.panels(size, ranking.number[: max(1, min(_MOST_TOP_PANELS, search.count(size) // 10))])


def top_shares(search: Search, size: int, ranking: Ranking) -> Floats:
    top = top_panels(search, size, ranking)
    return np.bincount(top.ravel(), minlength=len(search.candidates)) / len(top)


def stability_of(search: Search, size: int, ranking: Ranking, fold_panels: Sequence[list[str]] | None) -> Stability:
    """`ranking` is ordered, and `fold_panels` are the winners of the outer folds."""
    best = search.panels(size, ranking.number[:1])[0]
    chosen = Counter(name for panel in fold_panels or [] for name in panel)
    return Stability(
        n_top=len(top_panels(search, size, ranking)),
        n_tied=int((ranking.score >= tie_floor(search, ranking.score[0])).sum()),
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
    spare = np.setdiff1d(np.arange(len(search.candidates)), best)
    if search.is_required[member] or not len(spare):
        return Substitute(feature=search.names[member], substitute=None, score=None)
    swapped = np.sort(np.column_stack([np.tile(best[best != member], (len(spare), 1)), spare]), axis=1)
    swaps = dict(zip(search.numbers(swapped).tolist(), spare, strict=True))
    found = ranking.take(np.flatnonzero(np.isin(ranking.number, list(swaps)))[:1])
    if not len(found.number):  # none of them is among the stored panels
        found = best_of((search.best(len(best), number, number + 1, 1) for number in swaps), 1)
    substitute = search.names[swaps[int(found.number[0])]]
    return Substitute(feature=search.names[member], substitute=substitute, score=float(found.score[0]))
