"""A Python client for the panelsift service."""

from panelsift_client.client import Client, resource_path
from panelsift_client.errors import ApiError, ClientError, JobFailedError, UnreachableError
from panelsift_client.types import Dataset, Experiment, Finding, Json, Model, Panel, Prediction, Webhook

__all__ = [
    "ApiError",
    "Client",
    "ClientError",
    "Dataset",
    "Experiment",
    "Finding",
    "JobFailedError",
    "Json",
    "Model",
    "Panel",
    "Prediction",
    "UnreachableError",
    "Webhook",
    "resource_path",
]
