import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from panelsift.base.errors import LimitError
from panelsift_store import claims, sweep, tables
from panelsift_store.capacity import mark_alive, progress
from panelsift_store.claims import LostClaimError
from panelsift_store.datasets import delete_dataset
from panelsift_store.errors import ConflictError, NotFoundError, QueueFullError
from panelsift_store.experiments import cancel_experiment, delete_experiment
from panelsift_store.monitoring import JobMetrics
from panelsift_store.results import load_table
from tests.harness.toy import right_digest


def at_once(*steps):
    barrier = threading.Barrier(len(steps))

    def run(step):
        barrier.wait()
        return step()

    with ThreadPoolExecutor(len(steps)) as threads:
        return list(threads.map(run, steps))


def test_a_job_leaves_its_result_and_nothing_else(lab):
    for n_shards in (0, 1, 7):
        job = lab.submit(shards=n_shards, seed=3)
        with pytest.raises(ConflictError, match="queued"):
            lab.result(job)
        lab.work()
        assert lab.result(job)["digest"] == right_digest(lab.spec(shards=n_shards, seed=3))
        assert load_table(lab.store, "a", job, "splits").columns["repeat"].tolist() == list(range(n_shards))
        assert not lab.rows(tables.shards)
        assert lab.count_blobs() == 3  # two datasets and the table
        delete_experiment(lab.store, "a", job)
        assert lab.count_blobs() == 2


def test_racing_slots_run_each_shard_once(lab):
    jobs = [lab.submit(shards=30, seed=seed) for seed in range(3)]
    at_once(*[lambda name=name: lab.work(name) for name in "wxyz"])
    for seed, job in enumerate(jobs):
        assert lab.result(job)["digest"] == right_digest(lab.spec(shards=30, seed=seed))
    [total] = lab.rows(tables.totals)
    assert (total.jobs, total.shards, total.retries) == (3, 90, 0)


def test_exactly_one_of_simultaneous_finishes_gets_the_combine_step(lab):
    for _ in range(10):
        job = lab.submit(shards=4)
        next_claims = at_once(*[lab.compute(lab.claim(job, name)) for name in "wxyz"])
        assert [claim.number for claim in next_claims if claim] == [4]


def test_a_slot_that_lost_its_lease_can_change_nothing(lab):
    job = lab.submit(shards=1)
    frozen = lab.claim(job, "frozen")
    finish_late = lab.compute(frozen)
    sweep.requeue_expired(lab.store)
    assert not claims.waiting_jobs(lab.store)

    lab.expire_leases()
    sweep.requeue_expired(lab.store)
    successor = lab.claim(job, "successor")
    for late in (
        finish_late,
        lambda: claims.fail_job(lab.store, frozen, LimitError("no")),
        lambda: claims.give_back(lab.store, frozen, "no"),
    ):
        with pytest.raises(LostClaimError):
            late()
    assert lab.experiment(job).n_done == 0

    combine_late = lab.compute(lab.compute(successor)())
    lab.expire_leases()
    sweep.requeue_expired(lab.store)
    lab.work()
    with pytest.raises(LostClaimError):
        combine_late()
    assert lab.result(job)["digest"] == right_digest(lab.spec())
    assert lab.count_blobs() == 3


def test_a_lease_renewed_at_the_last_moment_stands(lab):
    claim = lab.claim(lab.submit())
    lab.expire_leases()
    with lab.store.database.write() as connection:
        claims.renew(connection, claim, 60)
    claims.give_back(lab.store, claim, "lost", only_if_expired=True)
    assert lab.compute(claim)().combines


def test_only_failures_use_up_attempts(lab):
    job = lab.submit(shards=2)
    for _ in range(6):
        claims.give_back(lab.store, lab.claim(job), None)
    for _ in range(5):
        assert lab.experiment(job).status == "running"
        lab.claim(job)
        lab.expire_leases()
        sweep.requeue_expired(lab.store)
    assert lab.experiment(job).status == "failed"
    assert lab.experiment(job).error.startswith("Shard 1 of 2 failed 5 times. The last time, its worker died")


def test_bad_input_fails_at_once_and_other_errors_are_tried_again(lab, tmp_path):
    refused, broken = lab.submit(trouble="refuse", shards=3), lab.submit(trouble="raise")
    flaky = lab.submit(trouble="raise", marker=str(tmp_path / "marker"))
    lab.work()
    assert lab.experiment(refused).error == "Feature 'X' is constant."
    assert "failed 5 times. The last time, it raised ZeroDivisionError" in lab.experiment(broken).error
    assert lab.result(flaky)["digest"] == right_digest(lab.spec())
    assert {job.id: job.n_retries for job in lab.rows(tables.jobs)} == {refused: 0, broken: 5, flaky: 1}


@pytest.mark.parametrize("end", [cancel_experiment, delete_experiment])
def test_cancel_or_delete_racing_with_completion_leaves_one_outcome(lab, end):
    def lose_quietly(step):
        with suppress(LostClaimError, ConflictError):
            step()
            return True

    for _ in range(10):
        job = lab.submit(shards=0)
        finish = lab.compute(lab.claim(job))
        finished, ended = at_once(
            lambda f=finish: lose_quietly(f), lambda j=job: lose_quietly(lambda: end(lab.store, "a", j))
        )
        if end is cancel_experiment:
            assert finished != ended
            assert lab.experiment(job).status == ("succeeded" if finished else "cancelled")
    succeeded = [job.id for job in lab.rows(tables.jobs) if job.status == "succeeded"]
    assert [row.experiment_id for row in lab.rows(tables.results)] == succeeded
    assert lab.count_blobs() == 2 + len(succeeded)
    assert sum(total.jobs for total in lab.rows(tables.totals)) == 10


