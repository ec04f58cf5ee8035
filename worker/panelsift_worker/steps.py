"""The two sorts of job, an experiment and an upload, behind the two steps that a slot knows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Self

from sqlalchemy import Connection, Row

from panelsift.base.arrays import Arrays
from panelsift.experiments.engine import combine_shards, parse_spec, run_shard
from panelsift.experiments.kind import Inputs, Plan
from panelsift.readers.ingest import Upload, combine_ingest, run_ingest
from panelsift_store.blobs import load_arrays
from panelsift_store.datasets import load_dataset, stage_dataset
from panelsift_store.experiments import get_experiment
from panelsift_store.inputs import load_inputs
from panelsift_store.jobs import UPLOAD
from panelsift_store.results import stage_outcome
from panelsift_store.store import Store
from panelsift_store.uploads import UploadPlan
from panelsift_worker.spool import Spool


@dataclass(frozen=True)
class ExperimentJob:
    store: Store
    job: Row[Any]
    plan: Plan[Any]
    inputs: Inputs

    @classmethod
    def open(cls, store: Store, job: Row[Any]) -> Self:
        def load() -> tuple[Self, int]:
            spec = parse_spec(get_experiment(store, job.project_id, job.id).spec)
            inputs, arrays = load_inputs(store, job.project_id, spec), load_arrays(store.database, job.plan_blob_id)
            size = inputs.dataset.values.nbytes + sum(array.nbytes for array in arrays.values())
            return cls(store, job, Plan.from_arrays(spec, arrays), inputs), size

        return store.cache.get(job.plan_blob_id, load)

    def run(self, number: int) -> Arrays:
        return run_shard(self.plan, self.inputs, number)

    def combine(self, outputs: Iterable[Arrays]) -> Callable[[Connection], None]:
        outcome = combine_shards(self.plan, self.inputs, outputs)
        return stage_outcome(self.store, self.job.project_id, self.job.id, outcome)


@dataclass(frozen=True)
class UploadJob:
    store: Store
    job: Row[Any]
    plan: UploadPlan
    upload: Upload

    @classmethod
    def open(cls, store: Store, spool: Spool, job: Row[Any]) -> Self:
        plan = store.load(job.plan_blob_id, UploadPlan.from_arrays)
        reference_id = plan.options.reference_dataset_id
        upload = Upload(
            path=spool.fetch(job.id, job.file_blob_id),
            filename=plan.filename,
            sheet_path=spool.fetch(job.id, job.sheet_blob_id) if job.sheet_blob_id else None,
            sheet_filename=plan.sheet_filename,
            options=plan.options,
            reference=load_dataset(store, job.project_id, reference_id) if reference_id else None,
        )
        return cls(store, job, plan, upload)

    def run(self, number: int) -> Arrays:
        return run_ingest(self.upload, self.plan.shards[number])

    def combine(self, outputs: Iterable[Arrays]) -> Callable[[Connection], None]:
        return stage_dataset(self.store, self.job.id, combine_ingest(self.upload, outputs))


def open_job(store: Store, spool: Spool, job: Row[Any]) -> ExperimentJob | UploadJob:
    return UploadJob.open(store, spool, job) if job.kind == UPLOAD else ExperimentJob.open(store, job)
