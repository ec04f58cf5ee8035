"""The figures behind /readyz and /metrics. They come from the database, so every API process gives the same."""

from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric, SummaryMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import func, select, union_all
from sqlalchemy.exc import SQLAlchemyError

from panelsift_store.capacity import live_slots
from panelsift_store.jobs import IS_UNFINISHED, TASK, UNFINISHED
from panelsift_store.store import Store
from panelsift_store.tables import deliveries, jobs, shards, totals

_IS_GOING = IS_UNFINISHED & (jobs.c.kind != TASK)


@dataclass(frozen=True)
class Readiness:
    # Whether it answers, and its disk has room.
    database: bool
    broker: bool
    workers: int


def readiness(store: Store) -> tuple[Readiness, list[str]]:
    """The state, and a sentence for each thing that is amiss."""
    broker = store.broker.depth() is not None
    faults = [] if broker else ["The broker does not answer."]
    try:
        n_slots, is_full = live_slots(store), store.database.room.is_full()
    except SQLAlchemyError:
        return Readiness(False, broker, 0), ["The database does not answer.", *faults]
    if is_full:
        faults.append("The database's disk is full.")
    if not n_slots:
        faults.append("No worker of this version is alive: run `panelsift worker`.")
    return Readiness(not is_full, broker, n_slots), faults


class JobMetrics(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[Metric]:
        costs = union_all(
            select(totals.c.kind, totals.c.shards, totals.c.seconds, totals.c.retries),
            select(jobs.c.kind, jobs.c.n_done, jobs.c.spent_seconds, jobs.c.n_retries).where(_IS_GOING),
        ).subquery()
        with self._store.database.read() as connection:
            by_kind = connection.execute(
                select(costs.c.kind, *map(func.sum, list(costs.c)[1:])).group_by(costs.c.kind)
            ).all()
            ended = connection.execute(select(totals.c.kind, totals.c.status, totals.c.jobs)).all()
            by_state = dict(connection.execute(select(shards.c.state, func.count()).group_by(shards.c.state)).all())
            by_status = dict(
                connection.execute(select(jobs.c.status, func.count()).where(_IS_GOING).group_by(jobs.c.status)).all()
            )
            n_pending = connection.scalar(select(func.count()).where(deliveries.c.due.is_not(None)))

        yield GaugeMetricFamily("panelsift_workers", "Live worker slots", live_slots(self._store))
        yield GaugeMetricFamily("panelsift_queue_depth", "Shards that wait for a slot", by_state.get("waiting", 0))
        yield GaugeMetricFamily("panelsift_shards_running", "Shards that hold a slot", by_state.get("running", 0))
        yield GaugeMetricFamily("panelsift_webhooks_pending", "Webhook deliveries not yet made", n_pending)
        unfinished = GaugeMetricFamily("panelsift_jobs", "Unfinished jobs", labels=["status"])
        for status in UNFINISHED:
            unfinished.add_metric([status], by_status.get(status, 0))
        finished = CounterMetricFamily("panelsift_jobs_finished", "Jobs that have ended", labels=["kind", "status"])
        for kind, status, count in ended:
            finished.add_metric([kind, status], count)
        seconds = SummaryMetricFamily("panelsift_shard_seconds", "Time spent in shards", labels=["kind"])
        retries = CounterMetricFamily("panelsift_shard_retries", "Attempts that failed or were lost", labels=["kind"])
        for kind, n_shards, spent, n_retries in by_kind:
            seconds.add_metric([kind], int(n_shards), spent)
            retries.add_metric([kind], int(n_retries))
        yield from (unfinished, finished, seconds, retries)
