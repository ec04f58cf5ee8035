"""Uploading, merging and looking at datasets."""

import json
from itertools import islice
from typing import IO, Annotated, Any, Literal

import numpy as np
from anyio import to_thread
from fastapi import File, Query, Response, UploadFile
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from sqlalchemy import Row

from panelsift.audit import Audit
from panelsift.audit.merge import Overlap
from panelsift.base.errors import InputError
from panelsift.base.schema import Finding, Schema, defined
from panelsift.outcomes import AnyOutcomeSpec
from panelsift.outcomes.continuous import ContinuousSpec
from panelsift.outcomes.survival import SurvivalSpec
from panelsift.readers.ingest import Upload, needs_worker
from panelsift.readers.options import UploadOptions
from panelsift.simulation import demo_study
from panelsift_api import changes, forms, paging
from panelsift_api.access import Call, Context, keyed_router
from panelsift_api.bodies import parse_json
from panelsift_api.changes import Creating
from panelsift_api.delegating import perform
from panelsift_api.paging import OR_CSV, Page, PageQuery
from panelsift_api.problems import documented
from panelsift_api.validation import explain
from panelsift_api.waiting import Wait, look_and_wait
from panelsift_store import datasets, listing
from panelsift_store.capacity import live_slots
from panelsift_store.database import Callback
from panelsift_store.jobs import VERSION
from panelsift_store.packing import Packed
from panelsift_store.task_kinds import AuditDataset, ListDataset, MergeDatasets, ReadUpload
from panelsift_store.tasks import SMALL_BYTES
from panelsift_store.uploads import submit_upload

router = keyed_router("/v1/datasets", "datasets")

Status = Literal["processing", "ready", "failed"]
_WHEN_READY = documented(404, 409)
_PREVIEWED = 6
_LONGEST_FILENAME = 255


class Annotation(BaseModel):
    type: Literal["category", "number"]
    levels: dict[str, int] = Field(description="The commonest values, and how many samples have each")
    n_levels: int
    range: tuple[float, float] | None = Field(None, description="The least and the greatest number")


class Source(BaseModel):
    """With the file's hash, all that decided how it was read."""

    samples_sha256: str | None = Field(description="Of the sample sheet")
    options: dict[str, Any] = Field(description="As sent, without `name` and `external_id`")
    version: str = Field(description="Of the service that took the upload")


class Dataset(paging.Named):
    """All that follows `source` is null or empty until the dataset is ready."""

    status: Status
    error: str | None
    error_code: str | None = Field(description="With `error_field`, what a 422 would have had as `code` and `field`")
    error_field: str | None
    file_sha256: str | None = Field(description="Of the file that was uploaded")
    source: Source | None
    format: str | None = None
    sha256: str | None = Field(None, description="Of the content, not of the file that it came in")
    n_samples: int | None = None
    n_features: int | None = None
    missing_fraction: float | None = None
    annotations: dict[str, Annotation] = Field(default_factory=dict)
    subject: str | None = None
    logged: bool | None = Field(None, description="Whether the values are logarithms, where the format says so")
    details: dict[str, Any] = Field({}, description="How the file and its columns were read")
    overlap: Overlap | None = Field(None, description="The Venn counts of a merge")
    warnings: list[Finding] = Field(default_factory=list)


class DatasetForm(Schema):
    file: UploadFile = Field(description="A table, a search engine's export, or an archive of spectra")
    samples: UploadFile | None = Field(None, description="A sample sheet")
    options: str = Field(
        "{}",
        description="JSON text, with any of: " + ", ".join(f"`{name}`" for name in UploadOptions.model_fields),
        examples=['{"name": "Plasma study", "external_id": "STUDY-17"}'],
    )


class MergeRequest(paging.Naming):
    cohorts: dict[Annotated[str, Field(max_length=200)], str] = Field(
        max_length=50, description="Dataset ids by cohort name", examples=[{"A": "ds_1", "B": "ds_2"}]
    )


