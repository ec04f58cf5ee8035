import numpy as np
import pytest
from sklearn.metrics import confusion_matrix, roc_auc_score

from panelsift.models.model import Model
from panelsift.prediction import predict_dataset
from panelsift.simulation import simulate_study
from panelsift_store.datasets import add_dataset, pack_dataset
from tests.service.helpers import LABEL, Project, body, read_csv, refusal, shared_project, specimen, study, study_rows


@pytest.mark.parametrize(
    "recipe", [{}, {"classifier": {"name": "neural_net"}, "preprocessing": {"normalize": "quantile"}}], ids=str
)
def test_a_locked_panel_repeats_its_test_figures_through_the_api_and_from_its_export(stack, recipe):
    project = shared_project(stack)
    experiment_id = project.finish(project.spec(**recipe))
    reported = project.client.result(experiment_id)["best"][1]
    model = project.client.lock(experiment_id, rank=2)
    assert (model["features"], model["threshold"]) == (reported["features"], reported["threshold"])
    assert model["input_features"] == (sorted(study().features) if recipe else model["features"])
    exported = Model.model_validate_json(project.http.get(f"/v1/models/{model['id']}/export").content)
    assert exported.sha256 == model["sha256"]

    served = project.client.predict_dataset(model["id"], project.dataset_id)
    assert served == [prediction.model_dump() for prediction in predict_dataset(exported, study())]
    tested = np.array(study().annotations["study"]) == "B"
    ill = np.array(study().annotations["diagnosis"])[tested] == "cancer"
    scores, calls = (np.array([item[field] for item in served])[tested] for field in ("score", "class"))
    tn, fp, fn, tp = confusion_matrix(ill, calls == "cancer").ravel()
    assert reported["metrics"]["test"]["confusion"] == {"tp": tp, "fp": fp, "fn": fn, "tn": tn}
    assert reported["metrics"]["test"]["auc"] == pytest.approx(roc_auc_score(ill, scores), abs=1e-12)


def test_a_score_does_not_depend_on_the_rest_of_the_request(embedded):
    project = shared_project(embedded)
    [alone] = project.client.predict(project.model_id, {"S3": specimen(3)})
    batch = {f"S{row}": dict(reversed(specimen(row).items())) for row in range(6)}
    assert project.client.predict(project.model_id, batch)[3] == alone


def test_an_absent_marker_is_refused_and_an_undetected_one_is_scored(embedded):
    project = shared_project(embedded)
    path = project.path("/v1/models/{model_id}/predictions")
    marker = project.client.model(project.model_id)["features"][0]
    values = {name: value for name, value in specimen().items() if name != marker}
    assert marker in refusal(project.http.post(path, json={"samples": [{"id": "S", "values": values}]}), 422)
    undetected = {"null": values | {marker: None}, "nan": values | {marker: np.float32("nan")}}
    null, nan = project.client.predict(project.model_id, undetected)
    assert 0 < null["score"] == nan["score"] < 1
    assert "either" in refusal(project.http.post(path, json={}), 422)
    extremes = {str(value): dict.fromkeys(specimen(), value) for value in (1e308, -1e308, 0, 5e-324)}
    assert all(item["warnings"] for item in project.client.predict(project.model_id, extremes))


def test_predictions_as_csv_are_keyed_by_the_callers_ids(embedded):
    project = shared_project(embedded)
    logged = {name: np.log2(value) for name, value in specimen().items()}
    request = {"samples": [{"id": "007", "values": specimen()}, {"id": "=1+1", "values": logged}]}
    path = project.path("/v1/models/{model_id}/predictions")
    rows = read_csv(project.http.post(path, params={"format": "csv"}, json=request))
    assert [row["id"] for row in rows] == ["007", "'=1+1"]
    assert [float(row["score"]) for row in rows] == [
        item["score"] for item in project.post(path, request, 200)["items"]
    ]
    assert rows[0]["warnings"] == "" and "wrong_scale" in rows[1]["warnings"]


