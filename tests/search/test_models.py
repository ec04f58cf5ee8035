"""Locked panels, predictions and evaluation on a new cohort."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import brier_score_loss, roc_auc_score

import panelsift
from panelsift.base.errors import InputError
from panelsift.data.dataset import Dataset
from panelsift.data.fingerprints import all_marks
from panelsift.models.model import Model
from panelsift.prediction import Sample, predict_dataset, predict_samples
from panelsift.simulation import simulate_study
from tests.search.studies import LABEL, PAPER, RANKS, annotated, is_cancer, reordered, rows_of, search, small_study

EVALUATION = {"kind": "model_evaluation", "label": LABEL, "where": {"study": ["B"]}}


def specimen(dataset, row, change=lambda value: value):
    values = {n: None if np.isnan(v) else change(v) for n, v in zip(dataset.features, dataset.values[row], strict=True)}
    return Sample(id=dataset.samples[row], values=values)


@pytest.fixture(scope="module", params=[{}, RANKS, PAPER, {"preprocessing": {"normalize": "median"}}])
def experiment(request):
    return search(small_study(missing=0.05), **request.param)


def test_an_exported_panel_gives_exactly_the_reported_test_figures(experiment):
    model = Model.model_validate_json(experiment.lock(rank=2).model_dump_json())
    assert model.sha256 == experiment.lock(rank=2).sha256
    test = reordered(experiment.dataset, rows_of(experiment.dataset, "B"))
    predictions, reported = (
        predict_dataset(model.changed(most_missing=None), test),
        experiment.result.best[1].metrics.test,
    )
    assert roc_auc_score(is_cancer(test), [item.score for item in predictions]) == pytest.approx(reported.auc, 1e-12)
    called = np.array([item.call == "cancer" for item in predictions])
    assert ((called & is_cancer(test)).sum(), called.sum()) == (
        reported.confusion.tp,
        reported.confusion.tp + reported.confusion.fp,
    )
    evaluated = panelsift.run(EVALUATION, experiment.dataset, model=model.changed(most_missing=None)).result.metrics
    curves = dict.fromkeys(["calibration", "decision_curve", "specificity_at_sensitivity"])
    assert evaluated.model_copy(update=curves) == reported


def test_the_test_vectors_hold_and_are_nobody_s_profile(experiment):
    model = Model.model_validate_json(experiment.lock().model_dump_json())
    real = np.column_stack([experiment.dataset.numbers(name) for name in model.input_features])
    for vector in model.test_vectors:
        sample = Sample(id="v", values=dict(zip(model.input_features, vector.values, strict=True)))
        assert list(predict_samples(model, [sample])[0].probabilities.values()) == vector.probabilities
        assert not (real == np.array(vector.values, dtype=float)).all(axis=1).any()


def test_a_score_does_not_depend_on_the_batch_or_the_column_order(experiment):
    model, dataset = experiment.lock(), experiment.dataset
    together = predict_dataset(model, reordered(dataset, np.arange(100), np.arange(40)[::-1]))
    assert [predict_samples(model, [specimen(dataset, row)])[0] for row in range(100)] == together
    assert sum(warning.code != "imputed" for item in together for warning in item.warnings) <= 2


def test_an_absent_input_is_named_and_a_wrong_scale_is_flagged(experiment):
    model, dataset = experiment.lock(), experiment.dataset
    assert len(model.input_features) == (3 if experiment.spec.preprocessing.normalize == "none" else 40)
    sample = specimen(dataset, 0)
    del sample.values[model.features[0]]
    with pytest.raises(InputError, match=f"lacks '{model.features[0]}'"):
        predict_samples(model, [sample])
    logged, plain = predict_samples(model, [specimen(dataset, 50, np.log2), specimen(dataset, 50)])
    assert "wrong_scale" in {warning.code for warning in logged.warnings}
    assert {warning.code for warning in plain.warnings} <= {"imputed"}


def test_only_a_stored_panel_can_be_locked(experiment):
    assert experiment.lock(rank=120).features == experiment.tables["panels"].rows()[-1]["features"]
    with pytest.raises(InputError, match="from 1 to 120"):
        experiment.lock(rank=121)


def test_evaluation_refuses_development_samples_and_a_reversed_label(experiment):
    model, dataset = experiment.lock(), experiment.dataset
    with pytest.raises(InputError, match="60 of these samples helped to make the model"):
        panelsift.run(
            EVALUATION | {"where": {}}, replace(dataset, samples=[f"new{n}" for n in range(100)]), model=model
        )
    with pytest.raises(InputError, match="positive class is 'cancer'"):
        panelsift.run(EVALUATION | {"label": LABEL | {"positive": "healthy"}}, dataset, model=model)


def test_evaluation_maps_other_class_names_and_measures_calibration():
    dataset = simulate_study({"A": 1500, "B": 1500}, n_features=10, n_markers=3)
    split = {"column": "study", "train": ["A"], "test": ["B"]}
    model = search(dataset, split=split).lock()
    renamed = annotated(dataset, state=np.where(is_cancer(dataset), "case", "well"))
    result = panelsift.run(EVALUATION | {"label": {"column": "state", "positive": "case"}}, renamed, model=model).result
    [renaming] = [warning.message for warning in result.warnings if warning.code == "classes_renamed"]
    assert "'case' was taken for its positive class 'cancer', and 'well' for 'healthy'" in renaming
    scores = [item.score for item in predict_dataset(model, dataset)][1500:]
    assert result.calibration.brier == pytest.approx(brier_score_loss(is_cancer(dataset)[1500:], scores))
    assert (result.calibration.intercept, result.calibration.slope) == pytest.approx((0, 1), abs=0.15)
    assert sum(entry.n for entry in result.calibration.bins) == 1500


def test_samples_are_recognised_after_features_are_added_or_removed():
    dataset = small_study(missing=0.1)
    model, test = search(dataset).lock(), rows_of(dataset, "B")
    kept = [column for column, name in enumerate(dataset.features) if column % 4 or name in model.features]
    fewer = reordered(dataset, np.arange(100), kept)
    more = replace(dataset, values=np.c_[dataset.values, np.arange(100) + 0.5], features=[*dataset.features, "weight"])
    for changed in (fewer, more):
        assert set(all_marks(changed, test)) & set(all_marks(dataset, test))
        assert panelsift.run(EVALUATION, changed, model=model).result.metrics.n == 40
        with pytest.raises(InputError, match="helped to make the model"):
            panelsift.run(EVALUATION | {"where": {}}, changed, model=model)


def test_evaluation_refuses_other_replicates_of_development_subjects():
    dataset = annotated(small_study(), person=[*range(40), *range(35, 95)])
    model = search(dataset, split={"column": "study", "train": ["A"]}, subject="person").lock()
    with pytest.raises(InputError, match=r"5 of these subjects helped.*'35'"):
        panelsift.run(EVALUATION | {"subject": "person"}, dataset, model=model)


@pytest.mark.parametrize("name", ["lda", "qda", "kernel"])
def test_an_absurd_value_gets_a_score_and_a_warning(name):
    dataset = small_study()
    dataset = replace(dataset, values=np.log10(dataset.values))
    model = search(dataset, candidates={"count": 3}, classifier={"name": name}).lock()
    prediction = predict_samples(model, [specimen(dataset, 0, lambda value: 1e308)])[0]
    assert 0 <= prediction.score <= 1
    assert "out_of_range" in {warning.code for warning in prediction.warnings}


def two_visits(column=None, ids="S{visit}{person:03d}", spread=3.0, shift=0.0):
    """Noise from 60 people, seen in studies A and B. At the default spread, the values do not show who is who."""
    rng, person, visit = np.random.default_rng(0), np.arange(120) % 60, np.arange(120) // 60
    logs = rng.normal(size=(60, 200))[person] + spread * rng.normal(size=(120, 200))
    logs += shift * np.outer(visit, rng.normal(size=200))
    samples = [ids.format(visit=when + 1, person=who) for when, who in zip(visit, person, strict=True)]
    dataset = Dataset(np.exp2(20 + logs), samples, [f"P{number}" for number in range(200)])
    who = {column: person} if column else {}
    return annotated(dataset, diagnosis=["cancer", "healthy"] * 60, study=["A"] * 60 + ["B"] * 60, **who)


def locked_cell(dataset, **options):
    spec = {"kind": "cross_validation", "label": LABEL, "where": {"study": ["A"]}, "resampling": {"repeats": 2}}
    return panelsift.run(spec | {"classifiers": [{"name": "lda"}], "feature_counts": [3]} | options, dataset).lock()


def evaluate(model, dataset, **options):
    return panelsift.run(EVALUATION | options, dataset, model=model).result


@pytest.mark.parametrize(
    ("design", "subject", "sign"),
    [
        ({"column": "kod"}, "kod", "By column 'kod', other samples of 60"),
        ({"column": "patient"}, None, "Column 'patient'"),
        ({"ids": "P{person}_V{visit}"}, None, "only in their ending"),
        ({"spread": 0.3}, None, "far more like"),
        ({"spread": 0.3, "shift": 3}, None, "far more like"),
    ],
)
def test_a_second_visit_is_refused_though_the_evaluation_names_no_subject(design, subject, sign):
    dataset = two_visits(**design)
    model = locked_cell(dataset, subject=subject)
    with pytest.raises(InputError, match=sign):
        evaluate(model, dataset)
    overruled = evaluate(model, dataset, independent_samples=True)
    assert "development_subjects" in {warning.code for warning in overruled.warnings}


def test_a_new_cohort_may_number_its_patients_alike():
    dataset = two_visits("patient")
    model, cohort = locked_cell(dataset, subject="patient"), reordered(dataset, rows_of(dataset, "B"))
    assert evaluate(model, cohort).warnings == evaluate(model, cohort, subject="patient").warnings == []


def test_replicates_on_one_side_do_not_count_against_the_other():
    dataset = annotated(two_visits(), patient=[*np.arange(60) % 30, *range(30, 90)])
    assert evaluate(locked_cell(dataset, independent_samples=True), dataset).warnings == []


def test_a_model_without_a_named_positive_class_is_matched_by_name_alone():
    dataset = small_study(effect=2)
    dataset = annotated(dataset, state=np.where(is_cancer(dataset), "case", "control"))
    model, named = locked_cell(dataset, label={"column": "diagnosis"}), locked_cell(dataset)
    assert (model.positive, named.positive) == (None, "cancer")
    with pytest.raises(InputError, match=r"made without label\.positive"):
        evaluate(model, dataset, label={"column": "state", "positive": "case"})
    with pytest.raises(InputError, match="class that `prevalence` is of"):
        evaluate(model, dataset, label={"column": "diagnosis"}, prevalence=0.01)
    expected = evaluate(named, dataset)
    assert expected.metrics.auc > 0.9
    mapped = {"column": "state", "positive": "cancer", "classes": {"cancer": ["case"], "healthy": ["control"]}}
    for result in (evaluate(model, dataset), evaluate(model, dataset, label=mapped)):
        assert (result.classes, result.metrics.confusion) == (["healthy", "cancer"], expected.metrics.confusion)
        assert result.metrics.auc == pytest.approx(expected.metrics.auc)
        assert result.calibration.brier == pytest.approx(expected.calibration.brier)


def test_an_evaluation_is_audited():
    dataset = small_study()
    result = evaluate(locked_cell(dataset), annotated(dataset, lot=is_cancer(dataset)), batch="lot")
    assert "batch_predicts_label" in {warning.code for warning in result.warnings}
