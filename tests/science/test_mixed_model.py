from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from panelsift.stats.false_discovery import q_values
from panelsift.stats.mixed_model import compare_classes

ORACLES = Path(__file__).parent / "oracles"
STATISTICS = ["f", "df1", "df2", "p_value", "subject_variance", "residual_variance"]


def noisy(subjects, n_features=20, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(len(subjects), n_features)) + rng.normal(size=(subjects.max() + 1, n_features))[subjects]


@pytest.mark.parametrize("name", ["balanced", "unbalanced", "four_classes", "batches", "paired", "paired_with_gaps"])
def test_agrees_with_lme4_and_lmertest(name):
    study, expected = pd.read_csv(ORACLES / f"{name}.csv"), pd.read_csv(ORACLES / f"{name}.lmer.csv")
    y, subjects, batches = (study[column].to_numpy() for column in ("class", "subject", "batch"))
    tests = compare_classes(study[expected.feature].to_numpy(), y, y.max() + 1, subjects, batches)
    # With no subject variance, lmerTest counts every replicate as a subject.
    inside = (expected.subject_variance > 1e-9).to_numpy()
    for statistic in STATISTICS:
        found = getattr(tests, statistic)[inside]
        assert_allclose(found, expected[statistic][inside], rtol=2e-4, atol=1e-9, err_msg=statistic)
    assert (tests.subject_variance[~inside] == 0).all()
    assert (tests.df2[~inside] < expected.df2[~inside]).all()
    first = np.where(np.isnan(tests.means[0]), tests.means[1], tests.means[0])
    assert_allclose(tests.means[-1] - first, expected.last_effect, rtol=1e-4)


@pytest.mark.parametrize("lost_subject", [False, True], ids=["closed form", "kernel"])
def test_balanced_designs_give_the_exact_t_tests_whatever_the_subject_variance(lost_subject):
    subjects, values = np.repeat(np.arange(8), 2), noisy(np.arange(16), 300)
    values[:2] = np.nan if lost_subject else values[:2]
    paired = compare_classes(values, np.arange(16) % 2, 2, subjects)
    nested = compare_classes(values, subjects % 2, 2, subjects)
    means = (values[::2] + values[1::2]) / 2
    assert (paired.subject_variance == 0).sum() > 100
    assert_allclose(paired.p_value, stats.ttest_rel(values[::2], values[1::2], nan_policy="omit").pvalue, rtol=1e-5)
    assert_allclose(nested.p_value, stats.ttest_ind(means[::2], means[1::2], nan_policy="omit").pvalue, rtol=1e-5)


@pytest.mark.parametrize("missing", [0, 0.15])
@pytest.mark.parametrize("spread", [0, 0.5, 2])
def test_three_subjects_a_class_make_no_discoveries(missing, spread):
    rng, subjects = np.random.default_rng(5), np.repeat(np.arange(6), 3)
    values = rng.normal(size=(18, 30_000)) + spread * rng.normal(size=(6, 30_000))[subjects]
    values[rng.random(values.shape) < missing] = np.nan
    p_values = compare_classes(values, subjects % 2, 2, subjects).p_value
    assert (p_values < 0.001).mean() < 0.0016
    assert sum((q_values(study) < 0.05).any() for study in p_values.reshape(10, -1)) <= 2


def test_without_replicates_it_is_plain_anova():
    y = np.arange(30) % 3
    values = noisy(np.arange(30))
    values[np.random.default_rng(1).random(values.shape) < 0.2] = np.nan
    tests = compare_classes(values, y, 3, np.arange(30))
    expected = stats.f_oneway(*(values[y == code] for code in range(3)), nan_policy="omit")
    assert_allclose([tests.f, tests.p_value], [expected.statistic, expected.pvalue])
    assert_allclose(tests.means[1], np.nanmean(values[y == 1], axis=0))
    assert np.isnan(tests.subject_variance).all()


@pytest.mark.parametrize("paired", [False, True])
def test_the_closed_form_equals_the_fit(paired):
    subjects = np.repeat(np.arange(12), 6)
    y = np.arange(72) % 3 if paired else subjects % 3
    values = noisy(subjects, 200) * 0.2 + noisy(np.arange(72), 200, seed=1)
    closed = compare_classes(values, y, 3, subjects)
    # One more sample with no values unbalances the design and adds nothing.
    fitted = compare_classes(np.vstack([values, np.full(200, np.nan)]), np.append(y, 0), 3, np.append(subjects, 0))
    assert 0 < (closed.subject_variance == 0).sum() < 200
    for statistic in [*STATISTICS, "means"]:
        assert_allclose(getattr(fitted, statistic), getattr(closed, statistic), rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("copies", [np.full(16, 3), np.arange(16) % 3 + 1])
def test_copying_a_sample_adds_no_evidence(copies):
    values, y = noisy(np.arange(16)), np.arange(16) % 2
    subjects = np.repeat(np.arange(16), copies)
    once, copied = (
        compare_classes(values, y, 2, np.arange(16)),
        compare_classes(values[subjects], y[subjects], 2, subjects),
    )
    assert_allclose([copied.f, copied.df2], [once.f, once.df2], rtol=1e-4)


@pytest.mark.parametrize("paired", [False, True])
def test_one_percent_of_null_features_reach_p_below_one_percent(paired):
    rng = np.random.default_rng(2)
    subjects = np.repeat(np.arange(20), 4)
    y = np.arange(80) // 2 % 2 if paired else subjects % 2
    values = noisy(subjects, 6000) + noisy(subjects * 2 + y, 6000, seed=3)
    values[rng.random(values.shape) < 0.25] = np.nan
    assert 0.006 < (compare_classes(values, y, 2, subjects).p_value < 0.01).mean() < 0.015


@pytest.mark.parametrize("size", [1, 3])
def test_untestable_features_get_nan(size):
    subjects = np.repeat(np.arange(8), size)
    y = subjects % 2
    values = noisy(subjects, 6)
    values[:, 0] = 0.1
    values[:, 1] = np.nan
    values[y == 0, 2] = np.nan
    values[subjects > 1, 3] = np.nan  # one subject a class, however many replicates
    values[:, 4] = y
    tests = compare_classes(values, y, 2, subjects)
    assert np.isnan(tests.p_value).tolist() == [True, True, True, True, False, False]
    assert tests.p_value[4] < 1e-20
    assert_allclose(tests.means[:, 2], [np.nan, values[y == 1, 2].mean()])


def test_a_feature_seen_only_where_batch_and_class_coincide_is_untestable():
    y, batches = np.arange(16) % 2, np.arange(16) // 8
    values = noisy(np.arange(16), 2)
    values[y != batches, 0] = np.nan
    assert np.isnan(compare_classes(values, y, 2, np.arange(16), batches).f).tolist() == [True, False]


def test_subjects_as_batches_give_the_paired_t_test():
    subjects, y = np.arange(20) // 2, np.arange(20) % 2
    values = noisy(subjects)
    assert_allclose(
        compare_classes(values, y, 2, subjects, subjects).p_value, stats.ttest_rel(values[::2], values[1::2])[1]
    )


def test_scale_offset_and_order_change_nothing():
    subjects = np.repeat(np.arange(15), np.arange(15) % 4 + 1)
    values, y = noisy(subjects), subjects % 3
    expected = compare_classes(values, y, 3, subjects).p_value
    order = np.random.default_rng(4).permutation(len(y))
    for changed in (values * 1e-9, values * 1e9 + 1e13):
        assert_allclose(compare_classes(changed[order], y[order], 3, 7 * subjects[order]).p_value, expected, rtol=1e-6)