class DatasetQuery(paging.NamedQuery):
    status: Status | None = None
    file_sha256: str | None = None
    brief: bool = Field(
        False, exclude=True, description="Leaves all that follows `source` empty, which is much quicker"
    )


class FeatureQuery(PageQuery):
    search: str = Field("", max_length=200, description="Part of its id, gene or accession, in any case")


class AuditQuery(Schema):
    label: str | None = Field(None, description="The column of classes; some checks need an outcome")
    time: str | None = Field(None, description="In place of `label`, with `event`: the columns of a survival outcome")
    event: str | None = None
    event_value: str | None = Field(None, description="May be left out for 1 and 0, or yes and no")
    number: str | None = Field(None, description="In place of `label`: the column of a continuous outcome")
    subject: str | None = None
    batch: str | None = None
    cohort: str | None = None

    def outcome(self) -> AnyOutcomeSpec | None:
        if self.number is not None and (self.time is not None or self.event is not None):
            raise InputError("Give either `number`, or `time` with `event`, not both.", field="number")
        if self.time is not None and self.event is not None:
            return SurvivalSpec(time=self.time, event=self.event, event_value=self.event_value)
        if self.time is not None or self.event is not None or self.event_value is not None:
            absent = "time" if self.time is None else "event"
            raise InputError(f"A survival outcome needs both `time` and `event`. Give `{absent}`.", field=absent)
        return None if self.number is None else ContinuousSpec(column=self.number)


class DatasetSample(BaseModel):
    id: str
    annotations: dict[str, str | None]


class DatasetFeature(BaseModel):
    """With what else the file says of it, such as `gene`, `accession` or `mz`."""

    model_config = ConfigDict(extra="allow")

    id: str


class Preview(BaseModel):
    samples: list[str]
    features: list[str]
    annotations: dict[str, list[str | None]]
    values: list[list[float | None]] = Field(description="A row a sample; null where a value is missing")


def _fields(row: Row[Any]) -> dict[str, Any]:
    summary = row._mapping.get("summary") or {}
    return row._asdict() | summary | {"overlap": summary.get("details", {}).get("overlap")}


def _show(call: Context, dataset_id: str) -> Dataset:
    return Dataset(**_fields(datasets.get_dataset(call.store, call.project, dataset_id)))


def _options(call: Context, text: str) -> UploadOptions:
    sent = parse_json(text.encode(errors="replace"), "`options`", call.store.settings)
    try:
        return UploadOptions.model_validate(sent)
    except ValidationError as error:
        raise explain(error.errors(), UploadOptions, sent, prefix="options: ") from error


async def _add(call: Context, dataset: Packed, callback: Callback, **columns: Any) -> str:
    return await to_thread.run_sync(
        lambda: datasets.add_dataset(call.store, call.project, dataset, callback=callback, **columns)
    )


async def _ingest(
    call: Context, form: DatasetForm, files: forms.Saved, options: UploadOptions, callback: Callback
) -> str:
    path, sheet_path = files.paths
    assert path is not None
    sheet_name = (form.samples.filename or "samples")[-_LONGEST_FILENAME:] if form.samples else None
    upload = Upload(path, (form.file.filename or "file")[-_LONGEST_FILENAME:], sheet_path, sheet_name, options)
    reading = {
        name: value for name, value in json.loads(form.options).items() if name not in paging.Naming.model_fields
    }
    source = Source(samples_sha256=files.hashes[1], options=reading, version=VERSION).model_dump()
    columns = {
        "name": options.name,
        "external_id": options.external_id,
        "file_sha256": files.hashes[0],
        "source": source,
    }

    def submit_if_large() -> str | None:
        if options.reference_dataset_id is not None:
            datasets.get_ready_dataset(call.store, call.project, options.reference_dataset_id)
        if needs_worker(upload) or (files.n_bytes > SMALL_BYTES and not live_slots(call.store)):
            return submit_upload(call.store, call.project, upload, callback=callback, **columns)
        return None

    if dataset_id := await to_thread.run_sync(submit_if_large, limiter=files.lane):
        return dataset_id
    task = ReadUpload(filename=upload.filename, sheet_filename=sheet_name, options=options, file_bytes=files.n_bytes)
    return await _add(call, await perform(call, task, files.paths), callback, **columns)


