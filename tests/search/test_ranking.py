"""The ranking, against brute force with outside code."""

from dataclasses import replace
from itertools import combinations
from math import comb

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import f_oneway, false_discovery_control, norm
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import confusion_matrix, roc_auc_score

from panelsift.base.errors import InputError
from panelsift.base.work import Work
from panelsift.experiments.search import reporting
from panelsift.experiments.search.panels import matching
from panelsift.selection.exhaustive import by_moments, recipes
from panelsift.selection.exhaustive import search as searching
from panelsift.simulation import simulate_study
from tests.search.studies import PAPER, RANKS, annotated, is_cancer, rows_of, search, small_study, warning_codes


def logs(dataset, features):
    return np.log2(dataset.values[:, [dataset.features.index(name) for name in features]])


def test_separation_equals_brute_force():
    dataset = small_study()
    experiment = search(dataset, classifier={"name": "lda", "shrinkage": 0.3}, scale="standard")
    rows = rows_of(dataset, "A", "C")
    y = is_cancer(dataset)[rows]
    expected = {}
    for panel in combinations(sorted(candidate.feature for candidate in experiment.result.candidates), 3):
        x = logs(dataset, panel)[rows]
        x /= x.std(axis=0)
        within = ((y.sum() - 1) * np.cov(x[y].T) + ((~y).sum() - 1) * np.cov(x[~y].T)) / (len(y) - 2)
        difference = x[y].mean(axis=0) - x[~y].mean(axis=0)
        shrunk = 0.7 * within + 0.3 * np.diag(np.diag(within))
        expected[panel] = norm.cdf(np.sqrt(difference @ np.linalg.solve(shrunk, difference) / 2))
    found = {tuple(row["features"]): row["score"] for row in experiment.tables["panels"].rows()}
    assert found == pytest.approx(expected, abs=1e-5)
    assert list(found) == sorted(expected, key=expected.get, reverse=True)


def test_validation_auc_screen_and_test_metrics_equal_scikit_learn_and_scipy():
    dataset = small_study()
    experiment = search(dataset, classifier={"name": "lda", "shrinkage": 0}, rank_by="validation_auc", scale="standard")
    train, validation, test = (rows_of(dataset, name) for name in "ACB")
    y = is_cancer(dataset)

    everything = logs(dataset, dataset.features)[train]
    p_values = f_oneway(everything[y[train]], everything[~y[train]]).pvalue
    strongest = np.argsort(p_values)[:10]
    candidates = experiment.result.candidates
    assert [candidate.feature for candidate in candidates] == [dataset.features[column] for column in strongest]
    assert [candidate.p_value for candidate in candidates] == pytest.approx(p_values[strongest], rel=1e-4)
    assert [c.q_value for c in candidates] == pytest.approx(false_discovery_control(p_values)[strongest], 1e-4)

    def oracle(features):
        x = logs(dataset, features)
        return LinearDiscriminantAnalysis().fit(x[train], y[train]).decision_function(x)

    for row in experiment.tables["panels"].rows():
        auc = roc_auc_score(y[validation], oracle(row["features"])[validation])
        assert row["score"] == row["validation_auc"] == pytest.approx(auc)

    best, model = experiment.result.best[0], experiment.lock(rank=1)
    assert best.metrics.test.auc == pytest.approx(roc_auc_score(y[test], oracle(best.features)[test]))
    scores = model.classify(2 ** logs(dataset, model.input_features)[test])[0][:, 1]
    counts = best.metrics.test.confusion
    assert [counts.tn, counts.fp, counts.fn, counts.tp] == confusion_matrix(
        y[test], scores >= best.threshold
    ).ravel().tolist()
    assert best.metrics.test.sse == pytest.approx(((scores - y[test]) ** 2).sum())
    assert experiment.result.estimate.auc == best.metrics.test.auc


