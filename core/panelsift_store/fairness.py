"""Which job a free slot serves next."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Row

# Of this many turns of a project, one goes to the job that has waited longest.
_TURNS = 4


class Scheduler:
    """One for each slot. Every slot being fair makes the service fair, with no shared state to fight over.

    Projects get equal time. Within one, the job nearest its end goes first, so a small job never waits for a large
    one; the turns kept for the longest wait let a large job advance under any stream of small ones.
    """

    def __init__(self) -> None:
        self._seconds: dict[str, float] = {}
        self._turns: dict[str, int] = {}

    def choose(self, waiting: Sequence[Row[Any]]) -> Row[Any]:
        n_jobs = Counter(job.project_id for job in waiting)
        projects = set(n_jobs)
        # A project gains no credit while it has nothing to do: it joins level with the least served.
        level = min((self._seconds[project] for project in projects & self._seconds.keys()), default=0.0)
        self._seconds = {project: self._seconds.get(project, level) for project in projects}
        project = min(projects, key=lambda name: (self._seconds[name], self._turns.get(name, 0), n_jobs[name], name))
        own = [job for job in waiting if job.project_id == project]
        if self._turns.get(project, 0) % _TURNS == _TURNS - 1:
            return min(own, key=lambda job: (job.served, job.id))
        return min(own, key=lambda job: (job.remaining_seconds, job.id))

    def charge(self, project_id: str, seconds: float) -> None:
        self._seconds[project_id] = self._seconds.get(project_id, 0.0) + seconds
        self._turns[project_id] = self._turns.get(project_id, 0) + 1
