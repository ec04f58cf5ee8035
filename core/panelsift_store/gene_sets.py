"""Uploaded collections of gene sets."""

from sqlalchemy import select

from panelsift.data.gene_sets import GeneSets
from panelsift_store import blobs
from panelsift_store.columns import new_id
from panelsift_store.database import Callback, owned_row
from panelsift_store.dependents import delete_unneeded
from panelsift_store.packing import Packed
from panelsift_store.store import Store
from panelsift_store.tables import gene_sets


def pack_gene_sets(collection: GeneSets) -> Packed:
    summary = {"n_sets": len(collection), "n_genes": len(collection.spellings), "n_mapped": len(collection.id_map)}
    return Packed.of_arrays(summary, collection.to_arrays())


def add_gene_sets(
    store: Store,
    project_id: str,
    collection: Packed,
    *,
    name: str | None = None,
    external_id: str | None = None,
    callback: Callback | None = None,
) -> str:
    gene_sets_id = new_id("gs")
    row = {"id": gene_sets_id, "project_id": project_id, "name": name, "external_id": external_id}
    with collection.stage(store.database) as blob, store.database.write() as connection:
        connection.execute(gene_sets.insert().values(summary=collection.summary, blob_id=blob.keep(connection), **row))
        if callback:
            callback(connection, gene_sets_id)
    return gene_sets_id


def latest_id_map(store: Store, project_id: str) -> GeneSets | None:
    """The project's newest collection that has an id map, from which reports take gene symbols."""
    own = select(gene_sets.c.summary, gene_sets.c.blob_id).where(gene_sets.c.project_id == project_id)
    with store.database.read() as connection:
        rows = connection.execute(own.order_by(gene_sets.c.created_at.desc())).all()
    return next((store.load(row.blob_id, GeneSets.from_arrays) for row in rows if row.summary["n_mapped"]), None)


def delete_gene_sets(store: Store, project_id: str, gene_sets_id: str, *, callback: Callback | None = None) -> None:
    with store.database.write() as connection:
        blobs.discard(connection, [owned_row(connection, gene_sets, project_id, gene_sets_id).blob_id])
        delete_unneeded(connection, gene_sets, project_id, gene_sets_id)
        if callback:
            callback(connection, gene_sets_id)
