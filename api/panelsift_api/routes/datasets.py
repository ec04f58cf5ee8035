"""Uploading, merging and looking at datasets."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal

from anyio import to_thread
from fastapi import File, Query, Response, UploadFile
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from sqlalchemy import Row

from panelsift.audit import Audit, audit_dataset
from panelsift.audit.merge import Overlap, merge_datasets
from panelsift.base.errors import InputError
from panelsift.base.schema import Finding, Schema, defined
from panelsift.outcomes import AnyOutcomeSpec
from panelsift.outcomes.continuous import ContinuousSpec
from panelsift.outcomes.survival import SurvivalSpec
from panelsift.readers.ingest import Upload, needs_worker, read_upload
from panelsift.readers.options import UploadOptions
from panelsift.simulation import demo_study
from panelsift_api import changes, forms, paging
from panelsift_api.access import Call, Context, keyed_router
from panelsift_api.bodies import parse_json
from panelsift_api.changes import Creating
from panelsift_api.paging import OR_CSV, Page, PageQuery
from panelsift_api.problems import documented
from panelsift_api.validation import explain
from panelsift_api.waiting import Wait, look_and_wait
from panelsift_store import datasets, listing
from panelsift_store.database import Also
from panelsift_store.uploads import submit_upload

router = keyed_router("/v1/datasets", "datasets")

Status = Literal["processing", "ready", "failed"]
_WHEN_READY = documented(404, 409)
_PREVIEWED = 6
_NAMES = ("gene", "accession")


class Annotation(BaseModel):
    type: Literal["category", "number"]
    levels: dict[str, int] = Field(description="The commonest values, and how many samples have each")
    n_levels: int
    range: tuple[float, float] | None = Field(None, description="The least and the greatest number")


class Dataset(paging.Named):
    """All that follows `error` is null or empty until the dataset is ready."""

    status: Status
    error: str | None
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
    cohorts: dict[str, str] = Field(
        max_length=50, description="Dataset ids by cohort name", examples=[{"A": "ds_1", "B": "ds_2"}]
    )


class DatasetQuery(paging.NamedQuery):
    status: Status | None = None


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
    summary = row.summary or {}
    return row._asdict() | summary | {"overlap": summary.get("details", {}).get("overlap")}


def _show(call: Context, dataset_id: str) -> Dataset:
    return Dataset(**_fields(datasets.get_dataset(call.store, call.project, dataset_id)))


def _options(call: Context, text: str) -> UploadOptions:
    sent = parse_json(text.encode(errors="replace"), "`options`", call.store.settings)
    try:
        return UploadOptions.model_validate(sent)
    except ValidationError as error:
        raise explain(error.errors(), UploadOptions, sent, prefix="options: ") from error


def _ingest(call: Context, form: DatasetForm, options: UploadOptions, also: Also) -> str:
    reference = None
    if options.reference_dataset_id is not None:
        reference = datasets.load_dataset(call.store, call.project, options.reference_dataset_id)
    with TemporaryDirectory(prefix="panelsift-") as folder, forms.limits_as_too_large():
        path = forms.save(form.file, Path(folder, "file"))
        upload = Upload(path, form.file.filename or "file", options=options, reference=reference)
        if form.samples is not None:
            sheet_path = forms.save(form.samples, Path(folder, "samples"))
            upload = replace(upload, sheet_path=sheet_path, sheet_filename=form.samples.filename or "samples")
        if needs_worker(upload):
            return submit_upload(call.store, call.project, upload, also=also)
        dataset = read_upload(upload)
    return datasets.add_dataset(
        call.store, call.project, dataset, name=options.name, external_id=options.external_id, also=also
    )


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

    def create() -> changes.Json:
        files = [forms.content_hash(form.file), forms.content_hash(form.samples)] if creator.key else []
        request = {"files": files, "options": changes.as_sent(options)}
        return creator.create(
            "dataset", request, lambda also: _ingest(call, form, options, also), lambda made: _show(call, made)
        )

    answer = await to_thread.run_sync(create, limiter=call.lanes.reading)
    return changes.located(answer, router.prefix, 201 if answer["status"] == "ready" else 202)


@router.post("/merge", status_code=201, response_model=Dataset, responses=changes.CREATE_ERRORS, name="merge_datasets")
async def merge(call: Call, creator: Creating, body: MergeRequest) -> Response:
    """Joins cohorts on their common features, and adds a `cohort` annotation. Sample ids become `cohort:id`."""

    def make(also: Also) -> str:
        cohorts = {name: datasets.load_dataset(call.store, call.project, part) for name, part in body.cohorts.items()}
        return datasets.add_dataset(
            call.store, call.project, merge_datasets(cohorts), name=body.name, external_id=body.external_id, also=also
        )

    arguments = "dataset", changes.as_sent(body), make, lambda made: _show(call, made)
    answer = await to_thread.run_sync(creator.create, *arguments, limiter=call.lanes.reading)
    return changes.located(answer, router.prefix)


@router.post("/simulated", status_code=201, response_model=Dataset, responses=changes.CREATE_ERRORS)
async def simulate_dataset(call: Call, creator: Creating, body: paging.Naming) -> Response:
    """The study of `panelsift demo`: three cohorts, in which MARKER1 to MARKER5 tell cancer from healthy."""

    def make(also: Also) -> str:
        return datasets.add_dataset(call.store, call.project, demo_study(), also=also, **body.model_dump())

    arguments = "dataset", changes.as_sent(body), make, lambda made: _show(call, made)
    answer = await to_thread.run_sync(creator.create, *arguments, limiter=call.lanes.reading)
    return changes.located(answer, router.prefix)


@router.get("", response_model=Page[Dataset], responses=OR_CSV)
def list_datasets(call: Call, query: Annotated[DatasetQuery, Query()]) -> Response:
    """Newest first."""
    return paging.stored_list(call, listing.DATASETS, query, Dataset, _fields)


@router.get("/{dataset_id}", responses=documented(404))
async def get_dataset(call: Call, dataset_id: str, wait: Wait = 0) -> Dataset:
    return await look_and_wait(call, dataset_id, wait, _show, lambda dataset: dataset.status == "processing")


@router.delete("/{dataset_id}", status_code=204, responses=changes.DELETE_ERRORS)
def delete_dataset(call: Call, dataset_id: str) -> None:
    """Refused while an experiment uses it."""
    changes.delete(call, "dataset", datasets.delete_dataset, dataset_id)


@router.get("/{dataset_id}/samples", response_model=Page[DatasetSample], responses=OR_CSV | _WHEN_READY)
def list_dataset_samples(call: Call, dataset_id: str, query: Annotated[PageQuery, Query()]) -> Response:
    dataset = datasets.load_dataset(call.store, call.project, dataset_id)

    def sample(row: int) -> dict[str, Any]:
        return {"id": dataset.samples[row], "annotations": {name: of[row] for name, of in dataset.annotations.items()}}

    return paging.computed_list("samples", query, DatasetSample, len(dataset.samples), sample)


@router.get("/{dataset_id}/features", response_model=Page[DatasetFeature], responses=OR_CSV | _WHEN_READY)
def list_dataset_features(call: Call, dataset_id: str, query: Annotated[FeatureQuery, Query()]) -> Response:
    dataset = datasets.load_dataset(call.store, call.project, dataset_id)
    names = zip(dataset.features, *(dataset.feature_info.get(key) or dataset.features for key in _NAMES), strict=True)
    wanted = query.search.casefold()
    found = [column for column, own in enumerate(names) if wanted in "\n".join(filter(None, own)).casefold()]

    def feature(position: int) -> dict[str, Any]:
        column = found[position]
        return {"id": dataset.features[column], **{name: of[column] for name, of in dataset.feature_info.items()}}

    return paging.computed_list("features", query, DatasetFeature, len(found), feature)


@router.get("/{dataset_id}/preview", responses=_WHEN_READY)
def get_dataset_preview(call: Call, dataset_id: str) -> Preview:
    """The first few samples and features, to check by eye how the file was read."""
    dataset, first = datasets.load_dataset(call.store, call.project, dataset_id), slice(_PREVIEWED)
    return Preview(
        samples=dataset.samples[first],
        features=dataset.features[first],
        annotations={name: column[first] for name, column in dataset.annotations.items()},
        values=[[defined(value) for value in row] for row in dataset.values[first, first]],
    )


@router.get(
    "/{dataset_id}/matrix", response_class=Response, responses={200: {"content": paging.CSV_CONTENT}} | _WHEN_READY
)
def get_dataset_matrix(call: Call, dataset_id: str, format: Literal["csv"] = "csv") -> Response:
    """The values as read: a row a sample, a column a feature, and an empty cell where one is missing."""
    from panelsift_api.csv_export import matrix_csv

    return paging.csv_response(matrix_csv(datasets.load_dataset(call.store, call.project, dataset_id)), "matrix")


@router.get("/{dataset_id}/audit", responses=_WHEN_READY, name="audit_dataset")
async def audit(call: Call, dataset_id: str, query: Annotated[AuditQuery, Query()]) -> Audit:
    """Looks for faults of study design: replicates, confounding, shifts between cohorts, leaks and outliers."""

    def check() -> Audit:
        columns = query.model_dump(include={"label", "subject", "batch", "cohort"})
        dataset = datasets.load_dataset(call.store, call.project, dataset_id)
        return audit_dataset(dataset, outcome=query.outcome(), **columns)

    return await to_thread.run_sync(check, limiter=call.lanes.reading)
