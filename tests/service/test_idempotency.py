from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.service.helpers import GMT, Project, as_csv, body, refusal, study_rows

KEY = {"Idempotency-Key": "order-1"}


def two_requests(project, collection):
    """Two different things to post to a collection."""
    match collection:
        case "datasets":
            return [{"files": {"file": ("study.csv", as_csv(study_rows(cohort)))}} for cohort in "AB"]
        case "gene-sets":
            return [{"files": {"file": ("sets.gmt", GMT)}, "data": {"name": name}} for name in "ab"]
        case "experiments":
            return [{"json": project.spec(seed=seed)} for seed in (1, 2)]
        case "models":
            return [{"json": {"experiment_id": project.experiment_id, "rank": rank}} for rank in (1, 2)]
    return [{"json": {"url": f"{project.stack.url}/{name}", "events": ["dataset.failed"]}} for name in "ab"]


@pytest.mark.parametrize("collection", ["datasets", "gene-sets", "experiments", "models", "webhooks"])
def test_concurrent_retries_create_one_thing_and_get_one_answer(stack, collection):
    project, path = Project(stack), f"/v1/{collection}"
    request, another = two_requests(project, collection)
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: project.http.post(path, headers=KEY, **request), range(8)))
    made = body(answers[0], 202 if collection == "experiments" else 201)["id"]
    if collection == "experiments":
        project.client.wait(made)
    answers.append(project.http.post(path, headers=KEY, **request))
    assert len({(answer.status_code, answer.headers["location"], answer.text) for answer in answers}) == 1
    assert "different request" in refusal(project.http.post(path, headers=KEY, **another), 422)
    assert project.get(path)["total"] == project.get("/v1/audit-log", resource_id=made)["total"] == 1

    assert project.http.delete(f"{path}/{made}").status_code == 204
    assert project.http.post(path, headers=KEY, **request).json()["id"] != made


def test_a_key_belongs_to_its_project_and_a_refusal_does_not_use_it_up(stack):
    for project in (Project(stack), Project(stack)):
        refusal(project.http.post("/v1/experiments", headers=KEY, json=project.spec(subject="nobody")), 422)
        first = body(project.http.post("/v1/experiments", headers=KEY, json=project.spec()), 202)
        reordered = dict(reversed(project.spec().items()))
        assert body(project.http.post("/v1/experiments", headers=KEY, json=reordered), 202) == first
