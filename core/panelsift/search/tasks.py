"""How a search is cut into tasks, and the tasks gathered into shards."""

from typing import NamedTuple

from panelsift.base.shards import SHARD_SECONDS, Shard
from panelsift.search.cost import MAIN, Cost
from panelsift.search.panels import MAX_STORED_PANELS

# In place of a panel size: the task that scores the baselines.
BASELINES = 0
_TAPERED_PARTS = 8


class Task(NamedTuple):
    """Part `part` of `parts` of the panels of one size. An outer fold's count is known only once it has screened."""

    run: int
    size: int
    part: int
    parts: int

    def bounds(self, count: int) -> tuple[int, int]:
        """A long run's parts get smaller, so that no slot is left alone with a large last one."""
        power = 2 if self.parts >= _TAPERED_PARTS else 1
        start, stop = (
            count - count * (self.parts - n) ** power // self.parts**power for n in (self.part, self.part + 1)
        )
        return start, stop


def cut_into_shards(cost: Cost, n_candidates: int) -> tuple[list[Task], list[Shard]]:
    """Long runs are cut into parts, and short tasks share a shard."""
    # On a wide table, a shard must be worth the screen that it may have to repeat.
    target = max(SHARD_SECONDS, 2 * cost.preparing())
    tasks: list[tuple[Task, float]] = []
    for run in (MAIN, *range(cost.n_outer)):
        if run != MAIN or not cost.n_outer:
            tasks.append((Task(run, BASELINES, 0, 1), cost.baselines() + cost.preparing()))
        for size in cost.spec.sizes:
            seconds = cost.ranking(n_candidates, size, run)
            if run == MAIN and cost.separation and cost.n_panels(n_candidates) <= MAX_STORED_PANELS:
                seconds += cost.count(n_candidates, size) * cost.held_out(size)
            # An even number of parts ends together on any even number of cores.
            count, parts = cost.count(n_candidates, size), max(1, 2 * round(seconds / target / 2 + 0.3))
            parts = min(count, parts * 3 // 2 if parts >= _TAPERED_PARTS else parts)
            for task in (Task(run, size, part, parts) for part in range(parts)):
                tasks.append((task, seconds * len(range(*task.bounds(count))) / count))
    shards: list[Shard] = []
    filled = target
    for number, (_, seconds) in enumerate(tasks):
        if filled + seconds > target / 3:
            shards.append({"start": number, "stop": number})
            filled = 0.0
        shards[-1]["stop"] += 1
        filled += seconds
    return [task for task, _ in tasks], shards
