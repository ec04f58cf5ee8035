"""Uploading a file, and seeing how it was read."""

from functools import cache

from fastapi import APIRouter, Response

from panelsift.readers.options import UploadOptions
from panelsift_api.console.fields import Field, FormBuilder, Json, Option
from panelsift_api.console.spec_form import column_options
from panelsift_api.console.visit import Visit, Visiting
from panelsift_api.console.wording import UPLOAD_FIELDS
from panelsift_api.paging import Naming

router = APIRouter()


@cache
def _builder() -> FormBuilder:
    return FormBuilder(UploadOptions.model_json_schema(), UPLOAD_FIELDS)


async def upload_options(visit: Visit, dataset: Json | None = None) -> Field:
    """The options of an upload. To correct a `dataset`, they start from its own, and offer what was found in it."""
    given = {}
    if dataset:
        given = (dataset["source"] or {}).get("options", {}) | {name: dataset[name] for name in Naming.model_fields}
    form = _builder().form(given)
    named = {item.name: item for item in form.walk()}
    others = await visit.choices("datasets", status="ready")
    named["reference_dataset_id"].offer([Option(other["id"], other["name"] or other["id"]) for other in others])
    named["reference_dataset_id"].default = "None"
    if dataset and dataset["status"] == "ready":
        named["annotations"].suggestions = f"/v1/datasets/{dataset['id']}/features"
        in_table = dataset["details"].get("columns", {}).get("annotations", {})
        numeric = [name for name, column in dataset["annotations"].items() if column["range"] and name in in_table]
        named["features"].options = [Option(name, name) for name in numeric]
        named["subject"].offer(column_options(dataset))
        named["subject"].default = dataset["subject"] or "None"
    form.children = form.take("name") + form.children
    return form


@router.get("/")
async def console_home(visit: Visiting) -> Response:
    return await visit.show("home.html", datasets=await visit.listed("datasets"), options=await upload_options(visit))


@router.get("/datasets/{dataset_id}")
async def console_dataset(visit: Visiting, dataset_id: str) -> Response:
    dataset = await visit.get("datasets", dataset_id)
    options = await upload_options(visit, dataset)
    likely = options.take("format", "layout", "subject", "annotations", "features", "drop_samples")
    return await visit.show("dataset.html", dataset=dataset, options=options, likely=likely)


@router.post("/datasets/{dataset_id}")
async def console_preview(visit: Visiting, dataset_id: str) -> Response:
    return await visit.show("preview.html", preview=await visit.get("datasets", dataset_id, "preview"))


@router.get("/gene-sets")
async def console_gene_sets(visit: Visiting) -> Response:
    return await visit.show("gene_sets.html", collections=await visit.listed("gene-sets"))
