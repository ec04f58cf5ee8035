"""One method for each thing that the service does."""

import hashlib
import json
import math
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import IO, Any, Self
from urllib.parse import quote

import httpx

from panelsift_client.errors import ClientError, JobFailedError, UnreachableError
from panelsift_client.progress import progress_bar
from panelsift_client.transport import Transport
from panelsift_client.types import (
    Collection,
    Dataset,
    Estimate,
    Experiment,
    Json,
    Model,
    Panel,
    Prediction,
    Resource,
    Webhook,
)

File = str | os.PathLike[str]
_LONG_POLL_SECONDS = 30.0


class Client:
    """`url` and `api_key` default to PANELSIFT_URL and PANELSIFT_API_KEY.

    A request is repeated, with back-off, when the network fails or the service is busy. Methods that create
    something make up an `idempotency_key` for their own retries; pass yours to cover a restart of your program too.
    """

    def __init__(
        self, url: str | None = None, api_key: str | None = None, *, timeout: float = 300, retries: int = 5
    ) -> None:
        api_key = api_key or os.environ.get("PANELSIFT_API_KEY")
        if not api_key:
            raise ClientError("No API key. Set PANELSIFT_API_KEY to one made by `panelsift keys create`.")
        url = url or os.environ.get("PANELSIFT_URL") or "http://127.0.0.1:8000"
        self._transport = Transport(url, api_key.strip(), timeout, retries)
        self._poll_seconds = min(_LONG_POLL_SECONDS, timeout / 2)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()

    def upload(
        self, file: File, samples: File | None = None, *, idempotency_key: str | None = None, **options: Any
    ) -> Dataset:
        """Upload a table or an export, with an optional sample sheet, and wait until it has been read."""
        return self.wait_until_read(self.start_upload(file, samples, options, idempotency_key=idempotency_key))

    def start_upload(
        self, file: File, samples: File | None, options: Mapping[str, Any], *, idempotency_key: str | None = None
    ) -> Dataset:
        """The first half of `upload`. The dataset may still be `processing`."""
        files = {"file": file, "samples": samples}
        return self._post_files("/v1/datasets", files, {"options": json.dumps(dict(options))}, idempotency_key)

    def find_upload(self, file: File, samples: File | None, options: Mapping[str, Any]) -> Iterator[Dataset]:
        """The ready datasets, newest first, that this version of the service read from the same bytes and options."""
        naming = {name: options[name] for name in ("name", "external_id") if name in options}
        source = {
            "samples_sha256": None if samples is None else _sha256(samples),
            "options": {name: value for name, value in options.items() if name not in naming},
            "version": self._transport.json("GET", "/healthz")["version"],
        }
        for brief in self.items("/v1/datasets", file_sha256=_sha256(file), status="ready", brief=True):
            if all(brief[name] == value for name, value in {"source": source, **naming}.items()):
                yield self.dataset(brief["id"])

    def wait_until_read(self, dataset: Dataset) -> Dataset:
        """Raises JobFailedError if it cannot be read."""
        while dataset["status"] == "processing":
            dataset = self.dataset(dataset["id"], wait=self._poll_seconds)
        if dataset["status"] == "failed":
            raise JobFailedError("Dataset", dataset)
        return dataset

    def merge(self, cohorts: Mapping[str, str], *, idempotency_key: str | None = None, **names: str) -> Dataset:
        """Join datasets, given by cohort name, on their common features."""
        body = {"cohorts": dict(cohorts), **names}
        return self.wait_until_read(self._transport.create("/v1/datasets/merge", idempotency_key, json=body))

    def upload_gene_sets(
        self, file: File, id_map: File | None = None, *, idempotency_key: str | None = None, **names: str
    ) -> Resource:
        return self._post_files("/v1/gene-sets", {"file": file, "id_map": id_map}, names, idempotency_key)

    def dataset(self, dataset_id: str, *, wait: float = 0) -> Dataset:
        return self._transport.json("GET", resource_path("datasets", dataset_id), params={"wait": wait})

    def datasets(self, **filters: Any) -> Iterator[Dataset]:
        return self.items("/v1/datasets", **filters)

    def audit(self, dataset_id: str, **columns: str) -> Json:
        """Look for faults of design. `columns` are such as `label`, `subject`, `batch` and `cohort`."""
        return self._transport.json("GET", resource_path("datasets", dataset_id, "audit"), params=columns)

    def dry_run(self, spec: Mapping[str, Any]) -> Estimate:
        """Check a spec and learn its cost, starting nothing."""
        return self._transport.json("POST", "/v1/experiments", params={"dry_run": True}, json=dict(spec))

    def submit(self, spec: Mapping[str, Any], *, idempotency_key: str | None = None) -> Experiment:
        return self._transport.create("/v1/experiments", idempotency_key, json=dict(spec))

    def experiment(self, experiment_id: str, *, wait: float = 0) -> Experiment:
        return self._transport.json("GET", resource_path("experiments", experiment_id), params={"wait": wait})

    def experiments(self, **filters: Any) -> Iterator[Experiment]:
        return self.items("/v1/experiments", **filters)

    def wait(self, experiment_id: str, *, progress: bool = False, timeout: float = float("inf")) -> Experiment:
        """Return once the experiment has succeeded. Raises JobFailedError or TimeoutError otherwise."""
        deadline = time.monotonic() + timeout
        with ExitStack() as stack:
            show = stack.enter_context(progress_bar()) if progress else lambda _: None
            while True:
                left = max(0.0, deadline - time.monotonic())
                experiment = self.experiment(experiment_id, wait=min(0.5 if progress else self._poll_seconds, left))
                show(experiment)
                if experiment["status"] == "succeeded":
                    return experiment
                if experiment["status"] not in ("queued", "running"):
                    raise JobFailedError("Experiment", experiment)
                if time.monotonic() >= deadline:
                    raise TimeoutError(f"Experiment {experiment_id} is still {experiment['status']}.")

    def result(self, experiment_id: str) -> Json:
        return self._transport.json("GET", resource_path("experiments", experiment_id, "result"))

    def run(self, spec: Mapping[str, Any], *, progress: bool = False, idempotency_key: str | None = None) -> Json:
        """Submit, wait, and return the result."""
        experiment = self.submit(spec, idempotency_key=idempotency_key)
        return self.result(self.wait(experiment["id"], progress=progress)["id"])

    def cancel(self, experiment_id: str) -> Experiment:
        return self._transport.json("POST", resource_path("experiments", experiment_id, "cancel"))

    def panels(
        self,
        experiment_id: str,
        *,
        contains: Sequence[str] = (),
        excludes: Sequence[str] = (),
        min_score: float | None = None,
        size: int | None = None,
    ) -> Iterator[Panel]:
        """The ranked panels, best first."""
        path = resource_path("experiments", experiment_id, "panels")
        return self.items(path, contains=contains, excludes=excludes, min_score=min_score, size=size)

    def scores(self, experiment_id: str) -> Iterator[Json]:
        """The held-out predictions behind the estimate, a row a sample and repeat."""
        return self.items(resource_path("experiments", experiment_id, "scores"))

    def lock(
        self,
        experiment_id: str,
        *,
        rank: int | None = None,
        cell: int | None = None,
        baseline: str | None = None,
        idempotency_key: str | None = None,
        **names: str | None,
    ) -> Model:
        """Lock a search's panel by `rank`, its `baseline`, a cross-validation's `cell`, a cascade or an update."""
        body = {"experiment_id": experiment_id, "rank": rank, "cell": cell, "baseline": baseline, **names}
        # To an idempotency key, a null makes another request than a field left out.
        given = {name: value for name, value in body.items() if value is not None}
        return self._transport.create("/v1/models", idempotency_key, json=given)

    def model(self, model_id: str) -> Model:
        return self._transport.json("GET", resource_path("models", model_id))

    def models(self, **filters: Any) -> Iterator[Model]:
        return self.items("/v1/models", **filters)

    def save_assay_sheet(self, model_id: str, target: File | IO[bytes]) -> None:
        """One HTML page from which a lab can take the model over."""
        self.download(resource_path("models", model_id, "report"), target)

    def predict(self, model_id: str, samples: Mapping[str, Mapping[str, float | str | None]]) -> list[Prediction]:
        """Score samples, given as {sample id: {feature: value}}. None or NaN means measured and not detected."""
        body = {"samples": [{"id": sample, "values": _plain(values)} for sample, values in samples.items()]}
        return self._transport.json("POST", resource_path("models", model_id, "predictions"), json=body)["items"]

    def predict_dataset(self, model_id: str, dataset_id: str) -> list[Prediction]:
        path = resource_path("models", model_id, "predictions")
        return self._transport.json("POST", path, json={"dataset_id": dataset_id})["items"]

    def create_webhook(self, url: str, events: Sequence[str], *, idempotency_key: str | None = None) -> Webhook:
        return self._transport.create("/v1/webhooks", idempotency_key, json={"url": url, "events": list(events)})

    def delete(self, collection: Collection, resource_id: str) -> None:
        self._transport.send("DELETE", resource_path(collection, resource_id))

    def items(self, path: str, **filters: Any) -> Iterator[Any]:
        """Every item of any list, fetched a page at a time."""
        params = {"limit": 1000, **filters}
        while True:
            page = self._transport.json("GET", path, params=params)
            yield from page["items"]
            if page["next_cursor"] is None:
                return
            params["cursor"] = page["next_cursor"]

    def download(self, path: str, target: File | IO[bytes], *, body: Json | None = None, **params: Any) -> None:
        """Stream any answer, such as a report or a list with format="csv", into a file. A `body` is posted."""
        method = "GET" if body is None else "POST"
        with ExitStack() as stack:
            response = stack.enter_context(
                closing(self._transport.send(method, path, stream=True, params=params, json=body))
            )
            stream = stack.enter_context(open(target, "wb")) if isinstance(target, str | os.PathLike) else target
            try:
                stream.writelines(response.iter_bytes())
            except httpx.TransportError as error:
                raise UnreachableError(f"The download of {path} broke off and is incomplete: {error}") from error

    def _post_files(
        self, path: str, files: Mapping[str, File | None], fields: Mapping[str, str], idempotency_key: str | None
    ) -> Any:
        with ExitStack() as stack:
            parts = {
                field: (Path(file).name, stack.enter_context(open(file, "rb")))
                for field, file in files.items()
                if file is not None
            }
            return self._transport.create(path, idempotency_key, files=parts, data=fields)


def _sha256(file: File) -> str:
    with open(file, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _plain(values: Mapping[str, float | str | None]) -> dict[str, float | str | None]:
    """JSON has neither NaN nor NumPy's number types. Text is the level of a covariate."""
    return {
        name: value if value is None or isinstance(value, str) else None if math.isnan(value) else float(value)
        for name, value in values.items()
    }


def resource_path(collection: Collection, resource_id: str, *parts: str) -> str:
    return "/".join(["/v1", collection, quote(resource_id, safe=""), *parts])
