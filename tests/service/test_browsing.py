"""What a program with a person in front of it needs: searches, a preview, and refusals that name their field."""

import json

import pytest

from tests.service.helpers import LABEL, Project, body, shared_project, study_rows


def test_a_list_is_searched_by_every_word_in_any_case(stack):
    project = Project(stack)
    made = {
        name: project.post("/v1/datasets/simulated", {"name": name, "external_id": external_id})["id"]
        for name, external_id in [("Plasma pilot", "LIMS-1"), ("Plasma, 100% diluted", None), ("CSF pilot", None)]
    }

    def found(search):
        page = project.get("/v1/datasets", search=search)
        assert page["total"] == len(page["items"])
        return {item["name"] for item in page["items"]}

    assert found("PILOT") == {"Plasma pilot", "CSF pilot"}
    assert found("pilot plasma") == found("lims-1") == found(made["Plasma pilot"]) == {"Plasma pilot"}
    assert found("%") == {"Plasma, 100% diluted"}
    assert found(" ") == set(made)
    brief = project.get("/v1/datasets", brief=True)["items"]
    assert {(item["id"], item["n_samples"]) for item in brief} == {(made_id, None) for made_id in made.values()}
    assert project.get("/v1/experiments", search="pilot", status="succeeded")["total"] == 0


def test_features_are_searched_and_the_first_values_shown(embedded):
    project, rows = shared_project(embedded), study_rows()
    rows[2][3] = ""
    for row in rows[1:7]:
        row[8] = ""
    path = f"/v1/datasets/{body(project.upload(rows), 201)['id']}"
    page = project.get(f"{path}/features", search="rker", limit=2, cursor="3")
    assert ([item["id"] for item in page["items"]], page["total"]) == (["MARKER4", "MARKER5"], 5)
    preview = project.get(f"{path}/preview")
    assert preview["features"] == [*rows[0][3:8], rows[0][9]]
    assert preview["samples"] == [row[0] for row in rows[1:7]]
    assert preview["annotations"]["diagnosis"] == [row[1] for row in rows[1:7]]
    assert preview["values"] == [[value or None for value in [*row[3:8], row[9]]] for row in rows[1:7]]


@pytest.mark.parametrize(
    ("changes", "code", "field"),
    [
        ({"classifier": {"name": "neural_net", "epoch": 3}}, "unknown_name", "classifier.epoch"),
        ({"classifier": {"name": "nural_net"}}, "unknown_name", "classifier.name"),
        ({"label": {"positive": LABEL["positive"]}}, "missing_field", "label.column"),
        ({"panel_size": [3, 99]}, "invalid_input", "panel_size.1"),
        ({"dataset_id": "ds_none"}, "not_found", None),
    ],
)
def test_a_refused_spec_has_a_code_and_a_field(embedded, changes, code, field):
    project = shared_project(embedded)
    problem = project.http.post("/v1/experiments", json=project.spec(**changes)).json()
    assert (problem["code"], problem["field"]) == (code, field)


def test_a_refused_option_or_parameter_is_the_field(embedded):
    project = shared_project(embedded)
    options = json.dumps({"spectra": {"snr": -1}})
    assert project.upload(study_rows(), data={"options": options}).json()["field"] == "spectra.snr"
    assert project.http.get("/v1/datasets", params={"limit": 0}).json()["field"] == "limit"