def test_three_classes_rank_by_macro_auc():
    dataset = simulate_study({"A": 60, "B": 30, "C": 45}, n_features=12, effect=0)
    stage = np.arange(135) % 3
    dataset.values[:, :3] *= 2 ** (0.8 * np.eye(3)[stage])
    experiment = search(
        annotated(dataset, stage=stage),
        label={"column": "stage"},
        classifier={"name": "lda", "shrinkage": 0},
        scale="standard",
        candidates={"count": 6},
    )
    train, validation = rows_of(dataset, "A"), rows_of(dataset, "C")
    for row in experiment.tables["panels"].rows():
        x = logs(dataset, row["features"])
        logits = LinearDiscriminantAnalysis(solver="lsqr").fit(x[train], stage[train]).decision_function(x[validation])
        shares = softmax(logits * 57 / 60, axis=1)  # it divides the covariance by n, not by n less the classes
        assert row["validation_auc"] == pytest.approx(roc_auc_score(stage[validation], shares, multi_class="ovr"))
        assert row["score"] == pytest.approx((60 * row["cv_auc"] + 45 * row["validation_auc"]) / 105)
    assert experiment.result.best[0].features == ["MARKER1", "MARKER2", "MARKER3"]
    assert experiment.result.best[0].threshold is None


@pytest.mark.parametrize("recipe", [{}, RANKS, {"rank_by": "pooled_auc"}, PAPER])
def test_a_panel_scores_the_same_alone(recipe):
    dataset = small_study(missing=0.1)
    row = search(dataset, **recipe).tables["panels"].rows()[17]
    alone = search(dataset, **recipe, candidates={"features": row["features"][::-1]}).tables["panels"].rows()
    assert alone == [row | {"rank": 1}]


@pytest.mark.parametrize("name", ["lda", "neural_net", "logistic", "qda", "kernel", "knn", "linear_svm"])
def test_every_classifier_finds_planted_markers_and_reports_the_model_it_ranked(name):
    experiment = search(
        small_study(effect=1.6), classifier={"name": name}, rank_by="pooled_auc", candidates={"count": 5}
    )
    best = experiment.result.best[0]
    assert sum(feature.startswith("MARKER") for feature in best.features) >= 2
    assert best.validation_auc == pytest.approx(best.metrics.validation.auc, abs=0.011)
    assert experiment.result.estimate.auc > 0.85


@pytest.mark.parametrize("recipe", [{}, RANKS, {"rank_by": "cv_auc"}])
def test_a_large_search_keeps_the_best_however_it_is_cut(monkeypatch, recipe):
    options = {"candidates": {"count": 16}, "panel_size": 4, "split": None, **recipe}
    whole = search(small_study(), **options)
    monkeypatch.setattr(reporting, "MAX_STORED_PANELS", 5)
    monkeypatch.setattr(searching, "SCORES_AT_ONCE", 100)
    monkeypatch.setattr(by_moments, "SCORES_AT_ONCE", 100)
    monkeypatch.setattr(recipes.PanelSearch, "ranking_work", lambda *_, **__: Work(calls=3e6))
    cut = search(small_study(), **options)
    assert cut.tables["panels"].rows() == whole.tables["panels"].rows()[:5]
    assert cut.result.n_panels == comb(16, 4)
    assert cut.result.estimate == whole.result.estimate
    assert cut.result.stability.substitutes == whole.result.stability.substitutes


@pytest.mark.parametrize("recipe", [RANKS, PAPER])
def test_a_required_feature_is_in_every_panel_and_changes_no_score(recipe):
    dataset = small_study()
    names = ["MARKER1", "MARKER2", *(f"PROT000{number}" for number in range(1, 7))]
    free = search(dataset, **recipe, candidates={"features": names}).tables["panels"]
    forced = search(dataset, **recipe, candidates={"features": names}, required_features=["PROT0003"]).tables["panels"]
    expected = free.rows(matching(free, contains=["PROT0003"]))
    assert [row["features"] for row in forced.rows()] == [row["features"] for row in expected]
    assert forced.columns["score"] == pytest.approx([row["score"] for row in expected])
    assert search(dataset, required_features=["PROT0030"]).result.n_panels == comb(9, 2)


