"""Turns held-out calls into the reported figures."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from panelsift.base.schema import Bools, Floats, Ints
from panelsift.learners import INCONCLUSIVE
from panelsift.outcomes.metrics import auc_interval, confusion_table, effective_size, share_of
from panelsift.validation.estimate import ACCURACY_OVERLAP, AUC_OVERLAP, Tally, variance_inflation, wilson_interval
from panelsift.validation.resampling import Splits
from panelsift.validation.results import Accuracy, ClassRates, Concordance, FeatureShare, Performance, RuledOut, Spread


@dataclass(frozen=True, eq=False)
class Truth:
    """What calls are judged against. Calls come split after split, and in the samples' order within each."""

    classes: list[str]
    y: Ints
    subjects: Ints
    splits: Splits

    def performance(self, calls: Ints, auc_by_split: Floats | None = None) -> Performance:
        """Of one cell."""
        n_classes, repeats = len(self.classes), self.splits.repeats
        split, sample = self._tests
        truth = self.y[sample]
        called = np.where(calls < 0, n_classes, calls)
        places = ((split // (len(self.splits) // repeats)) * n_classes + truth) * (n_classes + 1) + called
        counts = np.bincount(places, minlength=repeats * n_classes * (n_classes + 1)).reshape(repeats, n_classes, -1)
        hits, sizes, confusion = counts.diagonal(axis1=1, axis2=2), counts.sum(axis=2), counts.sum(axis=0)
        accuracies = hits.sum(axis=1) / sizes.sum(axis=1)
        balanced = (hits / np.maximum(sizes, 1)).sum(axis=1) / (sizes > 0).sum(axis=1)
        accuracy = _spread(accuracies)
        return Performance(
            classes=self.classes,
            accuracy=Accuracy(**dict(accuracy), ci=wilson_interval(accuracy.mean, self._information)),
            accuracy_by_repeat=accuracies.tolist(),
            balanced_accuracy=_spread(balanced),
            auc=None if auc_by_split is None else self._auc(auc_by_split),
            inconclusive=float((calls < 0).mean()),
            ruled_out=RuledOut(calls=int((calls < INCONCLUSIVE).sum()), wrongly=int((calls == -2 - truth).sum())),
            per_class={name: _class_rates(confusion, code) for code, name in enumerate(self.classes)},
            confusion=confusion_table(confusion if confusion[:, -1].any() else confusion[:, :-1], self.classes),
        )

    def tally(self, calls: Ints, inner_calls: Ints) -> Tally:
        """Of the cells whose calls are these rows."""
        splits, sample = self.splits, self._tests[1]
        pair, inner_sample = np.nonzero(splits.with_inner[len(splits) :])
        # An inner call on a sample of one fold speaks for the other fold of its pair.
        served = splits.outer_pairs.sum(axis=1)[pair] - splits.outer[inner_sample]

        def by_fold(folds: Ints, hits: Bools) -> Floats:
            return np.array([np.bincount(folds, row, splits.n_outer) for row in hits])

        return Tally(
            accuracies=accuracy_by_repeat(calls, self.y, splits).mean(axis=1),
            accuracies_without=by_fold(served, inner_calls == self.y[inner_sample])
            / np.maximum(np.bincount(served, minlength=splits.n_outer), 1),
            correct=by_fold(splits.outer[sample], calls == self.y[sample]),
            tested=np.bincount(splits.outer[sample], minlength=splits.n_outer),
            information=self._information,
            chance=float(np.bincount(self.y[sample]).max() / len(sample)),
        )

    @cached_property
    def _tests(self) -> tuple[Ints, ...]:
        return np.nonzero(self.splits.held_out)

    @cached_property
    def _information(self) -> float:
        return effective_size(self.subjects) / variance_inflation(self.splits, ACCURACY_OVERLAP)

    def _auc(self, by_split: Floats) -> Accuracy | None:
        """Scores of different fits are never compared with each other: each split has its own AUC."""
        known = self.splits.by_repeat(~np.isnan(by_split))
        if not known.any():
            return None
        area = _spread(self.splits.by_repeat(np.nan_to_num(by_split))[known > 0] / known[known > 0])
        inflation = variance_inflation(self.splits, AUC_OVERLAP)
        return Accuracy(**dict(area), ci=auc_interval(area.mean, self.y, self.subjects, 2, inflation))


def accuracy_by_repeat(calls: Ints, y: Ints, splits: Splits) -> Floats:
    """A row a cell and a column a repeat."""
    sizes = splits.by_repeat(splits.held_out.sum(axis=1))
    hits = calls == y[np.nonzero(splits.held_out)[1]]
    return np.add.reduceat(hits, sizes.cumsum() - sizes, axis=1, dtype=np.int64) / sizes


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
