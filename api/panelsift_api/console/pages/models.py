"""Locked models, their assay sheets, and scoring new samples."""

from collections import Counter

from fastapi import APIRouter, Response

from panelsift_api.console.pages.datasets import upload_options
from panelsift_api.console.visit import Visiting

router = APIRouter(prefix="/models")

_SCORES_SHOWN = 500


@router.get("")
async def console_models(visit: Visiting) -> Response:
    return await visit.show("models.html", models=await visit.listed("models"))


@router.get("/{model_id}")
async def console_model(visit: Visiting, model_id: str, dataset_id: str = "") -> Response:
    model = await visit.get("models", model_id)
    return await visit.show(
        "model.html",
        model=model,
        experiment=await visit.get_if_there("experiments", model["experiment_id"]),
        dataset=await visit.get("datasets", dataset_id) if dataset_id else None,
        datasets=await visit.choices("datasets", status="ready"),
        options=await upload_options(visit),
    )


@router.post("/{model_id}")
async def console_scores(visit: Visiting, model_id: str, dataset_id: str) -> Response:
    predictions = (await visit.post("models", model_id, "predictions", dataset_id=dataset_id))["items"]
    return await visit.show(
        "scores.html",
        model=await visit.get("models", model_id),
        dataset_id=dataset_id,
        total=len(predictions),
        calls=Counter(prediction.get("class") for prediction in predictions),
        n_warned=sum(bool(prediction["warnings"]) for prediction in predictions),
        predictions=predictions[:_SCORES_SHOWN],
    )


@router.get("/{model_id}/sheet")
async def console_assay_sheet(visit: Visiting, model_id: str) -> Response:
    model = await visit.get("models", model_id)
    experiment = await visit.get_if_there("experiments", model["experiment_id"])
    return await visit.show("assay_sheet.html", model=model, experiment=experiment)
