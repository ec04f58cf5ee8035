"""The default recipe, on studies whose answer is known."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from sklearn.linear_model import RidgeCV, lasso_path
from sklearn.metrics import roc_auc_score

import panelsift
from panelsift.base.work import Rates
from panelsift.estimators import PanelSearchClassifier
from panelsift.experiments.engine import combine_shards, parse_spec, plan_experiment, run_shard
from panelsift.experiments.kind import Inputs
from panelsift.experiments.search.cohorts import select_cohorts
from panelsift.experiments.search.job import Job
from panelsift.experiments.search.resolve import resolve_spec
from panelsift.models.recipe import Part, Record
from panelsift.selection.baselines import Lasso
from panelsift.selection.exhaustive.recipes import RandomPanels, search_of
from panelsift.selection.problem import features_of, target_of
from panelsift.selection.ridge import ridge_of
from panelsift.simulation import planted_markers, simulate_study
from tests.search.studies import LABEL, SPLIT, annotated, is_cancer, reordered, search, small_study

SURVIVAL = {"label": None, "outcome": {"type": "survival", "time": "months", "event": "died"}}
NUMBER = {"label": None, "outcome": {"type": "continuous", "column": "months"}}
STAGES = {"label": {"column": "stage"}}


def correlated_study(n=120, n_features=60, seed=0):
    """With shared noise, an age, a survival time that MARKER1 shortens, and three stages that PROT0001 and 2 mark."""
    dataset, rng = (
        simulate_study({"A": n // 2, "B": n // 4, "C": n // 4}, n_features=n_features, seed=seed),
        np.random.default_rng(seed),
    )
    logs, stage = np.log2(dataset.values), np.arange(n) // 2 % 3
    logs += rng.normal(size=(n, 4)) @ rng.normal(0, 0.25, (4, n_features))
    logs[:, 5:7] += 1.5 * (stage[:, None] == [1, 2])
    months = rng.exponential(np.exp(logs[:, 0].mean() - logs[:, 0]))
    columns = {"age": rng.normal(60, 8, n) + 3 * logs[:, 1], "months": months, "died": rng.binomial(1, 0.7, n)}
    return annotated(replace(dataset, values=np.exp2(logs)), stage=[f"s{one}" for one in stage], **columns)


def spec_of(**options):
    return parse_spec({"kind": "panel_search", "dataset_id": "local", "label": LABEL} | options)


def job_of(dataset, **options):
    cohorts = select_cohorts(spec := spec_of(**options), dataset)
    return Job.of(resolve_spec(spec, cohorts)[0], cohorts)


def merits_by_brute_force(found, panels):
    link, covariance = found.shortlist.link[panels], found.shortlist.covariance[panels[:, :, None], panels[:, None]]
    return (link * np.linalg.solve(covariance, link)).sum(axis=(1, 2))


@pytest.mark.parametrize(
    "options", [{}, {"required_features": ["PROT0009"]}, {"covariates": ["age"]}, STAGES, SURVIVAL]
)
def test_the_enumeration_agrees_with_brute_force(options):
    job = job_of(correlated_study(), candidates={"count": 12}, panel_size=4, **options)
    found = search_of(job.main, job.query)
    panels = np.array(
        [one for one in combinations(range(12), 4) if found.is_required[[*one]].sum() == len(job.query.required)]
    )
    merits, ranking = merits_by_brute_force(found, panels), found.best(4, 0, found.count(4), 20).ordered()
    assert found.count(4) == len(panels)
    assert found.panels(4, ranking.number).tolist() == panels[np.argsort(-merits)[:20]].tolist()
    assert -ranking.loss == pytest.approx(np.sort(merits)[::-1][:20], rel=1e-6)


def test_the_candidates_hold_the_best_panel_of_all_features():
    dataset = correlated_study(n_features=40)
    few, every = (search(dataset, panel_size=4, candidates={"count": count}).result for count in (8, 40))
    assert few.best[0].features == every.best[0].features


def test_every_five_of_32_is_stored_in_order():
    experiment = panelsift.run({"kind": "panel_search", "label": LABEL, "split": SPLIT}, correlated_study())
    columns = experiment.tables["panels"].columns
    assert experiment.result.n_stored == len(np.unique(columns["features"] @ 32 ** np.arange(5))) == 201_376
    assert (np.diff(columns["score"]) <= 0).all() and np.isfinite(columns["cv_auc"]).all()


def test_replicates_count_once():
    dataset = annotated(small_study(), person=range(100))
    rows = np.repeat(np.arange(100), 3)
    once, thrice = (search(one, subject="person").result.best for one in (dataset, reordered(dataset, rows)))
    assert [(one.features, pytest.approx(one.score, abs=1e-5)) for one in once] == [
        (one.features, one.score) for one in thrice
    ]


def test_a_required_feature_is_in_every_panel_and_every_size_of_the_curve():
    experiment = search(small_study(effect=2), required_features=["PROT0009", "PROT0020"], panel_size=5)
    assert experiment.result.best[0].features == [*planted_markers(3), "PROT0009", "PROT0020"]
    assert all({"PROT0009", "PROT0020"} <= {*row["features"]} for row in experiment.tables["panels"].rows(slice(None)))
    assert [point.size for point in experiment.result.size_curve] == [2, 3, 5, 10, 20]


@pytest.mark.parametrize("size", range(1, 11))
def test_every_panel_size_takes_the_markers_first(size):
    result = search(small_study(effect=2), panel_size=size, candidates={"count": 12}, report_top=1).result
    assert len(result.best[0].features) == size
    assert len({*result.best[0].features} & {*planted_markers(3)}) == min(size, 3)


def test_several_classes_get_a_marker_each():
    result = search(correlated_study(), panel_size=2, **STAGES).result
    assert result.best[0].features == ["PROT0001", "PROT0002"] and result.estimate.auc > 0.85


def test_the_size_curve_rises_to_the_number_of_markers_and_reads_no_test_sample():
    dataset = simulate_study({"A": 160, "B": 40, "C": 40}, n_features=40, effect=0.9)
    curve = {point.size: point.auc for point in search(dataset).result.size_curve}
    assert list(curve) == [1, 2, 3, 5, 10, 20]
    assert curve[1] < curve[2] < curve[5] == pytest.approx(curve[20], abs=0.03)
    values = dataset.values.copy()
    values[160:200] = np.random.default_rng(0).permuted(values[160:200], axis=0)
    assert {point.size: point.auc for point in search(replace(dataset, values=values)).result.size_curve} == curve


@pytest.mark.parametrize("n", [120, 700])
def test_a_sparse_signal_is_found_among_correlated_noise(n):
    rng = np.random.default_rng(n)
    x, y = rng.normal(size=(n + 1000, 600)), np.arange(n + 1000) % 2
    x += rng.normal(size=(len(x), 10)) @ rng.normal(0, 0.25, (10, 600))
    x[:, :3] += 1.4 * y[:, None]
    fitted = PanelSearchClassifier().fit(x[:n], y[:n])
    assert fitted.get_support()[:3].all()
    assert roc_auc_score(y[n:], fitted.predict_proba(x[n:])[:, 1]) > roc_auc_score(y[n:], x[n:, :3].sum(axis=1)) - 0.02


@pytest.mark.parametrize(
    "options", [{}, {"covariates": ["age"]}, STAGES, SURVIVAL, SURVIVAL | {"covariates": ["age"]}, NUMBER]
)
def test_the_quick_records_rank_samples_as_the_fits_do(options):
    job = job_of(correlated_study(), split=SPLIT, **options)
    for recipe in (RandomPanels(job.query), job.curve):
        quick, slow = recipe.held_out(job.main, Part()), Record.of(recipe.fit(job.main), job.main)
        assert (quick.values[:, :, -1].argsort() == slow.values[:, :, -1].argsort()).all()


@pytest.mark.parametrize(
    ("n", "n_features", "options"),
    [(120, 200, {}), (600, 8, {}), (600, 900, {"covariates": ["age"]}), (900, 300, STAGES)],
)
def test_the_ridge_on_every_feature_is_that_of_scikit_learn(n, n_features, options):
    fold = job_of(correlated_study(n, n_features), **options).main
    x, target = fold.training.once(features_of).x.astype(np.float64), fold.once(target_of).whitened
    oracle, ridge = RidgeCV(max(x.shape) * np.logspace(-2, 1, 7)).fit(x, target), ridge_of(fold)
    assert np.linalg.norm(ridge.weights - np.atleast_2d(oracle.coef_).T) < 0.01 * np.linalg.norm(oracle.coef_)


@pytest.mark.parametrize("required", [[], ["MARKER1", "PROT0009"]])
def test_the_lasso_baseline_follows_coordinate_descent(required):
    job = job_of(correlated_study(60), required_features=required)
    fold, eligible = job.main, job.query.eligible(job.main)
    x, y = fold.training.everything.x, fold.outcome.target()[:, 0]
    x, y = (values - x[:, ~eligible] @ np.linalg.lstsq(x[:, ~eligible], values)[0] for values in (x, y))
    path = lasso_path(x, y, alphas=2000, eps=0.02, tol=1e-8, max_iter=10_000)[1] != 0
    for count in (1, 4, 12, 25):
        expected = np.flatnonzero(path[:, np.argmax(path.sum(axis=0) == count)])
        assert Lasso(job.query).choose(fold, count, eligible).tolist() == expected.tolist()


def test_a_large_study_gives_one_result_wherever_its_shards_are_cut():
    dataset, results = correlated_study(700, 40), []
    for slowness in (0.01, 30):
        inputs = Inputs(dataset, rates=Rates(**{name: slowness * rate for name, rate in Rates()}))
        plan = plan_experiment(spec_of(nested={"repeats": 1}, candidates={"count": 12}), inputs)
        outputs = (run_shard(plan, inputs, number) for number in range(len(plan.shards)))
        results.append((len(plan.shards), combine_shards(plan, inputs, outputs).result))
    assert results[0][0] < results[1][0] and results[0][1] == results[1][1]


def with_random_gaps(dataset):
    return replace(
        dataset, values=np.where(np.random.default_rng(0).random(dataset.values.shape) < 0.05, np.nan, dataset.values)
    )


def filled_low(dataset, **options):
    """By feature: whether a gap is filled with half the least intensity. Any other must get the median."""
    fold = job_of(dataset, **options).main
    fill, logs = fold.training.everything.chain.steps[0].fill, fold.training.everything.measured[fold.training.rows]
    is_low = fill == np.nanmin(logs, axis=0) - 1
    assert fill[~is_low] == pytest.approx(np.nanmedian(logs, axis=0)[~is_low])
    return dict(zip(fold.study.features, is_low, strict=True))


def test_a_marker_that_is_absent_in_one_class_wins_beside_random_gaps():
    dataset = with_random_gaps(correlated_study(n_features=200))
    dataset.values[~is_cancer(dataset), dataset.feature_index["PROT0050"]] = np.nan
    assert [name for name, is_low in filled_low(dataset).items() if is_low] == ["PROT0050"]
    result = search(dataset, panel_size=1).result
    assert result.best[0].features == ["PROT0050"] and result.estimate.auc > 0.93


def test_zeros_and_values_below_the_limit_stay_low():
    dataset = with_random_gaps(correlated_study(n_features=200))
    assert not any(filled_low(dataset).values())
    assert all(filled_low(replace(dataset, below_limit=True)).values())
    dataset.values[0, 0] = 0
    assert all(filled_low(dataset).values())
    # That sample is in cohort A, and a fold that does not train on it must not know.
    assert not any(filled_low(dataset, split=SPLIT | {"train": ["B"], "test": ["A"]}).values())


def test_gaps_under_a_soft_detection_limit_are_low():
    dataset = correlated_study(n_features=200)
    signal = np.log2(dataset.values) + np.random.default_rng(0).normal(0, 0.4, dataset.values.shape)
    values = np.where(signal < np.quantile(signal, 0.1, axis=0), np.nan, dataset.values)
    assert all(filled_low(replace(dataset, values=values)).values())
