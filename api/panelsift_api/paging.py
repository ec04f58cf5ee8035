"""Lists, as a page of JSON or as CSV of every row. Polars is imported only when a CSV is asked for."""

import json
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from typing import IO, Annotated, Any, Generic, Literal, TypeVar

import numpy as np
from fastapi import Response
from fastapi.responses import JSONResponse, StreamingResponse
from pydantic import AfterValidator, BaseModel, Field
from sqlalchemy import Row

from panelsift.base.errors import InputError
from panelsift.base.schema import Ints, Schema
from panelsift.base.table import Table
from panelsift_api.access import Context
from panelsift_store.listing import Listing, Source
from panelsift_store.results import StoredTable

Item = TypeVar("Item")
Format = Literal["json", "csv"]
MAX_LIMIT = 1000
_PIECE_BYTES = 2**20
_ROWS_A_PART = 50_000

CSV_CONTENT = {"text/csv": {"schema": {"type": "string"}}}
OR_CSV: dict[int | str, dict[str, Any]] = {200: {"content": CSV_CONTENT}}


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    total: int = Field(description="On all pages")
    next_cursor: str | None = Field(description="The `cursor` of the next page; null on the last")


class PageQuery(Schema):
    limit: int = Field(100, ge=1, le=MAX_LIMIT)
    cursor: str | None = Field(None, max_length=100, description="The `next_cursor` of the page before")
    format: Format = Field("json", description="`csv` streams every row, whatever `limit` and `cursor` say")


def _in_utc(time: datetime) -> datetime:
    if not 1 < time.year < 9999:  # where a change of zone can overflow
        raise ValueError("The year is out of range")
    return time if time.tzinfo else time.replace(tzinfo=UTC)


Time = Annotated[datetime, AfterValidator(_in_utc)]


class StoredQuery(PageQuery):
    """Each field that a subclass adds, but for `search`, must equal the column of the same name."""

    created_after: Time | None = None
    created_before: Time | None = None


class NamedQuery(StoredQuery):
    name: str | None = None
    external_id: str | None = None
    search: str | None = Field(None, max_length=200, description="Words that are all in its name, external id or id")


class Stored(BaseModel):
    id: str
    created_at: datetime


class Named(Stored):
    name: str | None
    external_id: str | None = Field(description="The caller's own id")


class Naming(Schema):
    name: str | None = Field(None, max_length=200)
    external_id: str | None = Field(None, max_length=200, description="The caller's own id; lists filter on it")


def csv_response(chunks: Iterator[str], name: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    return StreamingResponse(chunks, media_type="text/csv", headers=headers)


def stored_list(
    call: Context,
    source: Source,
    query: StoredQuery,
    view: type[BaseModel],
    fields: Callable[[Row[Any]], dict[str, Any]] = lambda row: row._asdict(),
    **fixed: str,
) -> Response:
    """A list from the database, in which each row is shown as a `view` of its `fields`."""
    equal = query.model_dump(exclude=set(StoredQuery.model_fields), exclude_none=True) | fixed
    words = equal.pop("search", "").split()
    listing = Listing(call.store, source, call.project, equal, query.created_after, query.created_before, words)

    def page(cursor: str | None, limit: int) -> tuple[list[dict[str, Any]], str | None]:
        rows, next_cursor = listing.page(cursor, limit)
        return [view.model_validate(fields(row)).model_dump(mode="json") for row in rows], next_cursor

    def every_page() -> Iterator[list[dict[str, Any]]]:
        items, cursor = page(None, MAX_LIMIT)
        yield items
        while cursor:
            items, cursor = page(cursor, MAX_LIMIT)
            yield items

    if query.format == "csv":
        from panelsift_api.csv_export import rows_csv

        return csv_response(rows_csv(list(view.model_fields), every_page()), source.table.name)
    if query.cursor is not None and "_" not in query.cursor:
        raise _bad_cursor()
    items, next_cursor = page(query.cursor, query.limit)
    return JSONResponse({"items": items, "total": listing.total(), "next_cursor": next_cursor})


def computed_list(
    name: str, query: PageQuery, view: type[BaseModel], total: int, item: Callable[[int], dict[str, Any]]
) -> Response:
    """A list whose items are made on demand from their positions."""
    if query.format == "csv":
        from panelsift_api.csv_export import flat_csv

        return csv_response(flat_csv(lambda: map(item, range(total)), view), name)
    return _by_position(query, total, lambda window: [item(position) for position in range(total)[window]])


def table_list(name: str, query: PageQuery, table: Table, positions: Ints) -> Response:
    if query.format == "csv":
        from panelsift_api.csv_export import table_csv

        batches = np.array_split(positions, len(positions) // _ROWS_A_PART + 1)
        parts = (Table({key: column[rows] for key, column in table.columns.items()}, table.labels) for rows in batches)
        return csv_response(table_csv(parts), name)
    return _by_position(query, len(positions), lambda window: table.rows(positions[window]))


def stored_table_list(name: str, query: PageQuery, table: StoredTable) -> Response:
    if query.format == "csv":
        from panelsift_api.csv_export import table_csv

        return csv_response(table_csv(table.parts()), name)
    return _by_position(query, len(table), lambda window: table.part(window).rows())


def spooled_rows(file: IO[bytes]) -> Iterator[dict[str, Any]]:
    """Of a file with a line of JSON a row."""
    file.seek(0)
    for line in file:
        yield json.loads(line)


def spooled_list(name: str, format: Format, view: type[BaseModel], file: IO[bytes], **members: Any) -> Response:
    """The rows of such a file as `items`, beside `members`, or as CSV. They are never all in memory."""
    if format == "csv":
        from panelsift_api.csv_export import flat_csv

        return csv_response(flat_csv(lambda: spooled_rows(file), view), name)

    def pieces() -> Iterator[bytes]:
        with file:
            yield b'{"items":[' + b",".join(line.rstrip() for line in file.readlines(_PIECE_BYTES))
            while lines := file.readlines(_PIECE_BYTES):
                yield b"," + b",".join(line.rstrip() for line in lines)
        yield b"]," + json.dumps(members, separators=(",", ":")).encode()[1:]

    size = file.seek(0, 2)
    file.seek(0)
    if size <= _PIECE_BYTES:
        return Response(b"".join(pieces()), media_type="application/json")
    return StreamingResponse(pieces(), media_type="application/json")


def window(query: PageQuery) -> slice:
    """Of a list that never changes, in which a position is a sound cursor."""
    if query.format == "csv":
        return slice(0, None)
    if query.cursor is not None and not query.cursor.isdecimal():
        raise _bad_cursor()
    start = min(int(query.cursor or 0), 2**62)
    return slice(start, start + query.limit)


def page_members(query: PageQuery, total: int) -> dict[str, Any]:
    stop = window(query).stop
    return {"total": total, "next_cursor": str(stop) if stop is not None and stop < total else None}


def _by_position(query: PageQuery, total: int, items: Callable[[slice], Sequence[dict[str, Any]]]) -> Response:
    return JSONResponse({"items": items(window(query)), **page_members(query, total)})


def _bad_cursor() -> InputError:
    return InputError("The cursor is not one of this list's. Pass the `next_cursor` of the page before, or none.")
