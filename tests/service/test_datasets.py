import gzip
import json

import numpy as np
import pytest

from panelsift.readers import limits
from tests.service.helpers import Project, as_csv, body, read_csv, refusal, shared_project, study, study_rows


def test_an_upload_comes_back_as_it_was_sent(stack):
    project = shared_project(stack)
    rows = study_rows()
    rows[1][3] = ""
    rows = [[*row, number + 20 if number else "age"] for number, row in enumerate(rows)]
    answer = project.upload(rows, data={"options": json.dumps({"name": "Plasma", "external_id": "S-1"})})
    dataset = body(answer, 201)
    assert project.get(answer.headers["location"]) == dataset
    expected = {"status": "ready", "format": "table", "n_samples": 90, "n_features": 30, "external_id": "S-1"}
    assert expected.items() <= dataset.items()
    assert dataset["missing_fraction"] == 1 / 2700
    assert dataset["annotations"]["study"]["levels"] == {"A": 40, "B": 30, "C": 20}
    assert (dataset["annotations"]["age"]["type"], dataset["annotations"]["age"]["range"]) == ("number", [21, 110])
    assert dataset["created_at"].endswith("Z")

    path = answer.headers["location"]
    matrix = read_csv(project.http.get(f"{path}/matrix"))
    assert list(matrix[0]) == ["sample", *study().features]
    assert matrix[0]["MARKER1"] == ""
    assert np.array_equal([[float(row[name]) for name in study().features] for row in matrix[1:]], study().values[1:])
    assert project.get(f"{path}/samples", limit=1)["items"] == [
        {"id": "A0001", "annotations": {"diagnosis": "healthy", "study": "A", "age": "21"}}
    ]
    assert [feature["id"] for feature in project.client.items(f"{path}/features", limit=7)] == study().features


def test_a_sample_sheet_is_joined_by_id(embedded):
    project, rows = shared_project(embedded), study_rows()
    files = {
        "file": ("values.csv", as_csv([row[0], *row[3:]] for row in rows)),
        "samples": ("sheet.csv", as_csv(row[:3] for row in [rows[0], *reversed(rows[1:])])),
    }
    joined = body(project.http.post("/v1/datasets", files=files), 201)
    assert joined["sha256"] == project.get(project.path("/v1/datasets/{dataset_id}"))["sha256"]


@pytest.mark.parametrize(
    ("row", "column", "cell", "options", "named"),
    [
        (5, 4, "oops", "{}", ["MARKER2", "oops"]),
        (5, 0, "A0001", "{}", ["A0001"]),
        (0, 0, "sample", '{"subject": "studdy"}', ["Did you mean 'study'"]),
        (0, 0, "sample", '{"layuot": "long"}', ["Did you mean 'layout'"]),
        (0, 0, "sample", "{name: 1}", ["`options` is not valid JSON"]),
        (0, 0, "sample", "[]", ["options"]),
    ],
)
def test_a_bad_upload_names_the_place_and_stores_nothing(embedded, row, column, cell, options, named):
    project, rows = Project(embedded), study_rows()
    rows[row][column] = cell
    detail = refusal(project.upload(rows, data={"options": options}), 422)
    assert all(word in detail for word in named), detail
    assert project.get("/v1/datasets")["total"] == 0


def test_a_mistyped_or_missing_part_is_named(embedded):
    table = ("study.csv", as_csv(study_rows()))
    assert "Did you mean 'samples'" in refusal(
        embedded.http.post("/v1/datasets", files={"file": table, "sample": table}), 422
    )
    assert "file is required" in refusal(embedded.http.post("/v1/datasets", files={"samples": table}), 422)
    assert "file" in refusal(embedded.http.post("/v1/datasets", files={"file": (None, "study.csv")}), 422)
    assert "multipart/form-data" in refusal(embedded.http.post("/v1/datasets", json={}), 415)


def test_the_empty_parts_that_a_browser_form_sends_count_as_absent(embedded):
    body(shared_project(embedded).upload(study_rows(), data={"samples": "", "options": ""}), 201)


def test_nul_characters_in_a_file_and_its_name_harm_nothing(stack):
    project, rows = shared_project(stack), study_rows()
    rows[80][2], rows[81][0] = "C\0", "C\0id"
    answer = project.http.post("/v1/datasets", files={"file": ("stu\0dy.csv", as_csv(rows))})
    assert answer.status_code in (201, 422), answer.text
    project.get("/v1/datasets", external_id="a\0b")


