"""Drives the job protocol one step at a time, in this process."""

from contextlib import ExitStack

from sqlalchemy import func, select

from panelsift.simulation import simulate_study
from panelsift_store import blobs, claims, tables
from panelsift_store.columns import new_id
from panelsift_store.datasets import add_dataset, pack_dataset
from panelsift_store.experiments import get_experiment, submit_experiment
from panelsift_store.results import load_result
from panelsift_store.task_kinds import PlanExperiment
from panelsift_worker.slot import Slot
from panelsift_worker.spool import Spool
from panelsift_worker.steps import open_job


class Lab:
    """Two projects, "a" and "b", each with a dataset."""

    def __init__(self, store, folder):
        self.store, self.folder, self.spool = store, folder, Spool(store, folder)
        self.open_blobs = ExitStack()
        self.write(tables.projects.insert().values([{"id": "a"}, {"id": "b"}]))
        self.study = simulate_study(n_features=12)
        self.dataset_ids = {project: add_dataset(store, project, pack_dataset(self.study)) for project in "ab"}

    def write(self, statement):
        with self.store.database.write() as connection:
            connection.execute(statement)

    def rows(self, table):
        with self.store.database.read() as connection:
            return connection.execute(table.select().order_by(*table.primary_key)).all()

    def spec(self, project="a", **fields):
        return {"kind": "toy", "dataset_id": self.dataset_ids[project], **fields}

    def plan(self, project="a", **fields):
        return PlanExperiment(spec=self.spec(project, **fields)).perform(self.store, project, ())

    def accept(self, plan, project="a", experiment_id=None, **fields):
        experiment_id = experiment_id or new_id("exp")
        submit_experiment(self.store, project, experiment_id, self.spec(project, **fields), plan)
        return experiment_id

    def submit(self, project="a", **fields):
        return self.accept(self.plan(project, **fields), project, **fields)

    def experiment(self, experiment_id, project="a"):
        return get_experiment(self.store, project, experiment_id)

    def result(self, experiment_id, project="a"):
        return load_result(self.store, project, experiment_id)

    def claim(self, job_id, slot_id="slot"):
        [job] = [job for job in claims.waiting_jobs(self.store) if job.id == job_id]
        return claims.claim_shard(self.store, job, slot_id)

    def compute(self, claim):
        """Gives the step that would record the outcome."""
        store, job = self.store, open_job(self.store, self.spool, claim.job)
        if claim.combines:
            keep = self.open_blobs.enter_context(
                job.combine(blobs.load_each(store.database, claims.output_blob_ids(store, claim)))
            )
            return lambda: claims.finish_job(store, claim, keep)
        output = blobs.stage_arrays(store.database, job.run(claim.number))
        return lambda: claims.finish_shard(store, claim, output, seconds=0.25)

    def work(self, slot_id="slot"):
        Slot(self.store, slot_id, self.spool).work()

    def expire_leases(self):
        self.write(tables.shards.update().values(expires=0))

    def count_blobs(self):
        """After the sweeper has had its turn."""
        while blobs.delete_loose(self.store.database):
            pass
        with self.store.database.read() as connection:
            return connection.scalar(select(func.count(tables.chunks.c.blob_id.distinct())))
