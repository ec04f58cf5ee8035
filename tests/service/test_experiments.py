import asyncio
import math

import httpx
import pytest

import panelsift
from panelsift_api.app import create_app
from tests.service.helpers import (
    DIFFERENTIAL,
    LABEL,
    SEARCH,
    Project,
    body,
    read_csv,
    refusal,
    shared_project,
    study,
    study_rows,
)


def test_a_search_gives_what_the_library_gives(stack):
    project = shared_project(stack)
    path = project.path("/v1/experiments/{experiment_id}")
    experiment, result = project.get(path), project.get(f"{path}/result")
    assert experiment["progress"] == {"fraction": 1.0, "eta_seconds": 0.0}
    assert experiment["created_at"] <= experiment["started_at"] <= experiment["finished_at"]
    local = panelsift.run(SEARCH, study())
    assert result["best"] == local.result.model_dump(mode="json")["best"]
    assert result["provenance"]["dataset_sha256"] == study().sha256
    assert list(project.client.items(f"{path}/panels", limit=50)) == local.tables["panels"].rows()


def test_a_dry_run_starts_nothing_and_its_spec_can_be_posted_again(stack):
    project = Project(stack)
    estimate = project.client.dry_run(project.spec())
    assert estimate["n_fits"] >= math.comb(10, 3) and estimate["estimated_seconds"] > 0
    assert estimate["spec"]["preprocessing"]["transform"] == "log2"
    assert project.get("/v1/experiments")["total"] == 0
    answer = project.http.post("/v1/experiments", json=estimate["spec"])
    assert body(answer, 202)["spec"] == estimate["spec"]
    assert project.get(answer.headers["location"], wait=60)["status"] == "succeeded"


def test_filters_agree_with_a_plain_scan(stack):
    project = shared_project(stack)
    every = list(project.client.panels(project.experiment_id))
    assert [panel["rank"] for panel in every] == list(range(1, 121))
    cut = every[60]["score"]
    filters = {"contains": ["MARKER1", "MARKER2"], "excludes": ["MARKER3"], "min_score": cut, "size": 3}
    expected = [
        panel
        for panel in every
        if {"MARKER1", "MARKER2"} <= set(panel["features"]) and "MARKER3" not in panel["features"]
        if panel["score"] >= cut
    ]
    assert expected and list(project.client.panels(project.experiment_id, **filters)) == expected

    path = project.path("/v1/experiments/{experiment_id}/panels")
    assert project.get(path, limit=1, **filters)["total"] == len(expected)
    rows = read_csv(project.http.get(path, params={"format": "csv", "limit": 1, **filters}))
    assert [(int(row["rank"]), row["features"].split(" | "), float(row["score"])) for row in rows] == [
        (panel["rank"], panel["features"], panel["score"]) for panel in expected
    ]
    assert project.http.get(path, params={"format": "csv", "size": 2}).text == ",".join(every[0]) + "\n"
    assert "Did you mean 'MARKER1'" in refusal(project.http.get(path, params={"contains": "marker1"}), 422)
    assert "Did you mean 'contains'" in refusal(project.http.get(path, params={"contain": "MARKER1"}), 422)
    assert "cursor" in refusal(project.http.get(path, params={"cursor": "-1"}), 422)


@pytest.mark.parametrize(
    ("change", "detail"),
    [
        ({"pannel_size": 3}, "There is no field 'pannel_size'. Did you mean 'panel_size'?"),
        ({"kind": "panelsearch"}, "There is no kind 'panelsearch'. Did you mean 'panel_search'?"),
        ({"label": {"positive": "cancer"}}, "label.column is required."),
        ({"label": LABEL | {"postive": 1}}, "label: There is no field 'postive'. Did you mean 'positive'?"),
        ({"classifier": {"name": "ldaa"}}, "classifier: There is no name 'ldaa'. Did you mean 'lda'?"),
        ({"classifier": {}}, "classifier.name is required."),
        (
            {"classifier": {"name": "neural_net", "epoch": 5}},
            "classifier: There is no field 'epoch'. Did you mean 'epochs'?",
        ),
        ({"panel_size": 11}, "panel_size: Input should be less than or equal to 10."),
        ({"panel_size": [2, 0]}, "panel_size[1]: Input should be greater than or equal to 1."),
        ({"panel_size": None}, "panel_size: Input should be a valid integer or a valid list."),
        ({"split": {"column": "study"}}, "split: Give `column` with the values that make up `train`"),
        ({"label": {"column": "diagnosys"}}, "There is no column 'diagnosys'. Did you mean 'diagnosis'?"),
        ({"candidates": {"count": 30}, "panel_size": 10, "classifier": {"name": "random_forest"}}, "limit"),
    ],
)
def test_a_bad_spec_names_the_field_and_the_mend(embedded, change, detail):
    project = shared_project(embedded)
    said = refusal(project.http.post("/v1/experiments", json=project.spec(**change)), 422)
    assert said == detail if detail.endswith((".", "?")) else detail in said


