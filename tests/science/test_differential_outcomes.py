from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import panelsift
from panelsift.base.errors import InputError
from panelsift.data.dataset import Dataset

ORACLES = Path(__file__).parent / "oracles"
STUDY = pd.read_csv(ORACLES / "prognosis.csv")
FEATURES = [name for name in STUDY if name.startswith("P")]
SURVIVAL = {"outcome": {"type": "survival", "time": "months", "event": "died"}}
NUMBER = {"outcome": {"type": "continuous", "column": "months"}}
ADJUSTED = {"covariates": ["age", "stage"], "batch": "plate"}


def dataset_of(frame):
    annotations = {name: frame[name].astype(str).tolist() for name in frame if name not in FEATURES}
    return Dataset(frame[FEATURES].to_numpy(), [f"r{row}" for row in range(len(frame))], FEATURES, annotations)


def listed(dataset, **spec):
    rows = panelsift.run({"kind": "differential", **spec}, dataset).tables["features"].rows()
    return pd.json_normalize(rows).set_index("feature").sort_index()


def least_squares(feature, tested, terms):
    """The tested term's coefficient, its interval and its p-value."""
    frame = STUDY.dropna(subset=feature)
    design = np.c_[frame[tested], np.ones(len(frame)), pd.get_dummies(frame[terms], drop_first=True).astype(float)]
    weights, (squares,), rank, _ = np.linalg.lstsq(design, frame[feature])
    df = len(frame) - rank
    error = np.sqrt(squares / df * np.linalg.inv(design.T @ design)[0, 0])
    return weights[0], *stats.t.interval(0.95, df, weights[0], error), 2 * stats.t.sf(abs(weights[0]) / error, df)


@pytest.mark.parametrize("adjusted", [False, True])
def test_hazard_ratios_agree_with_r(adjusted):
    expected = pd.read_csv(ORACLES / "prognosis.coxph.csv").query("adjusted == @adjusted")
    table = listed(dataset_of(STUDY), **SURVIVAL, **(ADJUSTED if adjusted else {}))
    columns = ["hazard_ratio", "ci_low", "ci_high", "p_value"]
    assert_allclose(table[columns], expected[columns], rtol=2e-4)
    assert table["observed.event"]["P0"] == STUDY.died.sum()


@pytest.mark.parametrize("question", [SURVIVAL, NUMBER])
def test_a_subject_counts_once_however_often_it_was_measured(question):
    repeated = STUDY.loc[np.repeat(STUDY.index, STUDY.index % 3 + 1)]
    once = listed(dataset_of(STUDY), **question, **ADJUSTED)
    often = listed(dataset_of(repeated), **question, **ADJUSTED, subject="sample")
    assert_allclose(often[["p_value", "ci_low"]], once[["p_value", "ci_low"]], rtol=1e-3)


def test_a_subject_with_two_times_is_refused():
    with pytest.raises(InputError, match="'S00' have samples with different times"):
        listed(dataset_of(STUDY.replace({"S01": "S00"})), **SURVIVAL, subject="sample")


def test_slopes_and_class_effects_with_covariates_are_those_of_least_squares():
    terms = ["age", "stage", "plate"]
    slopes = listed(dataset_of(STUDY), **NUMBER, **ADJUSTED)[["slope", "ci_low", "ci_high", "p_value"]]
    assert_allclose(slopes, [least_squares(name, "months", terms) for name in FEATURES], rtol=1e-6)
    changes = listed(dataset_of(STUDY), label={"column": "died"}, **ADJUSTED)[["log2_fold_change", "p_value"]]
    assert_allclose(changes, np.array([least_squares(name, "died", terms) for name in FEATURES])[:, [0, 3]], rtol=1e-6)


def test_a_marker_among_the_covariates_is_logged_and_not_tested():
    dataset = dataset_of(STUDY)
    table = listed(replace(dataset, values=np.exp2(dataset.values)), **NUMBER, covariates=["P2"])
    assert "P2" not in table.index
    assert table.slope["P1"] == pytest.approx(least_squares("P1", "months", ["P2"])[0])


@pytest.mark.parametrize("question", [SURVIVAL, NUMBER, {"label": {"column": "died"}}])
def test_features_that_only_follow_a_covariate_are_no_longer_found(question):
    values = STUDY.age.to_numpy()[:, None] / 8 + np.random.default_rng(0).normal(size=(len(STUDY), 1000))
    dataset = replace(dataset_of(STUDY), values=values, features=[f"f{column}" for column in range(1000)])
    assert (listed(dataset, **question).p_value < 0.05).mean() > 0.3
    # Wald's test is approximate: with these 60 events, 9% of its p-values are under 0.05.
    assert 0.02 < (listed(dataset, **question, covariates=["age"]).p_value < 0.05).mean() < 0.11


def test_features_without_a_hazard_ratio_are_named():
    frame = STUDY.assign(P0=7.1, P1=STUDY.P1.where(STUDY.died == 0))
    assert panelsift.run({"kind": "differential", **SURVIVAL}, dataset_of(frame)).result.untested == ["P0", "P1"]


def test_covariates_that_add_up_to_the_outcome_are_refused():
    with pytest.raises(InputError, match="The outcome follows from 'age', 'rest'"):
        listed(dataset_of(STUDY.assign(rest=STUDY.months - STUDY.age)), **NUMBER, covariates=["age", "rest"])
