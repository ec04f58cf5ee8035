"""How well scores separate classes. A higher score always means the positive class, and ties get half credit."""

import numpy as np
from pydantic import Field
from scipy.special import ndtri

from panelsift.base.schema import Bools, Floats, Ints, Schema

Interval = tuple[float, float]
Z95 = float(ndtri(0.975))


class Confusion(Schema):
    tp: int
    fp: int
    fn: int
    tn: int


class Roc(Schema):
    fpr: list[float]
    tpr: list[float]


class PredictiveValues(Schema):
    prevalence: float
    ppv: float | None
    npv: float | None


class Metrics(Schema):
    """Figures count samples; the interval counts each subject once. Two-class figures are null for more classes."""

    n: int
    n_subjects: int
    auc: float | None = Field(description="With more than two classes, the mean AUC of each against the rest")
    auc_ci: Interval | None
    accuracy: float
    sensitivity: float | None = None
    specificity: float | None = None
    precision: float | None = None
    sse: float = Field(description="Sum over samples of the squared error of the probability")
    confusion: Confusion | dict[str, dict[str, int]]
    roc: Roc | None = None
    predictive_values: PredictiveValues | None = None


def auc(scores: Floats, positive: Bools) -> float:
    """NaN where one class is absent."""
    negatives, positives = np.sort(scores[~positive]), scores[positive]
    if not len(negatives) or not len(positives):
        return np.nan
    wins = np.searchsorted(negatives, positives, "left").sum() + np.searchsorted(negatives, positives, "right").sum()
    return float(wins / (2 * len(negatives) * len(positives)))


def macro_auc(probabilities: Floats, y: Ints) -> float:
    """The AUC of class 1 where there are two; otherwise the mean over classes, each against the rest."""
    n_classes = probabilities.shape[1]
    return float(np.mean([auc(probabilities[:, code], y == code) for code in _scored_classes(n_classes)]))


def auc_interval(value: float, y: Ints, subjects: Ints, n_classes: int, inflation: float = 1.0) -> Interval:
    """Every true AUC from which `value` is within 1.96 standard errors, so the interval has width even at 1.0.

    The variance is Hanley and McNeil's, with the mean class size as Newcombe advises, times `inflation`.
    """
    truth = np.linspace(0, 1, 10_001)
    shape = (1 - truth) / (2 - truth) + truth / (1 + truth)
    errors = []
    for code in _scored_classes(n_classes):
        inside, outside = (effective_size(subjects[side]) for side in (y == code, y != code))
        errors.append(np.sqrt(truth * (1 - truth) * (1 + ((inside + outside) / 2 - 1) * shape) / (inside * outside)))
    # The mean of standard errors bounds that of the mean, however the classes' AUCs are correlated.
    plausible = truth[np.abs(truth - value) <= Z95 * np.sqrt(inflation) * np.mean(errors, axis=0) + 1e-4]
    return round(float(plausible[0]), 4), round(float(plausible[-1]), 4)


def roc_points(scores: Floats, positive: Bools) -> tuple[Floats, Floats, Floats]:
    """Distinct scores in descending order, and the false and true positive rates of calling each and above."""
    cuts, which = np.unique(-scores, return_inverse=True)
    false, true = (np.bincount(which[side], minlength=len(cuts)).cumsum() for side in (~positive, positive))
    return -cuts, false / max(false[-1], 1), true / max(true[-1], 1)


def roc_curve(scores: Floats, positive: Bools) -> Roc:
    _, fpr, tpr = roc_points(scores, positive)
    points = np.column_stack([np.r_[0, fpr], np.r_[0, tpr]])
    straight = (points[:-2] == points[2:]).any(axis=1)
    corners = points[np.r_[True, ~straight, True]]
    return Roc(fpr=corners[:, 0].tolist(), tpr=corners[:, 1].tolist())


def confusion_table(counts: Ints, classes: list[str]) -> dict[str, dict[str, int]]:
    """True class, then called class. A column past the last class counts inconclusive calls."""
    called = [*classes, "inconclusive"][: counts.shape[1]]
    return {name: dict(zip(called, row, strict=True)) for name, row in zip(classes, counts.tolist(), strict=True)}


def classification_metrics(
    probabilities: Floats, calls: Ints, y: Ints, subjects: Ints, classes: list[str], prevalence: float | None = None
) -> Metrics:
    """`calls` are class codes, or -1 where inconclusive, which counts as an error."""
    area = macro_auc(probabilities, y)
    n_classes = len(classes)
    scored = _scored_classes(n_classes)
    counts = np.zeros((n_classes, n_classes + int((calls < 0).any())), dtype=np.int64)
    np.add.at(counts, (y, calls), 1)
    metrics = Metrics(
        n=len(y),
        n_subjects=len(np.unique(subjects)),
        auc=None if np.isnan(area) else area,
        auc_ci=None if np.isnan(area) else auc_interval(area, y, subjects, n_classes),
        accuracy=float((calls == y).mean()),
        sse=float(((probabilities - np.eye(n_classes)[y])[:, scored] ** 2).sum()),
        confusion=confusion_table(counts, classes),
    )
    if n_classes > 2:
        return metrics
    tn, tp = int(counts[0, 0]), int(counts[1, 1])
    fp, fn = int(counts[0].sum()) - tn, int(counts[1].sum()) - tp
    sensitivity, specificity = share_of(tp, fn), share_of(tn, fp)
    return metrics.model_copy(
        update={
            "sensitivity": sensitivity,
            "specificity": specificity,
            "precision": share_of(tp, fp),
            "confusion": Confusion(tp=tp, fp=fp, fn=fn, tn=tn),
            "roc": None if np.isnan(area) else roc_curve(probabilities[:, 1], y == 1),
            "predictive_values": predictive_values(sensitivity, specificity, prevalence),
        }
    )


def predictive_values(
    sensitivity: float | None, specificity: float | None, prevalence: float | None
) -> PredictiveValues | None:
    if sensitivity is None or specificity is None or prevalence is None:
        return None
    return PredictiveValues(
        prevalence=prevalence,
        ppv=share_of(sensitivity * prevalence, (1 - specificity) * (1 - prevalence)),
        npv=share_of(specificity * (1 - prevalence), (1 - sensitivity) * prevalence),
    )


def share_of(part: float, rest: float) -> float | None:
    return part / (part + rest) if part + rest else None


def _scored_classes(n_classes: int) -> list[int]:
    return [1] if n_classes == 2 else list(range(n_classes))


def effective_size(subjects: Ints) -> float:
    """The number of subjects, or fewer where some have more replicates than others and so weigh more."""
    replicates = np.bincount(subjects)
    return float(replicates.sum() ** 2 / (replicates**2).sum())
