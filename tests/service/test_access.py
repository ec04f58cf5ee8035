import json

import pytest
from sqlalchemy.exc import DBAPIError

from panelsift_store import keys, tables
from panelsift_store.store import Store
from tests.harness.processes import wait_for
from tests.service.helpers import LABEL, Project, body, operations, refusal, shared_project, specimen, study_rows

OPEN = {"/healthz", "/readyz"}


def walk(owner, http):
    """Calls every route on the owner's things."""
    for method, path, operation in operations(owner.stack):
        request = {"samples": [{"id": "S1", "values": specimen()}]} if path.endswith("/predictions") else {}
        answer = http.request(method, owner.path(path), json=request if "requestBody" in operation else None)
        assert str(answer.status_code) in operation["responses"], (method, path, answer.text)
        yield method, path, answer


@pytest.mark.parametrize("which", ["none", "unknown", "revoked"])
def test_every_route_needs_a_live_key(stack, which):
    owner = shared_project(stack)
    key = {"none": None, "unknown": "psk_unknown", "revoked": owner.new_key("write")}[which]
    http = owner.http_with(key)
    if which == "revoked":
        body(http.get("/v1/datasets"))
        keys.revoke_key(stack.store(), key)
    for _, path, answer in walk(owner, http):
        if path in OPEN:
            assert answer.status_code == 200
        else:
            refusal(answer, 401)
            assert answer.headers["www-authenticate"] == "Bearer"


def test_a_read_key_reads_and_predicts_and_changes_nothing(stack):
    owner = shared_project(stack)
    lists_of_other_kinds = ("/cells", "/splits", "{experiment_id}/features", "/pathways")
    for method, path, answer in walk(owner, owner.http_with(owner.new_key("read"))):
        if path.endswith(lists_of_other_kinds):
            assert "has no list of" in refusal(answer, 404)
        elif method == "GET" or path.endswith("/predictions"):
            assert answer.status_code == 200, (path, answer.text)
        else:
            refusal(answer, 403)


def test_another_project_sees_nothing(stack):
    owner, stranger = shared_project(stack), Project(stack)
    for method, path, answer in walk(owner, stranger.http):
        if path.endswith("/simulated"):
            stranger.http.delete(answer.headers["location"])
        elif "{" in path:
            assert "in this project" in refusal(answer, 404)
        elif method == "GET" and path.startswith("/v1") and path != "/v1/audit-log":
            assert body(answer) == {"items": [], "total": 0, "next_cursor": None}
    actions = [entry["action"] for entry in stranger.get("/v1/audit-log")["items"]]
    assert actions == ["dataset.delete", "dataset.create", "key.create"]


def test_another_projects_ids_are_unknown_in_a_body_too(stack):
    owner, stranger = shared_project(stack), Project(stack)
    own = {"dataset_id": stranger.dataset_id}
    for path, request in [
        ("experiments", owner.spec()),
        ("experiments", {"kind": "permutation_test", "experiment_id": owner.experiment_id}),
        ("experiments", {"kind": "model_evaluation", "model_id": owner.model_id, "label": LABEL, **own}),
        ("experiments", {"kind": "enrichment", "gene_sets_id": owner.gene_sets_id, "features": ["MARKER1"], **own}),
        ("datasets/merge", {"cohorts": {"A": stranger.dataset_id, "B": owner.dataset_id}}),
        ("models", {"experiment_id": owner.experiment_id}),
        (f"models/{stranger.model_id}/predictions", {"dataset_id": owner.dataset_id}),
    ]:
        refusal(stranger.http.post(f"/v1/{path}", json=request), 404)
    options = json.dumps({"reference_dataset_id": owner.dataset_id})
    refusal(stranger.upload(study_rows(), data={"options": options}), 404)


def test_a_server_that_inherits_a_clients_key_does_not_promote_it(stack):
    project = Project(stack)
    key = project.new_key("read")
    store = Store(type(stack.store().settings)(**{**dict(stack.store().settings), "api_key": key}))
    caller = keys.find_caller(store, key)
    assert (caller.project_id, caller.role) == (project.name, "read")
    keys.revoke_key(store, caller.key_id)
    assert keys.find_caller(store, key) is None
    store.close()


def test_the_audit_log_says_who_did_what_and_cannot_be_changed(stack):
    project = Project(stack)
    model_id = project.model_id
    reader = project.http_with(project.new_key("read"))
    body(reader.post(f"/v1/models/{model_id}/predictions", json={"dataset_id": project.dataset_id}))
    refusal(project.http.delete(f"/v1/datasets/{project.dataset_id}"), 409)
    assert project.http.delete(f"/v1/models/{model_id}").status_code == 204

    write, read = (row.id for row in keys.list_keys(stack.store(), project.name))
    entries = project.get("/v1/audit-log")["items"]
    assert [(entry["key_id"], entry["action"], entry["resource_id"]) for entry in reversed(entries)] == [
        (None, "key.create", write),
        (write, "dataset.create", project.dataset_id),
        (write, "experiment.create", project.experiment_id),
        (write, "model.create", model_id),
        (None, "key.create", read),
        (read, "model.predict", model_id),
        (write, "model.delete", model_id),
    ]
    assert project.get("/v1/audit-log", resource_id=model_id, key_id=write)["total"] == 2
    for change in (tables.audit_log.delete(), tables.audit_log.update().values(action="nothing")):
        with pytest.raises(DBAPIError, match="append-only"), stack.store().database.write() as connection:
            connection.execute(change)


def test_neither_the_log_nor_the_database_holds_a_key(embedded):
    project = shared_project(embedded)
    path = f"/v1/models/{project.model_id}/predictions"
    sample = {"id": "patient-4711", "values": specimen() | {"MARKER1": 987654.321}}
    project.http.post(path, json={"samples": [sample | {"values": {"MARKER1": "987654.321x"}}]})
    project.http.get("/v1/datasets", params={"external_id": "patient-4711"})
    answer = project.http.post(path, json={"samples": [sample]}, headers={"X-Request-Id": "lims-17"})
    assert answer.headers["x-request-id"] == "lims-17"

    [line] = wait_for(lambda: [line for line in embedded.logs().splitlines() if "lims-17" in line])
    wanted = {"operation": "predict", "status": 200, "project": project.name, "model_id": project.model_id}
    assert wanted.items() <= json.loads(line).items()
    assert not [secret for secret in (project.key, "987654", "patient-4711") if secret in embedded.logs()]
    assert project.key not in str(keys.list_keys(embedded.store()))


def test_a_read_key_sees_no_password_or_token_of_a_webhook(stack):
    project = Project(stack)
    url = stack.url.replace("//", "//lims:hunter2@") + "/unused?token=hunter3"
    webhook_id = project.post("/v1/webhooks", {"url": url, "events": ["experiment.failed"]})["id"]
    assert project.get(f"/v1/webhooks/{webhook_id}")["url"] == url
    reader = project.http_with(project.new_key("read"))
    for path in ("", "?format=csv", f"/{webhook_id}"):
        shown = reader.get(f"/v1/webhooks{path}").text
        assert "hunter" not in shown and stack.url.replace("//", "//***@") + "/unused?***" in shown


def test_metrics_count_requests_and_workers(stack):
    stack.http.get("/v1/datasets/none")
    text = stack.http.get("/metrics").text
    assert 'panelsift_http_requests_total{operation="get_dataset",status="404"}' in text
    assert "panelsift_workers 2.0" in text
    assert body(stack.http.get("/readyz")) == {"database": True, "broker": True, "workers": 2}
