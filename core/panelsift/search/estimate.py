"""Turns scores of unseen samples into the estimate and the baselines."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from panelsift.base.arrays import Arrays
from panelsift.base.schema import Finding, Floats, Ints
from panelsift.outcomes.calibration import calibration_of
from panelsift.outcomes.metrics import Interval, Roc, auc_interval, classification_metrics, macro_auc, roc_curve
from panelsift.search.result import Baseline, Baselines, Estimate, RandomPanels
from panelsift.study.study import Study

# Outer folds learn from one another's test samples, so their mean AUC varies more than one test set's of that size.
# The factor comes from simulations with a known answer.
_NESTED_VARIANCE_INFLATION = 2.5
_AS_GOOD = 0.005
_RANDOM_CURVES = 5


@dataclass(frozen=True, eq=False)
class Verdict:
    """What a finished search and its rivals said about samples that they had never seen."""

    y: Ints
    features: list[str]
    probabilities: Floats
    calls: Ints
    baselines: Arrays


def mean_auc(scores: Sequence[Floats], labels: Sequence[Ints]) -> float:
    """Folds have different models, whose scores cannot be ranked together, so each gets its own AUC."""
    aucs = np.array([macro_auc(fold, y) for fold, y in zip(scores, labels, strict=True)])
    defined = ~np.isnan(aucs)
    return float(np.average(aucs[defined], weights=np.array([len(y) for y in labels])[defined]))


def estimate_from(
    verdicts: Sequence[Verdict], unseen: Study, outer_folds: int | None, prevalence: float | None
) -> Estimate:
    """`unseen` holds each judged sample once. `outer_folds` is None for a test set."""
    scores, labels = [verdict.probabilities for verdict in verdicts], [verdict.y for verdict in verdicts]
    auc, y = mean_auc(scores, labels), np.concatenate(labels)
    calls = np.concatenate([verdict.calls for verdict in verdicts])
    pooled = classification_metrics(np.vstack(scores), calls, y, np.arange(len(y)), unseen.outcome.levels, prevalence)
    by_fold = [macro_auc(verdict.probabilities, verdict.y) for verdict in verdicts]
    return Estimate(
        auc=auc if len(verdicts) > 1 else by_fold[0],
        ci=_interval(auc, unseen, outer_folds),
        method="nested_cv" if outer_folds else "test_set",
        n=len(unseen.strata),
        accuracy=pooled.accuracy,
        sensitivity=pooled.sensitivity,
        specificity=pooled.specificity,
        predictive_values=pooled.predictive_values,
        roc=_mean_roc(scores, labels),
        calibration=calibration_of(np.vstack(scores), y),
        auc_by_fold=[value for value in by_fold if not np.isnan(value)],
    )


def baselines_from(verdicts: Sequence[Verdict], features: list[str]) -> Baselines:
    """Each fold's baselines have the panel size that the fold chose."""
    labels = [verdict.y for verdict in verdicts]

    def gathered(key: str) -> list[Floats]:
        return [verdict.baselines[key.format(size=len(verdict.features))] for verdict in verdicts]

    def baseline(key: str) -> Baseline:
        has_panel = len(verdicts) == 1 and key != "all_features"
        return Baseline(
            auc=mean_auc(gathered(key), labels),
            features=[features[int(column)] for column in gathered(f"{key} columns")[0]] if has_panel else None,
            roc=_mean_roc(gathered(key), labels),
        )

    random = list(zip(*gathered("random {size}"), strict=True))
    aucs = [mean_auc(scores, labels) for scores in random]
    curves = [curve for scores in random[:_RANDOM_CURVES] if (curve := _mean_roc(scores, labels))]
    return Baselines(
        random_panels=RandomPanels(auc=float(np.mean(aucs)), aucs=aucs, rocs=curves),
        top_ranked=baseline("top_ranked {size}"),
        lasso=baseline("lasso {size}"),
        all_features=baseline("all_features"),
    )


def estimate_warnings(estimate: Estimate, baselines: Baselines) -> list[Finding]:
    found = []
    if estimate.ci[0] <= 0.5:
        message = (
            f"On unseen samples the AUC is {estimate.auc:.2f}, and its interval ({estimate.ci[0]:.2f} to "
            f"{estimate.ci[1]:.2f}) does not rule out chance. These data do not show that the panel works."
        )
        found.append(Finding(code="not_better_than_chance", message=message))
    rivals = {
        "the lasso": baselines.lasso.auc,
        "the top features by F": baselines.top_ranked.auc,
        "random panels of the candidates": baselines.random_panels.auc,
    }
    if as_good := [f"{name} ({auc:.3f})" for name, auc in rivals.items() if auc >= estimate.auc - _AS_GOOD]:
        message = f"A simpler baseline does as well as the search (AUC {estimate.auc:.3f}): {', '.join(as_good)}."
        found.append(Finding(code="baseline_as_good", message=message))
    return found


def _interval(auc: float, unseen: Study, outer_folds: int | None) -> Interval:
    if outer_folds is None:
        return auc_interval(auc, unseen.strata, unseen.subjects, len(unseen.outcome.levels))
    low, high = auc_interval(
        auc, unseen.strata, unseen.subjects, len(unseen.outcome.levels), _NESTED_VARIANCE_INFLATION
    )
    # The reported panel learns from more samples than a fold does, and may separate the classes that much better.
    return low, max(high, round(float(ndtr(ndtri(high) * outer_folds / (outer_folds - 1))), 4))


def _mean_roc(scores: Sequence[Floats], labels: Sequence[Ints]) -> Roc | None:
    if scores[0].shape[1] > 2:
        return None
    curves = [roc_curve(fold[:, 1], y == 1) for fold, y in zip(scores, labels, strict=True) if 0 < y.sum() < len(y)]
    if len(curves) == 1:
        return curves[0]
    grid = np.linspace(0, 1, 101)
    tpr = np.mean([np.interp(grid, curve.fpr, curve.tpr) for curve in curves], axis=0)
    return Roc(fpr=[0.0, *grid.round(2).tolist()], tpr=[0.0, *tpr.round(4).tolist()])
