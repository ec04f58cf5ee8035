"""Turns held-out calls into the reported figures."""

import numpy as np

from panelsift.base.schema import Floats, Ints
from panelsift.experiments.validation.results import (
    Accuracy,
    ClassRates,
    Concordance,
    FeatureShare,
    Performance,
    RuledOut,
    Spread,
)
from panelsift.learners.base import ruling_out
from panelsift.outcomes import INCONCLUSIVE, Scored
from panelsift.outcomes.calls import confusion_table
from panelsift.stats.intervals import share_of
from panelsift.study.resampling.splits import Splits


def performance(scored: Scored, splits: Splits) -> Performance:
    """Of one cell."""
    classes, truth, calls = scored.outcome.levels, scored.outcome.strata, scored.calls
    n_classes, repeat = len(classes), splits.repeat_and_fold(scored.splits)["repeat"]
    places = (repeat * n_classes + truth) * (n_classes + 1) + np.where(calls < 0, n_classes, calls)
    counts = np.bincount(places, minlength=splits.repeats * n_classes * (n_classes + 1)).reshape(
        splits.repeats, n_classes, -1
    )
    hits, sizes, confusion = counts.diagonal(axis1=1, axis2=2), counts.sum(axis=2), counts.sum(axis=0)
    accuracies = hits.sum(axis=1) / sizes.sum(axis=1)
    accuracy = _spread(accuracies)
    return Performance(
        classes=classes,
        accuracy=Accuracy(**dict(accuracy), ci=scored.share_interval(accuracy.mean)),
        accuracy_by_repeat=accuracies.tolist(),
        balanced_accuracy=_spread((hits / np.maximum(sizes, 1)).sum(axis=1) / (sizes > 0).sum(axis=1)),
        auc=_auc(scored, repeat) if n_classes == 2 else None,
        inconclusive=float((calls < 0).mean()),
        ruled_out=RuledOut(calls=int((calls < INCONCLUSIVE).sum()), wrongly=int((calls == ruling_out(truth)).sum())),
        per_class={name: _class_rates(confusion, code) for code, name in enumerate(classes)},
        confusion=confusion_table(confusion, classes),
    )


def _auc(scored: Scored, repeat: Ints) -> Accuracy | None:
    if scored.primary is None or scored.interval is None:
        return None
    areas = scored.by_split[scored.splits]
    sums, sizes = np.bincount(repeat, np.nan_to_num(areas)), np.bincount(repeat, ~np.isnan(areas))
    return Accuracy(mean=scored.primary, sd=_spread(sums[sizes > 0] / sizes[sizes > 0]).sd, ci=scored.interval)


def feature_shares(chosen: Ints, widths: list[int], features: list[str]) -> list[FeatureShare]:
    """`chosen` has a row a rank and a column a training set. Those chosen earliest and most often come first."""
    width, n_sets = chosen.shape
    counts = np.array([np.bincount(chosen[:count].ravel(), minlength=len(features)) for count in widths])
    ranks = np.bincount(chosen.ravel(), np.repeat(np.arange(1, width + 1), n_sets), len(features))
    used = np.flatnonzero(counts[-1])
    used = used[np.lexsort((ranks[used], -counts[-1, used]))]
    shares, mean_ranks = (counts[:, used].T / n_sets).tolist(), (ranks[used] / counts[-1, used]).tolist()
    keys = [str(count) for count in widths]
    return [
        FeatureShare(
            feature=features[column], selected_share=own[-1], by_count=dict(zip(keys, own, strict=True)), mean_rank=rank
        )
        for column, own, rank in zip(used.tolist(), shares, mean_ranks, strict=True)
    ]


def concordance(calls: Ints, y: Ints, widths: list[int]) -> dict[str, Concordance]:
    """`calls` are on all samples, with a row for each classifier and width."""
    by_width = calls.reshape(-1, len(widths), len(y)).swapaxes(0, 1)
    return {
        str(width): Concordance(
            all_correct=float((own == y).all(axis=0).mean()),
            all_agree=float(((own == own[0]) & (own >= 0)).all(axis=0).mean()),
        )
        for width, own in zip(widths, by_width, strict=True)
    }


def _spread(by_repeat: Floats) -> Spread:
    return Spread(mean=float(by_repeat.mean()), sd=float(by_repeat.std(ddof=1)) if len(by_repeat) > 1 else None)


def _class_rates(confusion: Ints, code: int) -> ClassRates:
    """An inconclusive call misses the true class, and does not clear the sample of any other."""
    hits, size, called = int(confusion[code, code]), int(confusion[code].sum()), int(confusion[:, code].sum())
    others = int(confusion.sum()) - size
    not_cleared = called - hits + int(confusion[:, -1].sum() - confusion[code, -1])
    return ClassRates(
        sensitivity=share_of(hits, size - hits),
        specificity=share_of(others - not_cleared, not_cleared),
        precision=share_of(hits, called - hits),
    )