async def _rows(call: Context, task: ListDataset) -> tuple[IO[bytes], int]:
    """A file with a line of JSON a row, and the number of rows on all pages."""
    rows = await perform(call, task)
    return await to_thread.run_sync(rows.spool, call.store.database, limiter=call.lanes.reading), rows.summary["total"]


async def _list(call: Context, query: PageQuery, view: type[BaseModel], **task: Any) -> Response:
    window = paging.window(query)
    rows, total = await _rows(call, ListDataset(start=window.start, stop=window.stop, **task))
    return paging.spooled_list(task["axis"], query.format, view, rows, **paging.page_members(query, total))


@router.post(
    "",
    status_code=201,
    response_model=Dataset,
    responses={202: {"model": Dataset, "description": "A worker is reading it"}}
    | changes.CREATE_ERRORS
    | documented(400, 429),
)
async def upload_dataset(call: Call, creator: Creating, form: Annotated[DatasetForm, File()]) -> Response:
    """The format is recognised from the content. Large files and raw spectra are read on a worker, and answer 202."""
    options = _options(call, form.options)
    with forms.limits_as_too_large():
        async with forms.saved(call, form.file, form.samples) as files:
            request = {"files": files.hashes, "options": changes.as_sent(options)}
            answer = await creator.create(
                "dataset", request, lambda callback: _ingest(call, form, files, options, callback), _show
            )
    return changes.located(answer, router.prefix, 201 if answer["status"] == "ready" else 202)


@router.post("/merge", status_code=201, response_model=Dataset, responses=changes.CREATE_ERRORS, name="merge_datasets")
async def merge(call: Call, creator: Creating, body: MergeRequest) -> Response:
    """Joins cohorts on their common features, and adds a `cohort` annotation. Sample ids become `cohort:id`."""

    async def make(callback: Callback) -> str:
        with forms.limits_as_too_large():
            merged = await perform(call, MergeDatasets(cohorts=list(body.cohorts.items())))
        return await _add(call, merged, callback, name=body.name, external_id=body.external_id)

    answer = await creator.create("dataset", changes.as_sent(body), make, _show)
    return changes.located(answer, router.prefix)


@router.post("/simulated", status_code=201, response_model=Dataset, responses=changes.CREATE_ERRORS)
async def simulate_dataset(call: Call, creator: Creating, body: paging.Naming) -> Response:
    """The study of `panelsift demo`: three cohorts, in which MARKER1 to MARKER5 tell cancer from healthy."""

    async def make(callback: Callback) -> str:
        study = await to_thread.run_sync(lambda: datasets.pack_dataset(demo_study()), limiter=call.lanes.reading)
        return await _add(call, study, callback, **body.model_dump())

    answer = await creator.create("dataset", changes.as_sent(body), make, _show)
    return changes.located(answer, router.prefix)


@router.get("", response_model=Page[Dataset], responses=OR_CSV)
def list_datasets(call: Call, query: Annotated[DatasetQuery, Query()]) -> Response:
    """Newest first."""
    source = listing.DATASETS_IN_BRIEF if query.brief else listing.DATASETS
    return paging.stored_list(call, source, query, Dataset, _fields)


@router.get("/{dataset_id}", responses=documented(404))
async def get_dataset(call: Call, dataset_id: str, wait: Wait = 0) -> Dataset:
    return await look_and_wait(call, dataset_id, wait, _show, lambda dataset: dataset.status == "processing")


