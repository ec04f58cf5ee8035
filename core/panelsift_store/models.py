"""Locked models. They never change, so a process parses each one once."""

from typing import Any

from sqlalchemy import bindparam, select

from panelsift.models.model import Model
from panelsift_store.columns import new_id
from panelsift_store.database import Callback, owned_row
from panelsift_store.dependents import delete_unneeded
from panelsift_store.errors import NotFoundError
from panelsift_store.packing import Packed
from panelsift_store.store import Store
from panelsift_store.tables import models

_OWNER = select(models.c.project_id).where(models.c.id == bindparam("id"))
_BYTES_AN_INPUT, _BYTES_A_SAMPLE = 500, 100


def pack_model(model: Model, choice: dict[str, Any], parent_model_id: str | None) -> Packed:
    """`choice` says which of its experiment's models it is."""
    whole = model.model_dump(mode="json")
    summary = {field: whole[field] for field in ("classes", "positive", "features", "input_features", "threshold")}
    summary |= {field: whole.get(field) for field in ("outcome", "covariates", "categories")} | choice
    return Packed({"sha256": model.sha256, "summary": summary, "model": whole, "parent_model_id": parent_model_id})


def add_model(store: Store, project_id: str, model: Packed, *, callback: Callback | None = None, **columns: Any) -> str:
    """`columns` give `experiment_id`, and may give `name` and `external_id`."""
    model_id = new_id("mod")
    model.drop()  # it is all in the summary
    with store.database.write() as connection:
        connection.execute(models.insert(), {"id": model_id, "project_id": project_id, **columns, **model.summary})
        if callback:
            callback(connection, model_id)
    return model_id


def load_model(store: Store, project_id: str, model_id: str) -> Model:
    def parse() -> tuple[Model, int]:
        with store.database.read() as connection:
            model = Model.model_validate(owned_row(connection, models, project_id, model_id).model)
        return model, _BYTES_AN_INPUT * len(model.input_features) + _BYTES_A_SAMPLE * len(model.development_samples)

    with store.database.read() as connection:
        if connection.scalar(_OWNER, {"id": model_id}) != project_id:
            raise NotFoundError("model", model_id)
    return store.cache.get(model_id, parse)


def delete_model(store: Store, project_id: str, model_id: str, *, callback: Callback | None = None) -> None:
    with store.database.write() as connection:
        delete_unneeded(connection, models, project_id, model_id)
        if callback:
            callback(connection, model_id)
