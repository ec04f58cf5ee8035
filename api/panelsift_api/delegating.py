"""Runs a task for a request: here if its data are small, and otherwise on a worker, for which the request waits."""

import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from anyio import CancelScope, WouldBlock, to_thread
from fastapi import HTTPException
from starlette.requests import ClientDisconnect

from panelsift_api.access import Context
from panelsift_store import tasks
from panelsift_store.capacity import live_slots
from panelsift_store.columns import new_id
from panelsift_store.database import STORAGE_ERRORS
from panelsift_store.jobs import check_memory
from panelsift_store.packing import Packed
from panelsift_store.tasks import Files, Task

_NO_WORKER = (
    "These data are too large to work on without a worker, and none is alive. "
    "Run `panelsift worker`, or `panelsift serve` with --workers above 0."
)


class Delegation:
    """One task, from its request's point of view."""

    def __init__(self, call: Context, task: Task, files: Files, job_id: str) -> None:
        self._call, self.task, self._files, self.job_id = call, task, files, job_id
        self.data_bytes = self.n_slots = 0
        self.is_with_worker = False

    def survey(self) -> None:
        store = self._call.store
        self.data_bytes = self.task.data_bytes(store, self._call.project)
        check_memory(store.settings, self.task.job_columns(self.data_bytes)["memory_bytes"])
        self.n_slots = live_slots(store)

    async def answer(self, patience: float = math.inf) -> Packed | None:
        """Call after `survey`. None if a worker has not answered within `patience` seconds, or there is none to."""
        call, is_small = self._call, self.data_bytes <= tasks.SMALL_BYTES
        if is_small and not self.n_slots:
            async with call.lanes.computing:
                return await self._perform_here()
        if is_small and (self.task.is_light or not self.data_bytes):
            try:
                call.lanes.computing.acquire_nowait()
            except WouldBlock:
                pass  # a worker is quicker than the queue
            else:
                try:
                    return await self._perform_here()
                finally:
                    call.lanes.computing.release()
        if not self.n_slots and patience < math.inf:
            return None
        self.is_with_worker = True
        arguments = call.store, call.project, self.job_id, self.task, self.data_bytes, self._files
        await to_thread.run_sync(tasks.submit_task, *arguments)
        return await self._wait(time.monotonic() + patience)

    async def _perform_here(self) -> Packed:
        return await to_thread.run_sync(self.task.perform, self._call.store, self._call.project, self._files)

    async def _wait(self, deadline: float) -> Packed | None:
        call, worker_seen, renewed = self._call, time.monotonic(), time.monotonic()
        while (left := deadline - time.monotonic()) > 0 and not call.watcher.is_closing:
            has_ended = await call.watcher.wait(self.job_id, min(1.0, left))
            if has_ended or time.monotonic() - renewed > tasks.AWAITED_SECONDS / 4:
                renewed = time.monotonic()
                if (answer := await to_thread.run_sync(tasks.collect, call.store, self.job_id)) is not None:
                    self.is_with_worker = False
                    return answer
            if await call.is_disconnected():
                raise ClientDisconnect
            if await call.look(live_slots, call.store):
                worker_seen = time.monotonic()
            elif self.data_bytes <= tasks.SMALL_BYTES:
                await self.withdraw()
                self.n_slots = 0
                return await self.answer()
            elif time.monotonic() - worker_seen > call.store.settings.lease_seconds:  # one may have been starting
                break
        return None

    async def withdraw(self) -> None:
        """Frees the slot. If this fails, the task expires instead."""
        if self.is_with_worker:
            self.is_with_worker = False
            with CancelScope(shield=True), suppress(*STORAGE_ERRORS):
                await to_thread.run_sync(tasks.drop_task, self._call.store, self.job_id)


@asynccontextmanager
async def delegated(call: Context, task: Task, files: Files = (), prefix: str = "task") -> AsyncIterator[Delegation]:
    delegation = Delegation(call, task, files, new_id(prefix))
    try:
        yield delegation
    finally:
        await delegation.withdraw()


async def perform(call: Context, task: Task, files: Files = ()) -> Packed:
    """The task's answer, or the refusal that it raised, however long it takes."""
    async with delegated(call, task, files) as delegation:
        await call.look(delegation.survey)
        if (answer := await delegation.answer()) is None:
            cause = "The service is stopping. Try again shortly." if call.watcher.is_closing else _NO_WORKER
            raise HTTPException(503, cause, {"Retry-After": "2"})
        return answer
