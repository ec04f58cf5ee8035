from collections import Counter
from types import SimpleNamespace

import pytest

from panelsift_store.fairness import Scheduler


def job(name, project, n_shards, seconds=0.5):
    return SimpleNamespace(id=name, project_id=project, remaining_seconds=n_shards * seconds, each=seconds, served=0)


def serve(scheduler, jobs, n_turns, arrive=lambda turn: []):
    order = []
    for turn in range(1, n_turns + 1):
        jobs += arrive(turn)
        chosen = scheduler.choose([job for job in jobs if job.remaining_seconds > 0])
        scheduler.charge(chosen.project_id, chosen.each)
        chosen.remaining_seconds -= chosen.each
        chosen.served = turn
        order.append(chosen.id)
    return order


def test_a_small_job_overtakes_any_number_of_large_ones():
    jobs = [job(f"large{number}", "a", 1000) for number in range(200)]
    scheduler = Scheduler()
    serve(scheduler, jobs, 50)
    assert serve(scheduler, [*jobs, job("small", "a", 3)], 4).count("small") == 3


def test_a_large_job_advances_under_a_stream_of_small_ones():
    def arrive(turn):
        small = job(f"small{turn}", "a", 1)
        small.served = turn
        return [small]

    assert serve(Scheduler(), [job("large", "a", 1000)], 100, arrive).count("large") >= 10


def test_projects_get_equal_time_whatever_their_jobs():
    jobs = [*(job("many", "a", 1000) for _ in range(30)), job("one", "b", 10_000, seconds=0.125)]
    turns = Counter(serve(Scheduler(), jobs, 500))
    assert turns["many"] * 0.5 == pytest.approx(turns["one"] * 0.125, abs=1)


def test_a_project_gains_no_credit_while_it_is_idle():
    scheduler, early = Scheduler(), job("early", "a", 1000)
    serve(scheduler, [early], 100)
    assert serve(scheduler, [early, job("late", "b", 1000)], 10).count("late") == 5