def test_an_evaluation_counts_as_another_look_and_holds_its_model(stack):
    project = Project(stack)
    cohort = body(project.upload(study_rows("B")), 201)["id"]
    spec = {"kind": "model_evaluation", "model_id": project.model_id, "dataset_id": cohort, "label": LABEL}
    result = project.client.run(spec)
    tested = project.client.result(project.experiment_id)["best"][0]["metrics"]["test"]
    assert {name: result["metrics"][name] for name in tested} == tested
    assert result["test_looks"] == 2
    refusal(project.http.delete(f"/v1/models/{project.model_id}"), 409)
    assert [model["id"] for model in project.client.models(experiment_id=project.experiment_id)] == [project.model_id]


def test_the_estimate_can_be_recomputed_from_the_scores(stack):
    project = shared_project(stack)
    result, rows = project.client.result(project.experiment_id), list(project.client.scores(project.experiment_id))
    ill = [row["outcome"] == "cancer" for row in rows]
    assert len(rows) == 30
    assert roc_auc_score(ill, [row["score"] for row in rows]) == pytest.approx(result["estimate"]["auc"], abs=1e-12)
    lasso = roc_auc_score(ill, [row["baselines"]["lasso"] for row in rows])
    assert lasso == pytest.approx(result["baselines"]["lasso"]["auc"], abs=1e-12)
    path = project.path("/v1/experiments/{experiment_id}/scores")
    assert list(project.client.items(path, limit=7)) == rows
    written = read_csv(project.http.get(f"{path}?format=csv"))
    assert [(row["subject"], float(row["baselines.lasso"])) for row in written] == [
        (row["subject"], row["baselines"]["lasso"]) for row in rows
    ]


def test_any_stored_panel_and_a_baseline_can_be_locked(stack):
    project = shared_project(stack)
    experiment_id = project.experiment_id
    model = project.client.lock(experiment_id, rank=57)
    assert (model["rank"], model["features"]) == (57, list(project.client.panels(experiment_id))[56]["features"])
    lasso = project.client.lock(experiment_id, baseline="lasso")
    assert (lasso["rank"], lasso["baseline"], lasso["parent_model_id"]) == (None, "lasso", None)
    held_out = {row["sample"]: row["baselines"]["lasso"] for row in project.client.scores(experiment_id)}
    served = {one["id"]: one["score"] for one in project.client.predict_dataset(lasso["id"], project.dataset_id)}
    assert {sample: served[sample] for sample in held_out} == pytest.approx(held_out)
    for wrong, field in (({"rank": 121}, "rank"), ({"baseline": "laso"}, "baseline")):
        assert project.post("/v1/models", {"experiment_id": experiment_id, **wrong}, 422)["field"] == field


def test_an_updated_model_names_its_parent_and_has_an_assay_sheet(stack, tmp_path):
    project = Project(stack)
    cohort = simulate_study({"D": 60}, n_features=30, effect=1.2, seed=5)
    dataset_id = add_dataset(stack.store(), project.name, pack_dataset(cohort))
    spec = {"kind": "model_update", "model_id": project.model_id, "dataset_id": dataset_id, "label": LABEL}
    updated = project.client.lock(project.finish(spec | {"update": "threshold"}), name="<b>ELISA")
    parent = project.client.model(project.model_id)
    assert (updated["parent_model_id"], updated["features"]) == (parent["id"], parent["features"])
    assert updated["threshold"] != parent["threshold"]
    assert [model["id"] for model in project.client.models(parent_model_id=parent["id"])] == [updated["id"]]
    project.client.save_assay_sheet(updated["id"], tmp_path / "sheet.html")
    sheet = (tmp_path / "sheet.html").read_text()
    assert all(text in sheet for text in ("&lt;b&gt;ELISA", *parent["features"]))
