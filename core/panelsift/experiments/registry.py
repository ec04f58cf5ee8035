"""Every kind of experiment. A new kind is one module and one entry here."""

from functools import reduce
from operator import or_
from typing import Annotated, Any

from pydantic import Field

from panelsift.experiments import (
    cascade,
    cross_validation,
    differential,
    enrichment,
    model_evaluation,
    model_update,
    panel_search,
    permutation_test,
)
from panelsift.experiments.kind import AnyKind

_ALL: list[AnyKind] = [
    panel_search.KIND,
    cross_validation.KIND,
    cascade.KIND,
    permutation_test.KIND,
    model_evaluation.KIND,
    model_update.KIND,
    differential.KIND,
    enrichment.KIND,
]

KINDS = {kind.name: kind for kind in _ALL}

# Unions for pydantic and OpenAPI, told apart by `kind`.
AnySpec: Any = Annotated[reduce(or_, [kind.spec for kind in _ALL]), Field(discriminator="kind")]
AnyResult: Any = Annotated[reduce(or_, [kind.result for kind in _ALL]), Field(discriminator="kind")]
