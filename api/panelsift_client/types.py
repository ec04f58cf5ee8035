"""The shapes of the service's answers. Specs and results differ by kind, and stay plain JSON."""

from typing import Any, Literal, TypedDict

Json = dict[str, Any]
Collection = Literal["datasets", "experiments", "models", "gene-sets", "webhooks"]


class Finding(TypedDict):
    code: str
    message: str


class Resource(TypedDict):
    id: str
    name: str | None
    external_id: str | None
    created_at: str


class Dataset(Resource):
    status: Literal["processing", "ready", "failed"]
    error: str | None
    error_field: str | None
    file_sha256: str | None
    source: Json | None
    format: str | None
    sha256: str | None
    n_samples: int | None
    n_features: int | None
    missing_fraction: float | None
    annotations: dict[str, Json]
    details: Json
    warnings: list[Finding]


class Progress(TypedDict):
    fraction: float
    eta_seconds: float | None


class Experiment(Resource):
    kind: str
    status: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    progress: Progress
    spec: Json
    error: str | None
    error_field: str | None
    warnings: list[Finding]
    started_at: str | None
    finished_at: str | None


class Estimate(TypedDict):
    spec: Json
    n_fits: int
    estimated_seconds: float
    warnings: list[Finding]


class Panel(TypedDict):
    rank: int
    features: list[str]
    score: float
    cv_auc: float | None
    validation_auc: float | None


class Model(Resource):
    experiment_id: str
    parent_model_id: str | None
    classes: list[str]
    features: list[str]
    positive: str | None
    input_features: list[str]
    threshold: float | None
    sha256: str


class Webhook(TypedDict):
    id: str
    url: str
    events: list[str]
    secret: str


Prediction = TypedDict(
    "Prediction",
    {
        "id": str,
        "class": str | None,
        "score": float | None,
        "probabilities": dict[str, float],
        "warnings": list[Finding],
    },
)