def test_a_running_experiment_has_no_result_and_can_be_cancelled(stack):
    project = shared_project(stack)
    slow = project.spec(candidates={"count": 20}, classifier={"name": "random_forest"})
    path = project.http.post("/v1/experiments", json=slow).headers["location"]
    assert project.get(path, wait=0.05)["status"] in ("queued", "running")
    for part in ("result", "panels", "report"):
        assert "Wait until" in refusal(project.http.get(f"{path}/{part}"), 409)
    assert [project.post(f"{path}/cancel", None, 200)["status"] for _ in range(2)] == ["cancelled"] * 2
    assert project.get(path, wait=60)["finished_at"]
    refusal(project.http.post(project.path("/v1/experiments/{experiment_id}/cancel")), 409)
    assert "wait" in refusal(project.http.get(path, params={"wait": 61}), 422)


def test_the_lists_of_a_cross_validation(embedded):
    project = shared_project(embedded)
    spec = {"classifiers": [{"name": "lda"}], "feature_counts": [2, 4], "resampling": {"repeats": 3}}
    experiment_id = project.finish(project.spec({"kind": "cross_validation", "label": LABEL, **spec}))
    path = f"/v1/experiments/{experiment_id}"
    result = project.get(f"{path}/result")
    cells = read_csv(project.http.get(f"{path}/cells?format=csv"))
    assert [
        (int(row["cell"]), row["classifier.name"], float(row["accuracy.mean"]), float(row["accuracy.ci.low"]))
        for row in cells
    ] == [
        (number, "lda", cell["accuracy"]["mean"], cell["accuracy"]["ci"][0])
        for number, cell in enumerate(result["cells"])
    ]
    assert project.get(f"{path}/features")["items"] == result["features"]
    splits = project.get(f"{path}/splits")["items"]
    assert len(splits) == 3 and set(splits[0]["test"]) < set(study().samples)
    assert read_csv(project.http.get(f"{path}/splits?format=csv"))[0]["test"].split(" | ") == splits[0]["test"]

    assert len(project.client.lock(experiment_id, cell=1)["features"]) == 4
    assert "cell" in refusal(project.http.post("/v1/models", json={"experiment_id": experiment_id, "cell": 2}), 422)


def test_the_lists_of_a_differential_and_its_enrichment(stack):
    project = shared_project(stack)
    experiment_id = project.finish(project.spec(DIFFERENTIAL))
    path = f"/v1/experiments/{experiment_id}/features"
    features, rows = project.get(path)["items"], read_csv(project.http.get(path, params={"format": "csv"}))
    assert len(features) == 30 and features == sorted(features, key=lambda row: row["p_value"])
    assert [(row["feature"], float(row["p_value"]), row["variance.subject"]) for row in rows] == [
        (row["feature"], row["p_value"], "") for row in features
    ]
    assert "no model" in refusal(project.http.post("/v1/models", json={"experiment_id": experiment_id}), 422)

    spec = {"kind": "enrichment", "gene_sets_id": project.gene_sets_id, "experiment_id": experiment_id}
    pathways = read_csv(project.http.get(f"/v1/experiments/{project.finish(spec)}/pathways?format=csv"))
    assert (pathways[0]["name"], pathways[0]["members"]) == ("PLANTED", "MARKER1 | MARKER2 | MARKER3")


