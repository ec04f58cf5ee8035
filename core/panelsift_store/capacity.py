"""How many worker slots are alive, and what that means for the jobs that wait."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, func, select
from sqlalchemy.exc import SQLAlchemyError

from panelsift.base.schema import Finding
from panelsift.base.work import Rates
from panelsift_store.broker import QUICK_QUEUE
from panelsift_store.columns import now
from panelsift_store.database import Clock, upsert
from panelsift_store.jobs import UNFINISHED, VERSION
from panelsift_store.store import Store
from panelsift_store.tables import shards, slots

# Queueing, combining and storing a small job.
_OVERHEAD_SECONDS = 0.05

# A job with no more data and work than this is quick. Each worker keeps a slot for those alone.
QUICK_BYTES = 32 * 2**20
QUICK_SECONDS = 3.0

IS_ALIVE = slots.c.expires > Clock()
LIVE_SLOTS = select(func.count()).where(IS_ALIVE, slots.c.version == VERSION, ~slots.c.is_quick)
_RATES = select(slots.c.rates).where(IS_ALIVE, slots.c.version == VERSION).order_by(slots.c.id).limit(1)
_IDLE_SLOTS = select(func.count()).where(
    IS_ALIVE, ~slots.c.is_quick, slots.c.id.not_in(select(shards.c.slot_id).where(shards.c.state == "running"))
)

NO_WORKERS = Finding(
    code="no_workers",
    message="No worker of this version is alive, so this job is waiting. It will go on when one starts: "
    "run `panelsift worker`, or `panelsift serve` with --workers above 0.",
)


@dataclass(frozen=True)
class Progress:
    fraction: float
    eta_seconds: float | None


def mark_alive(
    connection: Connection, slot_id: str, seconds: float, *, is_quick: bool = False, rates: Rates | None = None
) -> None:
    slot = {"id": slot_id, "version": VERSION, "is_quick": is_quick, "rates": (rates or Rates()).model_dump()}
    insert = upsert(connection, slots).values(expires=Clock() + seconds, **slot)
    connection.execute(insert.on_conflict_do_update(index_elements=["id"], set_={"expires": insert.excluded.expires}))


def live_slots(store: Store) -> int:
    """Those that can run what this version plans."""
    with store.database.read() as connection:
        return connection.scalar(LIVE_SLOTS) or 0


def worker_rates(store: Store) -> Rates:
    """What a live worker has measured, so that a plan is the same whichever process makes it."""
    with store.database.read() as connection:
        return Rates(**connection.scalar(_RATES) or {})


def idle_slots(store: Store) -> int:
    with store.database.read() as connection:
        return connection.scalar(_IDLE_SLOTS) or 0


def wake_slots(store: Store, n_shards: int, *, is_quick: bool) -> None:
    """Call after the commit that queued the shards. Busy slots come back for more by themselves."""
    try:
        n_idle = idle_slots(store)
    except SQLAlchemyError:  # the job is stored, so its submission has succeeded
        n_idle = 1
    # One more than are idle, for a slot that is just now finding nothing to do.
    store.broker.wake(max(1, min(n_shards, n_idle + 1)))
    if is_quick and not n_idle:
        store.broker.wake(1, QUICK_QUEUE)


def estimated_seconds(cpu_seconds: float, n_shards: int, n_slots: int) -> float:
    """From submission to result, if the service has nothing else to do."""
    return _OVERHEAD_SECONDS + cpu_seconds / max(1, min(n_slots, n_shards))


def progress(job: Row[Any], n_slots: int) -> Progress:
    """For a row of `jobs` or of `EXPERIMENTS`."""
    if job.status == "succeeded":
        return Progress(1.0, 0.0)
    fraction = job.n_done / (job.n_shards + 1)  # the combine step is the last one
    if job.status not in UNFINISHED or not n_slots or job.plan_blob_id is None:
        return Progress(fraction, None)
    n_left = job.n_shards - job.n_done
    n_parallel = max(1, min(n_slots, n_left))
    if not job.n_done:
        return Progress(fraction, _OVERHEAD_SECONDS + job.planned_seconds / n_parallel)
    alone = n_left * job.spent_seconds / job.n_done / n_parallel
    # Slower than that where it has had to share the workers.
    so_far = n_left * (now() - job.started_at).total_seconds() / job.n_done if job.n_done >= n_slots else 0
    return Progress(fraction, _OVERHEAD_SECONDS + max(alone, so_far))
