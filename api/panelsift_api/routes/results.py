"""A finished experiment's result, and the lists that belong to it."""

from typing import Annotated, Any

from fastapi import HTTPException, Query, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from panelsift.evaluation.figures import ScoreRow
from panelsift.experiments.differential import FeatureRow
from panelsift.experiments.enrichment import Pathway
from panelsift.experiments.registry import AnyResult
from panelsift.experiments.search.panels import PanelRow, matching
from panelsift.experiments.search.result import Candidate
from panelsift.experiments.validation.results import Cell, FeatureShare, SplitRow
from panelsift_api import paging
from panelsift_api.access import Call, Context, keyed_router
from panelsift_api.paging import Page, PageQuery
from panelsift_api.problems import documented
from panelsift_store.results import load_result, load_table, open_table

router = keyed_router("/v1/experiments/{experiment_id}", "results")

_LIST = paging.OR_CSV | documented(404, 409)
Paging = Annotated[PageQuery, Query()]


class PanelQuery(PageQuery):
    contains: list[str] = Field([], description="Only panels that hold every one of these features")
    excludes: list[str] = Field([], description="Only panels that hold none of these features")
    min_score: float | None = None
    size: int | None = Field(None, ge=1, le=10)


class CellRow(Cell):
    cell: int = Field(description="The number by which to lock it")


def _rows_of_result(call: Context, experiment_id: str, name: str) -> list[dict[str, Any]]:
    result = load_result(call.store, call.project, experiment_id)
    rows = result.get(name)
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise HTTPException(404, f"An experiment of kind {result['kind']!r} has no list of {name}. See its /result.")
    return rows


def _list(call: Context, experiment_id: str, name: str, query: PageQuery, view: type[BaseModel]) -> Response:
    """The stored table of this name, or else the result's own list."""
    store, project = call.store, call.project
    if isinstance(query, PanelQuery) and (panels := load_table(store, project, experiment_id, name)) is not None:
        positions = matching(panels, query.contains, query.excludes, query.min_score, query.size)
        return paging.table_list(name, query, panels, positions)
    if (table := open_table(store, project, experiment_id, name)) is not None:
        return paging.stored_table_list(name, query, table)
    rows = _rows_of_result(call, experiment_id, name)
    return paging.computed_list(name, query, view, len(rows), rows.__getitem__)


@router.get("/result", response_model=AnyResult, responses=documented(404, 409))
def get_result(call: Call, experiment_id: str) -> Response:
    """409 until the experiment has succeeded."""
    return JSONResponse(load_result(call.store, call.project, experiment_id))


@router.get("/panels", response_model=Page[PanelRow], responses=_LIST)
def list_panels(call: Call, experiment_id: str, query: Annotated[PanelQuery, Query()]) -> Response:
    """A search's panels, best first. Their scores chose them, and so flatter them: quote the result's `estimate`."""
    return _list(call, experiment_id, "panels", query, PanelRow)


@router.get("/candidates", response_model=Page[Candidate], responses=_LIST)
def list_candidates(call: Call, experiment_id: str, query: Paging) -> Response:
    """The features that a search combined."""
    return _list(call, experiment_id, "candidates", query, Candidate)


@router.get("/cells", response_model=Page[CellRow], responses=_LIST)
def list_cells(call: Call, experiment_id: str, query: Paging) -> Response:
    """Each classifier of a cross-validation, at each feature count."""
    cells = _rows_of_result(call, experiment_id, "cells")
    return paging.computed_list("cells", query, CellRow, len(cells), lambda number: {"cell": number, **cells[number]})


@router.get("/splits", response_model=Page[SplitRow], responses=_LIST)
def list_splits(call: Call, experiment_id: str, query: Paging) -> Response:
    """The samples that each repeat held out, from which anyone can recompute a cell."""
    return _list(call, experiment_id, "splits", query, SplitRow)


@router.get("/scores", response_model=Page[ScoreRow], responses=_LIST)
def list_scores(call: Call, experiment_id: str, query: Paging) -> Response:
    """The held-out predictions behind the result's `estimate`, from which anyone can recompute it."""
    return _list(call, experiment_id, "scores", query, ScoreRow)


@router.get("/features", response_model=Page[FeatureRow] | Page[FeatureShare], responses=_LIST)
def list_features(call: Call, experiment_id: str, query: Paging) -> Response:
    """A differential analysis's tests, smallest p first; or how often a cross-validation chose each feature."""
    return _list(call, experiment_id, "features", query, FeatureShare)


@router.get("/pathways", response_model=Page[Pathway], responses=_LIST)
def list_pathways(call: Call, experiment_id: str, query: Paging) -> Response:
    """An enrichment's gene sets."""
    return _list(call, experiment_id, "pathways", query, Pathway)
