"""Covariates, held-out sites, subgroups, allow-lists, replicates and the sealed test set."""

from dataclasses import replace

import numpy as np
import pytest

import panelsift
from panelsift.prediction import Sample, predict_dataset, predict_samples
from tests.clinical.studies import MARKERS, QUESTIONS, annotated, codes, cohort, part, refusal, search

STUDY = cohort(age=1, followers=5)
IS_CASE = np.array(STUDY.annotations["diagnosis"]) == "case"
BY_PART = {"column": "part", "train": ["early"], "test": ["later"]}


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ([None] * 70 + [*range(50)], "missing for 70 of 120"),
        (["f"] * 120, "same for every sample"),
        ([*range(119), "unknown"], "'unknown'"),
        ([f"ward {number % 30}" for number in range(120)], "30 different values"),
    ],
)
def test_an_unusable_covariate_is_refused(values, words):
    error = refusal(search, annotated(STUDY, extra=values), covariates=["age", "extra"])
    assert (error.field, "'extra'" in str(error), words in str(error)) == ("covariates", True, True)


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("classes", np.where(IS_CASE, "treated", "untreated")),
        ("classes", np.where(IS_CASE, 1 + np.arange(120) % 4, 0)),
        ("survival", STUDY.numbers("months") * 30.4),
        ("survival", np.where(STUDY.numbers("status"), "dead", "alive")),
        ("continuous", np.log(STUDY.numbers("severity"))),
    ],
)
def test_the_outcome_in_disguise_is_no_covariate(kind, values):
    error = refusal(search, annotated(STUDY, extra=values), kind, covariates=["extra"])
    assert (error.field, "'extra'" in str(error)) == ("covariates", True)


@pytest.mark.parametrize("column", ["months", "status", "site"])
def test_the_outcome_and_the_held_out_group_are_no_covariates(column):
    assert refusal(search, STUDY, "survival", covariates=[column], nested={"by": "site"}).field == "covariates"


@pytest.mark.parametrize("kind", QUESTIONS)
def test_the_search_looks_past_what_the_covariates_explain(kind):
    dataset = cohort(300, age=3, effect=2, followers=10)
    assert set(search(dataset, kind).result.best[0].features) != set(MARKERS)
    experiment = search(dataset, kind, covariates=["age", "sex"])
    assert experiment.result.best[0].features == experiment.lock().markers == MARKERS
    assert experiment.result.baselines.covariates_only.panel_is == "ahead"


def test_a_protein_can_be_a_covariate():
    experiment = search(cohort(300, effect=3), covariates=["M1"], panel_size=2)
    assert (experiment.result.best[0].features, experiment.lock().covariates) == (["M2", "M3"], ["M1"])


def test_a_covariates_levels_at_prediction():
    model = search(annotated(STUDY, sex=[None, *STUDY.annotations["sex"][1:]]), covariates=["age", "sex"]).lock()
    values = {name: float(STUDY.numbers(name)[0]) for name in model.input_features if name != "sex"}

    def predict(sex):
        return predict_samples(model, [Sample(id="new", values=values | {"sex": sex})])[0]

    assert predict("M").score == predict("m").score != predict("f").score
    assert [warning.code for warning in predict(None).warnings] == ["imputed"]
    for error in refusal(predict, "other"), refusal(predict_dataset, model, annotated(STUDY, sex=["other"] * 120)):
        assert (error.code, "'other'" in str(error), "'f', 'm'" in str(error)) == ("unknown_level", True, True)


def test_a_level_that_training_lacks():
    dataset = cohort(later=40)
    dataset = annotated(dataset, sex=[*dataset.annotations["sex"][:-1], "x"])
    assert "'x' only in the test part" in str(refusal(search, dataset, covariates=["sex"], split=BY_PART))
    validated = {"split": {"column": "part", "train": ["early"], "validation": ["later"]}, "rank_by": "validation_auc"}
    assert len(predict_dataset(search(dataset, covariates=["sex"], **validated).lock(), dataset)) == 160


