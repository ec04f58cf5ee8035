"""The one shape of every experiment: a spec, a result, and the pure functions plan, run and combine."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

from pydantic import Field

from panelsift.audit.choices import Choice, EarlierChoices
from panelsift.base.arrays import Arrays, json_array, json_value
from panelsift.base.schema import Finding, Floats, Schema
from panelsift.base.shards import Shard
from panelsift.base.table import Table
from panelsift.data.dataset import Dataset
from panelsift.models.model import Model
from panelsift.preprocessing import Preprocessing
from panelsift.study.design import Design

if TYPE_CHECKING:
    from panelsift.data.gene_sets import GeneSets


class Spec(Schema):
    """A spec names what it reads by the fields `dataset_id`, `experiment_id`, `gene_sets_id` and `model_id`."""

    kind: str
    name: str | None = Field(None, max_length=200)
    external_id: str | None = Field(None, max_length=200, description="The caller's own id")
    seed: int = Field(0, ge=0, lt=2**63)


class ComparisonSpec(Design, Spec):
    dataset_id: str
    preprocessing: Preprocessing = Preprocessing()


class Provenance(Schema):
    versions: dict[str, str]
    dataset_sha256: str | None
    seed: int


class Result(Schema):
    """The engine adds the plan's warnings and the provenance."""

    kind: str
    warnings: list[Finding] = Field(default_factory=list)
    provenance: Provenance | None = None


SpecT = TypeVar("SpecT", bound=Spec)
ResultT = TypeVar("ResultT", bound=Result)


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


@dataclass(frozen=True, eq=False)
class Plan(Generic[SpecT]):
    """Depends on the spec, the inputs and the seed alone, never on the number of workers."""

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

    def to_arrays(self) -> Arrays:
        """All but the spec, which is stored as JSON."""
        warnings = [warning.model_dump() for warning in self.warnings]
        return {**self.shared, ":plan": json_array([self.shards, self.n_fits, self.cpu_seconds, warnings])}

    @classmethod
    def from_arrays(cls, spec: SpecT, arrays: Arrays) -> Self:
        shards, n_fits, cpu_seconds, warnings = json_value(arrays[":plan"])
        shared = {name: array for name, array in arrays.items() if name != ":plan"}
        return cls(spec, shards, n_fits, cpu_seconds, shared, [Finding(**warning) for warning in warnings])


@dataclass(frozen=True, eq=False)
class Outcome(Generic[ResultT]):
    result: ResultT
    # Lists too long for the result, by the name of their route: "panels", "splits" or "features".
    tables: dict[str, Table] = field(default_factory=dict)
    # The reported panels exactly as they were tested, best first.
    models: list[Model] = field(default_factory=list)
    # Marks of the test samples that were scored, from which a store counts `test_looks`.
    test_samples: list[str] = field(default_factory=list)
    # The features that it picked, which a store remembers so that no later estimate takes them for given.
    choice: Choice | None = None


@dataclass(frozen=True)
class NullPlan:
    """What a permutation test of an experiment measures, and what one permutation costs."""

    # One name a test. A larger statistic is always better.
    statistics: list[str]
    n_fits: int
    cpu_seconds: float
    shared: Arrays = field(default_factory=dict)
    # Where the kind has cells: each test's `classifier`, `n_features` and `classes`.
    cells: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True)
class Permutable(Generic[SpecT]):
    """How a kind repeats its whole procedure on permuted labels."""

    plan: Callable[[SpecT, Dataset], NullPlan]
    # Takes the null plan's `shared`, the test's seed and permutation numbers, of which 0 is the true labels.
    # Gives a row a number and a column a test.
    statistics: Callable[[SpecT, Dataset, Arrays, int, range], Floats]


@dataclass(frozen=True)
class Kind(Generic[SpecT, ResultT]):
    spec: type[SpecT]
    result: type[ResultT]
    # Refuses whatever can be known to be impossible, with an InputError.
    plan: Callable[[SpecT, Inputs], Plan[SpecT]]
    run: Callable[[Plan[SpecT], Inputs, Shard], Arrays]
    # Gets the outputs once, in the order of the shards.
    combine: Callable[[Plan[SpecT], Inputs, Iterable[Arrays]], Outcome[ResultT]]
    permutable: Permutable[SpecT] | None = None
    # Refits the given cell, if the kind has cells, on all samples.
    refit: Callable[[SpecT, ResultT, Dataset, int | None], Model] | None = None

    @property
    def name(self) -> str:
        return str(self.spec.model_fields["kind"].default)


AnyKind = Kind[Any, Any]
