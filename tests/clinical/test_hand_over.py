"""Locking any stored panel, and fitting a locked one to a new cohort or assay."""

import json
import lzma
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import panelsift
from panelsift import Model
from panelsift.prediction import predict_dataset
from panelsift.simulation import simulate_study
from tests.clinical.studies import MARKERS, QUESTIONS, annotated, codes, cohort, refusal, search

ROOT = Path(__file__).parents[1]
STUDY = cohort(200, age=1, effect=3)
UPDATES = [("classes", "threshold"), *((kind, what) for kind in QUESTIONS for what in ("calibration", "weights"))]
RENAME = {name: f"{name} ng/mL" for name in MARKERS}


@cache
def searched(kind="classes"):
    return search(STUDY, kind, covariates=["age", "sex"])


def new_cohort(seed, factors=(1, 1, 1), **options):
    dataset = cohort(300, age=1, effect=3, seed=seed, **options)
    return replace(dataset, values=dataset.values * [*factors, *[1] * 27])


def elisa(seed):
    """Only the panel, under other names and in other units."""
    dataset = new_cohort(seed, (1e-4, 3e-3, 1e3))
    return replace(dataset, values=dataset.values[:, :3], features=[*RENAME.values()])


def update(model, dataset, what, kind="classes", **options):
    spec = {"kind": "model_update", "update": what, "resampling": {"folds": 5, "repeats": 1}}
    return panelsift.run(spec | QUESTIONS[kind] | options, dataset, model=model)


def evaluate(model, dataset, kind="classes", **options):
    return panelsift.run({"kind": "model_evaluation"} | QUESTIONS[kind] | options, dataset, model=model)


def scores(model, dataset):
    return np.array([prediction.score for prediction in predict_dataset(model, dataset)])


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *((kind, {"covariates": ["age", "sex"], "required_features": ["N004"]}) for kind in QUESTIONS),
        ("classes", {"rank_by": "separation", "required_features": ["age"]}),
        ("classes", {"classifier": {"name": "logistic"}, "threshold": {"rule": "sensitivity", "target": 0.9}}),
    ],
)
def test_any_rank_locks_as_if_it_had_been_reported(kind, options):
    options |= {"split": {"fractions": {"train": 0.7, "test": 0.3}}}
    reported, unreported = (search(STUDY, kind, report_top=top, **options) for top in (6, 1))
    for rank in (2, 6):
        theirs, ours = reported.lock(rank=rank), unreported.lock(rank=rank)
        assert (ours.features, ours.development_samples) == (theirs.features, theirs.development_samples)
        assert ours.threshold == pytest.approx(theirs.threshold)
        assert scores(ours, STUDY) == pytest.approx(scores(theirs, STUDY), rel=1e-5, abs=1e-6)
    last = unreported.tables["panels"].rows()[-1]
    assert unreported.lock(rank=last["rank"]).markers == last["features"]
    assert refusal(unreported.lock, rank=last["rank"] + 1).field == "rank"


@pytest.mark.parametrize("kind", QUESTIONS)
def test_baselines_lock_as_they_were_tested(kind):
    experiment = search(STUDY, kind, covariates=["age", "sex"], split={"fractions": {"train": 0.7, "test": 0.3}})
    rows = experiment.tables["scores"].rows()
    tested = STUDY.with_samples(np.array([STUDY.samples.index(row["sample"]) for row in rows]))
    for name in ("lasso", "top_ranked", "all_features", "covariates_only"):
        expected = [row["baselines"][name] for row in rows]
        assert scores(experiment.lock(baseline=name), tested) == pytest.approx(expected, rel=1e-6, abs=1e-9)
    assert refusal(experiment.lock, baseline="random_panels").field == "baseline"


