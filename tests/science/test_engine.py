"""Fast paths say what the plain defaults say, and what is evaluated is what is locked."""

from dataclasses import replace
from typing import Literal

import numpy as np
import pytest

import panelsift
from panelsift.base.work import Rates, Work
from panelsift.evaluation.evaluate import Evaluation, evaluate
from panelsift.experiments.engine import combine_shards, parse_spec, plan_experiment, run_shard
from panelsift.experiments.kind import Inputs
from panelsift.learners import Classifier
from panelsift.learners.knn import Knn
from panelsift.learners.lda import Lda, class_means
from panelsift.learners.linear import FittedLinear
from panelsift.learners.linear_svm import LinearSvm
from panelsift.learners.logistic import Logistic
from panelsift.learners.qda import Qda
from panelsift.models.recipe import Part, Recipe
from panelsift.prediction import predict_dataset
from panelsift.preprocessing.training import Preprocessor
from panelsift.selection.top_features import Cascade, TopFeatures
from tests.search.studies import LABEL, PAPER, RANKS, SPLIT, annotated, search, small_study
from tests.validation.studies import cross_validate, study

CLASSES = ["a", "b", "c"]
APART = [["a"], ["b"], ["c"]]


class NearestMean(Classifier):
    """All that a new learner needs."""

    name: Literal["nearest_mean"] = "nearest_mean"

    def fit(self, x, y, n_classes, seed):
        means = class_means(x, y, n_classes)
        return FittedLinear(weights=means, intercepts=-0.5 * (means**2).sum(axis=1))

    def work(self, n_samples, n_features, n_classes):
        return Work(values=n_samples * n_features)


def evaluation_of(recipe, **options):
    dataset = study(replicates=np.arange(62) % 2 + 1, missing=0.1, effect=0.7)
    dataset = annotated(dataset, age=np.random.default_rng(0).normal(size=len(dataset.samples)))
    spec = cross_validate(dataset, **options).spec
    own = spec.study(dataset)
    return Evaluation({"recipe": recipe}, Preprocessor(own, spec.preprocessing), spec.resampling.splits(own, 0))


@pytest.mark.parametrize("options", [{}, {"covariates": ["age"]}, {"preprocessing": {"normalize": "quantile"}}])
def test_a_grid_s_fast_path_makes_the_calls_of_its_models(options):
    learners = [Lda(shrinkage=0), Qda(), Knn(), LinearSvm(), Logistic(), NearestMean()]
    grid = TopFeatures(CLASSES, APART, learners, np.array([2, 5]), "anova", 0)
    for fold in evaluation_of(grid, **options).folds():
        fast, plain = grid.held_out(fold, Part()), Recipe.held_out(grid, fold, Part())
        assert np.maximum(fast.calls, -1).tolist() == plain.calls.tolist()


def test_a_cascade_s_fast_path_makes_the_calls_of_its_model():
    groups = [[["a"], ["b", "c"]], [["c"], ["b"]]]
    cascade = Cascade([TopFeatures(CLASSES, two, [LinearSvm()], np.array([3]), "anova", 0) for two in groups])
    evaluation = evaluation_of(cascade)
    plain = np.concatenate([cascade.fit(fold)[0].predict(fold.held_out).calls for fold in evaluation.folds()])
    assert evaluate(evaluation.recipes, evaluation.folds())["recipe"].calls[-1].tolist() == plain.tolist()


@pytest.mark.parametrize("learner", [Lda(shrinkage=0.2), Logistic()])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_kernel_scores_panels_as_fitting_each_does(learner, n_classes):
    x, y = np.random.default_rng(0).normal(size=(60, 6)), np.arange(50) % n_classes
    arguments, panels = (x[:50], y, n_classes, 0, x[50:]), np.array([[0, 1, 2], [0, 1, 5], [2, 3, 4]])
    plain = Classifier.panel_scorer(learner, *arguments)(panels)
    np.testing.assert_allclose(learner.panel_scorer(*arguments)(panels), plain, atol=1e-4)


@pytest.mark.parametrize("baseline", ["lasso", "top_ranked", "all_features", "covariates_only"])
def test_a_locked_baseline_gives_the_scores_that_were_evaluated(baseline):
    dataset = annotated(small_study(missing=0.02), sex=np.where(np.arange(100) // 3 % 2, "f", "m"))
    experiment = search(dataset, covariates=["sex"])
    model = experiment.lock(baseline=baseline).changed(most_missing=None)
    scores = {prediction.id: prediction.score for prediction in predict_dataset(model, dataset)}
    for row in experiment.tables["scores"].rows():
        assert row["baselines"][baseline] == pytest.approx(scores[row["sample"]], abs=1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {"kind": "panel_search", "nested": {"repeats": 2}},
        {"kind": "panel_search", "nested": {"repeats": 1}, "panel_size": [2, 3], **RANKS},
        {"kind": "panel_search", "split": SPLIT, "candidates": {"count": 9}, "panel_size": 3, **PAPER},
        {"kind": "cross_validation", "resampling": {"repeats": 8}},
    ],
)
def test_the_machine_s_rates_change_the_shards_and_no_result(options):
    spec, outputs = parse_spec({"dataset_id": "local", "label": LABEL} | options), []
    usual = Inputs(small_study(missing=0.1, n_features=14))
    for inputs in (usual, replace(usual, rates=Rates(call=1e-4, value=1e-4, product=1e-7))):
        plan = plan_experiment(spec, inputs)
        output = combine_shards(plan, inputs, (run_shard(plan, inputs, n) for n in range(len(plan.shards))))
        outputs.append((len(plan.shards), output.result, {name: table.rows() for name, table in output.tables.items()}))
    assert outputs[1][0] > outputs[0][0]
    assert outputs[1][1:] == outputs[0][1:]


def test_a_search_and_a_cross_validation_give_one_interval_for_one_auc():
    dataset = annotated(small_study(n_features=4, n_markers=1), fold=np.arange(100) // 2 % 5)
    dataset = replace(dataset, values=dataset.values[:, :1], features=dataset.features[:1])
    searched = search(dataset, split=None, panel_size=1, nested={"by": "fold"}).result.estimate
    grid = {"classifiers": [{"name": "lda"}], "feature_counts": [1], "resampling": {"by": "fold"}}
    [cell] = panelsift.run({"kind": "cross_validation", "label": LABEL, **grid}, dataset).result.cells
    assert (cell.auc.mean, cell.auc.ci) == (searched.auc, searched.ci)


def test_the_library_saves_a_report(tmp_path):
    experiment = search(small_study())
    experiment.save_report(tmp_path / "search.html")
    assert "MARKER1" in (tmp_path / "search.html").read_text()