@router.delete("/{dataset_id}", status_code=204, responses=changes.DELETE_ERRORS)
def delete_dataset(call: Call, dataset_id: str) -> None:
    """Refused while an experiment uses it."""
    changes.delete(call, "dataset", datasets.delete_dataset, dataset_id)


@router.get("/{dataset_id}/samples", response_model=Page[DatasetSample], responses=OR_CSV | _WHEN_READY)
async def list_dataset_samples(call: Call, dataset_id: str, query: Annotated[PageQuery, Query()]) -> Response:
    return await _list(call, query, DatasetSample, dataset_id=dataset_id, axis="samples")


@router.get("/{dataset_id}/features", response_model=Page[DatasetFeature], responses=OR_CSV | _WHEN_READY)
async def list_dataset_features(call: Call, dataset_id: str, query: Annotated[FeatureQuery, Query()]) -> Response:
    return await _list(call, query, DatasetFeature, dataset_id=dataset_id, axis="features", search=query.search)


@router.get("/{dataset_id}/preview", responses=_WHEN_READY)
async def get_dataset_preview(call: Call, dataset_id: str) -> Preview:
    """The first few samples, with the first features that have a value in them: to check how the file was read."""
    samples_file, _ = await _rows(call, ListDataset(dataset_id=dataset_id, axis="samples", stop=_PREVIEWED))
    rows = (row for block in datasets.stream_values(call.store, call.project, dataset_id) for row in block)
    values = await to_thread.run_sync(lambda: np.array(list(islice(rows, _PREVIEWED))), limiter=call.lanes.reading)
    columns = np.argsort(np.isnan(values).all(axis=0), kind="stable")[:_PREVIEWED]
    features_file, _ = await _rows(
        call, ListDataset(dataset_id=dataset_id, axis="features", stop=int(columns.max()) + 1)
    )
    samples, features = list(paging.spooled_rows(samples_file)), list(paging.spooled_rows(features_file))
    return Preview(
        samples=[sample["id"] for sample in samples],
        features=[features[column]["id"] for column in columns],
        annotations={name: [sample["annotations"][name] for sample in samples] for name in samples[0]["annotations"]},
        values=[[defined(value) for value in row] for row in values[:, columns]],
    )


@router.get(
    "/{dataset_id}/matrix", response_class=Response, responses={200: {"content": paging.CSV_CONTENT}} | _WHEN_READY
)
async def get_dataset_matrix(call: Call, dataset_id: str, format: Literal["csv"] = "csv") -> Response:
    """The values as read: a row a sample, a column a feature, and an empty cell where one is missing."""
    from panelsift_api.csv_export import matrix_csv

    samples, _ = await _rows(call, ListDataset(dataset_id=dataset_id, axis="samples"))
    features, _ = await _rows(call, ListDataset(dataset_id=dataset_id, axis="features"))
    names = await to_thread.run_sync(lambda: [row["id"] for row in paging.spooled_rows(features)])
    blocks = datasets.stream_values(call.store, call.project, dataset_id)
    return paging.csv_response(matrix_csv((row["id"] for row in paging.spooled_rows(samples)), names, blocks), "matrix")


@router.get("/{dataset_id}/audit", response_model=Audit, responses=_WHEN_READY, name="audit_dataset")
async def audit(call: Call, dataset_id: str, query: Annotated[AuditQuery, Query()]) -> Response:
    """Looks for faults of study design: replicates, confounding, shifts between cohorts, leaks and outliers."""
    columns, outcome = query.model_dump(include={"label", "subject", "batch", "cohort"}), query.outcome()
    sent = {"dataset_id": dataset_id, "columns": columns, "outcome": outcome and outcome.model_dump()}
    found = await perform(call, AuditDataset.model_validate(sent))
    text = await to_thread.run_sync(lambda: found.spool(call.store.database).read())
    return Response(text, media_type="application/json")
