from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import panelsift
from panelsift.base.errors import InputError
from panelsift.data.dataset import Dataset
from panelsift.experiments import differential
from panelsift.experiments.differential import FeatureRow
from panelsift.simulation import planted_markers, simulate_study
from panelsift.stats.mixed_model import compare_classes

SPEC = {"kind": "differential", "label": {"column": "diagnosis", "positive": "cancer"}}


def listed(dataset, **spec):
    rows = panelsift.run(SPEC | spec, dataset).tables["features"].rows()
    return pd.json_normalize(rows).set_index("feature")


def with_replicates(dataset, copies=2):
    people = np.repeat(np.arange(len(dataset.samples)), copies)
    noise = np.random.default_rng(0).normal(0, 0.1, (len(people), len(dataset.features)))
    annotations = {name: [column[row] for row in people] for name, column in dataset.annotations.items()}
    annotations["patient"] = [dataset.samples[row] for row in people]
    samples = [f"run{number}" for number in range(len(people))]
    return Dataset(dataset.values[people] * np.exp2(noise), samples, dataset.features, annotations)


@pytest.fixture(scope="module")
def study():
    return simulate_study({"A": 40, "B": 40}, n_features=60, effect=1.5)


def test_lists_t_tests_of_what_was_observed_smallest_p_first(study):
    values = np.where(np.random.default_rng(1).random(study.values.shape) < 0.2, np.nan, study.values)
    experiment = panelsift.run(SPEC | {"max_q": 0.005}, replace(study, values=values))
    rows = [FeatureRow(**row) for row in experiment.tables["features"].rows()]
    logs = np.log2(values[:, [study.feature_index[row.feature] for row in rows]])
    ill, healthy = logs[1::2], logs[::2]
    p_values = stats.ttest_ind(ill, healthy, nan_policy="omit").pvalue
    assert_allclose([row.p_value for row in rows], np.sort(p_values))
    assert_allclose([row.q_value for row in rows], stats.false_discovery_control(p_values))
    assert_allclose([row.log2_fold_change for row in rows], np.nanmean(ill, axis=0) - np.nanmean(healthy, axis=0))
    assert [row.observed["cancer"] for row in rows] == np.isfinite(ill).sum(axis=0).tolist()
    assert sorted(experiment.result.significant) == planted_markers()
    assert experiment.result.top == rows[:20]
    assert experiment.spec.preprocessing.transform == "log2"


@pytest.mark.parametrize(
    ("logged", "transform"), [(False, "log2"), (False, "log1p"), (False, "none"), (True, "auto"), (True, "none")]
)
def test_fold_changes_are_log2_on_every_scale(study, logged, transform):
    values = study.values.copy()
    values[1::2, 0] = 8 * values[::2, 0]
    dataset = replace(study, values=np.log2(values) if logged else values)
    table = listed(dataset, preprocessing={"transform": transform})
    assert table.log2_fold_change["MARKER1"] == pytest.approx(3, abs=1e-3)


def test_small_symmetric_ratios_are_not_taken_for_logarithms(study):
    rng = np.random.default_rng(2)
    values = rng.uniform(0.1, 3, 60) * rng.uniform(0.7, 1.3, study.values.shape)
    values[0, 1] = -0.01  # as background subtraction leaves
    values[1::2, 0] = 8 * values[::2, 0]
    assert listed(replace(study, values=values)).log2_fold_change["MARKER1"] == pytest.approx(3, abs=0.01)


def test_replicates_are_refused_until_their_subject_is_named(study):
    doubled = with_replicates(study)
    with pytest.raises(InputError, match="subject"):
        listed(doubled)
    table = listed(doubled, subject="patient")
    assert (table.df2 == 78).all()
    assert table["variance.subject"].median() == pytest.approx(0.6**2, rel=0.1)
    assert table["variance.residual"].median() == pytest.approx(0.1**2, rel=0.1)
    assert panelsift.run(SPEC, replace(doubled, subject="patient")).result.design == "nested"


def test_a_batch_effect_is_not_taken_for_a_class_effect():
    null = simulate_study({"A": 120}, n_features=40, effect=0)
    in_second = (np.arange(120) % 2 == 1) ^ (np.arange(120) < 24)
    annotations = null.annotations | {"plate": ["second" if flag else "first" for flag in in_second]}
    shifted = replace(null, values=null.values * np.where(in_second, 4, 1)[:, None], annotations=annotations)
    assert (listed(shifted).q_value < 0.05).all()
    adjusted = listed(shifted, batch="plate")
    assert not (adjusted.q_value < 0.05).any()
    assert abs(adjusted.log2_fold_change.mean()) < 0.1