def test_a_subject_at_two_sites_is_refused():
    people = [*range(119), 0]
    error = refusal(search, annotated(STUDY, patient=people), subject="patient", nested={"by": "site"})
    assert (error.field, "'0'" in str(error), "more than one 'site'" in str(error)) == ("nested.by", True, True)
    spec = {"kind": "cross_validation", "subject": "patient", "resampling": {"by": "site"}} | QUESTIONS["classes"]
    assert refusal(panelsift.run, spec, annotated(STUDY, patient=people)).field == "resampling.by"


@pytest.mark.parametrize("sites", [["a"] * 120, [None, *"ab" * 59, "a"], np.where(IS_CASE, "a", "b"), range(120)])
def test_groups_that_cannot_be_held_out(sites):
    assert (
        "site" in str(error := refusal(search, annotated(STUDY, site=sites), nested={"by": "site"}))
        or error.field == "nested.by"
    )


def test_a_site_of_one_class_has_its_specificity_and_does_not_narrow_the_interval():
    sites = np.where(~IS_CASE & (np.arange(120) < 60), "healthy volunteers", STUDY.annotations["site"])
    experiment = search(annotated(STUDY, site=sites), nested={"by": "site"})
    volunteers, *others = experiment.result.estimate.by_group
    assert (volunteers.auc, volunteers.ci, volunteers.sensitivity) == (None, None, None)
    assert volunteers.specificity_ci[0] < volunteers.specificity <= volunteers.specificity_ci[1]
    mean = np.average([site.auc for site in others], weights=[site.n for site in others])
    assert experiment.result.estimate.auc == pytest.approx(mean)


@pytest.mark.parametrize("kind", QUESTIONS)
def test_a_held_out_site_is_a_test_set_for_the_others(kind):
    site = search(STUDY, kind, nested={"by": "site"}).result.estimate.by_group[0]
    tested = search(STUDY, kind, split={"column": "site", "train": ["site 1", "site 2"], "test": ["site 0"]})
    assert (site.primary, *site.ci) == pytest.approx((tested.result.estimate.primary, *tested.result.estimate.ci))


def test_the_users_own_folds_typed_as_numbers_among_the_features():
    folds = np.random.default_rng(0).permutation(120) % 4 + 1.0
    dataset = replace(STUDY, values=np.column_stack([STUDY.values, folds]), features=[*STUDY.features, "fold"])
    experiment = search(dataset, nested={"by": "fold"})
    assert {row["sample"]: row["fold"] + 1 for row in experiment.tables["scores"].rows()} == dict(
        zip(STUDY.samples, folds, strict=True)
    )
    assert experiment.result.n_features == len(STUDY.features)


def test_subgroups():
    stages = [["I", "II"][row % 2] if case else None for row, case in enumerate(IS_CASE)]
    younger, older, first, second = search(annotated(STUDY, stage=stages), subgroups=["age", "stage"]).result.subgroups
    assert (younger.level[0], older.level[0], younger.n + older.n) == (">", "≤", 120)
    assert (first.level, first.auc, first.n + second.n) == ("I", None, IS_CASE.sum())
    assert first.sensitivity > 0.5
    assert refusal(search, STUDY, subgroups=["sexx"]).field == "subgroups"


def test_a_small_subgroup_has_a_sane_r_squared():
    rare = np.where(np.arange(120) < 14, "rare", "common")
    result = search(
        annotated(cohort(effect=4), type=rare), "continuous", subgroups=["type"], nested={"repeats": 5}
    ).result
    assert 0.5 < result.subgroups[1].r2 < 1


NAMED = replace(
    STUDY,
    features=["P10636-8;P10636-2", "P02649", "Q00001;Q00002", *(f"P9{number:04}" for number in range(3, 30))],
    feature_info={"gene": ["MAPT", "APOE", "GENE2", *(f"GENE{number}" for number in range(3, 29)), "APOE"]},
)


