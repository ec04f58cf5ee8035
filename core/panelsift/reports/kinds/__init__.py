"""One module a kind of experiment, each with a function from the experiment to its page."""

from collections.abc import Callable

from panelsift.reports.kinds import (
    cascade,
    differential,
    enrichment,
    evaluation,
    permutation,
    search,
    update,
    validation,
)
from panelsift.reports.page import Experiment, Page

PAGES: dict[str, Callable[[Experiment], Page]] = {
    "cascade": cascade.page,
    "cross_validation": validation.page,
    "differential": differential.page,
    "enrichment": enrichment.page,
    "model_evaluation": evaluation.page,
    "model_update": update.page,
    "panel_search": search.page,
    "permutation_test": permutation.page,
}
