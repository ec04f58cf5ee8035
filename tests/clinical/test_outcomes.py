"""Times to an event, and numbers: how they are read and refused, predicted and evaluated."""

from dataclasses import replace

import numpy as np
import pytest

import panelsift
from panelsift import Model
from panelsift.prediction import predict_dataset
from panelsift.stats.time_to_event import kaplan_meier
from tests.clinical.studies import MARKERS, QUESTIONS, annotated, codes, cohort, part, refusal, search

STUDY = cohort()
MONTHS, DIED = STUDY.numbers("months"), STUDY.numbers("status") == 1
SURVIVAL = QUESTIONS["survival"]["outcome"]


def prognosis(columns=None, **outcome):
    return search(annotated(STUDY, **columns or {}), "survival", outcome=SURVIVAL | outcome)


@pytest.mark.parametrize(
    ("columns", "outcome", "field", "words"),
    [
        ({"months": [-2, *MONTHS[1:]]}, {}, "outcome.time", "'S0000' have a negative time"),
        ({"months": [">60", *MONTHS[1:]]}, {}, "outcome.time", "'>60'"),
        ({"months": [None] * 120}, {}, "outcome.time", "has a time"),
        ({"months": [12] * 120, "status": [1] * 120}, {"horizon": None}, "outcome.time", "same time"),
        ({"status": [0] * 120}, {}, "outcome.event", "None of the chosen samples has an event"),
        ({"status": [1] * 6 + [0] * 114}, {}, "outcome", "6 subjects with an event"),
        ({"status": [9, *DIED[1:] * 1]}, {}, "outcome.event_value", "'9'"),
        ({"status": DIED + 1}, {}, "outcome.event_value", "'1', '2'"),
        ({"status": [9, *DIED[1:] * 1]}, {"event_value": 1}, "outcome.censored_values", "'9'"),
        ({}, {"event_value": "dead"}, "outcome.event_value", "'dead'"),
        ({}, {"horizon": 500}, "outcome.horizon", "past all follow-up"),
        ({}, {"horizon": 0.5}, "outcome.horizon", "No event comes before"),
        ({}, {"time": "month"}, "outcome.time", "Did you mean 'months'"),
        ({}, {"time": "status"}, "outcome.time", "two columns"),
    ],
)
def test_refusals_of_a_time_to_an_event(columns, outcome, field, words):
    error = refusal(prognosis, columns, **outcome)
    assert error.field == field
    assert words in str(error)


@pytest.mark.parametrize(
    ("status", "outcome"),
    [
        (np.where(DIED, "Dead", "Alive"), {}),
        (np.where(DIED, "TRUE", "FALSE"), {}),
        (DIED * 1.0, {}),
        (DIED + 1, {"event_value": 2}),
        (np.where(DIED, "1:DECEASED", "0:LIVING"), {"event_value": "1:DECEASED"}),
        (
            np.array(["well", "moved", "relapse", "death"])[2 * DIED + np.arange(120) % 2],
            {"event_value": ["relapse", "death"], "censored_values": ["well", "moved"]},
        ),
    ],
)
def test_events_in_any_coding(status, outcome):
    assert prognosis({"status": status}, **outcome).result.estimate == prognosis().result.estimate