@pytest.mark.parametrize(("kind", "what"), UPDATES)
def test_an_update_moves_a_panel_to_an_assay_in_other_units(kind, what):
    parent = searched(kind).lock()
    assert refusal(update, parent, elisa(1), what, kind).field == "rename"
    experiment = update(parent, elisa(1), what, kind, rename=RENAME)
    model = Model.model_validate_json(experiment.lock().model_dump_json())
    assert (model.markers, model.parent_sha256, model.horizon) == ([*RENAME.values()], parent.sha256, parent.horizon)
    assert ("markers_rescaled" in codes(experiment)) == (what != "weights")
    before, after = evaluate(parent, new_cohort(2), kind), evaluate(model, elisa(2), kind)
    assert after.result.metrics.primary == pytest.approx(before.result.metrics.primary, abs=0.03)
    assert experiment.result.estimate.primary == pytest.approx(after.result.metrics.primary, abs=0.1)
    assert not codes(after) & {"threshold_failed", "markers_shifted", "out_of_range"}
    for vector in model.test_vectors:
        assert model.classify(model.encode([vector.values])).values[0] == pytest.approx(vector.probabilities)


@pytest.mark.parametrize("what", ["threshold", "calibration", "weights"])
def test_the_samples_of_a_model_and_of_its_parent_stay_used(what):
    model = update(searched().lock(), new_cohort(1), what).lock()
    for used in STUDY, new_cohort(1):
        assert refusal(evaluate, model, used).code == "development_samples"
    assert refusal(update, searched().lock(), STUDY, what).code == "development_samples"
    again = update(model, new_cohort(2), "calibration").lock()
    assert again.parent_sha256 == model.sha256
    assert refusal(evaluate, again, STUDY).code == "development_samples"


@pytest.mark.parametrize("what", ["threshold", "calibration", "weights"])
def test_the_first_releases_models_can_be_updated(what):
    answers = json.loads(lzma.decompress((ROOT / "releases/0.1.0/expected.json.xz").read_bytes()))["answers"]
    parents = [Model.model_validate(answer) for path, answer in answers.items() if path.endswith("/export")]
    assert {parent.format_version for parent in parents} == {1}
    made = simulate_study({"new": 240}, n_features=30, effect=1.5, seed=9)
    assay = replace(made, values=made.values / 1e9, features=[name.lower() + " pg/mL" for name in made.features])
    some, rest = assay.with_samples(np.arange(120)), assay.with_samples(np.arange(120, 240))
    label = {"column": "diagnosis", "positive": "cancer"}
    for parent in parents:  # one of each classifier, and a cascade
        rename = {name: name.lower() + " pg/mL" for name in parent.features}
        model = update(parent, some, what, label=label, rename=rename).lock()
        assert (model.format_version, model.parent_sha256, model.features) == (2, parent.sha256, [*rename.values()])
        assert set(parent.development_samples) < set(model.development_samples)
        assert evaluate(model, rest, label=label).result.metrics.accuracy > 0.65


def test_each_update_changes_only_what_it_names():
    parent, shifted, further = search(STUDY).lock(), new_cohort(1, (2, 0.5, 2)), new_cohort(2, (2, 0.5, 2))
    assert "threshold_failed" in codes(evaluate(parent, shifted))
    cut, calibrated = (update(parent, shifted, what).lock() for what in ("threshold", "calibration"))
    assert scores(cut, further).tolist() == scores(parent, further).tolist()
    assert scores(calibrated, further).argsort().tolist() == scores(parent, further).argsort().tolist()
    for model in cut, calibrated:
        metrics = evaluate(model, further).result.metrics
        assert min(metrics.sensitivity, metrics.specificity) > 0.7
    assert abs(metrics.calibration.in_the_large) < 0.4 < -evaluate(cut, further).result.calibration.in_the_large


def test_an_update_keeps_the_models_target_unless_given_another():
    parent = search(STUDY, threshold={"rule": "sensitivity", "target": 0.95}).lock()
    assert update(parent, new_cohort(1), "threshold").result.estimate.sensitivity == pytest.approx(0.95, abs=0.02)
    other = update(parent, new_cohort(1), "threshold", threshold={"rule": "specificity", "target": 0.9})
    assert other.result.estimate.specificity == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("what", ["calibration", "weights"])
