import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

from panelsift.base.randomness import stream
from panelsift.outcomes import Classes
from panelsift.stats.intervals import Z95
from panelsift.stats.roc import auc, roc_curve
from panelsift.study.resampling.dealing import permuted_labels, stratified_folds, stratified_parts

seeds = st.integers(0, 999)


def auc_interval(value, y, subjects):
    return Classes(y, ["no", "yes"]).interval(value, None, subjects, (Z95, Z95))


def replicated(seed):
    rng = np.random.default_rng(seed)
    subjects = rng.permutation(np.repeat(np.arange(30), rng.integers(1, 4, 30)))
    return subjects % 3, subjects, rng


def test_the_random_stream_is_pinned():
    assert stream(0, "folds", 3).integers(1000, size=4).tolist() == [284, 391, 374, 205]


@given(seeds)
def test_replicates_move_together_and_folds_are_stratified(seed):
    y, subjects, rng = replicated(seed)
    folds, parts = stratified_folds(y, subjects, 5, rng), stratified_parts(y, subjects, [0.2, 0.3], rng)
    permuted = permuted_labels(y, subjects, subjects // 15, rng)
    first = np.unique(subjects, return_index=True)[1]
    for assigned in (folds, parts, permuted):
        assert (assigned == assigned[first][subjects]).all()
    assert np.bincount(folds[first] * 3 + y[first]).tolist() == [2] * 15
    assert np.bincount(parts[first] * 3 + y[first]).tolist() == [5] * 3 + [2] * 3 + [3] * 3
    assert np.bincount(permuted[first][:15]).tolist() == [5, 5, 5]


@given(seeds)
def test_a_subject_in_two_classes_has_its_cells_swapped_whole(seed):
    subjects, y = np.repeat(np.arange(40), 4), np.tile([0, 0, 1, 1], 40)
    permuted = permuted_labels(y, subjects, None, np.random.default_rng(seed)).reshape(40, 4)
    assert {tuple(row) for row in permuted.tolist()} == {(0, 0, 1, 1), (1, 1, 0, 0)}


@given(seeds)
def test_auc_and_roc_equal_scikit_learn(seed):
    y, _, rng = replicated(seed)
    tied = rng.integers(0, 6, len(y)).astype(float)
    curve = roc_curve(tied, y == 1)
    assert auc(tied, y == 1) == pytest.approx(roc_auc_score(y == 1, tied))
    assert np.trapezoid(curve.tpr, curve.fpr) == pytest.approx(roc_auc_score(y == 1, tied))
    shares = rng.dirichlet(np.ones(3), len(y))
    assert Classes(y, ["a", "b", "c"]).primary(shares) == pytest.approx(roc_auc_score(y, shares, multi_class="ovr"))


@pytest.mark.parametrize(
    ("shift", "n_positive", "n_negative"), [(0, 20, 20), (1.2, 40, 40), (2.5, 10, 50), (4, 15, 15)]
)
def test_the_auc_interval_covers_the_truth(shift, n_positive, n_negative):
    rng, y = np.random.default_rng(0), np.repeat([1, 0], [n_positive, n_negative])
    aucs = (auc(rng.normal(size=len(y)) + shift * y, y == 1) for _ in range(400))
    intervals = np.array([auc_interval(value, y, np.arange(len(y))) for value in aucs])
    truth = norm.cdf(shift / np.sqrt(2))
    assert ((intervals[:, 0] <= truth) & (truth <= intervals[:, 1])).mean() >= 0.93
    assert np.diff(intervals).mean() < 0.36


def test_replicates_do_not_narrow_the_interval():
    y, subjects = np.arange(30) % 2, np.arange(30)
    assert auc_interval(0.8, np.repeat(y, 5), np.repeat(subjects, 5)) == auc_interval(0.8, y, subjects)
