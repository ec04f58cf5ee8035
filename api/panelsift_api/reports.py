"""Reports, figures and assay sheets. They are drawn apart from the result, so a failure to draw harms none."""

from collections.abc import Callable
from typing import Annotated, Any

from anyio import to_thread
from fastapi import HTTPException, Query, Response
from fastapi.responses import HTMLResponse
from pydantic import BaseModel

from panelsift.base.errors import InputError, unknown_name
from panelsift.reports import Experiment, figure_data, figure_names, render_assay_sheet, render_figure, render_report
from panelsift_api import paging
from panelsift_api.access import Call, Context, keyed_router
from panelsift_api.delegating import perform
from panelsift_api.problems import documented
from panelsift_store import listing, reports
from panelsift_store.capacity import live_slots
from panelsift_store.gene_sets import latest_id_map
from panelsift_store.models import load_model
from panelsift_store.task_kinds import StoreReport

router = keyed_router("/v1/experiments/{experiment_id}", "reports")
model_router = keyed_router("/v1/models/{model_id}", "reports")

_ERRORS = documented(404, 409)
# Names from users' files appear in these documents. Should one ever escape its quoting, it can still run nothing.
_INERT = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    "base-uri 'none'; form-action 'none'"
}


class Figure(BaseModel):
    name: str


async def _part(call: Context, experiment_id: str, part: str, draw: Callable[[Experiment], Any]) -> Any:
    """A small study's is drawn now. A large one's is among the parts that a worker has stored."""
    store, task = call.store, StoreReport(experiment_id=experiment_id)
    if await call.look(task.data_bytes, store, call.project) <= reports.DRAWN_ON_REQUEST_BYTES:
        return await to_thread.run_sync(
            lambda: draw(reports.gather(store, call.project, experiment_id)), limiter=call.lanes.drawing
        )
    if (blob_id := await call.look(reports.stored_report, store, experiment_id)) is None:
        if await call.look(live_slots, store):  # a job that has just ended is being drawn already
            await call.watcher.wait(reports.report_job_id(experiment_id), 60)
        while (blob_id := await call.look(reports.stored_report, store, experiment_id)) is None:
            await to_thread.run_sync((await perform(call, task)).drop)
    return await to_thread.run_sync(reports.load_part, store, blob_id, part, limiter=call.lanes.reading)


async def _figure(
    call: Context, experiment_id: str, name: str, suffix: str, draw: Callable[[Experiment, str], Any]
) -> Any:
    try:
        return await _part(call, experiment_id, f"{name}.{suffix}", lambda experiment: draw(experiment, name))
    except KeyError:
        if name in (names := await _part(call, experiment_id, "figures", figure_names)):
            raise
        raise HTTPException(404, str(unknown_name("figure", name[:200], names))) from None
    except InputError as error:
        if error.code != "unknown_name":
            raise
        raise HTTPException(404, str(error)) from None


@router.get("/report", response_class=HTMLResponse, responses=_ERRORS)
async def get_report(call: Call, experiment_id: str) -> Response:
    """One self-contained page, which opens with no network."""
    return HTMLResponse(await _part(call, experiment_id, "report", render_report), headers=_INERT)


@model_router.get("/report", response_class=HTMLResponse, responses=documented(404))
async def get_assay_sheet(call: Call, model_id: str) -> Response:
    """One page from which a lab can take the model over: its markers, formula and cut-off."""

    def draw() -> str:
        name = listing.get_row(call.store, listing.MODELS, call.project, model_id).name
        model = load_model(call.store, call.project, model_id)
        return render_assay_sheet(model, name, latest_id_map(call.store, call.project))

    return HTMLResponse(await to_thread.run_sync(draw, limiter=call.lanes.drawing), headers=_INERT)


@router.get("/figures", response_model=paging.Page[Figure], responses=paging.OR_CSV | _ERRORS)
async def list_figures(call: Call, experiment_id: str, query: Annotated[paging.PageQuery, Query()]) -> Response:
    names = await _part(call, experiment_id, "figures", figure_names)
    return paging.computed_list("figures", query, Figure, len(names), lambda number: {"name": names[number]})


@router.get(
    "/figures/{name}.svg",
    response_class=Response,
    responses={200: {"content": {"image/svg+xml": {"schema": {"type": "string"}}}}} | _ERRORS,
)
async def get_figure(call: Call, experiment_id: str, name: str) -> Response:
    drawing = await _figure(call, experiment_id, name, "svg", render_figure)
    return Response(drawing, media_type="image/svg+xml", headers=_INERT)


@router.get("/figures/{name}.json", responses=_ERRORS)
async def get_figure_data(call: Call, experiment_id: str, name: str) -> dict[str, Any]:
    """The numbers that the figure plots."""
    return await _figure(call, experiment_id, name, "json", figure_data)
