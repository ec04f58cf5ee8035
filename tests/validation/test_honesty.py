"""On data with a known answer, no figure flatters."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import kstest

from tests.validation.studies import LDA, SVM, cross_validate, permute, study

MANY = {"classifiers": [LDA, {"name": "knn"}, {"name": "qda"}], "feature_counts": [2, 5, 10]}


@pytest.mark.parametrize("copies", [1, 2])
def test_noise_with_2000_features_is_at_chance(copies):
    accuracies = []
    for seed in range(12):
        dataset = study((30, 30), 2000, effect=0, replicates=copies, seed=seed)
        dataset.values[:] = dataset.values[::copies].repeat(copies, axis=0)
        cells = cross_validate(dataset, classifiers=[SVM, {"name": "knn", "k": 1}], feature_counts=[15]).result.cells
        accuracies.append([cell.accuracy.mean for cell in cells])
    assert np.mean(accuracies, axis=0) == pytest.approx(0.5, abs=0.06)


def test_replicates_on_both_sides_would_have_been_noticed():
    dataset = replace(study((30, 30), 2000, effect=0, replicates=2), subject=None)
    leaky = cross_validate(
        dataset, independent_samples=True, classifiers=[{"name": "knn", "k": 1}], feature_counts=[15]
    )
    assert leaky.result.estimate.accuracy > 0.8


def test_picking_the_best_cell_gains_nothing_on_noise_and_intervals_cover():
    options = MANY | {"resampling": {"repeats": 20}}
    results = [
        cross_validate(study((20, 20), 100, effect=0, seed=seed), seed=seed, **options).result for seed in range(100)
    ]
    assert np.mean([result.cells[result.estimate.cell].accuracy.mean for result in results]) > 0.57
    assert np.mean([result.estimate.accuracy for result in results]) == pytest.approx(0.5, abs=0.025)
    intervals = np.array([[each.estimate.ci, each.cells[0].accuracy.ci, each.cells[0].auc.ci] for each in results])
    assert ((intervals[..., 0] < 0.5) & (intervals[..., 1] > 0.5)).mean(axis=0).min() >= 0.92


def test_the_estimate_is_what_the_locked_model_gets_on_new_samples():
    new = study((1000, 1000), effect=1.0, seed=1000)
    errors, covered = [], []
    for seed in range(40):
        experiment = cross_validate(
            study((40, 40), effect=1.0, seed=seed), seed=seed, **MANY, resampling={"repeats": 20}
        )
        estimate = experiment.result.estimate
        model = experiment.lock(cell=estimate.cell)
        called = model.classify(new.values[:, [new.feature_index[name] for name in model.input_features]])[1]
        truth = (called == np.repeat([0, 1], 1000)).mean()
        errors.append(estimate.accuracy - truth)
        covered.append(estimate.ci[0] < truth < estimate.ci[1])
    assert -0.04 < np.mean(errors) < 0.01
    assert np.mean(covered) >= 0.9


def test_copies_of_a_sample_do_not_narrow_the_interval():
    dataset = study()
    tripled = replace(study(replicates=3), values=dataset.values.repeat(3, axis=0))
    once, thrice = (cross_validate(each).result.estimate.ci for each in (dataset, tripled))
    assert thrice == pytest.approx(once)


@pytest.mark.parametrize("replicates", [1, np.arange(30) % 3 + 1], ids=["single", "replicates"])
def test_p_values_are_uniform_on_noise(replicates):
    """The SVM follows the training set's class sizes, so it would show null splits that were not stratified."""
    rng, ranks, smallest = np.random.default_rng(0), [], []
    for seed in range(120):
        dataset = study((12, 18), 20, effect=0, replicates=replicates, seed=seed)
        resampling = {"folds": 3, "repeats": 1} if seed % 2 else {"repeats": 3, "test_fraction": 0.3}
        options = {"classifiers": [SVM | {"c": 0.1}, LDA], "resampling": resampling, "seed": seed}
        tests = permute(cross_validate(dataset, **options), seed=seed).tests
        # Accuracy is discrete and ties count against it, so here each p-value is spread over its ties.
        tied = np.isclose(tests[0].null.values, tests[0].observed).sum() + 1
        ranks.append(tests[0].p_value - rng.random() * tied / 20)
        smallest.append(min(test.adjusted_p_value for test in tests))
    assert kstest(ranks, "uniform").pvalue > 0.01
    assert np.mean(np.array(smallest) <= 0.1) < 0.16