def test_heavy_ties_times_of_zero_and_blanks_are_ordinary():
    result = prognosis({"months": [None, *MONTHS[1:] // 24]}, horizon=1).result
    assert (result.best[0].features, result.samples.unlabelled) == (MARKERS, 1)
    assert result.estimate.c_index > 0.7


def test_too_few_events_for_the_panel():
    few = annotated(STUDY, status=[1] * 12 + [0] * 108)
    error = refusal(search, few, "survival", panel_size=7)
    assert (error.field, "12 subjects with an event" in str(error)) == ("panel_size", True)
    assert "small_study" in codes(search(few, "survival", panel_size=4))


def test_follow_up_may_end_at_the_very_horizon():
    ended = prognosis({"months": MONTHS.clip(max=24), "status": DIED & (MONTHS <= 24)}).result.estimate
    lasting = prognosis({"months": MONTHS.clip(max=25), "status": DIED & (MONTHS <= 24)}).result.estimate
    assert ended.auc_at_horizon == pytest.approx(lasting.auc_at_horizon)
    assert ended.calibration.slope == pytest.approx(lasting.calibration.slope)


def test_the_default_horizon_is_stored():
    assert prognosis(horizon=None).spec.outcome.horizon == np.median(MONTHS)


@pytest.mark.parametrize(
    ("kind", "column"), [("survival", "months"), ("survival", "status"), ("continuous", "severity")]
)
def test_the_outcome_is_no_feature_and_its_copy_is_caught(kind, column):
    values, annotations = np.column_stack([STUDY.values, STUDY.numbers(column)]), dict(STUDY.annotations)
    copied = replace(STUDY, values=values * [*[1] * 30, 7], features=[*STUDY.features, "copy"])
    assert "'copy'" in str(refusal(search, copied, kind))
    del annotations[column]
    among_features = replace(STUDY, values=values, features=[*STUDY.features, column], annotations=annotations)
    assert search(among_features, kind).result.estimate == search(STUDY, kind).result.estimate


def test_graded_labels_point_to_continuous():
    staged = annotated(STUDY, stage=1 + np.digitize(STUDY.numbers("severity"), [8, 10, 12]))
    assert "graded_label" in codes(search(staged, label={"column": "stage"}))
    for label in ({"column": "stage", "positive": 4}, {"column": "severity"}, {"column": "months"}):
        assert '"continuous"' in str(refusal(search, staged, label=label))
    assert search(staged, "continuous", outcome={"type": "continuous", "column": "stage"}).result.estimate.r2 > 0.3


@pytest.mark.parametrize("severity", [[1, 2] * 60, ["mild", *range(119)]])
def test_refusals_of_a_number(severity):
    assert refusal(search, annotated(STUDY, severity=severity), "continuous").field == "outcome.column"


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_unit_of_a_number_changes_nothing_else(unit):
    plain, scaled = (
        search(annotated(STUDY, severity=STUDY.numbers("severity") * x), "continuous").result for x in (1, unit)
    )
    assert (scaled.estimate.r2, scaled.estimate.mae / unit) == pytest.approx(
        (plain.estimate.r2, plain.estimate.mae), rel=1e-5
    )


def test_the_figures_of_a_prognosis():
    result = prognosis().result
    low, middle, high = groups = result.estimate.kaplan_meier
    assert (sum(group.n for group in groups), sum(group.events for group in groups)) == (120, DIED.sum())
    assert [group.at_risk[0] for group in groups] == [40, 40, 40]
    assert low.events < middle.events < high.events
    assert [ratio.hazard_ratio > 1 for ratio in result.hazards.ratios] == [True, False, True]


@pytest.mark.parametrize("kind", QUESTIONS)
def test_a_locked_model_predicts_and_is_evaluated_as_it_was_tested(kind):
    dataset = cohort(200, later=400, age=1)
    tested = search(
        dataset, kind, covariates=["age", "sex"], split={"column": "part", "train": ["early"], "test": ["later"]}
    )
    model, later = Model.model_validate_json(tested.lock().model_dump_json()), part(dataset, "later")
    predictions, rows = predict_dataset(model, later), tested.tables["scores"].rows()
    assert [one.score for one in predictions] == pytest.approx([row["score"] for row in rows])
    assert [(one.call, one.risk) for one in predictions] == [
        (row.get("class"), pytest.approx(row.get("risk"))) for row in rows
    ]
    metrics = panelsift.run({"kind": "model_evaluation"} | QUESTIONS[kind], later, model=model).result.metrics
    assert (metrics.primary, *metrics.ci) == pytest.approx((tested.result.estimate.primary, *tested.result.estimate.ci))
    if kind == "survival":
        observed = 1 - kaplan_meier(later.numbers("months"), later.numbers("status") == 1).at(24)
        assert np.mean([one.risk for one in predictions]) == pytest.approx(observed, abs=0.06)
    another = QUESTIONS["continuous" if kind == "classes" else "classes"]
    assert refusal(panelsift.run, {"kind": "model_evaluation"} | another, later, model=model).field == "outcome"


def test_an_evaluation_keeps_the_models_horizon():
    model, later = prognosis().lock(), cohort(seed=1)

    def evaluated(dataset, horizon):
        return panelsift.run(
            {"kind": "model_evaluation", "outcome": SURVIVAL | {"horizon": horizon}}, dataset, model=model
        )

    assert evaluated(later, None).result.metrics.horizon == 24
    assert refusal(evaluated, later, 12).field == "outcome.horizon"
    months = later.numbers("months")
    brief = evaluated(
        annotated(later, months=months.clip(max=12), status=later.numbers("status") * (months <= 12)), None
    )
    assert (brief.result.metrics.c_index > 0.7, brief.result.metrics.auc_at_horizon, brief.result.calibration) == (
        True,
        None,
        None,
    )