def test_a_clinical_variable_joins_the_panel_only_when_named_and_is_not_logged():
    dataset = small_study()
    age = np.random.default_rng(0).normal(50, 5, 100).round() + 10 * is_cancer(dataset)
    dataset = annotated(dataset, age=age)
    assert "age" not in [candidate.feature for candidate in search(dataset).result.candidates]
    experiment = search(dataset, required_features=["age"], preprocessing={"normalize": "quantile"})
    model = experiment.lock()
    assert model.input_features[-1] == "age"
    assert model.preprocessing.high[model.features.index("age")] == age[rows_of(dataset, "A", "C")].max()


@pytest.mark.parametrize("recipe", [{}, PAPER])
@pytest.mark.parametrize(
    ("options", "n_panels"),
    [({"panel_size": 1}, 10), ({"panel_size": 10}, 1), ({"panel_size": 1, "required_features": ["MARKER1"]}, 1)],
)
def test_extreme_sizes(recipe, options, n_panels):
    experiment = search(small_study(), **recipe, **options)
    assert experiment.result.n_panels == len(experiment.tables["panels"]) == n_panels


def test_the_smallest_size_that_does_as_well_is_chosen_and_listed_first():
    dataset = simulate_study({"A": 300}, n_features=30, n_markers=3, effect=1.2)
    experiment = search(dataset, split=None, panel_size=[5, 1, 3, 2])
    assert [(entry.size, entry.chosen) for entry in experiment.result.by_size] == [
        (1, False),
        (2, False),
        (3, True),
        (5, False),
    ]
    table = experiment.tables["panels"]
    assert table.rows(slice(1))[0]["features"] == experiment.result.best[0].features == dataset.features[:3]
    assert [len(matching(table, size=size)) for size in (1, 2, 3, 4, 5)] == [10, 45, 120, 0, 252]


def test_stability_agrees_with_the_stored_panels():
    experiment = search(small_study())
    rows, result = experiment.tables["panels"].rows(), experiment.result
    for candidate in result.candidates:
        assert candidate.top_share == np.mean([candidate.feature in row["features"] for row in rows[:12]])
    for swap in result.stability.substitutes:
        others = set(result.best[0].features) - {swap.feature}
        runner_up = next(row for row in rows[1:] if others < set(row["features"]))
        assert (set(runner_up["features"]) - others, runner_up["score"]) == ({swap.substitute}, swap.score)


def test_filters():
    table = search(small_study()).tables["panels"]
    floor = table.columns["score"][30]
    wanted = [
        row
        for row in table.rows()
        if "MARKER1" in row["features"] and "MARKER2" not in row["features"] and row["score"] >= floor
    ]
    assert wanted
    assert table.rows(matching(table, ["MARKER1"], ["MARKER2"], floor)) == wanted
    with pytest.raises(InputError, match="Did you mean 'MARKER1'"):
        matching(table, ["marker1"])


@pytest.mark.parametrize("recipe", [{}, {"classifier": {"name": "lda", "shrinkage": 0}}, PAPER])
@pytest.mark.parametrize("split", [None, {"fractions": {"train": 0.5, "validation": 0.25, "test": 0.25}}])
def test_awkward_features_give_finite_results(recipe, split):
    dataset = small_study()
    values = dataset.values.copy()
    values[:, 3] = values[:, 0]
    values[:, 4] = 7.0
    values[:, 5] = np.nan
    values[:, 6] = np.where(np.arange(100) == 2, 9.0, 5.0)
    values[::7, 7], values[1::7, 7], values[2::7, 7] = 0, -3, np.inf
    names = [*dataset.features[:5], *dataset.features[6:8]]
    options = recipe | {"rank_by": "cv_auc"} if recipe == PAPER else recipe
    experiment = search(replace(dataset, values=values), **options, split=split, candidates={"features": names})
    assert np.isfinite([experiment.tables["panels"].columns[name] for name in ("score", "cv_auc")]).all()
    assert experiment.result.estimate.auc > 0.6


def test_a_tie_of_many_panels_is_reported():
    experiment = search(small_study(effect=9), rank_by="validation_auc")
    assert experiment.result.stability.n_identical == (experiment.tables["panels"].columns["score"] == 1).sum() > 50
    assert experiment.result.best[0].features == ["MARKER1", "MARKER2", "MARKER3"]
    assert "tied_panels" in warning_codes(experiment)
