"""Locking a model, and scoring new samples with it."""

from typing import Annotated, Any, Self

from anyio import to_thread
from fastapi import Query, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field, model_validator
from sqlalchemy import Row

from panelsift.base.schema import Schema
from panelsift.models.model import Model
from panelsift.prediction import Prediction, Sample, predict_samples
from panelsift_api import changes, paging
from panelsift_api.access import OPEN_TO_READ_KEYS, Call, Context, keyed_router
from panelsift_api.changes import Creating
from panelsift_api.delegating import perform
from panelsift_api.paging import OR_CSV, Page
from panelsift_api.problems import documented
from panelsift_store import listing, models
from panelsift_store.database import Callback
from panelsift_store.packing import Packed
from panelsift_store.task_kinds import LockModel, PredictDataset, pack_predictions

router = keyed_router("/v1/models", "models")

# Up to this many samples are scored without waiting in the lane of large jobs.
_FEW_SAMPLES = 100
_SAMPLES_AT_ONCE = 2000


class LockedModel(paging.Named):
    experiment_id: str
    parent_model_id: str | None = Field(description="The model that this one is an update of")
    rank: int | None
    cell: int | None
    baseline: str | None = None
    outcome: str | None = Field(None, description="`survival` or `continuous`; `classes` or null for classes")
    classes: list[str] = Field(description="With two classes, a higher score means the second")
    positive: str | None = Field(description="The second of two classes, if `label.positive` named it")
    features: list[str]
    input_features: list[str] = Field(description="What a sample must supply: every feature, if it is normalised")
    covariates: list[str] | None = Field(None, description="Those of `features` that are no part of the panel")
    categories: dict[str, list[str]] | None = Field(None, description="The levels of each input that is text")
    threshold: float | None
    sha256: str


class LockRequest(paging.Naming):
    model_config = ConfigDict(json_schema_extra={"examples": [{"experiment_id": "exp_...", "rank": 1}]})

    experiment_id: str
    rank: int | None = Field(
        None, ge=1, description="Any stored panel of a search. A reported one is locked exactly as it was tested"
    )
    cell: int | None = Field(None, ge=0, description="A cell of a cross-validation, refitted on all samples")
    baseline: str | None = Field(None, max_length=200, description="One of a search's `baselines`, such as `lasso`")


class PredictionRequest(Schema):
    model_config = ConfigDict(json_schema_extra={"examples": [{"samples": [{"id": "S1", "values": {"C4BPA": 21.3}}]}]})

    samples: list[Sample] | None = Field(None, min_length=1, fail_fast=True)
    dataset_id: str | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.samples is None) == (self.dataset_id is None):
            raise ValueError("Give either `samples` or `dataset_id`")
        return self


class Predictions(BaseModel):
    items: list[Prediction]
    model_sha256: str


class ModelQuery(paging.NamedQuery):
    parent_model_id: str | None = None
    experiment_id: str | None = None


def _fields(row: Row[Any]) -> dict[str, Any]:
    return row._asdict() | row.summary


def _show(call: Context, model_id: str) -> LockedModel:
    return LockedModel(**_fields(listing.get_row(call.store, listing.MODELS, call.project, model_id)))


async def _lock(call: Context, body: LockRequest, callback: Callback) -> str:
    model = await perform(call, LockModel(**body.model_dump(include=set(LockModel.model_fields))))
    columns = body.model_dump(include={"experiment_id", "name", "external_id"})
    return await to_thread.run_sync(
        lambda: models.add_model(call.store, call.project, model, callback=callback, **columns)
    )


def _score(call: Context, model_id: str, samples: list[Sample]) -> Packed:
    model = models.load_model(call.store, call.project, model_id)
    batches = (samples[start : start + _SAMPLES_AT_ONCE] for start in range(0, len(samples), _SAMPLES_AT_ONCE))
    return pack_predictions(model.sha256, (one for batch in batches for one in predict_samples(model, batch)))


def _answer(call: Context, model_id: str, predictions: Packed, format: paging.Format) -> Response:
    rows = predictions.spool(call.store.database)
    changes.write_even_if_full(lambda: _record_prediction(call, model_id))
    return paging.spooled_list("predictions", format, Prediction, rows, **predictions.summary)


def _record_prediction(call: Context, model_id: str) -> None:
    with call.store.database.write(durable=False) as connection:
        call.record("model.predict")(connection, model_id)


@router.post("", status_code=201, response_model=LockedModel, responses=changes.CREATE_ERRORS)
async def lock_model(call: Call, creator: Creating, body: LockRequest) -> Response:
    """Freezes the preprocessing, weights and threshold of a panel, baseline, cell, cascade or update, for good."""
    answer = await creator.create("model", changes.as_sent(body), lambda callback: _lock(call, body, callback), _show)
    return changes.located(answer, router.prefix)


@router.get("", response_model=Page[LockedModel], responses=OR_CSV)
def list_models(call: Call, query: Annotated[ModelQuery, Query()]) -> Response:
    """Newest first."""
    return paging.stored_list(call, listing.MODELS, query, LockedModel, _fields)


@router.get("/{model_id}", responses=documented(404))
def get_model(call: Call, model_id: str) -> LockedModel:
    return _show(call, model_id)


@router.delete("/{model_id}", status_code=204, responses=changes.DELETE_ERRORS)
def delete_model(call: Call, model_id: str) -> None:
    """Refused while an evaluation or an update refers to it."""
    changes.delete(call, "model", models.delete_model, model_id)


@router.get("/{model_id}/export", response_model=Model, responses=documented(404))
def export_model(call: Call, model_id: str) -> Response:
    """The whole model as versioned JSON, with test vectors. The library scores from it without the service."""
    return JSONResponse(models.load_model(call.store, call.project, model_id).model_dump(mode="json"))


@router.post(
    "/{model_id}/predictions",
    response_model=Predictions,
    responses=OR_CSV | documented(404, 409, 413, 415),
    openapi_extra=OPEN_TO_READ_KEYS,
)
async def predict(call: Call, model_id: str, body: PredictionRequest, format: paging.Format = "json") -> Response:
    """Each sample is scored on its own. An absent input feature is refused; `null` means measured and not detected."""
    if body.dataset_id is not None:
        predictions = await perform(call, PredictDataset(model_id=model_id, dataset_id=body.dataset_id))
        return await to_thread.run_sync(_answer, call, model_id, predictions, format)
    samples = body.samples or []
    lane = None if len(samples) <= _FEW_SAMPLES else call.lanes.reading
    return await to_thread.run_sync(
        lambda: _answer(call, model_id, _score(call, model_id, samples), format), limiter=lane
    )
