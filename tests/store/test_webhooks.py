import base64
import time

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from panelsift.base.errors import InputError
from panelsift_store import outbox, tables
from panelsift_store.columns import new_id
from panelsift_store.experiments import cancel_experiment
from panelsift_store.settings import Settings
from panelsift_worker.webhooks import Sender
from tests.harness.processes import wait_for
from tests.harness.receiver import webhook_receiver


def register(lab, url, project="a", events=("experiment.succeeded",)):
    secret = outbox.new_secret()
    lab.write(
        tables.webhooks.insert().values(id=new_id("wh"), project_id=project, url=url, events=events, secret=secret)
    )
    return secret


def attempts(lab, count):
    """Sends, with a new sender each time as after a restart, until there have been so many attempts."""

    def made():
        Sender().send_due(lab.store)
        rows = lab.rows(tables.delivery_attempts)
        return len(rows) >= count and rows

    return wait_for(made, f"{count} attempts")


def finish_one(lab, **fields):
    job = lab.submit(**fields)
    lab.work()
    return job


def test_one_projects_hanging_receivers_hold_up_no_other_projects(lab):
    with webhook_receiver([None]) as hanging, webhook_receiver() as sound:
        for _ in range(40):
            register(lab, hanging.url)
        register(lab, sound.url, "b")
        sender = Sender()
        finish_one(lab)
        sender.send_due(lab.store)
        finish_one(lab, project="b")
        sender.send_due(lab.store)
        wait_for(lambda: sound.requests, "the other project's webhook")
        assert all(attempt.error is None for attempt in lab.rows(tables.delivery_attempts))  # none has timed out


def test_a_delivery_is_signed_and_repeated_until_it_is_accepted(lab):
    lab.store.settings.webhook_retry_seconds = 0.01
    with webhook_receiver([500, 503, 204]) as receiver:
        secret = register(lab, receiver.url)
        job = finish_one(lab, external_id="LIMS-ü1")
        assert [attempt.status_code for attempt in attempts(lab, 3)] == [500, 503, 204]
    [delivery] = lab.rows(tables.deliveries)
    assert (delivery.status, delivery.due) == ("delivered", None)
    assert [headers["webhook-id"] for headers, _ in receiver.requests] == [delivery.id] * 3
    headers, body = receiver.requests[-1]
    message = Webhook(secret).verify(body, headers)
    assert message["type"] == "experiment.succeeded"
    assert message["data"] == {"id": job, "status": "succeeded", "external_id": "LIMS-ü1"}
    with pytest.raises(WebhookVerificationError):
        Webhook(base64.b64encode(b"another secret").decode()).verify(body, headers)


def test_only_the_projects_own_chosen_events_are_queued(lab):
    register(lab, "http://127.0.0.1/a", events=["experiment.failed", "experiment.cancelled"])
    register(lab, "http://127.0.0.1/b", project="b", events=outbox.EVENTS)
    cancelled = lab.submit()
    for _ in range(2):
        cancel_experiment(lab.store, "a", cancelled)
    finish_one(lab)
    failed = finish_one(lab, trouble="refuse")
    queued = [(delivery.event, delivery.resource_id) for delivery in lab.rows(tables.deliveries)]
    assert queued == [("experiment.cancelled", cancelled), ("experiment.failed", failed)]


def test_a_redirect_is_a_failure_and_retry_after_is_obeyed(lab):
    with webhook_receiver() as target, webhook_receiver([307], {"Location": target.url, "Retry-After": "900"}) as first:
        register(lab, first.url)
        finish_one(lab)
        assert "Redirects are not followed" in attempts(lab, 1)[0].error
    assert not target.requests
    assert lab.rows(tables.deliveries)[0].due > time.time() + 600


def test_a_host_that_is_no_longer_allowed_gets_nothing(lab):
    with webhook_receiver() as receiver:
        register(lab, receiver.url)
        finish_one(lab)
        lab.store.settings.webhook_hosts = []
        assert "PANELSIFT_WEBHOOK_HOSTS" in attempts(lab, 1)[0].error
    assert not receiver.requests


def test_delivery_ends_after_ten_attempts_or_a_410(lab):
    lab.store.settings.webhook_retry_seconds = 1e-6
    with webhook_receiver([410]) as gone, webhook_receiver([500]) as broken:
        register(lab, gone.url)
        register(lab, broken.url)
        finish_one(lab)
        attempts(lab, 11)
    assert [(row.status, row.attempts) for row in lab.rows(tables.deliveries)] == [("failed", 1), ("failed", 10)]


def test_a_silent_receiver_delays_no_other(lab):
    with webhook_receiver([None]) as silent, webhook_receiver() as prompt:
        register(lab, silent.url)
        register(lab, prompt.url)
        finish_one(lab)
        assert [attempt.status_code for attempt in attempts(lab, 1)] == [200]
    assert "could not be reached" in attempts(lab, 2)[1].error


@pytest.mark.parametrize(
    ("url", "allowed"),
    [
        ("https://lims.example/hook", True),
        ("http://LIMS.example:8080/hook", True),
        ("https://other.example:8443/", True),
        ("https://other.example/", False),
        ("https://sub.lims.example/", False),
        ("https://lims.example@other.example/", False),
        ("ftp://lims.example/", False),
        ("lims.example/hook", False),
        ("https://lims.example:99999/", False),
        ("https://lims.example/\n", False),
    ],
)
def test_allowed_hosts(url, allowed):
    settings = Settings(webhook_hosts="Lims.example, other.example:8443")
    if allowed:
        outbox.check_target(settings, url)
    else:
        with pytest.raises(InputError):
            outbox.check_target(settings, url)
