"""Following experiments, and exploring their results."""

import json
from typing import Any, get_args

from fastapi import APIRouter, Response

from panelsift_api.console.visit import Visit, Visiting
from panelsift_api.console.wording import KINDS, RESULT_LISTS, words
from panelsift_api.routes.experiments import Status

router = APIRouter(prefix="/experiments")

_PANELS_SHOWN = 20
_BASELINES = ("lasso", "top_ranked", "covariates_only")


@router.get("")
async def console_experiments(visit: Visiting) -> Response:
    experiments = await visit.listed("experiments", "kind", "status", "dataset_id")
    return await visit.show(
        "experiments.html",
        experiments=experiments,
        dataset_names={dataset["id"]: dataset["name"] or dataset["id"] for dataset in await visit.choices("datasets")},
        kind_titles=[(kind, about.title) for kind, about in KINDS.items()],
        status_titles=[(status, words(status)) for status in get_args(Status)],
    )


async def _heading(visit: Visit, experiment_id: str) -> dict[str, Any]:
    experiment = await visit.get("experiments", experiment_id)
    dataset = await visit.get("datasets", experiment["dataset_id"]) if experiment["dataset_id"] else None
    return {"experiment": experiment, "dataset": dataset}


@router.get("/{experiment_id}")
async def console_experiment(visit: Visiting, experiment_id: str) -> Response:
    return await visit.show("experiment.html", **await _heading(visit, experiment_id))


@router.get("/{experiment_id}/panels")
async def console_panels(visit: Visiting, experiment_id: str) -> Response:
    """What can be locked: a search's panels, a cross-validation's cells, or the one model of another kind."""
    heading, query = await _heading(visit, experiment_id), visit.request.query_params
    result = await visit.get("experiments", experiment_id, "result")
    panels = None
    if result["kind"] == "panel_search":
        filters = {name: query.getlist(name) for name in ("contains", "excludes")}
        window = {name: query.get(name) for name in ("size", "cursor")}
        panels = await visit.get("experiments", experiment_id, "panels", limit=_PANELS_SHOWN, **filters, **window)
    models = await visit.choices("models", experiment_id=experiment_id)
    candidates = sorted(result.get("candidates", []), key=lambda candidate: -candidate["top_share"])
    return await visit.show(
        "panels.html",
        **heading,
        result=result,
        panels=panels,
        models=models,
        candidates=candidates,
        genes={candidate["feature"]: candidate["gene"] for candidate in candidates},
        baselines=[name for name in _BASELINES if result.get("baselines", {}).get(name)],
    )


@router.get("/{experiment_id}/files")
async def console_files(visit: Visiting, experiment_id: str) -> Response:
    heading, lists = await _heading(visit, experiment_id), []
    for name, title in RESULT_LISTS.items():
        if page := await visit.get_if_there("experiments", experiment_id, name, limit=1):
            lists.append((name, title, page["total"]))
    spec = json.dumps(heading["experiment"]["spec"], indent=2, ensure_ascii=False)
    return await visit.show("files.html", **heading, lists=lists, spec=spec)
