"""The runs of one planned search, the main one and the outer folds, and the tasks that they are cut into."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from panelsift.base.arrays import Arrays, json_array
from panelsift.base.shards import Shard
from panelsift.data.dataset import Dataset
from panelsift.search.baselines import baseline_scores
from panelsift.search.cohorts import select_cohorts
from panelsift.search.cost import MAIN
from panelsift.search.procedure import Search
from panelsift.search.spec import PanelSearchSpec
from panelsift.search.stability import tie_floor
from panelsift.search.summary import storage_quotas
from panelsift.search.tasks import BASELINES, Task
from panelsift.study.study import Study


class Runs:
    def __init__(self, spec: PanelSearchSpec, dataset: Dataset, shared: Arrays) -> None:
        self.spec, self.cohorts = spec, select_cohorts(spec, dataset)
        self.tasks = [Task(*row) for row in shared["tasks"].tolist()]
        self._candidates = shared["candidates"]
        self._outer: dict[int, tuple[Search, Study]] = {}

    @cached_property
    def main(self) -> Search:
        # The plan's candidates hold, even if another processor would round a close call the other way.
        return replace(Search.prepare(self.spec, self.cohorts.development), candidates=self._candidates)

    def compute(self, shard: Shard) -> Arrays:
        numbers = range(shard["start"], shard["stop"])
        return {f"{n}/{key}": array for n in numbers for key, array in self._compute(self.tasks[n]).items()}

    def unpack(self, outputs: Iterable[Arrays]) -> Iterator[tuple[Task, Arrays]]:
        for output in outputs:
            by_task: dict[int, Arrays] = defaultdict(dict)
            for name, array in output.items():
                number, key = name.split("/")
                by_task[int(number)][key] = array
            yield from ((self.tasks[number], arrays) for number, arrays in by_task.items())

    def _compute(self, task: Task) -> Arrays:
        search, unseen = (self.main, self.cohorts.test) if task.run == MAIN else self._outer_fold(task.run)
        if task.size == BASELINES:
            assert unseen is not None
            return baseline_scores(search, unseen)
        start, stop = task.bounds(search.count(task.size))
        if start == stop:
            return {}
        if task.run == MAIN:
            quotas = storage_quotas(search)
            ranking = search.best(task.size, start, stop, quotas[task.size])
            # Where every panel is stored, its AUCs need not wait for the one process that combines.
            all_stored = all(quota == search.count(size) for size, quota in quotas.items())
            return (search.with_aucs(task.size, ranking) if all_stored else ranking)._asdict()
        # Each part of an outer fold sends its own winner's verdict, so that no fold is prepared again to combine.
        assert unseen is not None
        winner = search.best(task.size, start, stop, 1)
        panel = search.fit(search.panels(task.size, winner.number)[0])
        probabilities, calls = panel.classify(unseen)
        return {
            "order": np.array([-winner.score[0], winner.loss[0], winner.number[0]]),
            "score_and_floor": np.array([winner.score[0], tie_floor(search, winner.score[0])]),
            "features": json_array(panel.features),
            "probabilities": probabilities,
            "calls": calls,
        }

    def _outer_fold(self, number: int) -> tuple[Search, Study]:
        if number not in self._outer:
            development, unseen = self.cohorts.development.outer_fold(self.spec, number)
            self._outer = {number: (Search.prepare(self.spec, development), unseen)}
        return self._outer[number]
