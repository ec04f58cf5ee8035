"""Collections of gene sets, for enrichment."""

from typing import Annotated, Any

from anyio import to_thread
from fastapi import File, Query, Response, UploadFile
from pydantic import Field
from sqlalchemy import Row

from panelsift.base.errors import LimitError
from panelsift.readers.gene_sets import MAX_BYTES
from panelsift_api import changes, forms, paging
from panelsift_api.access import Call, Context, keyed_router
from panelsift_api.changes import Creating
from panelsift_api.delegating import perform
from panelsift_api.problems import documented
from panelsift_store import gene_sets, listing
from panelsift_store.database import Callback
from panelsift_store.task_kinds import ReadGeneSets

router = keyed_router("/v1/gene-sets", "gene sets")


class GeneSetCollection(paging.Named):
    n_sets: int
    n_genes: int
    n_mapped: int = Field(description="Names that the id map turns into gene symbols")


class GeneSetsForm(paging.Naming):
    file: UploadFile = Field(description="GMT, plain or zipped")
    id_map: UploadFile | None = Field(None, description="A table of accessions and gene symbols")


def _check_size(file: UploadFile | None) -> None:
    if file is not None and (file.size or 0) > MAX_BYTES:
        raise LimitError(f"{file.filename!r} is larger than {MAX_BYTES // 2**20} MiB. Keep only what you need.")


def _fields(row: Row[Any]) -> dict[str, Any]:
    return row._asdict() | row.summary


def _show(call: Context, gene_sets_id: str) -> GeneSetCollection:
    return GeneSetCollection(**_fields(listing.get_row(call.store, listing.GENE_SETS, call.project, gene_sets_id)))


@router.post("", status_code=201, response_model=GeneSetCollection, responses=changes.CREATE_ERRORS | documented(400))
async def upload_gene_sets(call: Call, creator: Creating, form: Annotated[GeneSetsForm, File()]) -> Response:
    naming = {"name": form.name, "external_id": form.external_id}

    async def make(callback: Callback) -> str:
        collection = await perform(call, ReadGeneSets(file_bytes=files.n_bytes), files.paths)
        return await to_thread.run_sync(
            lambda: gene_sets.add_gene_sets(call.store, call.project, collection, callback=callback, **naming)
        )

    with forms.limits_as_too_large():
        _check_size(form.file)
        _check_size(form.id_map)
        async with forms.saved(call, form.file, form.id_map) as files:
            answer = await creator.create("gene_sets", {"files": files.hashes, **naming}, make, _show)
    return changes.located(answer, router.prefix)


@router.get("", response_model=paging.Page[GeneSetCollection], responses=paging.OR_CSV)
def list_gene_sets(call: Call, query: Annotated[paging.NamedQuery, Query()]) -> Response:
    """Newest first."""
    return paging.stored_list(call, listing.GENE_SETS, query, GeneSetCollection, _fields)


@router.get("/{gene_sets_id}", responses=documented(404))
def get_gene_sets(call: Call, gene_sets_id: str) -> GeneSetCollection:
    return _show(call, gene_sets_id)


@router.delete("/{gene_sets_id}", status_code=204, responses=changes.DELETE_ERRORS)
def delete_gene_sets(call: Call, gene_sets_id: str) -> None:
    """Refused while an enrichment uses them."""
    changes.delete(call, "gene_sets", gene_sets.delete_gene_sets, gene_sets_id)
