"""Everything that loads data for a request. Each runs alike in the API, if its data are small, and on a worker."""

import json
from collections.abc import Iterable, Mapping
from typing import IO, Any, ClassVar, Literal

from pydantic import ValidationError

from panelsift.audit import audit_dataset
from panelsift.audit.merge import merge_datasets
from panelsift.base.errors import InputError, LimitError
from panelsift.experiments import engine
from panelsift.outcomes import AnyOutcomeSpec
from panelsift.prediction import Prediction, predict_dataset
from panelsift.readers import limits
from panelsift.readers.gene_sets import read_gene_sets
from panelsift.readers.ingest import Upload, read_upload
from panelsift.readers.options import UploadOptions
from panelsift_store import datasets, reports
from panelsift_store.experiments import get_experiment, pack_plan
from panelsift_store.gene_sets import pack_gene_sets
from panelsift_store.inputs import input_bytes, load_inputs
from panelsift_store.jobs import check_cost, check_memory
from panelsift_store.models import load_model, pack_model
from panelsift_store.packing import Packed
from panelsift_store.results import (
    count_reported_models,
    load_reported_models,
    load_result,
    load_table,
    require_success,
)
from panelsift_store.store import Store
from panelsift_store.tasks import Files, Task


def pack_rows(summary: dict[str, Any], rows: Iterable[Mapping[str, Any]]) -> Packed:
    """A line of JSON a row, which can be passed on without holding them all."""

    def write(stream: IO[bytes]) -> None:
        for row in rows:
            stream.write(json.dumps(row, separators=(",", ":")).encode() + b"\n")

    return Packed(summary, write)


def pack_predictions(model_sha256: str, predictions: Iterable[Prediction]) -> Packed:
    return pack_rows({"model_sha256": model_sha256}, (one.model_dump(mode="json") for one in predictions))


class PlanExperiment(Task):
    is_light: ClassVar[bool] = True

    spec: dict[str, Any]

    def data_bytes(self, store: Store, project_id: str) -> int:
        return input_bytes(store, project_id, self.spec)

    def perform(self, store: Store, project_id: str, files: Files) -> Packed:
        try:
            spec = engine.parse_spec(self.spec)
        except ValidationError as error:  # the version that accepted it had found it valid
            raise InputError(
                f"The service was upgraded before this job had finished, and now refuses its spec: {error}"
            ) from error
        plan = engine.plan_experiment(spec, load_inputs(store, project_id, spec))
        check_cost(store.settings, plan.cpu_seconds)
        check_memory(store.settings, plan.memory_bytes)
        return pack_plan(plan, self.data_bytes(store, project_id))


class _DatasetTask(Task):
    dataset_id: str

    def data_bytes(self, store: Store, project_id: str) -> int:
        return datasets.dataset_bytes(store, project_id, self.dataset_id)


class AuditDataset(_DatasetTask):
    columns: dict[str, Any]
    outcome: AnyOutcomeSpec | None

    def perform(self, store: Store, project_id: str, files: Files) -> Packed:
        dataset = datasets.load_dataset(store, project_id, self.dataset_id)
        audit = audit_dataset(dataset, outcome=self.outcome, **self.columns)
        return Packed({}, lambda stream: stream.write(audit.model_dump_json().encode()))


class PredictDataset(_DatasetTask):
    is_light: ClassVar[bool] = True

    model_id: str

    def data_bytes(self, store: Store, project_id: str) -> int:
        load_model(store, project_id, self.model_id)
        return super().data_bytes(store, project_id)

    def perform(self, store: Store, project_id: str, files: Files) -> Packed:
        model = load_model(store, project_id, self.model_id)
        dataset = datasets.load_dataset(store, project_id, self.dataset_id)
        return pack_predictions(model.sha256, predict_dataset(model, dataset))


class ListDataset(Task):
    """Samples or features with what is known of them, which is stored apart from the values."""

    is_light: ClassVar[bool] = True

    dataset_id: str
    axis: Literal["samples", "features"]
    start: int = 0
    stop: int | None = None
    # Part of a feature's id, gene or accession.
    search: str = ""

    def data_bytes(self, store: Store, project_id: str) -> int:
        return datasets.header_bytes(store, project_id, self.dataset_id)

    def perform(self, store: Store, project_id: str, files: Files) -> Packed:
        header = datasets.load_header(store, project_id, self.dataset_id)
        ids, known = header[self.axis], header["annotations" if self.axis == "samples" else "feature_info"]
        found: range | list[int] = range(len(ids))
        if wanted := self.search.casefold():
            names = zip(ids, *(known[key] for key in ("gene", "accession") if key in known), strict=True)
            found = [place for place, own in enumerate(names) if wanted in "\n".join(filter(None, own)).casefold()]

        def row(place: int) -> dict[str, Any]:
            cells = {name: column[place] for name, column in known.items()}
            return {"id": ids[place], **({"annotations": cells} if self.axis == "samples" else cells)}

        return pack_rows({"total": len(found)}, map(row, found[self.start : self.stop]))