def test_an_allow_list_takes_genes_and_accessions_and_lists_the_rest():
    experiment = search(NAMED, candidates={"among": ["P10636", "apoe", "GENE5", "P90006", "TYPO", "P10643"]})
    allowed = {"P10636-8;P10636-2", "P02649", "P90029", "P90005", "P90006"}
    assert {candidate.feature for candidate in experiment.result.candidates} == allowed
    assert set(experiment.result.stability.nested_share) <= allowed
    assert set(experiment.lock(baseline="lasso").features) <= allowed
    [warning] = [one for one in experiment.result.warnings if one.code == "unmatched_candidates"]
    assert "'TYPO', 'P10643'" in warning.message
    assert refusal(search, NAMED, candidates={"among": ["TYPO", "MAPT"]}).field == "panel_size"


def test_an_allow_list_is_screened_inside_each_fold():
    noise = [cohort(60, features=400, effect=0, seed=seed) for seed in range(4)]
    results = [search(one, candidates={"among": one.features[:300], "count": 8}).result for one in noise]
    assert np.mean([result.estimate.auc for result in results]) < 0.62
    assert np.mean([result.best[0].metrics.train.auc for result in results]) > 0.75


def test_a_feature_is_named_by_one_accession_or_its_gene():
    experiment = search(NAMED, required_features=["P10636"], covariates=["GENE2"], exclude_features=["APOE"])
    assert (experiment.spec.required_features, experiment.spec.covariates) == (["P10636-8;P10636-2"], ["Q00001;Q00002"])
    assert experiment.result.n_features <= 28
    assert refusal(search, NAMED, required_features=["APOE"]).code == "ambiguous_name"
    assert "Did you mean" not in str(refusal(search, NAMED, required_features=["P10643"]))


@pytest.mark.parametrize("kind", QUESTIONS)
def test_the_test_outcomes_change_no_choice(kind):
    dataset, other = cohort(later=50, age=1), cohort(later=50, effect=0, rare=True, seed=1)
    columns = {
        name: dataset.annotations[name][:120] + other.annotations[name][120:]
        for name in ("diagnosis", "months", "status", "severity")
    }
    options = {"split": BY_PART, "covariates": ["age", "sex"], "panel_size": [2, 3]}
    if kind == "survival":  # the default horizon is a choice too
        options["outcome"] = QUESTIONS[kind]["outcome"] | {"horizon": None}
    first, second = (search(one, kind, **options) for one in (dataset, annotated(dataset, **columns)))
    assert first.spec == second.spec
    assert first.tables["panels"].rows() == second.tables["panels"].rows()
    assert (first.result.size_curve, first.result.hazards) == (second.result.size_curve, second.result.hazards)
    for wanted in ({"rank": 1}, {"rank": 20}, {"baseline": "lasso"}, {"baseline": "covariates_only"}):
        assert first.lock(**wanted).sha256 == second.lock(**wanted).sha256
    assert first.result.estimate.primary > second.result.estimate.primary + 0.1


@pytest.mark.parametrize("kind", QUESTIONS)
def test_replicates_stay_together_and_count_once(kind):
    people, rows = cohort(70, effect=1.5), np.arange(70).repeat(3)
    thrice = replace(
        people,
        values=people.values[rows] * np.random.default_rng(0).lognormal(sigma=0.01, size=(210, 30)),
        samples=[f"{people.samples[row]}-{number % 3}" for number, row in enumerate(rows)],
        annotations={name: [column[row] for row in rows] for name, column in people.annotations.items()},
    )
    thrice = annotated(thrice, patient=[people.samples[row] for row in rows])
    assert refusal(search, thrice, kind).field == "subject"
    once, repeated = search(people, kind), search(thrice, kind, subject="patient")
    assert len({(row["subject"], row["fold"]) for row in repeated.tables["scores"].rows()}) == 70
    assert repeated.result.estimate.ci == pytest.approx(once.result.estimate.ci, abs=0.06)


def test_a_small_study_says_so():
    assert "small_study" in codes(search(part(cohort(24, later=1), "early"), covariates=["age", "sex"]))
    assert "small_study" not in codes(search(STUDY, covariates=["age", "sex"]))
