"""An experiment's report and its figures. They are drawn on request, so a failure to draw harms no result."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from anyio import to_thread
from fastapi import HTTPException, Query, Response
from fastapi.responses import HTMLResponse
from pydantic import BaseModel

from panelsift.base.errors import InputError
from panelsift.experiments.engine import parse_result, parse_spec
from panelsift.reports import Experiment, figure_data, figure_names, render_figure, render_report
from panelsift_api import paging
from panelsift_api.access import Call, Context, keyed_router
from panelsift_api.problems import documented
from panelsift_store.datasets import get_dataset, load_dataset
from panelsift_store.experiments import get_experiment
from panelsift_store.models import load_model
from panelsift_store.results import load_reported_models, load_result, load_table

router = keyed_router("/v1/experiments/{experiment_id}", "reports")

Drawn = TypeVar("Drawn")
_ERRORS = documented(404, 409)
# Names from users' files appear in these documents. Should one ever escape its quoting, it can still run nothing.
_INERT = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    "base-uri 'none'; form-action 'none'"
}


class Figure(BaseModel):
    name: str


def _gather(call: Context, experiment_id: str) -> Experiment:
    store, project = call.store, call.project
    result = parse_result(load_result(store, project, experiment_id))
    row = get_experiment(store, project, experiment_id)
    features = load_table(store, project, experiment_id, "features")
    evaluated = [load_model(store, project, row.model_id)] if row.model_id else []
    return Experiment(
        id=experiment_id,
        spec=parse_spec(row.spec),
        result=result,
        dataset=load_dataset(store, project, row.dataset_id),
        dataset_name=get_dataset(store, project, row.dataset_id).name,
        tables={} if features is None else {"features": features},
        models=evaluated or load_reported_models(store, project, experiment_id),
        parent=_gather(call, row.parent_id) if row.parent_id else None,
    )


async def _draw(call: Context, experiment_id: str, draw: Callable[[Experiment], Drawn]) -> Drawn:
    return await to_thread.run_sync(lambda: draw(_gather(call, experiment_id)), limiter=call.lanes.drawing)


async def _figure(call: Context, experiment_id: str, name: str, draw: Callable[[Experiment, str], Drawn]) -> Drawn:
    try:
        return await _draw(call, experiment_id, lambda experiment: draw(experiment, name))
    except InputError as error:
        raise HTTPException(404, str(error)) from error


@router.get("/report", response_class=HTMLResponse, responses=_ERRORS)
async def get_report(call: Call, experiment_id: str) -> Response:
    """One self-contained page, which opens with no network."""
    return HTMLResponse(await _draw(call, experiment_id, render_report), headers=_INERT)


@router.get("/figures", response_model=paging.Page[Figure], responses=paging.OR_CSV | _ERRORS)
async def list_figures(call: Call, experiment_id: str, query: Annotated[paging.PageQuery, Query()]) -> Response:
    names = await _draw(call, experiment_id, figure_names)
    return paging.computed_list("figures", query, Figure, len(names), lambda number: {"name": names[number]})


@router.get(
    "/figures/{name}.svg",
    response_class=Response,
    responses={200: {"content": {"image/svg+xml": {"schema": {"type": "string"}}}}} | _ERRORS,
)
async def get_figure(call: Call, experiment_id: str, name: str) -> Response:
    drawing = await _figure(call, experiment_id, name, render_figure)
    return Response(drawing, media_type="image/svg+xml", headers=_INERT)


@router.get("/figures/{name}.json", responses=_ERRORS)
async def get_figure_data(call: Call, experiment_id: str, name: str) -> dict[str, Any]:
    """The numbers that the figure plots."""
    return await _figure(call, experiment_id, name, figure_data)
