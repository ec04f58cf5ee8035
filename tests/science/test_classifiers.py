import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from panelsift.learners import AnyClassifier, AnyFitted
from panelsift.learners.linear_svm import FittedPairwise
from panelsift.outcomes import INCONCLUSIVE
from tests.naive import classifiers as naive

FAST = [{"name": name} for name in ("lda", "qda", "kernel", "knn", "linear_svm")]
FAST += [{"name": "knn", "metric": metric} for metric in ("euclidean", "correlation")]
ALL = [*FAST, {"name": "neural_net", "epochs": 30}, {"name": "logistic"}, {"name": "random_forest", "trees": 10}]
every = pytest.mark.parametrize("spec", ALL, ids=lambda spec: spec.get("metric", spec["name"]))


def classifier(**spec):
    return TypeAdapter(AnyClassifier).validate_python(spec)


def problem(n=60, q=5, n_classes=3, effect=1.0, seed=0):
    """Correlated features, and classes of unequal size."""
    rng = np.random.default_rng(seed)
    y = np.r_[np.arange(2 * n_classes) % n_classes, rng.integers(n_classes, size=n - 2 * n_classes + 25)]
    x = rng.normal(size=(len(y), q)) + rng.normal(size=(len(y), 1)) + effect * rng.normal(size=(n_classes, q))[y]
    x = (x - x[:n].mean(axis=0)) / x[:n].std(axis=0)
    return x[:n], y[:n], x[n:], n_classes


problems = st.builds(
    problem,
    st.integers(14, 90),
    st.integers(3, 50),
    st.integers(2, 5),
    st.sampled_from([0, 0.3, 2]),
    st.integers(0, 999),
)


@pytest.mark.parametrize(
    ("name", "options"),
    [("lda", {}), ("lda", {"shrinkage": 0.3}), ("qda", {}), ("kernel", {}), ("kernel", {"bandwidth": 2})],
)
@given(problems)
def test_densities_match_their_twins(name, options, data):
    x, y, unseen, n_classes = data
    found = classifier(name=name, **options).fit(x, y, n_classes, 0).probabilities(unseen)
    assert found == pytest.approx(softmax(getattr(naive, name)(x, y, unseen, **options), axis=1), abs=1e-3)


@pytest.mark.parametrize("metric", ["mahalanobis", "euclidean", "correlation"])
@given(problems, st.integers(1, 8))
def test_knn_matches_its_twin(metric, data, k):
    x, y, unseen, n_classes = data
    found = classifier(name="knn", k=k, metric=metric).fit(x, y, n_classes, 0).predict(unseen).calls
    assert found.tolist() == naive.knn(x, y, unseen, k, metric).argmax(axis=1).tolist()


def assert_svm_matches_libsvm(x, y, unseen, n_classes, c):
    fitted = classifier(name="linear_svm", c=c).fit(x, y, n_classes, 0)
    pairs = [(low, high) for low in range(n_classes) for high in range(low + 1, n_classes)]
    for (low, high), plane in zip(pairs, fitted.planes, strict=True):
        own, signs = x[(y == low) | (y == high)], np.where(y[(y == low) | (y == high)] == high, 1, -1)
        oracle = SVC(kernel="linear", C=c, tol=1e-5).fit(own, signs)
        ours, theirs = (
            w @ w / 2 + c * np.maximum(0, 1 - signs * (own @ w + b)).sum()
            for w, b in ((plane[:-1], plane[-1]), (oracle.coef_[0], oracle.intercept_[0]))
        )
        assert ours <= theirs * (1 + 3e-4)
        # With no sample on the margin, a whole range of intercepts is optimal.
        if (np.abs(oracle.dual_coef_) < 0.99 * c).any():
            assert unseen @ plane[:-1] + plane[-1] == pytest.approx(oracle.decision_function(unseen), abs=0.1, rel=0.03)


@given(problems, st.sampled_from([0.001, 0.1, 1, 10]))
def test_svm_matches_libsvm(data, c):
    assert_svm_matches_libsvm(*data, c)


@pytest.mark.parametrize(("n", "q"), [(700, 60), (200, 400), (30, 5000)])
def test_large_and_wide_svms_match_libsvm(n, q):
    x, y, unseen, _ = problem(n, q, 2, effect=0.2)
    assert_svm_matches_libsvm(np.vstack([x, x[:4]]), np.r_[y, y[:2], 1 - y[2:4]], unseen, 2, 1)


@pytest.mark.parametrize("c", [1e3, 1e6])
def test_svm_finds_the_hard_margin(c):
    x, y = np.array([[-3.0, 0], [-1, 1], [-1, -1], [3, 0], [5, 2]]), np.array([0, 0, 0, 1, 1])
    assert classifier(name="linear_svm", c=c).fit(x, y, 2, 0).planes[0] == pytest.approx([0.5, 0, -0.5], abs=0.01)


