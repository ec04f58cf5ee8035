"""Generated requests are mostly refused at the door. These are wrong in one place only, and so get further."""

import json

from tests.service.helpers import DIFFERENTIAL, Project, specimen, study_rows

AWKWARD = ["", "\0", "\ud800", "x" * 5000, "%", -1, 0, 2**63, 10**400, 1e308, True, None, [], {}, [[]], {"": None}]


def variants(value):
    """The value, with each of its parts in turn replaced by each awkward one."""
    yield from AWKWARD
    if isinstance(value, dict):
        yield from ({**value, name: variant} for name in value for variant in variants(value[name]))
    elif isinstance(value, list) and value:
        yield from ([variant, *value[1:]] for variant in variants(value[0]))


def test_no_awkward_value_in_a_sound_request_is_a_server_error(stack):
    project = Project(stack)
    sample = {"id": "S", "values": specimen()}
    marker = project.client.model(project.model_id)["features"][0]
    predictions = f"/v1/models/{project.model_id}/predictions"
    requests = [
        *(("/v1/experiments", request) for request in variants(project.spec(DIFFERENTIAL, name="", seed=1))),
        *(("/v1/models", request) for request in variants({"experiment_id": project.experiment_id, "rank": 1})),
        *(("/v1/webhooks", request) for request in variants({"url": project.stack.url})),
        *(("/v1/datasets/merge", {"cohorts": {str(odd): project.dataset_id, "B": odd}}) for odd in AWKWARD),
        *((predictions, {"samples": [sample | {"id": odd}]}) for odd in AWKWARD),
        *((predictions, {"samples": [sample | {"values": specimen() | {marker: odd}}]}) for odd in AWKWARD),
    ]
    answers = [
        project.http.post(path, content=json.dumps(request), headers={"Content-Type": "application/json"})
        for path, request in requests
    ]
    answers += [project.upload(study_rows(), data={"options": json.dumps({"name": odd})}) for odd in AWKWARD]
    for odd in ("%00", "%ED%A0%80", "%FF", "9" * 99, "0001-01-01T00:00:00%2B14:00", "nan"):
        answers += [project.http.get(f"/v1/{things}/{odd}") for things in ("datasets", "experiments", "models")]
        answers += [project.http.get(f"/v1/experiments?{name}={odd}") for name in ("cursor", "name", "created_after")]
        panels = f"/v1/experiments/{project.experiment_id}/panels"
        answers += [project.http.get(f"{panels}?{name}={odd}") for name in ("cursor", "contains", "min_score")]
    assert [(answer.url.path, answer.text) for answer in answers if answer.status_code >= 500] == []
    assert {200, 201, 202, 404, 422} <= {answer.status_code for answer in answers}