def test_a_large_file_is_read_on_a_worker(stack):
    project, rng = Project(stack), np.random.default_rng(0)
    # Padding makes the file large while its values stay few.
    padding = "0" * 150
    n_rows = limits.INLINE_BYTES // (100 * len(padding)) + 1
    lines = [
        f"S{row}," + ",".join(f"{value:.3f}{padding}" for value in rng.uniform(1, 9, 100)) for row in range(n_rows)
    ]
    table = "\n".join(["sample," + ",".join(f"P{column}" for column in range(100)), *lines])
    answer = project.http.post("/v1/datasets", files={"file": ("large.csv.gz", gzip.compress(table.encode(), 1))})
    assert body(answer, 202)["status"] == "processing"
    dataset = project.get(answer.headers["location"], wait=60)
    assert (dataset["status"], dataset["n_samples"], dataset["n_features"]) == ("ready", n_rows, 100)


def test_merged_cohorts_show_their_overlap(stack):
    project = shared_project(stack)
    first = body(project.upload(study_rows("A")), 201)["id"]
    second = body(project.upload(row[:-4] for row in study_rows("B")), 201)["id"]
    merged = project.client.merge({"north": first, "south": second}, name="Both")
    assert (merged["name"], merged["n_samples"], merged["n_features"]) == ("Both", 70, 26)
    assert merged["overlap"]["n_features"] == {"north": 30, "south": 26}
    assert merged["annotations"]["cohort"]["levels"] == {"north": 40, "south": 30}
    assert project.get(f"/v1/datasets/{merged['id']}/samples")["items"][0]["id"] == "north:A0001"


def test_the_audit_finds_a_feature_that_gives_the_label_away(embedded):
    project, rows = shared_project(embedded), study_rows()
    for row in rows[1:]:
        row[-1] *= 1000 if row[1] == "cancer" else 1
    path = project.upload(rows).headers["location"] + "/audit"
    assert any(rows[0][-1] in warning["message"] for warning in project.get(path, label="diagnosis")["warnings"])
    assert "Did you mean 'diagnosis'" in refusal(project.http.get(path, params={"label": "diagnosys"}), 422)


def test_what_is_needed_cannot_be_deleted(stack):
    project = Project(stack)
    dataset, experiment, model = map(
        project.path, ["/v1/datasets/{dataset_id}", "/v1/experiments/{experiment_id}", "/v1/models/{model_id}"]
    )
    enrichment = project.finish(
        {"kind": "enrichment", "gene_sets_id": project.gene_sets_id, "experiment_id": project.experiment_id}
    )
    gene_sets = project.path("/v1/gene-sets/{gene_sets_id}")
    for path in (dataset, experiment, gene_sets):
        assert "exp_" in refusal(project.http.delete(path), 409)
    for path in (f"/v1/experiments/{enrichment}", gene_sets, experiment, dataset, model):
        assert project.http.delete(path).status_code == 204
        refusal(project.http.get(path), 404)
        refusal(project.http.delete(path), 404)


@pytest.mark.parametrize(
    ("typed", "asked", "resolved"),
    [
        (["Cancer", "well", "Cancer", "well", "cancer", "well"], {"positive": "cancer"}, {"positive": "Cancer"}),
        (["True", "False"] * 3, {"positive": True}, {"positive": "True"}),
        (
            ["Cancer", "well", "Cancer", "well", "CANCER", "well"],
            {"positive": "ill", "classes": {"ill": ["CANCER"], "not": ["well"]}},
            {"positive": "ill", "classes": {"ill": ["Cancer"], "not": ["well"]}},
        ),
    ],
)
def test_a_label_is_found_in_any_spelling_that_reading_joins(embedded, typed, asked, resolved):
    project = shared_project(embedded)
    rows = [["sample", "group", "sex", "ALB"], *zip("ABCDEF", typed, "FFFFFf", np.arange(6) + 0.5, strict=True)]
    spec = {"kind": "differential", "dataset_id": body(project.upload(rows), 201)["id"], "where": {"sex": ["f"]}}
    experiment_id = project.finish(spec | {"label": {"column": "group", **asked}})
    stored = project.get(f"/v1/experiments/{experiment_id}")["spec"]
    assert (stored["label"], stored["where"]) == ({"column": "group", "classes": None, **resolved}, {"sex": ["F"]})
    assert project.get(f"/v1/experiments/{experiment_id}/features")["items"][0]["log2_fold_change"] < 0