def test_a_circle_of_duels_is_inconclusive_and_rules_out_the_class_that_lost_them_all():
    # 0 beats 1, 1 beats 2, and 2 beats 0 where x is positive. Class 3 always loses.
    planes = [[0, -1], [1, 0], [0, -1], [0, -1], [0, -1], [0, -1]]
    fitted = FittedPairwise(n_classes=4, planes=planes, slopes=np.ones(6))
    x = np.array([[1.0], [-1.0]])
    assert fitted.predict(x).calls.tolist() == [INCONCLUSIVE, 0]
    assert fitted.probabilities(x)[0] == pytest.approx([1 / 3, 1 / 3, 1 / 3, 0])


@pytest.mark.parametrize(("effect", "low", "high"), [(0, 0.5, 0.6), (1.5, 0.9, 1)])
def test_svm_is_as_sure_as_the_data_allow(effect, low, high):
    x, y, unseen, _ = problem(400, 5, 2, effect)
    assert low < classifier(name="linear_svm").fit(x, y, 2, 0).probabilities(unseen).max(axis=1).mean() < high


@pytest.mark.parametrize("n_classes", [2, 4])
def test_scikit_learn_gives_the_same(n_classes):
    x, y, unseen, _ = problem(80, 6, n_classes, 0.5)
    for spec, oracle in [
        ({"name": "logistic", "c": 0.5}, LogisticRegression(C=0.5, tol=1e-4 if n_classes > 2 else 1e-12)),
        ({"name": "random_forest", "trees": 12}, RandomForestClassifier(12, random_state=7)),
    ]:
        found = classifier(**spec).fit(x, y, n_classes, 7).probabilities(unseen)
        assert found == pytest.approx(oracle.fit(x, y).predict_proba(unseen))
    x, y = np.vstack([x[y == code][:12] for code in range(n_classes)]), np.repeat(np.arange(n_classes), 12)
    for spec, oracle in [
        ({"name": "lda"}, LinearDiscriminantAnalysis()),
        ({"name": "knn", "k": 1, "metric": "euclidean"}, KNeighborsClassifier(1)),
    ]:
        assert (
            classifier(**spec).fit(x, y, n_classes, 0).predict(unseen).calls == oracle.fit(x, y).predict(unseen)
        ).all()


@every
@pytest.mark.parametrize("shape", [(60, 13, 2), (60, 7, 4), (16, 90, 3)])
def test_stored_json_scores_each_row_alone_to_the_last_digit(spec, shape):
    x, y, unseen, n_classes = problem(*shape, effect=0.3)
    fitted = classifier(**spec).fit(x, y, n_classes, 0)
    stored = TypeAdapter(AnyFitted).validate_json(fitted.model_dump_json())
    together, calls = fitted.probabilities(np.asfortranarray(unseen)), fitted.predict(unseen).calls
    assert np.array_equal(np.vstack([stored.probabilities(row[None]) for row in unseen]), together)
    assert together.sum(axis=1) == pytest.approx(1)
    assert (together.argmax(axis=1) == calls)[calls >= 0].all()


@every
@pytest.mark.parametrize("shape", [(60, 14, 2), (60, 14, 4), (12, 14, 3), (200, 100, 3)])
def test_a_grid_of_widths_gives_the_calls_of_separate_fits(spec, shape):
    x, y, unseen, n_classes = problem(*shape, effect=0.3)
    method, widths = classifier(**spec), np.array([11, 12, x.shape[1]])
    calls, scores = method.held_out(x, y, n_classes, 0, unseen, widths)
    for width, called, scored in zip(widths, calls, scores, strict=True):
        fitted = method.fit(x[:, :width], y, n_classes, 0)
        assert np.maximum(called, INCONCLUSIVE).tolist() == fitted.predict(unseen[:, :width]).calls.tolist()
        if n_classes == 2:
            assert np.diff(fitted.probabilities(unseen[:, :width])[np.argsort(scored), 1]).min() > -1e-9


@every
@pytest.mark.parametrize(
    "trouble", ["constant", "all constant", "all constant and wide", "copies", "separable", "one class"]
)
def test_degenerate_data_give_probabilities(spec, trouble):
    x, y, unseen, n_classes = problem(12, 30 if "wide" in trouble else 4)
    if "constant" in trouble:
        x[:, 0 if "all" in trouble else 3 :] = 0
    elif trouble == "one class":
        y[:] = 1
    else:
        x[:, 1] = x[:, 0] if trouble == "copies" else y
    found = (
        classifier(**spec).fit(x, y, n_classes, 0).probabilities(np.vstack([unseen, 1e9 * unseen[0], 0 * unseen[0]]))
    )
    assert (found >= 0).all()
    assert found.sum(axis=1) == pytest.approx(1)
