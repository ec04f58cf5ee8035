import asyncio

from panelsift_store.experiments import cancel_experiment, delete_experiment
from panelsift_store.watcher import Watcher


def test_each_waiter_returns_when_its_own_job_ends_or_its_time_is_up(lab):
    cancelled, deleted, going = (lab.submit() for _ in range(3))

    async def scene():
        watcher = Watcher(lab.store)
        waiters = {
            job: asyncio.gather(*(watcher.wait(job, 3600) for _ in range(100))) for job in (cancelled, deleted, going)
        }
        await watcher.wait(going, 0.05)
        assert not any(waiter.done() for waiter in waiters.values())

        cancel_experiment(lab.store, "a", cancelled)
        delete_experiment(lab.store, "a", deleted)
        await asyncio.gather(waiters[cancelled], waiters[deleted])
        assert not waiters[going].done()

        watcher.release_all()
        await waiters[going]

    asyncio.run(asyncio.wait_for(scene(), 60))
