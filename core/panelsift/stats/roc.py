"""ROC curves and their areas. A higher score always means the positive class, and ties get half credit."""

import numpy as np

from panelsift.base.schema import Bools, Floats, Ints, Schema


class Roc(Schema):
    fpr: list[float]
    tpr: list[float]


def auc(scores: Floats, positive: Bools) -> float:
    """NaN where one class is absent."""
    negatives, positives = np.sort(scores[~positive]), scores[positive]
    if not len(negatives) or not len(positives):
        return np.nan
    wins = np.searchsorted(negatives, positives, "left").sum() + np.searchsorted(negatives, positives, "right").sum()
    return float(wins / (2 * len(negatives) * len(positives)))


def aucs_with_influence(scores: Floats, positive: Bools, groups: Ints) -> tuple[Floats, Floats]:
    """The AUC within each group, and each sample's influence on it (DeLong, DeLong and Clarke-Pearson 1988).

    The variance of a group's AUC is the sum of its squared influences over its squared size.
    """
    n_groups = groups.max() + 1
    runs, run_of = np.unique(groups * len(scores) + np.unique(scores, return_inverse=True)[1], return_inverse=True)
    side = positive.astype(np.int64)
    tied = np.bincount(2 * run_of + side, minlength=2 * len(runs)).reshape(-1, 2)
    sizes = np.bincount(2 * groups + side, minlength=2 * n_groups).reshape(-1, 2)
    # How many samples of the other class in the same group score lower.
    lower = (tied.cumsum(axis=0) - tied / 2)[run_of, 1 - side] - (sizes.cumsum(axis=0) - sizes)[groups, 1 - side]
    own, others = sizes[groups, side], sizes[groups, 1 - side]
    with np.errstate(divide="ignore", invalid="ignore"):
        areas = np.bincount(groups, lower * positive, n_groups) / sizes.prod(axis=1)
        placements = np.where(positive, lower / others, 1 - lower / others)
    return areas, (placements - areas[groups]) * (own + others) / np.sqrt(own * np.maximum(own - 1, 1))


def weighted_auc(scores: Floats, positive: Bools, weights: Floats) -> float:
    """NaN where one class has no weight."""
    if not (weights[positive].sum() and weights[~positive].sum()):
        return np.nan
    _, fpr, tpr = roc_points(scores, positive, weights)
    return float(np.trapezoid(np.r_[0, tpr], np.r_[0, fpr]))


def roc_points(scores: Floats, positive: Bools, weights: Floats | float = 1.0) -> tuple[Floats, Floats, Floats]:
    """Distinct scores in descending order, and the false and true positive rates of calling each and above."""
    cuts, which = np.unique(-scores, return_inverse=True)
    false, true = (np.bincount(which, side * weights).cumsum() for side in (~positive, positive))
    return -cuts, false / (false[-1] or 1), true / (true[-1] or 1)


def roc_curve(scores: Floats, positive: Bools) -> Roc:
    """The curve's corners. Those of a large cohort are thinned to about a thousand."""
    _, fpr, tpr = roc_points(scores, positive)
    points = np.column_stack([np.r_[0, fpr], np.r_[0, tpr]])
    straight = (points[:-2] == points[2:]).any(axis=1)
    corners = points[np.r_[True, ~straight, True]]
    corners = np.vstack([corners[: -1 : max(1, len(corners) // 1000)], corners[-1]])
    return Roc(fpr=corners[:, 0].tolist(), tpr=corners[:, 1].tolist())


def mean_roc(folds: list[tuple[Floats, Bools]]) -> Roc | None:
    """The mean sensitivity at each specificity, over the folds that hold both classes."""
    folds = [(scores, positive) for scores, positive in folds if 0 < positive.sum() < len(positive)]
    if len(folds) < 2:
        return roc_curve(*folds[0]) if folds else None
    grid, curves = np.linspace(0, 1, 101), (roc_points(*fold) for fold in folds)
    tpr = np.mean([np.interp(grid, np.r_[0, fpr], np.r_[0, tpr]) for _, fpr, tpr in curves], axis=0)
    return Roc(fpr=[0.0, *grid.round(2).tolist()], tpr=[0.0, *tpr.round(4).tolist()])
