"""What a slot computes: a task, or a shard or the combine step of an experiment or an upload."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any, Self

from sqlalchemy import Connection, Row

from panelsift.base.arrays import Arrays
from panelsift.experiments.engine import combine_shards, parse_spec, run_shard
from panelsift.experiments.kind import Inputs, Plan
from panelsift.readers.ingest import Upload, combine_ingest, run_ingest
from panelsift_store import claims
from panelsift_store.blobs import load_arrays
from panelsift_store.datasets import dataset_bytes, load_dataset, pack_dataset, staged_dataset
from panelsift_store.experiments import get_experiment
from panelsift_store.inputs import load_inputs
from panelsift_store.jobs import TASK, UPLOAD, add_job
from panelsift_store.packing import Packed
from panelsift_store.reports import DRAWN_ON_REQUEST_BYTES, report_job_id
from panelsift_store.results import staged_outcome
from panelsift_store.store import Store
from panelsift_store.task_kinds import StoreReport, parse_task
from panelsift_store.uploads import UploadPlan
from panelsift_worker.spool import Spool

# Stores a job's result, in the transaction that ends the job.
Keep = Callable[[Connection], None]
_REPORT_WANTED_SECONDS = 24 * 3600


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

    @contextmanager
    def combine(self, outputs: Iterable[Arrays]) -> Iterator[Keep]:
        store, project_id, experiment_id = self.store, self.job.project_id, self.job.id
        outcome = combine_shards(self.plan, self.inputs, outputs)
        data_bytes = dataset_bytes(store, project_id, get_experiment(store, project_id, experiment_id).dataset_id)
        with staged_outcome(store, project_id, experiment_id, outcome) as keep_outcome:

            def keep(connection: Connection) -> None:
                keep_outcome(connection)
                if data_bytes > DRAWN_ON_REQUEST_BYTES:  # it is best drawn now, while the dataset is loaded
                    columns = StoreReport(experiment_id=experiment_id).job_columns(data_bytes)
                    columns |= {"kind": TASK, "awaited_seconds": _REPORT_WANTED_SECONDS}
                    add_job(connection, report_job_id(experiment_id), project_id, **columns)

            yield keep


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

    def combine(self, outputs: Iterable[Arrays]) -> AbstractContextManager[Keep]:
        return staged_dataset(self.store, self.job.id, pack_dataset(combine_ingest(self.upload, outputs)))


def perform_task(store: Store, spool: Spool, claim: claims.Claim) -> Packed:
    job = claim.job
    task = parse_task(claims.load_task(store, claim))
    files = [spool.fetch(job.id, blob_id) if blob_id else None for blob_id in (job.file_blob_id, job.sheet_blob_id)]
    return task.perform(store, job.project_id, files)


def open_job(store: Store, spool: Spool, job: Row[Any]) -> ExperimentJob | UploadJob:
    return UploadJob.open(store, spool, job) if job.kind == UPLOAD else ExperimentJob.open(store, job)
