"""Anyone can recompute an estimate from the list of scores."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_absolute_error, r2_score, recall_score, roc_auc_score

import panelsift
from tests.clinical.studies import QUESTIONS, annotated, cohort, part, search

METHODS = {
    "nested_cv": {"nested": {"repeats": 2}},
    "leave_one_group_out": {"nested": {"by": "site"}},
    "test_set": {"split": {"fractions": {"train": 0.6, "test": 0.4}}},
}


def scores_of(experiment):
    return pd.json_normalize(experiment.tables["scores"].rows())


def c_index(rows, column):
    time, event, score = (rows[name].to_numpy() for name in ("outcome.time", "outcome.event", column))
    earlier = (event[:, None] == 1) & ((time[:, None] < time) | ((time[:, None] == time) & (event == 0)))
    return (np.sign(score[:, None] - score)[earlier].mean() + 1) / 2


def recomputed(rows, kind, column="score"):
    if kind == "continuous":
        return r2_score(rows.outcome, rows[column])
    folds = [fold for _, fold in rows.groupby(["repeat", "fold"])]
    values = [
        c_index(one, column) if kind == "survival" else roc_auc_score(one.outcome == "case", one[column])
        for one in folds
    ]
    return np.average(values, weights=[len(fold) for fold in folds])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", QUESTIONS)
def test_a_search(kind, method):
    dataset = cohort(151, age=1)
    experiment = search(dataset, kind, covariates=["age", "sex"], subgroups=["sex"], **METHODS[method])
    result, rows = experiment.result, scores_of(experiment)
    assert result.estimate.method == method
    assert result.estimate.n == rows["sample"].nunique()
    assert result.estimate.primary == pytest.approx(recomputed(rows, kind))
    for name in ("covariates_only", "lasso", "top_ranked", "all_features"):
        baseline = getattr(result.baselines, name)
        assert baseline.primary == pytest.approx(recomputed(rows, kind, f"baselines.{name}"))
        assert baseline.lead == pytest.approx(result.estimate.primary - baseline.primary)
    known = pd.DataFrame(dataset.annotations, dataset.samples).loc[rows["sample"]]
    groups = [("sex", one.level, one) for one in result.subgroups]
    for column, level, figures in groups + [("site", one.group, one) for one in result.estimate.by_group or ()]:
        assert figures.primary == pytest.approx(recomputed(rows[known[column].to_numpy() == level], kind))
    if kind == "classes":
        assert result.estimate.sensitivity == pytest.approx(recall_score(rows.outcome, rows["class"], pos_label="case"))
    if kind == "continuous":
        assert result.estimate.mae == pytest.approx(mean_absolute_error(rows.outcome, rows.score))


@pytest.mark.parametrize("kind", QUESTIONS)
def test_an_evaluation_and_an_update(kind):
    dataset = cohort(later=90)
    model, later = search(part(dataset, "early"), kind).lock(), part(dataset, "later")
    evaluation = panelsift.run({"kind": "model_evaluation"} | QUESTIONS[kind], later, model=model)
    assert evaluation.result.metrics.primary == pytest.approx(recomputed(scores_of(evaluation), kind))
    update = panelsift.run({"kind": "model_update", "update": "weights"} | QUESTIONS[kind], later, model=model)
    assert update.result.estimate.primary == pytest.approx(recomputed(scores_of(update), kind))


@pytest.mark.parametrize("resampling", [{"repeats": 12}, {"folds": 4, "repeats": 2}, {"by": "site"}])
def test_a_cross_validation(resampling):
    spec = {"kind": "cross_validation", "classifiers": [{"name": "lda"}], "feature_counts": [3], "covariates": ["age"]}
    experiment = panelsift.run(spec | QUESTIONS["classes"] | {"resampling": resampling}, cohort(age=1))
    result, rows = experiment.result, scores_of(experiment)
    assert result.estimate.accuracy == pytest.approx((rows.outcome == rows["class"]).mean())
    assert result.cells[0].auc.mean == pytest.approx(recomputed(rows, "classes"))
    alone = recomputed(rows, "classes", "baselines.covariates_only")
    assert result.baselines["covariates_only"].auc == pytest.approx(alone)


def test_three_classes():
    dataset = cohort()
    grades = np.array(["high", "low", "mid"])[np.digitize(dataset.numbers("severity"), [9, 11])]
    experiment = search(annotated(dataset, grade=grades), label={"column": "grade"})
    columns = [f"probabilities.{name}" for name in ("high", "low", "mid")]
    folds = [fold for _, fold in scores_of(experiment).groupby("fold")]
    areas = [roc_auc_score(fold.outcome, fold[columns], multi_class="ovr") for fold in folds]
    assert experiment.result.estimate.auc == pytest.approx(np.average(areas, weights=[*map(len, folds)]))