def test_designs_that_cannot_answer_are_refused(study):
    confounded = replace(study, annotations=study.annotations | {"plate": study.annotations["diagnosis"]})
    with pytest.raises(InputError, match="share no batch of 'plate'"):
        listed(confounded, batch="plate")
    with pytest.raises(InputError, match="only one subject"):
        listed(confounded, subject="plate")


def test_features_without_a_test_end_the_list(study):
    values = study.values.copy()
    values[::2, 0], values[:, 1], values[:, 2] = 0, 5000, np.nan
    experiment = panelsift.run(SPEC, replace(study, values=values))
    absent, constant = experiment.tables["features"].rows()[-2:]
    assert (absent["feature"], absent["p_value"], absent["observed"]) == ("MARKER1", None, {"healthy": 0, "cancer": 40})
    assert (constant["feature"], constant["q_value"]) == ("MARKER2", None)
    assert (experiment.result.n_filtered, experiment.result.n_tested) == (1, 57)
    assert "untested_features" in [warning.code for warning in experiment.result.warnings]


def test_order_and_shards_change_nothing(study, monkeypatch):
    dataset = with_replicates(study, np.arange(80) % 3 + 1)
    expected = listed(dataset, subject="patient")
    backwards = Dataset(
        dataset.values[::-1, ::-1],
        dataset.samples[::-1],
        dataset.features[::-1],
        {name: column[::-1] for name, column in dataset.annotations.items()},
    )
    monkeypatch.setattr(
        differential, "ranges", lambda count, _: [{"start": n, "stop": min(n + 7, count)} for n in range(0, count, 7)]
    )
    pd.testing.assert_frame_equal(listed(backwards, subject="patient"), expected, rtol=1e-12)


def test_the_plaques_study_is_calibrated_when_labels_are_flipped_by_donor(reference_data):
    folder = reference_data / "diann-plaques"
    runs = pd.read_csv(folder / "report.pg_matrix.tsv.gz", sep="\t").iloc[:, 5:]
    sheet = pd.read_excel(folder / "sample_info.xlsx").groupby("Replicate").first()
    sheet = sheet.loc[[int(name.rpartition("\\")[2].partition("_")[0]) for name in runs]]
    y, donors = (sheet.Group == "Plaque").to_numpy(int), pd.factorize(sheet.Donor)[0]
    values = np.log2(runs.to_numpy().T)
    values -= np.nanmedian(values, axis=1, keepdims=True)
    values -= np.nan_to_num(compare_classes(values, y, 2, donors).means)[y]
    flips = np.random.default_rng(0).integers(0, 2, (30, 10))
    p_values = np.concatenate([compare_classes(values, y ^ flip[donors], 2, donors).p_value for flip in flips])
    assert 0.005 < (p_values[~np.isnan(p_values)] < 0.01).mean() < 0.02


@pytest.mark.parametrize("min_present", [0.1, 0.7])
def test_a_marker_that_is_absent_in_one_class_is_named_whatever_the_filter(study, min_present):
    values = study.values.copy()
    values[::2, 10:13], values[31:, 11], values[3:, 12] = 0, 0, 0
    spec = SPEC | {"preprocessing": {"min_present": min_present}}
    result = panelsift.run(spec, replace(study, values=values)).result
    assert [(item.feature, item.observed["cancer"]) for item in result.absent_in_a_class] == [
        (study.features[10], 40),
        (study.features[11], 15),
    ]
    assert repr(study.features[10]) in {item.code: item.message for item in result.warnings}["absent_in_a_class"]


@pytest.mark.parametrize("normalize", ["median", "total", "quantile"])
def test_normalisation_removes_the_loading_of_each_sample_in_any_blocks(study, normalize, monkeypatch):
    expected = listed(study, preprocessing={"normalize": normalize}).p_value
    monkeypatch.setattr(differential, "_ROW_BLOCK", 1000)
    loaded = replace(study, values=study.values * np.exp2(np.arange(80) % 2 * 3)[:, None])
    assert_allclose(listed(loaded, preprocessing={"normalize": normalize}).p_value[expected.index], expected, rtol=1e-6)
