"""The one shape of every experiment: a spec, a result, and the pure functions plan, run and combine."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Self, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from pydantic import Field

from panelsift.audit.choices import Choice, EarlierChoices
from panelsift.base.arrays import Arrays, json_array, json_value
from panelsift.base.schema import Finding, Floats, Schema
from panelsift.base.shards import Shard
from panelsift.base.table import Table
from panelsift.base.work import Rates, Work
from panelsift.data.dataset import Dataset
from panelsift.models.model import Model

if TYPE_CHECKING:
    from panelsift.data.gene_sets import GeneSets


class Spec(Schema):
    """A spec names what it reads by the fields `dataset_id`, `experiment_id`, `gene_sets_id` and `model_id`."""

    kind: str
    name: str | None = Field(None, max_length=200)
    external_id: str | None = Field(None, max_length=200, description="The caller's own id")
    seed: int = Field(0, ge=0, lt=2**63)


class Provenance(Schema):
    versions: dict[str, str]
    dataset_sha256: str | None
    seed: int


class Result(Schema):
    """The engine adds the headline, the plan's warnings and the provenance."""

    kind: str
    headline: str | None = Field(None, description="The finding and its conditions. Null if stored by release 0.1.0")
    warnings: list[Finding] = Field(default_factory=list)
    provenance: Provenance | None = None


SpecT = TypeVar("SpecT", bound=Spec)
ResultT = TypeVar("ResultT", bound=Result)
Built = TypeVar("Built")


@dataclass(frozen=True, eq=False)
class Inputs:
    """What the spec's ids refer to. With an `experiment_id`, `dataset` is that experiment's."""

    dataset: Dataset
    parent_spec: Spec | None = None
    parent_result: Result | None = None
    gene_sets: "GeneSets | None" = None
    model: Model | None = None
    # What only a store remembers: the project's choices of features, and the dataset that the model was made from.
    earlier_choices: EarlierChoices = lambda more_than: ()
    model_origin: Callable[[], Dataset | None] = lambda: None
    # They size the shards and the estimate of the cost, and change no result.
    rates: Rates = field(default_factory=Rates)


@dataclass(frozen=True, eq=False)
class Plan(Generic[SpecT]):
    """Its spec depends on the given spec, the inputs and the seed alone, never on the machine or the workers."""

    # Every default filled in.
    spec: SpecT
    # May be empty, where `combine` does all the work.
    shards: list[Shard]
    n_fits: int
    cpu_seconds: float
    # Computed once, for every shard.
    shared: Arrays = field(default_factory=dict)
    warnings: list[Finding] = field(default_factory=list)
    # The most that a process holds while it runs a shard or combines them, the dataset included.
    memory_bytes: int = 0

    def set_up(self, build: Callable[[], Built]) -> Built:
        """What `build` gives, which a process keeps for the further shards of this plan."""
        if self not in _SET_UP:
            _SET_UP.clear()  # one at a time, since each holds a copy of its data
            _SET_UP[self] = build()
        return _SET_UP[self]

    def to_arrays(self) -> Arrays:
        """All but the spec, which is stored as JSON."""
        warnings = [warning.model_dump() for warning in self.warnings]
        return {**self.shared, ":plan": json_array([self.shards, self.n_fits, self.cpu_seconds, warnings])}

    @classmethod
    def from_arrays(cls, spec: SpecT, arrays: Arrays) -> Self:
        shards, n_fits, cpu_seconds, warnings = json_value(arrays[":plan"])
        shared = {name: array for name, array in arrays.items() if name != ":plan"}
        return cls(spec, shards, n_fits, cpu_seconds, shared, [Finding(**warning) for warning in warnings])


_SET_UP: WeakKeyDictionary[Plan[Any], Any] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Output(Generic[ResultT]):
    result: ResultT
    # Lists too long for the result, by the name of their route: "panels", "scores", "splits" or "features".
    tables: dict[str, Table] = field(default_factory=dict)
    # The reported panels exactly as they were tested, best first; or the updated model.
    models: list[Model] = field(default_factory=list)
    # Marks of the test samples that were scored, from which a store counts `test_looks`.
    test_samples: list[str] = field(default_factory=list)
    # The features that it picked, which a store remembers so that no later estimate takes them for given.
    choice: Choice | None = None


class Null(NamedTuple):
    """How an experiment repeats its whole procedure on a permuted study."""

    # For each test its `statistic`, of which more is better, and where the kind has cells, which cell it is of.
    tests: list[dict[str, Any]]
    # Gives every test's statistic, on a permutation drawn with the given function's generator. None means unpermuted.
    statistics: Callable[[Callable[[], np.random.Generator] | None], Floats]
    # Of one permutation.
    n_fits: int
    work: Work
    memory_bytes: int


class Wanted(NamedTuple):
    """Which of an experiment's models to lock."""

    rank: int | None = None
    cell: int | None = None
    baseline: str | None = None
    # The stored panel of that rank.
    features: list[str] | None = None


@dataclass(frozen=True)
class Kind(Generic[SpecT, ResultT]):
    spec: type[SpecT]
    result: type[ResultT]
    # Refuses whatever can be known to be impossible, with an InputError.
    plan: Callable[[SpecT, Inputs], Plan[SpecT]]
    # None where the plan has no shards.
    run: Callable[[Plan[SpecT], Inputs, Shard], Arrays] | None
    # Gets the outputs once, in the order of the shards.
    combine: Callable[[Plan[SpecT], Inputs, Iterable[Arrays]], Output[ResultT]]
    null: Callable[[SpecT, Dataset], Null] | None = None
    # Fits a model that the output does not hold.
    refit: Callable[[SpecT, ResultT, Dataset, Wanted], Model] | None = None

    @property
    def name(self) -> str:
        return str(self.spec.model_fields["kind"].default)


AnyKind = Kind[Any, Any]
