from itertools import combinations
from math import comb

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from panelsift.base.combinations import rank, unrank
from panelsift.kernels.auc import panel_aucs
from panelsift.kernels.linear_panels import panel_discriminants, walk_separations
from panelsift.learners.logistic import Logistic
from panelsift.selection.exhaustive.ranking import Ranking, best_of

choices = st.integers(1, 11).flatmap(lambda n: st.tuples(st.just(n), st.integers(1, n)))


@given(choices)
def test_combinations_are_numbered_as_itertools_lists_them(choice):
    n, size = choice
    numbers = np.arange(comb(n, size))
    assert unrank(numbers, n, size).tolist() == [list(members) for members in combinations(range(n), size)]
    assert (rank(unrank(numbers, n, size), n) == numbers).all()


@given(st.sampled_from([(76, 10), (2000, 3), (262, 5), (70, 68)]), st.floats(0, 1))
def test_numbering_holds_for_huge_counts(choice, share):
    number = np.array([int(share * (comb(*choice) - 2))])
    this, following = unrank(np.r_[number, number + 1], *choice).tolist()
    assert this < following
    assert this == sorted(set(this))
    assert rank(np.array([this]), choice[0]) == number


@given(choices, st.floats(0, 1), st.integers(0, 99))
def test_linear_kernels_equal_a_solve_for_each_panel(choice, share, seed):
    n, size = choice
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(n, n))
    covariance, difference, centred = root @ root.T + 0.1 * np.eye(n), rng.normal(size=n), rng.normal(size=(n, 7))
    panels = np.array(list(combinations(range(n), size)))[int(share * (comb(n, size) - 1)) :]
    weights = [np.linalg.solve(covariance[np.ix_(panel, panel)], difference[panel]) for panel in panels]

    distances, logits = np.empty(len(panels)), np.empty((len(panels), 7), np.float32)
    walk_separations(covariance, difference, panels[0], distances)
    panel_discriminants(covariance, difference, centred, panels, logits)

    assert distances == pytest.approx([w @ difference[panel] for w, panel in zip(weights, panels, strict=True)])
    expected = [w @ centred[panel] for w, panel in zip(weights, panels, strict=True)]
    np.testing.assert_allclose(logits, expected, rtol=1e-5, atol=1e-6)


@given(st.integers(6, 700), st.integers(1, 6), st.sampled_from([0, 1, 8]), st.sampled_from([0.01, 1, 100]))
def test_logistic_panels_equal_scikit_learn(n_samples, size, effect, c):
    y = (np.arange(n_samples) % 3 == 0).astype(int)
    x = np.random.default_rng(n_samples).normal(size=(n_samples, 7)) + effect * y[:, None]
    x[:, 5], x[:, 6] = x[:, 0], 0
    panels, classifier = np.array(list(combinations(range(7), size)))[::9], Logistic(c=c)
    for panel, logits in zip(panels, classifier.panel_logits(x, y, x[:9], panels, 0).T, strict=True):
        oracle = LogisticRegression(C=c, solver="newton-cg", tol=1e-10, max_iter=1000).fit(x[:, panel], y)
        np.testing.assert_allclose(logits, oracle.decision_function(x[:9, panel]), atol=1e-3)
        shares = classifier.fit(x[:, panel], y, 2, 0).probabilities(x[:9, panel])
        np.testing.assert_allclose(shares, oracle.predict_proba(x[:9, panel]), atol=1e-4)


@pytest.mark.parametrize("n_samples", [5, 80, 900])
def test_panel_aucs_equal_scikit_learn_with_ties(n_samples):
    scores = np.random.default_rng(0).integers(0, 12, size=(70, n_samples)).astype(np.float32)
    positive = np.arange(n_samples) % 3 == 0
    assert panel_aucs(scores, positive) == pytest.approx([roc_auc_score(positive, row) for row in scores])


@given(st.integers(1, 80), st.integers(1, 30), st.integers(0, 99))
def test_keeping_the_best_piece_by_piece_equals_sorting_everything(keep, piece, seed):
    rng = np.random.default_rng(seed)
    everything = Ranking(rng.permutation(60), *rng.integers(0, 3, size=(4, 60)).astype(float))
    kept = best_of((everything.take(slice(start, start + piece)) for start in range(0, 60, piece)), keep).ordered()
    expected = sorted(zip(-everything.score, everything.loss, everything.number, strict=True))[:keep]
    assert kept.number.tolist() == [number for _, _, number in expected]
