"""The manual's clinical examples run, and show what it says they do."""

import numpy as np
import pytest

import panelsift
from panelsift.prediction import predict_dataset
from tests.clinical.studies import QUESTIONS, cohort, search
from tests.service.helpers import documented_code


def run_page(page):
    exec(documented_code(page, "python"), names := {})
    return names


def test_the_clinical_study():
    names = run_page("reference/clinical.md")
    result = names["search"].result
    assert (result.best[0].features, names["alone"].panel_is) == (["MAPT", "NPTX2"], "ahead")
    assert names["recomputed"] == pytest.approx(result.estimate.auc)
    assert names["assay"].markers == ["tau", "pentraxin"]
    assert names["update"].result.estimate.auc > 0.8


def test_the_worked_prognosis():
    names = run_page("reference/prognosis.md")
    assert names["model"].markers == names["graded"].result.best[0].features == ["PROT0", "PROT1", "PROT2"]
    assert names["alone"].lead_ci[0] > 0
    low, middle, high = (group.events for group in names["estimate"].kaplan_meier)
    assert low < middle < high
    assert names["evaluation"].result.metrics.c_index > 0.7


def scored_as_documented(export, dataset):
    """The steps of "The export format", for log2 values without gaps."""
    frozen, columns = export["preprocessing"], []
    for name in export["features"]:
        source, _, level = name.partition("=")
        values = np.array(dataset.annotations[source]) == level if level else dataset.numbers(source)
        columns.append(values if source in export["input_features"][-frozen["n_clinical"] :] else np.log2(values))
    x = (np.column_stack(columns) - frozen["mean"]) / frozen["scale"]
    for step in frozen["steps"]:
        width = np.array(step["width"])
        x = (np.where(width, np.tanh((x - step["centre"]) / np.where(width, width, 1)), x) - step["mean"]) / step[
            "scale"
        ]
    for learner in export["stages"][0]["classifier"], export["recalibration"]:
        x = x @ np.transpose(learner["weights"]) + learner["intercepts"]
        x = x[:, 1:] - x[:, :1] if learner["type"] == "linear" else x
    if learner["type"] == "cox":
        return 1 - np.exp(-learner["hazard"] * np.exp(x[:, 0]))
    return 1 / (1 + np.exp(-x[:, 0])) if learner["type"] == "linear" else x[:, 0]


@pytest.mark.parametrize("kind", QUESTIONS)
def test_an_export_can_be_scored_from_its_description(kind):
    parent, later = search(cohort(age=1), kind, covariates=["age", "sex"]).lock(), cohort(age=1, seed=1)
    model = panelsift.run(
        {"kind": "model_update", "update": "calibration"} | QUESTIONS[kind], later, model=parent
    ).lock()
    ours = [one.score if one.risk is None else one.risk for one in predict_dataset(model, later)]
    assert scored_as_documented(model.model_dump(mode="json"), later) == pytest.approx(ours)