def test_a_report_and_its_figures_can_run_nothing(embedded):
    project = shared_project(embedded)
    path = project.path("/v1/experiments/{experiment_id}")
    name = project.get(f"{path}/figures")["items"][0]["name"]
    for part, media_type in (("report", "text/html"), (f"figures/{name}.svg", "image/svg+xml")):
        answer = project.http.get(f"{path}/{part}")
        assert answer.headers["content-type"].startswith(media_type) and "<svg" in answer.text
        assert answer.headers["content-security-policy"].startswith("default-src 'none'")
        assert answer.headers["x-content-type-options"] == "nosniff"
    assert project.get(f"{path}/figures/{name}.json")
    refusal(project.http.get(f"{path}/figures/nothing.svg"), 404)


def test_no_escape_or_direction_character_reaches_a_report(embedded):
    project = Project(embedded)
    spec = project.spec(name="a\x1b[2J\u202eb")
    rows = [
        [str(cell).replace("MARKER", "MAR\u202eKER").replace("healthy", "well\x1b[0m") for cell in row]
        for row in study_rows()
    ]
    path = f"/v1/experiments/{project.finish(spec | {'dataset_id': body(project.upload(rows), 201)['id']})}"
    for part in ("report", "figures/markers.svg"):
        answer = project.http.get(f"{path}/{part}")
        assert answer.status_code == 200 and "well" in answer.text and not {"\x1b", "\u202e"} & set(answer.text)


def test_reports_take_gene_symbols_from_the_projects_own_id_map(embedded):
    project, other = Project(embedded), shared_project(embedded)
    id_map = "id,symbol\n" + "".join(f"MARKER{number},GENE{number}\n" for number in range(1, 6))
    body(project.http.post("/v1/gene-sets", files={"file": b"Set\tx\tGENE1\n", "id_map": id_map.encode()}), 201)
    assert project.gene_sets_id  # a later collection, with no id map
    for path in ("/v1/experiments/{experiment_id}/report", "/v1/models/{model_id}/report"):
        assert "GENE" in project.http.get(project.path(path)).text
        assert "GENE" not in other.http.get(other.path(path)).text


def test_a_report_that_fails_to_render_leaves_the_result_intact(embedded, monkeypatch):
    project = shared_project(embedded)
    path = project.path("/v1/experiments/{experiment_id}")
    result = project.get(f"{path}/result")
    monkeypatch.setattr("panelsift_api.reports.render_report", lambda _: 1 / 0)
    in_process = httpx.ASGITransport(create_app(embedded.store().settings))
    faulty = httpx.AsyncClient(transport=in_process, base_url=embedded.url, headers=project.http.headers)
    answer = asyncio.run(faulty.get(f"{path}/report"))
    assert answer.headers["x-request-id"] in refusal(answer, 500)
    assert project.get(f"{path}/result") == result


def test_lists_filter_and_page_while_rows_are_added(stack):
    project = Project(stack)
    made = [project.finish(project.spec(DIFFERENTIAL, external_id=f"order-{number % 2}")) for number in range(4)]
    first = project.get("/v1/experiments", limit=3)
    search = project.experiment_id
    rest = project.get("/v1/experiments", limit=3, cursor=first["next_cursor"])
    assert [item["id"] for item in first["items"] + rest["items"]] == made[::-1]
    assert (first["total"], rest["total"], rest["next_cursor"]) == (4, 5, None)

    def found(**filters):
        page = project.get("/v1/experiments", **filters)
        assert page["total"] == len(page["items"])
        return [item["id"] for item in reversed(page["items"])]

    third = first["items"][1]["created_at"]
    assert found(external_id="order-1") == made[1::2]
    assert found(kind="panel_search", status="succeeded", dataset_id=project.dataset_id) == [search]
    assert found(status="failed") == found(dataset_id="ds_other") == []
    assert found(created_after=third) == [made[3], search]
    assert found(created_before=third) == made[:2]
    assert found(created_before=third.replace("Z", "+01:00")) == []
    assert [row["id"] for row in read_csv(project.http.get("/v1/experiments?format=csv"))] == [search, *made[::-1]]
    assert "Did you mean 'cascade'" in refusal(project.http.get("/v1/experiments?kind=cascades"), 422)