class MergeDatasets(Task):
    # Each cohort's name and dataset id, in order.
    cohorts: list[tuple[str, str]]

    def data_bytes(self, store: Store, project_id: str) -> int:
        rows = [datasets.get_ready_dataset(store, project_id, dataset_id) for _, dataset_id in self.cohorts]
        self._check_shape(sum(row.summary["n_samples"] for row in rows), 1)
        return sum(datasets.dataset_bytes(store, project_id, dataset_id) for _, dataset_id in self.cohorts)

    def perform(self, store: Store, project_id: str, files: Files) -> Packed:
        headers = [datasets.load_header(store, project_id, dataset_id) for _, dataset_id in self.cohorts]
        if headers:
            common = set(headers[0]["features"]).intersection(*(header["features"] for header in headers))
            self._check_shape(sum(len(header["samples"]) for header in headers), len(common))
        cohorts = {name: datasets.load_dataset(store, project_id, dataset_id) for name, dataset_id in self.cohorts}
        return datasets.pack_dataset(merge_datasets(cohorts))

    @staticmethod
    def _check_shape(n_samples: int, n_features: int) -> None:
        try:
            limits.check_shape("The merged dataset", n_samples, n_features)
        except LimitError as error:
            raise LimitError(str(error), field="cohorts") from None


class LockModel(Task):
    experiment_id: str
    rank: int | None
    cell: int | None
    baseline: str | None

    def data_bytes(self, store: Store, project_id: str) -> int:
        experiment = require_success(store, project_id, self.experiment_id)
        if self.baseline is None and (self.rank or 1) <= count_reported_models(store, self.experiment_id):
            return 0
        return datasets.dataset_bytes(store, project_id, experiment.dataset_id)

    def perform(self, store: Store, project_id: str, files: Files) -> Packed:
        result = engine.parse_result(load_result(store, project_id, self.experiment_id))
        experiment = get_experiment(store, project_id, self.experiment_id)
        panels = load_reported_models(store, project_id, self.experiment_id)
        model = engine.lock(
            engine.parse_spec(experiment.spec),
            result,
            panels,
            lambda: datasets.load_dataset(store, project_id, experiment.dataset_id),
            lambda: load_table(store, project_id, experiment.id, "panels"),
            rank=self.rank,
            cell=self.cell,
            baseline=self.baseline,
        )
        is_first_panel = panels and self.baseline is None and model.parent_sha256 is None
        choice = {"rank": self.rank or (1 if is_first_panel else None), "cell": self.cell, "baseline": self.baseline}
        return pack_model(model, choice, experiment.model_id if model.parent_sha256 else None)


class StoreReport(Task):
    experiment_id: str

    def data_bytes(self, store: Store, project_id: str) -> int:
        experiment = require_success(store, project_id, self.experiment_id)
        return datasets.dataset_bytes(store, project_id, experiment.dataset_id)

    def perform(self, store: Store, project_id: str, files: Files) -> Packed:
        reports.store_report(store, project_id, self.experiment_id)
        return Packed({})


class ReadUpload(Task):
    """A file that is read while its request waits. A larger one is a job of its own, in `uploads`."""

    filename: str
    sheet_filename: str | None
    options: UploadOptions
    file_bytes: int

    def data_bytes(self, store: Store, project_id: str) -> int:
        reference_id = self.options.reference_dataset_id
        return self.file_bytes + (datasets.dataset_bytes(store, project_id, reference_id) if reference_id else 0)

    def perform(self, store: Store, project_id: str, files: Files) -> Packed:
        path, sheet_path = files
        assert path is not None
        reference_id = self.options.reference_dataset_id
        reference = datasets.load_dataset(store, project_id, reference_id) if reference_id else None
        upload = Upload(path, self.filename, sheet_path, self.sheet_filename, self.options, reference)
        return datasets.pack_dataset(read_upload(upload))


class ReadGeneSets(Task):
    file_bytes: int

    def data_bytes(self, store: Store, project_id: str) -> int:
        return self.file_bytes

    def perform(self, store: Store, project_id: str, files: Files) -> Packed:
        gmt, id_map = files
        assert gmt is not None
        return pack_gene_sets(read_gene_sets(gmt.read_bytes(), id_map.read_bytes() if id_map else None))


_ALL = PlanExperiment, AuditDataset, PredictDataset, ListDataset, MergeDatasets, LockModel, StoreReport
_BY_NAME: dict[str, type[Task]] = {kind.__name__: kind for kind in (*_ALL, ReadUpload, ReadGeneSets)}


def parse_task(stored: Mapping[str, Any]) -> Task:
    return _BY_NAME[stored["name"]].model_validate(stored["fields"])
