import os
import re
from pathlib import Path

import pytest
import schemathesis
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from schemathesis.specs.openapi import checks

from panelsift.experiments.engine import parse_spec
from panelsift.experiments.registry import KINDS
from tests.harness.stack import running_stack
from tests.service.helpers import Project, operations

# For a longer search, or one on SQLite. PostgreSQL is the default because it refuses more.
STACK = os.environ.get("PANELSIFT_FUZZ_STACK", "production")
EXAMPLES = int(os.environ.get("PANELSIFT_FUZZ_EXAMPLES", 6))
CHECKS = [
    schemathesis.checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
# Generated clients are named after these, so none may change.
OPERATION_IDS = """
    upload_dataset list_datasets merge_datasets get_dataset delete_dataset list_dataset_samples list_dataset_features
    simulate_dataset get_dataset_preview
    get_dataset_matrix audit_dataset submit_experiment list_experiments get_experiment delete_experiment
    cancel_experiment get_result list_panels list_candidates list_cells list_splits list_features list_pathways
    list_scores get_assay_sheet
    get_report list_figures get_figure get_figure_data lock_model list_models get_model delete_model export_model
    predict upload_gene_sets list_gene_sets get_gene_sets delete_gene_sets create_webhook list_webhooks get_webhook
    delete_webhook list_deliveries list_audit_log get_metrics get_health get_readiness
"""


def test_the_document_has_stable_ids_and_every_kind(embedded):
    assert sorted(operation["operationId"] for *_, operation in operations(embedded)) == sorted(OPERATION_IDS.split())
    document = embedded.http.get("/openapi.json").json()
    schemathesis.openapi.from_dict(document).validate()
    submitted = document["paths"]["/v1/experiments"]["post"]["requestBody"]["content"]["application/json"]
    answered = document["paths"]["/v1/experiments/{experiment_id}/result"]["get"]["responses"]["200"]["content"]
    assert set(submitted["schema"]["discriminator"]["mapping"]) == set(KINDS)
    assert set(answered["application/json"]["schema"]["discriminator"]["mapping"]) == set(KINDS)
    assert {parse_spec(example["value"]).kind for example in submitted["examples"].values()} == set(KINDS)


def test_the_manual_lists_every_route(embedded):
    manual = (Path(__file__).parents[2] / "docs" / "reference/api.md").read_text()
    served = {f"{method} {re.sub(r'{[a-z_]+_id}', '{id}', path)}" for method, path, _ in operations(embedded)}
    assert set(re.findall(r"^\| `((?:GET|POST|DELETE) \S+)`", manual, re.MULTILINE)) == served


def test_the_interactive_page_loads_only_from_the_service(embedded):
    page = embedded.http.get("/docs").text
    assert "//" not in page and '"validatorUrl": null' in page
    assets = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert assets and all(embedded.http.get(asset).status_code == 200 for asset in assets)


@pytest.fixture
def target():
    """A service of its own, on which no generated job is long and no generated webhook can reach anything else."""
    with running_stack(STACK, slots=1, max_job_cpu_seconds=2, webhook_hosts="") as stack:
        project = Project(stack)
        project.webhook_id = "wh_none"
        yield project


def test_no_generated_request_is_a_server_error_or_gets_an_undocumented_answer(target):
    schema = schemathesis.openapi.from_url(f"{target.stack.url}/openapi.json")
    found = sorted((item.ok() for item in schema.get_all_operations()), key=lambda one: one.method == "delete")
    assert len(found) == len(OPERATION_IDS.split())
    for operation in found:
        if "/report" not in operation.path and "/figures" not in operation.path:  # drawing is slow
            fuzz(target, operation)


def fuzz(project, operation):
    @settings(max_examples=EXAMPLES, phases=[Phase.generate])
    @given(st.one_of(*(operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode)), st.data())
    def send(case, data):
        # Made-up ids would stop every request at a 404.
        if data.draw(st.sampled_from([True, True, True, False])):
            for part in (case.path_parameters, case.body):
                if isinstance(part, dict):
                    part.update({name: getattr(project, name) for name in part if name in project.IDS})
        case.call_and_validate(headers={"Authorization": f"Bearer {project.key}"}, checks=CHECKS)

    send()
