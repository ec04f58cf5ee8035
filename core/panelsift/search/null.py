"""Repeats the whole search on permuted development labels. The test samples take no part."""

import numpy as np

from panelsift.base.arrays import Arrays
from panelsift.base.randomness import stream
from panelsift.base.schema import Floats
from panelsift.data.dataset import Dataset
from panelsift.experiments.kind import NullPlan
from panelsift.search.cohorts import select_cohorts
from panelsift.search.cost import Cost
from panelsift.search.procedure import Search
from panelsift.search.screen import learn
from panelsift.search.spec import PanelSearchSpec


def plan_null(spec: PanelSearchSpec, dataset: Dataset) -> NullPlan:
    development = select_cohorts(spec, dataset).development
    n_candidates = len(Search.prepare(spec, development).candidates)
    cost = Cost(spec, development, n_outer=0)
    return NullPlan(
        statistics=["squared_separation" if cost.separation else "negative_log_loss"],
        n_fits=cost.n_fits(n_candidates),
        cpu_seconds=cost.permutation(n_candidates),
    )


def null_statistics(spec: PanelSearchSpec, dataset: Dataset, shared: Arrays, seed: int, numbers: range) -> Floats:
    """The best over all sizes of the winner's squared distance, or minus its held-out log loss: AUC stops at 1."""
    development = select_cohorts(spec, dataset).development
    learned = learn(spec, development)
    statistics = np.empty((len(numbers), 1))
    for row, number in enumerate(numbers):
        labelled = (
            development.permuted(spec.split_column, stream(seed, "permutation", number)) if number else development
        )
        search = Search.prepare(spec, labelled, learned)
        statistics[row] = -min(search.best(size, 0, search.count(size), 1).loss[0] for size in spec.sizes)
    return statistics
