"""What a finished experiment leaves: its result, tables and models, and its look at a test set."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, func, select

from panelsift.base.arrays import json_value
from panelsift.base.schema import Finding
from panelsift.base.table import LABELS, Table
from panelsift.data.fingerprints import share_samples
from panelsift.experiments.kind import Output
from panelsift.models.model import Model
from panelsift_store import blobs
from panelsift_store.choices import choice_row
from panelsift_store.errors import ConflictError, NotFoundError
from panelsift_store.experiments import get_experiment
from panelsift_store.jobs import lock_project
from panelsift_store.store import Store
from panelsift_store.stored_arrays import StoredArray, open_arrays
from panelsift_store.tables import experiments, feature_choices, result_models, result_tables, results, test_looks

_PART_BYTES = 16 * 2**20


@contextmanager
def staged_outcome(
    store: Store, project_id: str, experiment_id: str, outcome: Output[Any]
) -> Iterator[Callable[[Connection], None]]:
    """Do the slow part of storing now, and give the rest for the transaction that ends the job."""
    staged: dict[str, blobs.StagedBlob] = {}
    models = [model.model_dump(mode="json") for model in outcome.models]
    computed = outcome.result.model_dump(mode="json")
    own = {"experiment_id": experiment_id}
    choice = outcome.choice and choice_row(project_id, experiment_id, outcome.choice)

    def keep(connection: Connection) -> None:
        for name, blob in staged.items():
            connection.execute(result_tables.insert(), own | {"name": name, "blob_id": blob.keep(connection)})
        for rank, model in enumerate(models, start=1):
            connection.execute(result_models.insert(), own | {"rank": rank, "model": model})
        if choice:
            connection.execute(feature_choices.insert(), choice)
        result = dict(computed)
        if outcome.test_samples:
            result["test_looks"] = n_looks = _count_look(connection, project_id, experiment_id, outcome.test_samples)
            if n_looks > 1:
                result["warnings"] = [*result["warnings"], _reuse_warning(n_looks).model_dump()]
        connection.execute(results.insert(), own | {"result": result})
        connection.execute(
            experiments.update().where(experiments.c.id == experiment_id), {"warnings": result["warnings"]}
        )

    with ExitStack() as stack:
        for name, table in outcome.tables.items():
            staged[name] = stack.enter_context(blobs.stage_arrays(store.database, table.to_arrays()))
        yield keep


def _count_look(connection: Connection, project_id: str, experiment_id: str, fingerprints: list[str]) -> int:
    lock_project(connection, project_id)  # or two that finish at once would each miss the other
    look = {"project_id": project_id, "experiment_id": experiment_id}
    distinct_prints = sorted(set(fingerprints))
    connection.execute(test_looks.insert(), [look | {"fingerprint": one} for one in distinct_prints])
    common: dict[str, list[str]] = defaultdict(list)
    for start in range(0, len(distinct_prints), 10_000):  # a statement takes only so many parameters
        same = test_looks.c.fingerprint.in_(distinct_prints[start : start + 10_000])
        for found in connection.execute(select(test_looks).where(test_looks.c.project_id == project_id, same)):
            common[found.experiment_id].append(found.fingerprint)
    del common[experiment_id]
    return 1 + sum(share_samples(distinct_prints, marks) for marks in common.values())


def _reuse_warning(n_looks: int) -> Finding:
    return Finding(
        code="test_set_reused",
        message=f"{n_looks} experiments in this project, this one included, have scored some of these test samples. "
        "Choosing among them by their test figures makes those figures too good. "
        "Report every attempt, or confirm the chosen panel on a new cohort.",
    )


def require_success(store: Store, project_id: str, experiment_id: str) -> Row[Any]:
    row = get_experiment(store, project_id, experiment_id)
    if row.status != "succeeded":
        hint = {"failed": f": {row.error}", "cancelled": "."}.get(row.status, ". Wait until it has succeeded.")
        raise ConflictError(f"Experiment {experiment_id!r} has no result, because its status is {row.status!r}{hint}")
    return row


def load_result(store: Store, project_id: str, experiment_id: str) -> dict[str, Any]:
    """The result as JSON."""
    require_success(store, project_id, experiment_id)
    with store.database.read() as connection:
        result = connection.scalar(select(results.c.result).where(results.c.experiment_id == experiment_id))
    if result is None:
        raise NotFoundError("experiment", experiment_id)
    return result


@dataclass(frozen=True)
class StoredTable:
    """Is read a window at a time, since a biobank's scores have millions of rows."""

    columns: dict[str, StoredArray]
    labels: dict[str, list[str]]

    def __len__(self) -> int:
        return next(iter(self.columns.values())).shape[0]

    def part(self, window: slice) -> Table:
        return Table({name: column.rows(window) for name, column in self.columns.items()}, self.labels)

    def parts(self) -> Iterator[Table]:
        """Every row, in at least one part."""
        step = max(1, _PART_BYTES // sum(column.row_bytes for column in self.columns.values()))
        return (self.part(slice(start, start + step)) for start in range(0, max(1, len(self)), step))


def open_table(store: Store, project_id: str, experiment_id: str, name: str) -> StoredTable | None:
    """None where this kind of experiment has no such table."""
    if (blob_id := _table_blob_id(store, project_id, experiment_id, name)) is None:
        return None
    arrays = open_arrays(store.database, blob_id)
    labels = json_value(arrays.pop(LABELS).rows())
    return StoredTable(arrays, labels)


def load_table(store: Store, project_id: str, experiment_id: str, name: str) -> Table | None:
    """The whole table, or None."""
    blob_id = _table_blob_id(store, project_id, experiment_id, name)
    return None if blob_id is None else store.load(blob_id, Table.from_arrays)


def _table_blob_id(store: Store, project_id: str, experiment_id: str, name: str) -> str | None:
    require_success(store, project_id, experiment_id)
    own = select(result_tables.c.blob_id).where(
        result_tables.c.experiment_id == experiment_id, result_tables.c.name == name
    )
    with store.database.read() as connection:
        return connection.scalar(own)


def load_tables(store: Store, project_id: str, experiment_id: str, names: Iterable[str]) -> dict[str, Table]:
    """Those of them that the experiment has."""
    found = {name: load_table(store, project_id, experiment_id, name) for name in names}
    return {name: table for name, table in found.items() if table is not None}


def count_reported_models(store: Store, experiment_id: str) -> int:
    with store.database.read() as connection:
        return connection.scalar(select(func.count()).where(result_models.c.experiment_id == experiment_id)) or 0


def load_reported_models(store: Store, project_id: str, experiment_id: str) -> list[Model]:
    """The reported panels exactly as they were tested, best first."""
    require_success(store, project_id, experiment_id)
    own = select(result_models.c.model).where(result_models.c.experiment_id == experiment_id)
    with store.database.read() as connection:
        return [Model.model_validate(model) for model in connection.scalars(own.order_by(result_models.c.rank))]
