"""Nothing leaks from unseen samples, and the estimate tells the truth."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import kstest

import panelsift
from panelsift.audit.merge import merge_datasets
from panelsift.base.errors import InputError
from panelsift.data.dataset import Dataset
from panelsift.evaluation.permutation import permuted
from panelsift.experiments.search.cohorts import select_cohorts
from panelsift.preprocessing.training import Preprocessor
from panelsift.simulation import simulate_study
from tests.search.studies import (
    PAPER,
    RANKS,
    annotated,
    is_cancer,
    reordered,
    rows_of,
    search,
    small_study,
)

RECIPES = [{}, RANKS, PAPER, {"panel_size": [2, 3], "preprocessing": {"normalize": "median"}}]


def choices(experiment):
    result = experiment.result
    best = [(panel.features, panel.threshold, panel.metrics.train, panel.metrics.validation) for panel in result.best]
    models = [model.sha256 for model in experiment.models]
    return (
        experiment.spec,
        result.candidates,
        best,
        result.stability,
        result.size_curve,
        experiment.tables["panels"].rows(),
        models,
    )


def permutation_test(experiment, permutations):
    spec = {"kind": "permutation_test", "permutations": permutations}
    return panelsift.run(spec, experiment=experiment).result.tests[0]


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("has_ids", [True, False])
def test_the_test_cohort_changes_no_choice(recipe, has_ids):
    dataset = replace(small_study(missing=0.15), has_ids=has_ids)
    test, rng = rows_of(dataset, "B"), np.random.default_rng(1)
    values, labels = dataset.values.copy(), np.array(dataset.annotations["diagnosis"])
    values[test], labels[test] = rng.normal(size=(40, 40)) + 3, rng.permutation(labels[test])
    before, after = (
        search(dataset, **recipe),
        search(annotated(replace(dataset, values=values), diagnosis=labels), **recipe),
    )
    assert choices(before) == choices(after)
    assert before.result.estimate.auc > after.result.estimate.auc + 0.1


@pytest.mark.parametrize("recipe", [*RECIPES, {"split": None}, {"split": {"fractions": {"train": 0.7, "test": 0.3}}}])
@pytest.mark.parametrize("has_ids", [True, False])
def test_row_and_column_order_change_nothing(recipe, has_ids):
    dataset, rng = replace(small_study(missing=0.15), has_ids=has_ids), np.random.default_rng(2)
    shuffled = reordered(dataset, rng.permutation(100), rng.permutation(40))
    before, after = (
        search(dataset, **recipe),
        search(shuffled if has_ids else replace(shuffled, samples=dataset.samples), **recipe),
    )
    assert choices(before) == choices(after)
    assert (before.result.estimate, before.result.baselines) == (after.result.estimate, after.result.baselines)


def test_the_stored_spec_can_be_posted_again():
    first = search(small_study(), split=None)
    assert (first.spec.preprocessing.transform, first.spec.rank_by, first.spec.scale) == ("log2", "taught", "soft_clip")
    assert panelsift.run(first.spec.model_dump(mode="json"), first.dataset).result == first.result


def test_an_outer_fold_is_a_whole_search_with_its_own_test_set():
    dataset = small_study(missing=0.1)
    nested = search(dataset, split=None)
    unseen = {row["sample"] for row in nested.tables["scores"].rows() if row["fold"] == 2}
    dataset = annotated(dataset, fold=[sample in unseen for sample in dataset.samples])
    alone = search(dataset, split={"column": "fold", "train": ["False"], "test": ["True"]})
    assert nested.result.estimate.auc_by_fold[2] == alone.result.estimate.auc
    assert (nested.result.estimate.method, nested.result.test_looks) == ("nested_cv", 0)
    assert (alone.result.estimate.method, alone.result.test_looks) == ("test_set", 1)


@pytest.mark.parametrize("copies", [1, 2])
def test_noise_is_estimated_at_chance_however_good_the_winner_looks(copies):
    results = []
    for seed in range(25):
        noise = simulate_study({"A": 60}, n_features=2000 // copies**2, effect=0, seed=seed)
        noise = reordered(annotated(noise, person=noise.samples), np.repeat(np.arange(60), copies))
        results.append(search(noise, split=None, subject="person").result)
    assert np.mean([result.estimate.auc for result in results]) == pytest.approx(0.5, abs=0.05)
    assert np.mean([result.best[0].metrics.train.auc for result in results]) > 0.75
    assert sum("not_better_than_chance" in {w.code for w in result.warnings} for result in results) >= 23


def test_p_values_of_whole_searches_are_uniform_on_noise():
    noise = (simulate_study({"A": 30, "B": 4, "C": 10}, n_features=30, effect=0, seed=seed) for seed in range(40))
    p_values = [permutation_test(search(dataset), 39).p_value for dataset in noise]
    assert kstest(p_values, "uniform").pvalue > 0.05


@pytest.mark.parametrize("recipe", [{}, PAPER])
def test_a_permutation_test_finds_a_real_effect_without_the_test_set(recipe):
    dataset = small_study(effect=2)
    values = dataset.values.copy()
    values[rows_of(dataset, "B")] = np.random.default_rng(0).lognormal(size=(40, 40))
    test = permutation_test(search(dataset, **recipe), 49)
    assert test.p_value == 1 / 50
    assert test == permutation_test(search(replace(dataset, values=values), **recipe), 49)


def test_labels_are_permuted_within_cohorts():
    dataset = small_study()
    dataset = annotated(dataset, diagnosis=np.where((np.arange(100) < 30) | is_cancer(dataset), "cancer", "healthy"))
    spec = search(dataset).spec
    cohorts = select_cohorts(spec, dataset)
    study, is_training = cohorts.development, np.array(cohorts.development.column("study")) == "A"
    shuffled = permuted(Preprocessor(study, spec.preprocessing), cohorts.blocks(spec), np.random.default_rng(0))[
        1
    ].strata
    assert (shuffled != study.strata).any()
    assert shuffled[is_training].sum() == study.strata[is_training].sum()


def test_baselines_are_measured_on_the_test_set_and_a_tie_with_one_is_stated():
    experiment = search(small_study(effect=2))
    baselines = experiment.result.baselines
    assert baselines.lasso.features == baselines.top_ranked.features == ["MARKER1", "MARKER2", "MARKER3"]
    assert baselines.random_panels.auc < baselines.lasso.auc - 0.1
    assert len(baselines.random_panels.rocs) == 5
    assert np.trapezoid(baselines.lasso.roc.tpr, baselines.lasso.roc.fpr) == pytest.approx(baselines.lasso.auc)
    assert (baselines.lasso.panel_is, baselines.random_panels.panel_is) == ("as_good", "ahead")


@pytest.mark.parametrize("rule", ["sensitivity", "specificity"])
def test_a_threshold_meets_its_target_and_gives_predictive_values(rule):
    dataset = simulate_study({"A": 400, "B": 2000}, n_features=20, n_markers=3, effect=0.7)
    split = {"column": "study", "train": ["A"], "test": ["B"]}
    metrics = (
        search(dataset, split=split, threshold={"rule": rule, "target": 0.95}, prevalence=0.02).result.best[0].metrics
    )
    assert 0.95 <= getattr(metrics.train, rule) < 0.97
    assert getattr(metrics.test, rule) == pytest.approx(0.95, abs=0.03)
    found, false = 0.02 * metrics.test.sensitivity, 0.98 * (1 - metrics.test.specificity)
    assert metrics.test.predictive_values.ppv == pytest.approx(found / (found + false))


def test_a_higher_score_always_means_the_positive_class():
    dataset = small_study()
    cancer = search(dataset).result.best[0].metrics.test
    healthy = search(dataset, label={"column": "diagnosis", "positive": "healthy"}).result.best[0].metrics.test
    assert healthy.auc == pytest.approx(cancer.auc)
    assert healthy.auc > 0.7


def merged_visits(columns=(None, None), ids=("a{:03d}", "b{:03d}"), spread=3.0):
    """Noise from 60 people, once in each of two shifted cohorts. At the default spread, no values look alike."""
    rng, cohorts = np.random.default_rng(0), {}
    people, features = rng.normal(size=(60, 200)), [f"P{number}" for number in range(200)]
    for name, column, form in zip("AB", columns, ids, strict=True):
        logs = people + spread * rng.normal(size=people.shape) + 3 * rng.normal(size=200)
        who = {column: [f"p{number}" for number in range(60)]} if column else {}
        samples = [form.format(number) for number in range(60)]
        cohorts[name] = Dataset(np.exp2(20 + logs), samples, features, {"diagnosis": ["cancer", "healthy"] * 30} | who)
    return merge_datasets(cohorts)


BY_COHORT = {"column": "cohort", "train": ["A"], "test": ["B"]}


@pytest.mark.parametrize(
    ("design", "batch", "sign"),
    [
        ({"columns": ("patient", "patient")}, None, "Column 'patient'"),
        ({"columns": ("patient", "patient")}, "patient", "Column 'patient'"),
        ({"columns": ("patient", "Patient ID")}, None, "Columns 'Patient ID' and 'patient'"),
        ({"ids": ("P{}_V1", "P{}_V2")}, None, "only in their ending"),
        ({"spread": 0.3}, None, "far more like"),
    ],
)
def test_people_who_repeat_only_across_cohorts_are_refused(design, batch, sign):
    with pytest.raises(InputError, match=sign):
        search(merged_visits(**design), split=BY_COHORT, batch=batch)


def test_cohorts_may_number_their_samples_alike():
    assert search(merged_visits(ids=("S{}_R1", "S{}_R1")), split=BY_COHORT).result.estimate.n == 60