def test_what_an_experiment_needs_cannot_be_deleted(lab):
    job, plan = lab.submit(), lab.plan()
    with pytest.raises(ConflictError, match=job):
        delete_dataset(lab.store, "a", lab.dataset_ids["a"])
    assert lab.count_blobs() == 3
    delete_experiment(lab.store, "a", job)
    delete_dataset(lab.store, "a", lab.dataset_ids["a"])
    with pytest.raises(NotFoundError):
        lab.accept(plan)
    assert lab.count_blobs() == 1


def test_another_project_sees_nothing(lab):
    job = lab.submit()
    for attempt in (
        lambda: lab.plan("b", dataset_id=lab.dataset_ids["a"]),
        lambda: lab.result(job, "b"),
        lambda: cancel_experiment(lab.store, "b", job),
        lambda: delete_experiment(lab.store, "b", job),
        lambda: delete_dataset(lab.store, "b", lab.dataset_ids["a"]),
    ):
        with pytest.raises(NotFoundError):
            attempt()
    assert lab.experiment(job).status == "queued"


def test_the_queue_cap_is_exact_and_for_each_project(lab):
    def try_submit():
        with suppress(QueueFullError):
            return lab.submit()

    lab.store.settings.max_queued_jobs = 3
    assert len(list(filter(None, at_once(*[try_submit] * 8)))) == len(lab.rows(tables.experiments)) == 3
    lab.submit("b")
    lab.work()
    assert try_submit()
    with pytest.raises(LimitError, match="PANELSIFT_MAX_JOB_CPU_SECONDS"):
        lab.submit(seconds=1e9)


def test_looks_at_a_test_set_are_counted_within_a_project_and_outlive_deletion(lab):
    def look(project, *samples):
        job = lab.submit(project, test_samples=list(samples))
        lab.work()
        result = lab.result(job, project)
        assert lab.experiment(job, project).warnings == result["warnings"]
        delete_experiment(lab.store, project, job)
        return result["test_looks"], [warning["code"] for warning in result["warnings"]]

    assert look("a", "x", "y", "y") == look("a", "z") == look("b", "x") == (1, [])
    assert look("a", "x", "y") == (2, ["test_set_reused"])
    assert look("a", "y", "z") == (4, ["test_set_reused"])
    assert look("a") == (0, [])


def test_looks_that_finish_at_once_see_each_other(lab):
    jobs = [lab.submit(shards=0, test_samples=["x"]) for _ in range(6)]
    at_once(*[lab.compute(lab.claim(job)) for job in jobs])
    assert sorted(lab.result(job)["test_looks"] for job in jobs) == [1, 2, 3, 4, 5, 6]


def test_versions_never_mix_in_one_result(lab):
    job = lab.submit(shards=3)
    lab.compute(lab.claim(job))()
    old_claim = lab.claim(job)
    lab.write(tables.jobs.update().values(version="0.0.1"))
    lab.write(tables.slots.insert().values(id="old", version="0.0.1", expires=1e12))
    with lab.store.database.write() as connection:
        mark_alive(connection, "new", 60)
    lab.work()
    sweep.adopt_stranded(lab.store)
    assert lab.experiment(job).n_done == 1  # it is left to the old worker while that lives

    lab.write(tables.slots.delete().where(tables.slots.c.id == "old"))
    sweep.adopt_stranded(lab.store)
    assert lab.experiment(job).n_done == 0
    assert claims.claim_shard(lab.store, old_claim.job, "old") is None
    with pytest.raises(LostClaimError):
        lab.compute(old_claim)()
    lab.work()
    assert lab.result(job)["digest"] == right_digest(lab.spec(shards=3))
    assert lab.count_blobs() == 3


def test_a_stranded_job_that_this_version_refuses_fails_clearly(lab):
    job = lab.submit()
    lab.write(tables.jobs.update().values(version="0.0.1"))
    lab.write(tables.experiments.update().values(spec=lab.spec(retired_option=1)))
    with lab.store.database.write() as connection:
        mark_alive(connection, "new", 60)
    sweep.adopt_stranded(lab.store)
    lab.work()
    assert "upgraded before this job had finished" in lab.experiment(job).error


def test_progress_and_metrics_follow_the_shards(lab):
    def metric(name):
        return sum(
            one.value for family in JobMetrics(lab.store).collect() for one in family.samples if one.name == name
        )

    job = lab.submit(shards=9)
    lab.compute(lab.claim(job))()
    claims.give_back(lab.store, lab.claim(job), "it broke.")
    lab.claim(job)
    assert progress(lab.experiment(job), n_slots=2).fraction == 0.1
    assert progress(lab.experiment(job), n_slots=2).eta_seconds == pytest.approx(8 * 0.25 / 2, abs=0.1)
    assert progress(lab.experiment(job), n_slots=0).eta_seconds is None
    assert (metric("panelsift_queue_depth"), metric("panelsift_shards_running")) == (7, 1)
    for _ in ("running", "deleted"):
        assert (metric("panelsift_shard_seconds_sum"), metric("panelsift_shard_retries_total")) == (0.25, 1)
        with suppress(NotFoundError):
            delete_experiment(lab.store, "a", job)
    assert (metric("panelsift_queue_depth"), metric("panelsift_jobs_finished_total")) == (0, 1)