def test_a_prognosis_keeps_its_horizon_unless_given_another(what):
    outcome = QUESTIONS["survival"]["outcome"]
    for asked, kept in (None, 24), (12, 12):
        experiment = update(
            searched("survival").lock(), new_cohort(1), what, "survival", outcome=outcome | {"horizon": asked}
        )
        assert experiment.lock().horizon == experiment.result.estimate.horizon == kept
        assert abs(experiment.result.estimate.calibration.in_the_large) < 0.3


def test_new_weights_take_a_covariate_as_the_new_file_codes_it():
    parent, dataset = searched().lock(), new_cohort(1)
    recoded = annotated(dataset, sex=[{"f": "woman", "m": "man"}[sex] for sex in dataset.annotations["sex"]])
    assert refusal(update, parent, recoded, "calibration").code == "unknown_level"
    assert update(parent, recoded, "weights").lock().categories == {"sex": ["man", "woman"]}
    error = refusal(update, parent, annotated(dataset, sex=["m"] * 300), "weights")
    assert (error.field, "'sex' is the same for every sample" in str(error)) == ("update", True)


def test_new_weights_for_the_covariates_alone_and_none_for_a_blank_marker():
    alone = update(searched().lock(baseline="covariates_only"), new_cohort(1), "weights")
    assert (alone.lock().markers, alone.result.estimate.auc > 0.55) == ([], True)
    assert "'M1' is empty" in str(refusal(update, searched().lock(), new_cohort(1, (np.nan, 1, 1)), "weights"))


def test_a_models_own_covariate_draws_no_warning():
    dataset = cohort(age=4, effect=1, seed=1)
    plain = replace(dataset, annotations={name: dataset.annotations[name] for name in ("diagnosis", "age", "sex")})
    assert "annotation_predicts_label" in codes(evaluate(search(STUDY).lock(), plain))
    assert "annotation_predicts_label" not in codes(evaluate(searched().lock(), plain))


def test_an_update_does_not_hide_that_a_panel_fails():
    parent, dataset = search(STUDY).lock(), new_cohort(1)
    swapped = [{"case": "control", "control": "case"}[name] for name in dataset.annotations["diagnosis"]]
    assert "panel_reversed" in codes(update(parent, annotated(dataset, diagnosis=swapped), "calibration"))
    assert "not_better_than_chance" in codes(update(parent, cohort(effect=0, seed=3), "weights"))
    assert not codes(update(parent, dataset, "calibration")) & {"panel_reversed", "not_better_than_chance"}


@pytest.mark.parametrize(
    ("kind", "what", "options", "field"),
    [
        ("survival", "threshold", {}, "update"),
        ("classes", "weights", {"rename": {"M1": "M2"}}, "rename"),
        ("classes", "weights", {"rename": {"N020": "M2"}}, "rename"),
        ("classes", "weights", {"rename": {"M1": "nowhere"}}, "rename"),
        ("classes", "threshold", {"label": {"column": "diagnosis", "positive": "control"}}, "label.positive"),
    ],
)
def test_refusals_of_an_update(kind, what, options, field):
    assert refusal(update, searched(kind).lock(), new_cohort(1), what, kind, **options).field == field


def test_the_colorectal_threshold_fails_and_is_mended(reference_data):
    training, validation = (
        panelsift.read(reference_data / f"crc-srm/SRM_crc_{name}.csv.gz") for name in ("training", "validation")
    )
    label = {"column": "Condition", "positive": "CRC"}
    parent = panelsift.run({"kind": "panel_search", "label": label, "nested": {"repeats": 1}}, training).lock()
    assert {"threshold_failed", "markers_shifted"} <= codes(evaluate(parent, validation, label=label))
    some, rest = (validation.with_samples(np.arange(start, 269, 2)) for start in (0, 1))
    judged = evaluate(update(parent, some, "threshold", label=label).lock(), rest, label=label)
    assert "threshold_failed" not in codes(judged)
    assert min(judged.result.metrics.sensitivity, judged.result.metrics.specificity) > 0.55
