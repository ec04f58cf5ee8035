"""The features that a project's experiments have chosen, and on which samples."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from sqlalchemy import select

from panelsift.audit.choices import Choice
from panelsift_store.store import Store
from panelsift_store.tables import feature_choices


def choice_row(project_id: str, experiment_id: str, choice: Choice) -> dict[str, Any]:
    chosen = {"n_offered": choice.n_offered, "panels": choice.panels, "favoured": choice.favoured}
    return {"project_id": project_id, "experiment_id": experiment_id, **chosen, "marks": choice.marks()}


def earlier_choices(store: Store, project_id: str, more_than: int) -> Iterator[Choice]:
    """Those that were made among more than this many features, the oldest first."""
    table, own = feature_choices.c, feature_choices.c.project_id == project_id

    def marks(experiment_id: str) -> list[str]:
        with store.database.read() as connection:
            return list(connection.scalars(select(table.marks).where(own, table.experiment_id == experiment_id)).one())

    query = select(table.experiment_id, table.n_offered, table.panels, table.favoured).order_by(table.experiment_id)
    with store.database.read() as connection:
        rows = connection.execute(query.where(own, table.n_offered > more_than)).all()
    for row in rows:
        yield Choice(row.n_offered, row.panels, row.favoured, partial(marks, row.experiment_id), row.experiment_id)
