"""A dataset's design audit."""

from collections.abc import Mapping
from urllib.parse import urlencode

from anyio import to_thread
from fastapi import APIRouter, Response

from panelsift_api.console import scatter
from panelsift_api.console.fields import Field, Json, Option
from panelsift_api.console.spec_form import column_options, level_options
from panelsift_api.console.visit import Visit, Visiting
from panelsift_api.console.wording import AUDIT_FIELDS, words

router = APIRouter(prefix="/datasets/{dataset_id}/audit")

# The audit's parameters for each `type` of outcome. Classes have no type.
_OUTCOMES = {"": ["label"], "survival": ["time", "event", "event_value"], "continuous": ["number"]}
_DESIGN = ["subject", "batch", "cohort"]


def _outcome_names(query: Mapping[str, str]) -> list[str]:
    return _OUTCOMES.get(query.get("type", ""), [])


@router.get("")
async def console_audit(visit: Visiting, dataset_id: str) -> Response:
    dataset, query = await visit.get("datasets", dataset_id), visit.request.query_params
    options = {
        "type": [Option(name, words(name)) for name in _OUTCOMES if name],
        "event_value": level_options(dataset, query.get("event")),
    }
    defaults = {"type": "Classes", "event_value": "Automatic", "subject": dataset["subject"]}
    fields = [
        Field(
            (name,),
            AUDIT_FIELDS[name],
            value=query.get(name),
            default=defaults.get(name) or "None",
            options=options.get(name, column_options(dataset, numeric=name in ("time", "number"))),
        )
        for name in ["type", *_outcome_names(query), *_DESIGN]
    ]
    return await visit.show("audit.html", dataset=dataset, fields=fields)


@router.post("")
async def console_audit_findings(visit: Visiting, dataset_id: str) -> Response:
    query = visit.request.query_params
    names = [*_outcome_names(query), *_DESIGN]
    # Half of a survival outcome is a form that is still being filled in.
    if "time" in names and not (query.get("time") and query.get("event")):
        names = _DESIGN
    asked = {name: query[name] for name in names if query.get(name)}
    audit = await visit.get("datasets", dataset_id, "audit", **asked)
    points, colourings = [], {}
    if projection := audit.get("projection"):
        columns = (await visit.get("datasets", dataset_id))["annotations"]
        annotations = await _annotations(visit, dataset_id)
        rows = [annotations[sample] for sample in projection["samples"]]
        points = scatter.positions(projection)
        colourings = await to_thread.run_sync(
            lambda: {
                name: scatter.colouring([row[name] for row in rows], column["type"] == "number")
                for name, column in columns.items()
            }
        )
    return await visit.show(
        "audit_findings.html",
        audit=audit,
        asked=urlencode(asked),
        points=points,
        colourings=colourings,
        size=(scatter.WIDTH, scatter.HEIGHT),
    )


async def _annotations(visit: Visit, dataset_id: str) -> dict[str, Json]:
    found: dict[str, Json] = {}
    cursor = None
    while True:
        page = await visit.get("datasets", dataset_id, "samples", limit=1000, cursor=cursor)
        found |= {sample["id"]: sample["annotations"] for sample in page["items"]}
        if (cursor := page["next_cursor"]) is None:
            return found
