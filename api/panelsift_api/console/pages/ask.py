"""The form that starts an experiment."""

from collections.abc import Mapping

from fastapi import APIRouter, Response

from panelsift.experiments.registry import KINDS
from panelsift_api.console.fields import Json
from panelsift_api.console.spec_form import spec_form
from panelsift_api.console.visit import Visit, Visiting

router = APIRouter()

# What a link to the form may fill in, besides the outcome.
_GIVEN = ("experiment_id", "model_id", "subject", "batch")


@router.api_route("/datasets/{dataset_id}/ask", methods=["GET", "POST"])
async def console_ask(visit: Visiting, dataset_id: str, kind: str = "panel_search", like: str = "") -> Response:
    """`like` is an experiment whose spec fills the form in."""
    dataset, query = await visit.get("datasets", dataset_id), visit.request.query_params
    values = await visit.entered()
    if not values and like:
        values = (await visit.get("experiments", like))["spec"] | {"name": None, "external_id": None}
    elif not values:
        values = {name: query.get(name) or None for name in _GIVEN} | _audited_outcome(query)
        if values["model_id"]:
            values |= await _outcome_of(visit, values["model_id"], dataset)
    kind = str(values.get("kind", kind))
    kind = kind if kind in KINDS else "panel_search"
    form = spec_form(kind, values, dataset, await _stored(visit, kind, dataset_id))
    return await visit.show("ask.html", dataset=dataset, kind=kind, form=form, offered=KINDS)


def _audited_outcome(query: Mapping[str, str]) -> Json:
    """The outcome that the audit's parameters name."""
    if "time" in query:
        named = {name: query.get(name) for name in ("time", "event", "event_value")}
        return {"outcome": {"type": "survival", **named}}
    if "number" in query:
        return {"outcome": {"type": "continuous", "column": query["number"]}}
    return {"label": {"column": query.get("label") or None}}


async def _outcome_of(visit: Visit, model_id: str, dataset: Json) -> Json:
    """What the model was made to predict, if this dataset has columns of the same names."""
    model = await visit.get("models", model_id)
    experiment = await visit.get_if_there("experiments", model["experiment_id"])
    for name in ("label", "outcome"):
        if outcome := experiment and experiment["spec"].get(name):
            columns = {outcome[role] for role in ("column", "time", "event") if role in outcome}
            return {name: outcome} if columns <= set(dataset["annotations"]) else {}
    return {}


async def _stored(visit: Visit, kind: str, dataset_id: str) -> dict[str, list[Json]]:
    fields, stored = KINDS[kind].spec.model_fields, {}
    if "experiment_id" in fields:
        finished = await visit.choices("experiments", dataset_id=dataset_id, status="succeeded")
        stored["experiment_id"] = [experiment for experiment in finished if "experiment_id" not in experiment["spec"]]
    if "model_id" in fields:
        stored["model_id"] = await visit.choices("models")
    if "gene_sets_id" in fields:
        stored["gene_sets_id"] = await visit.choices("gene-sets")
    return stored
