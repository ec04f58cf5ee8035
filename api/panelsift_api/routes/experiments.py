"""The life cycle of an experiment. Nothing here knows a kind by name."""

from datetime import datetime
from typing import Annotated, Any, Literal

from anyio import to_thread
from fastapi import Body, Query, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field, PlainValidator
from sqlalchemy import Row
from starlette.requests import ClientDisconnect

from panelsift.base.errors import unknown_name
from panelsift.base.schema import Finding
from panelsift.experiments.registry import KINDS, AnySpec
from panelsift_api import changes, paging
from panelsift_api.access import Call, Context, keyed_router
from panelsift_api.changes import Creating
from panelsift_api.delegating import delegated, perform
from panelsift_api.examples import SPEC_EXAMPLES
from panelsift_api.paging import OR_CSV, Page
from panelsift_api.problems import documented
from panelsift_api.waiting import Wait, look_and_wait
from panelsift_store import capacity, experiments, listing
from panelsift_store.database import Callback
from panelsift_store.jobs import UNFINISHED
from panelsift_store.task_kinds import PlanExperiment

router = keyed_router("/v1/experiments", "experiments")

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]

# A submission waits so long for its plan, which may refuse it. After that it is accepted, and may fail instead.
_PLANNING_SECONDS = 3.0
# With so many of its project's own ahead of it, it would mostly wait in vain, and does not begin to.
_MOST_PLANS_AHEAD = 16

# Typed in OpenAPI, but passed on as the JSON that was stored.
StoredSpec = Annotated[
    dict[str, Any],
    PlainValidator(lambda spec: spec, json_schema_input_type=AnySpec),
    Field(description="Every default filled in, once it has been planned; it can be posted again as it is"),
]


class Experiment(paging.Named):
    kind: str
    status: Status
    progress: capacity.Progress
    dataset_id: str | None
    n_fits: int
    error: str | None
    error_code: str | None = Field(description="With `error_field`, what a 422 would have had as `code` and `field`")
    error_field: str | None
    warnings: list[Finding]
    started_at: datetime | None
    finished_at: datetime | None
    spec: StoredSpec


class DryRun(BaseModel):
    spec: StoredSpec
    n_fits: int
    estimated_seconds: float = Field(description="From submission to result, with the live workers and no other job")
    warnings: list[Finding]


class ExperimentQuery(paging.NamedQuery):
    kind: str | None = Field(None, json_schema_extra={"enum": [*KINDS]})
    status: Status | None = None
    dataset_id: str | None = None


def _fields(row: Row[Any]) -> dict[str, Any]:
    stalled = [capacity.NO_WORKERS] if row.status in UNFINISHED and not row.n_slots else []
    return row._asdict() | {"progress": capacity.progress(row, row.n_slots), "warnings": [*row.warnings, *stalled]}


def _show(call: Context, experiment_id: str) -> Experiment:
    return Experiment(**_fields(experiments.get_experiment(call.store, call.project, experiment_id)))


async def _dry_run(call: Context, spec: changes.Json) -> Response:
    plan = await perform(call, PlanExperiment(spec=spec))

    def describe() -> DryRun:
        plan.drop()
        job, n_slots = plan.summary["job"], capacity.live_slots(call.store)
        seconds = capacity.estimated_seconds(job["planned_seconds"], job["n_shards"], n_slots)
        return DryRun(**plan.summary["experiment"], estimated_seconds=seconds)

    return JSONResponse((await to_thread.run_sync(describe)).model_dump(mode="json"))


async def _submit(call: Context, spec: changes.Json, callback: Callback) -> str:
    async with delegated(call, PlanExperiment(spec=spec), prefix="exp") as planning:

        def is_worth_waiting() -> bool:
            planning.survey()
            return not planning.n_slots or experiments.count_unplanned(call.store, call.project) < _MOST_PLANS_AHEAD

        plan = await planning.answer(_PLANNING_SECONDS) if await call.look(is_worth_waiting) else None
        if await call.is_disconnected():  # its sender could never learn the id, nor cancel it
            raise ClientDisconnect
        given = plan or planning.task.job_columns(planning.data_bytes)
        await to_thread.run_sync(
            lambda: experiments.submit_experiment(
                call.store, call.project, planning.job_id, spec, given, callback=callback
            ),
            limiter=call.lanes.writing,
        )
        planning.is_with_worker = False
        return planning.job_id


@router.post(
    "",
    status_code=202,
    response_model=Experiment,
    responses={200: {"model": DryRun, "description": "A dry run"}} | changes.CREATE_ERRORS | documented(429),
)
async def submit_experiment(
    call: Call,
    creator: Creating,
    spec: Annotated[AnySpec, Body(openapi_examples=SPEC_EXAMPLES)],
    dry_run: Annotated[bool, Query(description="Check the spec and estimate its cost, starting nothing")] = False,
) -> Response:
    """What cannot work is refused with 422, or, if finding that out takes more than a few seconds, fails later."""
    sent = changes.as_sent(spec)
    if dry_run:
        return await _dry_run(call, sent)
    answer = await creator.create("experiment", sent, lambda callback: _submit(call, sent, callback), _show)
    return changes.located(answer, router.prefix, 202)


@router.get("", response_model=Page[Experiment], responses=OR_CSV)
def list_experiments(call: Call, query: Annotated[ExperimentQuery, Query()]) -> Response:
    """Newest first."""
    if query.kind is not None and query.kind not in KINDS:
        raise unknown_name("kind", query.kind[:200], KINDS)
    return paging.stored_list(call, listing.EXPERIMENTS, query, Experiment, _fields)


@router.get("/{experiment_id}", responses=documented(404))
async def get_experiment(call: Call, experiment_id: str, wait: Wait = 0) -> Experiment:
    return await look_and_wait(call, experiment_id, wait, _show, lambda experiment: experiment.status in UNFINISHED)


@router.post("/{experiment_id}/cancel", responses=documented(403, 404, 409))
def cancel_experiment(call: Call, experiment_id: str) -> Experiment:
    """Cancelling twice is harmless. One that has succeeded or failed answers 409."""
    experiments.cancel_experiment(call.store, call.project, experiment_id, callback=call.record("experiment.cancel"))
    return _show(call, experiment_id)


@router.delete("/{experiment_id}", status_code=204, responses=changes.DELETE_ERRORS)
def delete_experiment(call: Call, experiment_id: str) -> None:
    """One that is still running is cancelled. Its locked models stay, and so does its look at a test set."""
    changes.delete(call, "experiment", experiments.delete_experiment, experiment_id)
