"""Plays a LIMS by running the examples of its guide."""

import json

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from panelsift.models.model import Model
from panelsift.prediction import Sample, predict_samples
from tests.harness.processes import wait_for
from tests.harness.receiver import webhook_receiver
from tests.service.helpers import Project, as_csv, documented_code, refusal, run_documented_shell, specimen, study_rows


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "study.csv").write_bytes(as_csv(study_rows()))
    (tmp_path / "specimen.json").write_text(json.dumps(specimen(1)))
    return tmp_path


def test_a_lims_that_does_everything_twice_gets_one_of_each(stack, folder, monkeypatch):
    project = Project(stack)
    monkeypatch.chdir(folder)
    with webhook_receiver(statuses=[500, 200]) as receiver:
        for name, value in (project.environment | {"LIMS_HOOK": receiver.url}).items():
            monkeypatch.setenv(name, value)
        first, second = {}, {}
        for names in (first, second):
            exec(documented_code("operating/lims.md", "python"), names)
        [webhook] = project.get("/v1/webhooks")["items"]
        deliveries = f"/v1/webhooks/{webhook['id']}/deliveries"
        wait_for(lambda: project.get(deliveries)["total"] == 2)

    assert "secret" not in webhook | project.get(f"/v1/webhooks/{webhook['id']}")
    assert [project.get(f"/v1/{things}")["total"] for things in ("datasets", "experiments", "models")] == [1, 1, 1]
    assert first["prediction"] == second["prediction"] and first["prediction"]["id"] == "SPECIMEN-1"

    (refused, _), (headers, content) = receiver.requests
    assert refused["webhook-id"] == headers["webhook-id"]
    assert second["on_delivery"](headers, content) == ("ORDER-4711", "succeeded")
    with pytest.raises(WebhookVerificationError):
        second["on_delivery"](headers, content.replace(b"4711", b"4712"))
    attempts = project.get(deliveries)["items"]
    assert [(item["attempt"], item["status_code"], item["status"]) for item in attempts] == [
        (2, 200, "delivered"),
        (1, 500, "delivered"),
    ]
    assert {item["delivery_id"] for item in attempts} == {headers["webhook-id"]}


def test_the_curl_examples_and_then_the_python_ones(embedded, folder, monkeypatch):
    project = Project(embedded)
    with webhook_receiver() as receiver:
        printed = run_documented_shell("operating/lims.md", folder, project.environment | {"LIMS_HOOK": receiver.url})
        [(headers, content)] = wait_for(lambda: receiver.requests)
    event = Webhook((folder / "webhook.secret").read_text().strip()).verify(content, headers)
    assert (event["type"], event["data"]["external_id"]) == ("experiment.succeeded", "ORDER-4711")

    model = Model.model_validate_json((folder / "model.json").read_text())
    assert json.loads(printed)["panel"] == model.features
    [offline] = predict_samples(model, [Sample(id="SPECIMEN-1", values=specimen(1))])
    served = json.loads((folder / "prediction.json").read_text())
    assert served == {"items": [offline.model_dump()], "model_sha256": model.sha256}
    assert len((folder / "panels.csv").read_text().splitlines()) == 1 + 4060
    assert model.features[0] in (folder / "report.html").read_text()

    monkeypatch.chdir(folder)
    for name, value in (project.environment | {"LIMS_HOOK": receiver.url}).items():
        monkeypatch.setenv(name, value)
    exec(documented_code("operating/lims.md", "python"), {})
    for things in ("webhooks", "datasets", "experiments", "models"):
        assert project.get(f"/v1/{things}")["total"] == 1


def test_a_webhook_needs_an_allowed_host_and_known_events(embedded):
    project = Project(embedded)
    unlisted = {"url": embedded.url.replace("127.0.0.1", "localhost")}
    assert "PANELSIFT_WEBHOOK_HOSTS" in refusal(project.http.post("/v1/webhooks", json=unlisted), 422)
    mistyped = {"url": embedded.url, "events": ["experiment.succeded"]}
    assert "Did you mean 'experiment.succeeded'" in refusal(project.http.post("/v1/webhooks", json=mistyped), 422)
    assert project.get("/v1/webhooks")["total"] == 0
