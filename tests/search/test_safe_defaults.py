"""Ordinary studies on which a careless default would give a wrong or a flattering answer."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import brier_score_loss

import panelsift
from panelsift.base.errors import InputError
from panelsift.prediction import Sample, predict_dataset, predict_samples
from panelsift.simulation import simulate_study
from tests.search.studies import LABEL, PAPER, RANKS, annotated, is_cancer, reordered, rows_of, search, small_study

A_THEN_B = {"column": "study", "train": ["A"], "test": ["B"]}


def codes(findings):
    return {finding.code for finding in findings}


def evaluate(model, dataset):
    return panelsift.run({"kind": "model_evaluation", "label": LABEL, "where": {"study": ["B"]}}, dataset, model=model)


def blanked(dataset, features):
    values = dataset.values.copy()
    values[np.ix_(rows_of(dataset, "B"), [dataset.feature_index[name] for name in features])] = np.nan
    return replace(dataset, values=values)


@pytest.mark.parametrize("recipe", [{}, RANKS])
@pytest.mark.parametrize("absent", [0, np.nan])
@pytest.mark.parametrize("n_cases", [75, 10])
def test_a_marker_that_only_the_cases_have_wins(recipe, absent, n_cases):
    dataset, ill = simulate_study({"A": 150}, n_features=60, effect=0), np.arange(150) < n_cases
    dataset.values[np.random.default_rng(0).random(dataset.values.shape) < 0.03] = np.nan
    dataset.values[:, 30] = np.where(ill, 1e6 + np.arange(150), absent)
    dataset = annotated(dataset, diagnosis=np.where(ill, "cancer", "healthy"))
    result = search(dataset, split=None, **recipe).result
    assert dataset.features[30] in result.best[0].features
    assert result.estimate.auc > 0.97


def test_a_marker_under_the_limit_in_a_small_table_counts_as_low():
    dataset = simulate_study({"A": 120, "B": 200}, n_features=5, n_markers=1, effect=3)
    marker = dataset.values[:, 0]
    marker[marker < np.quantile(marker, 0.4)] = np.nan
    assert search(dataset, split=A_THEN_B, candidates={"count": 5}).result.estimate.specificity > 0.85


def test_a_prediction_names_what_it_filled_in_and_makes_no_call_on_a_blank_panel():
    dataset = small_study(n_markers=5)
    model = search(dataset, panel_size=5).lock()
    one, most = (predict_dataset(model, blanked(dataset, model.features[:n]))[40] for n in (1, 4))
    assert (one.call is not None, codes(one.warnings)) == (True, {"imputed"})
    assert model.features[0] in one.warnings[0].message
    assert (most.call, most.score, codes(most.warnings)) == (None, None, {"no_call"})

    result = evaluate(model, blanked(dataset, model.features[:1])).result
    assert [marker.feature for marker in result.markers if marker.gone] == model.features[:1]
    assert "markers_missing" in codes(result.warnings)
    with pytest.raises(InputError, match="40 of 40 samples lack too much"):
        evaluate(model, blanked(dataset, model.features[:4]))


def test_one_failed_run_in_training_does_not_license_blank_samples():
    dataset = small_study()
    dataset.values[3] = np.nan
    model = search(dataset).lock()
    assert predict_dataset(model, blanked(dataset, model.features))[40].call is None


def test_sparse_data_are_still_called():
    dataset = simulate_study({"A": 200, "B": 200}, n_features=30)
    dataset.values[dataset.values < np.quantile(dataset.values, 0.7, axis=0)] = 0
    model = search(dataset, split=A_THEN_B, panel_size=5).lock()
    assert np.mean([prediction.call is not None for prediction in predict_dataset(model, dataset)]) > 0.99


def test_a_zero_is_read_as_it_was_in_training_however_the_specimen_is_sent():
    dataset = small_study(effect=2)
    logs = np.log2(dataset.values)
    logs[logs < np.quantile(logs, 0.2, axis=0)] = 0
    dataset = replace(dataset, values=logs, zeros_missing=True, below_limit=True)
    model = search(dataset).lock()
    row = np.flatnonzero(dataset.numbers(model.features[0]) == 0)[0]
    from_file = predict_dataset(model, dataset)[row]
    alone = replace(reordered(dataset, [row]), zeros_missing=False, below_limit=False)
    values = {name: dataset.numbers(name)[row] for name in model.features}
    assert predict_dataset(model, alone) == [from_file]
    assert predict_samples(model, [Sample(id=from_file.id, values=values)]) == [from_file]
    assert "imputed" in codes(from_file.warnings)


@pytest.mark.parametrize("recipe", [{}, RANKS, PAPER | {"rank_by": "cv_auc"}, {"classifier": {"name": "qda"}}])
@pytest.mark.parametrize("effect", [0, 1])
def test_probabilities_follow_the_classes_shares_or_the_prevalence(recipe, effect):
    dataset = simulate_study({"A": 600, "B": 3000}, n_features=40, n_markers=3, effect=effect)
    dataset = reordered(dataset, np.flatnonzero(~is_cancer(dataset) | (np.arange(3600) % 20 == 1)))
    new = reordered(dataset, rows_of(dataset, "B"))
    ill, options = is_cancer(new), {"split": A_THEN_B, "candidates": {"count": 6}, **recipe}
    scores = np.array([one.score for one in predict_dataset(search(dataset, **options).lock(), new)])
    assert scores.mean() == pytest.approx(ill.mean(), abs=0.02)
    assert brier_score_loss(ill, scores) < (0.9 if effect else 1.03) * ill.var()
    rare = np.array([one.score for one in predict_dataset(search(dataset, **options, prevalence=0.01).lock(), new)])
    assert 0.01 * rare[ill].mean() + 0.99 * rare[~ill].mean() == pytest.approx(0.01, abs=0.003)


def test_the_required_features_alone_are_a_baseline():
    dataset = simulate_study({"A": 200}, n_features=50, effect=0)
    dataset = annotated(dataset, age=np.random.default_rng(0).normal(50, 5, 200) + 10 * is_cancer(dataset))
    baseline = search(dataset, split=None, required_features=["age"]).result.baselines.required_only
    assert baseline.auc > 0.88
    assert baseline.panel_is != "ahead"


def test_a_covariate_whose_effect_bends_is_named_in_the_headline_and_its_square_mends_it():
    dataset, rng = simulate_study({"A": 400}, n_features=20, effect=0), np.random.default_rng(0)
    age = rng.normal(size=400)
    dataset.values[:, 0] *= 2**age**2

    def result(log_odds, *covariates):
        ill = np.where(rng.logistic(size=400) < log_odds, "cancer", "healthy")
        study = annotated(dataset, diagnosis=ill, age=age, squared=age**2)
        return search(study, split=None, covariates=["age", *covariates]).result

    assert "'age' is no straight line" in result(1.5 * age**2 - 1.5).headline
    mended = result(1.5 * age**2 - 1.5, "squared")
    assert mended.baselines.covariates_only.panel_is != "ahead"
    assert "covariate_not_linear" not in codes(mended.warnings) | codes(result(2 * age - 2).warnings)


@pytest.mark.parametrize("scale", ["rank", "soft_clip"])
def test_baselines_get_the_preprocessing_of_the_search(scale):
    dataset = simulate_study({"A": 120}, n_features=40, n_markers=1, effect=2)
    dataset.values[:12:2, 0] *= 100  # outliers that blur the marker on the standard scale
    result = search(dataset, split=None, panel_size=1, scale=scale).result
    assert result.baselines.lasso.auc == result.baselines.top_ranked.auc == pytest.approx(result.estimate.auc)


def test_a_threshold_that_fails_on_a_shifted_cohort_is_said_to_have_failed():
    dataset = small_study(effect=2)
    model = search(dataset).lock()
    assert "threshold_failed" not in codes(evaluate(model, dataset).result.warnings)
    dataset.values[np.ix_(rows_of(dataset, "B"), [0, 2])] *= 8
    result = evaluate(model, dataset).result
    assert "threshold_failed" in codes(result.warnings)
    assert [marker.feature for marker in result.markers if marker.shifted] == ["MARKER1", "MARKER3"]
    assert "threshold_failed" in codes(search(dataset).result.warnings)


def test_the_estimate_does_not_hang_on_the_seed():
    dataset = simulate_study({"A": 180}, n_features=40, effect=0.8)
    runs = [search(dataset, split=None, nested={}, seed=seed) for seed in range(4)]
    assert runs[0].spec.nested.repeats == 13
    assert np.ptp([run.result.estimate.auc for run in runs]) < 0.015
