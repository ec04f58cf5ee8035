"""Generated requests are mostly refused at the door. These are wrong in one place only, and so get further."""

import json
import math
from contextlib import suppress

from pydantic import ValidationError

import panelsift
from panelsift.base.errors import InputError
from panelsift.experiments.engine import parse_spec, plan_experiment
from panelsift.experiments.kind import Inputs
from panelsift.experiments.registry import KINDS
from panelsift.readers.gene_sets import read_gene_sets
from tests.service.helpers import DIFFERENTIAL, GMT, LABEL, SEARCH, Project, specimen, study, study_rows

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


def test_planning_any_kind_with_an_awkward_value_raises_only_what_the_api_answers_with_422():
    """In process, since every field of every kind is too many to send."""
    own = {"dataset_id": "ds", "label": LABEL}
    stages = [{"between": [["cancer"], ["healthy"]], "n_features": 2, "classifier": {"name": "knn"}}]
    search = panelsift.run(SEARCH, study())
    inputs = Inputs(study(), search.spec, search.result, read_gene_sets(GMT), search.lock())
    specs = [
        SEARCH | own,
        DIFFERENTIAL | own,
        {"kind": "cross_validation", "feature_counts": [2], "resampling": {"repeats": 2}, **own},
        {"kind": "cascade", "stages": stages, "resampling": {"repeats": 2}, **own},
        {"kind": "permutation_test", "experiment_id": "exp", "permutations": 10},
        {"kind": "enrichment", "gene_sets_id": "gs", "dataset_id": "ds", "features": ["MARKER1"]},
        {"kind": "model_evaluation", "model_id": "mod", "where": {"study": ["B"]}, **own},
        {"kind": "model_update", "model_id": "mod", "update": "threshold", "where": {"study": ["B"]}, **own},
    ]
    assert {spec["kind"] for spec in specs} == set(KINDS)
    for spec in specs:
        for variant in variants(plan_experiment(parse_spec(spec), inputs).spec.model_dump(mode="json")):
            with suppress(InputError, ValidationError):
                plan = plan_experiment(parse_spec(variant), inputs)
                assert 0 <= plan.cpu_seconds < math.inf and plan.n_fits < 2**63, variant
