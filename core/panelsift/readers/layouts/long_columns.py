"""Whether a plain table is long, and which columns hold its samples, features and values."""

from typing import Any

import polars as pl

from panelsift.base.errors import InputError, quoted
from panelsift.data import vocabulary
from panelsift.readers import limits
from panelsift.readers.exports.description import LongExport
from panelsift.readers.tables.table import FileTable


def plain_long_table(table: FileTable) -> LongExport | None:
    """A description of a long table that is no vendor's, from the options and the names of its columns."""
    options = table.options
    # `quantity` may also name one of several sets of samples' columns.
    too_wide = options.quantity not in table.names if options.quantity else len(table.names) > 200
    too_wide &= not (options.quantity and options.sample_id)
    if options.layout != "long" and (options.layout != "auto" or too_wide):
        return None

    def named(*patterns: Any) -> tuple[str, ...]:
        return tuple(name for pattern in patterns for name in table.names if vocabulary.is_named(pattern, name))

    sample = (
        (options.sample_id,)
        if options.sample_id
        else named(vocabulary.SAMPLE_ID, vocabulary.RUN_ID, vocabulary.SUBJECT_ID)
    )
    feature = (
        (options.feature_id,)
        if options.feature_id
        else named(vocabulary.ACCESSION, vocabulary.FEATURE_ID, vocabulary.GENE)
    )
    quantity = (options.quantity,) if options.quantity else named(vocabulary.VALUE)
    rest = [name for name in table.names if name and name not in {*sample, *feature, *quantity}]
    if options.layout == "long" and len(set(table.names) - {""}) == 3:
        sample, feature, quantity = (
            found or tuple([rest.pop(0)] if rest else []) for found in (sample, feature, quantity)
        )
    if not (sample and feature and quantity):
        if options.layout == "long":
            raise InputError(
                f"It is not clear which columns of {table.name} hold the sample, the feature and the value. "
                f"Set `sample_id`, `feature_id` and `quantity`, from {quoted(table.names)}.",
                field="sample_id",
            )
        return None
    is_guess = options.layout == "auto" and not (options.feature_id or options.quantity)
    if is_guess and len(table.names) > 3 and not _repeats(table, sample[0]):
        return None
    if len(quantity) > 1:
        raise InputError(
            f"{table.name} has several columns of values: {quoted(quantity)}. Choose one with `quantity`.",
            field="quantity",
        )
    table.notes.columns["layout_rule"] = "columns of samples, features and values" if is_guess else "option"
    return LongExport(
        format="table",
        title="a long table",
        sample_id=sample,
        feature_id=feature,
        quantities=quantity,
        gene=named(vocabulary.GENE),
        accession=tuple(name for name in named(vocabulary.ACCESSION) if name != feature[0]),
        zero_is_missing=False,
        logged=True if vocabulary.squashed(quantity[0]).startswith(("log", "npx")) else None,
    )


def _repeats(table: FileTable, sample: str) -> bool:
    """A wide table may happen to have columns called `protein` and `level`, but its samples have a row each."""
    seen: list[pl.Series] = []
    for batch in table.grid.batches(table.header_rows, len(table.names), [table.find(sample)]):
        seen.append(batch.to_series().head(limits.MAX_SAMPLES + 1).drop_nulls())
        ids = pl.concat(seen)
        if ids.n_unique() < len(ids) or len(ids) > limits.MAX_SAMPLES:
            return True
    return False
