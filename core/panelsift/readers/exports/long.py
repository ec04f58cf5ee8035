"""Long tables: a row for each measurement of a feature in a sample."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from panelsift.base.errors import InputError, quoted
from panelsift.base.schema import Bools, Floats, Ints
from panelsift.data import vocabulary
from panelsift.data.dataset import Column, Dataset
from panelsift.readers.exports.description import LongExport, first_present, kept, named_features, present
from panelsift.readers.exports.long_scan import LongScan
from panelsift.readers.tables.annotations import annotations
from panelsift.readers.tables.numbers import NO_TEXT, looks_like_number
from panelsift.readers.tables.table import Table


def read_long(table: Table, export: LongExport) -> Dataset:
    options = table.options
    sample = first_present(table, export.sample_id, options.sample_id)
    feature = first_present(table, export.feature_id, options.feature_id)
    quantity = first_present(table, export.quantities, options.quantity)
    assert sample is not None and feature is not None and quantity is not None
    scan = LongScan(table, export, sample, feature, quantity)
    rows = scan.run()
    export = export.holding(rows["value"])
    if export.format == "table" and options.layout == "auto" and len(table.names) > 3:
        _check_not_wide(scan)
    if export.format == "table" and scan.skipped["no feature name"]:
        row = int(((rows["feature"] < 0) & ~np.isnan(rows["value"])).argmax())
        raise InputError(f"The cell at {table.place(row, feature)} has no feature name. Fill it in, or delete the row.")
    for reason, count in scan.skipped.items():
        table.notes.drop("rows", reason, count=count)

    runs = [key[0] for key in scan.samples.codes]
    runs = runs if export.format == "table" else vocabulary.run_names(runs)
    samples = ["_".join(filter(None, (run, *key[1:]))) for run, key in zip(runs, scan.samples.codes, strict=True)]
    keep_sample = kept(table, export, "samples", [*samples], scan.samples.columns)
    ids: Column = [key[0] for key in scan.features.codes]
    keep_feature = kept(table, export, "features", ids, scan.features.columns)
    passed = np.zeros(len(ids) + 1, dtype=bool)
    passed[rows["feature"]] = True
    failed = np.flatnonzero(keep_feature & ~passed[:-1])
    table.notes.drop("features", "no row passes the filters", [ids[index] or "" for index in failed])
    keep_feature &= passed[:-1]

    samples = [name for name, flag in zip(samples, keep_sample, strict=True) if flag]
    features, info = named_features(export, ids, scan.features.columns, keep_feature)
    described = _annotations(scan, export, samples, np.flatnonzero(keep_sample))
    values = _matrix(scan, export, rows, keep_sample, keep_feature, samples, features)
    subject = first_present(table, export.subject)
    table.notes.columns |= {
        "layout": "long",
        "sample_id": table.label(sample),
        "feature_id": table.label(feature),
        "quantity": table.label(quantity),
        "annotations": dict.fromkeys(described, "one value a sample"),
    }
    return Dataset(
        values=values,
        samples=samples,
        features=[name or "" for name in features],
        annotations=described,
        feature_info=info,
        format=export.format,
        logged=export.logged if export.rows == "peptides" or table.names[quantity] in export.quantities else None,
        subject=None
        if subject is None or not all(described.get(table.names[subject], [None]))
        else table.names[subject],
    )


def _check_not_wide(scan: LongScan) -> None:
    found = [key[0] for key in scan.features.codes]
    if 2 * len(found) > scan.n_rows and len(scan.samples.codes) > 2 and all(map(looks_like_number, found)):
        raise InputError(f"It is not clear whether {scan.table.name} has a row a sample or is long. Set `layout`.")


def _annotations(scan: LongScan, export: LongExport, samples: list[str], codes: Ints) -> dict[str, Column]:
    table = scan.table
    chosen = [table.find(name) for name in table.options.annotations]
    required = {*chosen, *present(table, export.constant).values()}
    joined = present(table, export.joined).values()
    if varying := [table.names[column] for column in required if column not in scan.levels]:
        raise InputError(
            f"Column {quoted(varying)} of {table.name} changes within a sample, so it cannot describe one."
        )
    found: list[tuple[str, Column]] = []
    for column, levels_of in scan.levels.items():
        name = table.names[column]
        levels = [
            sorted(
                {level.casefold(): level for level in sorted(levels_of[code]) if level.lower() not in NO_TEXT}.values()
            )
            for code in codes
        ]
        several = [index for index, values in enumerate(levels) if len(values) > 1]
        if not several or column in joined:
            found += [(name, [";".join(values) or None for values in levels])] * any(levels)
            continue
        sample, values = samples[several[0]], levels[several[0]]
        if len({vocabulary.run_name(value) for value in values}) == 1:
            raise InputError(
                f"Different files have the run name {sample!r}: {quoted(values)}. Set `sample_id` to {name!r}."
            )
        # A column that changes in only a few samples describes samples, and has a typing error.
        if column in required or (vocabulary.describes_samples(name) and 4 * len(several) <= len(samples)):
            raise InputError(
                f"Sample {sample!r} has several values in column {name!r} of {table.name}: {quoted(values)}. "
                "Correct them, or give different samples different ids."
            )
    return annotations(table, found)


def _matrix(
    scan: LongScan,
    export: LongExport,
    rows: dict[str, NDArray[Any]],
    keep_sample: Bools,
    keep_feature: Bools,
    samples: list[str],
    features: Column,
) -> Floats:
    table = scan.table
    # A dropped or blank code points far below zero, so that its cell number is negative.
    far = -2 * (len(samples) + 1) * (len(features) + 1)
    row_of = np.append(np.where(keep_sample, (np.cumsum(keep_sample) - 1) * len(features), far), far)
    column_of = np.append(np.where(keep_feature, np.cumsum(keep_feature) - 1, far), far)
    cells = row_of.astype(np.int32)[rows.pop("sample")] + column_of.astype(np.int32)[rows.pop("feature")]
    values = rows.pop("value")
    usable = (cells >= 0) & (values > 0 if export.zero_is_missing else ~np.isnan(values))
    if not usable.all():
        cells, values = cells[usable], values[usable]
    matrix = np.full(len(samples) * len(features), np.nan)
    if export.rows == "peptides":
        values = np.log2(values)
        summary = "median of log2 intensities"
        if "heavy" in rows and (heavy := rows["heavy"][usable]).any():
            cells, values = _ratios(cells, values, heavy, rows["transition"][usable], features, table)
            summary = "median of log2(light / heavy)"
        table.notes.columns["summary"] = summary
    else:
        matrix[cells] = values
        if not (differs := matrix[cells] != values).any():
            return matrix.reshape(len(samples), len(features))
        cell = cells[differs.argmax()]
        clash = np.flatnonzero(usable)[cells == cell]
        sample, feature = divmod(int(cell), len(features))
        found = (
            f"Sample {samples[sample]!r} has different values for {features[feature]!r} in {table.name}, between rows "
            f"{table.row_number(clash[0])} and {table.row_number(clash[-1])}."
        )
        if export.rows == "single":
            raise InputError(f"{found} Give repeat measurements their own sample ids, or keep one of them.")
        table.notes.warn("conflicting_values", f"{found} Wherever that happens, the median of the rows was taken.")
    # Grouping sorted rows is several times faster than hashing them.
    ordered = pl.LazyFrame({"cell": cells, "value": values}).sort("cell").collect()
    medians = ordered.lazy().group_by("cell").median().collect(engine="in-memory")
    matrix[medians["cell"].to_numpy()] = medians["value"].to_numpy()
    return matrix.reshape(len(samples), len(features))


def _ratios(
    cells: NDArray[Any], logs: Floats, heavy: Bools, transitions: NDArray[Any], features: Column, table: Table
) -> tuple[NDArray[Any], Floats]:
    """Light minus heavy for each transition. A protein that has a standard in no run keeps its light intensities."""
    has_standard = np.zeros(len(features), dtype=bool)
    has_standard[cells[heavy] % len(features)] = True
    alone = ~has_standard[cells % len(features)]
    if not has_standard.all():
        without = [features[index] for index in np.flatnonzero(~has_standard)]
        table.notes.warn(
            "no_heavy_standard", f"{quoted(without)} have no heavy standard: their values are log2 intensities."
        )
    # One number stands for a transition in a run. Sums of hashes wrap around, which does no harm.
    keys = transitions + cells.astype(np.uint64)
    light = ~heavy & ~alone
    lights = pl.DataFrame({"key": keys[light], "cell": cells[light], "light": logs[light]})
    standards = pl.DataFrame({"key": keys[heavy], "heavy": logs[heavy]}).group_by("key").max()
    pairs = lights.join(standards, on="key")
    ratios = (pairs["light"] - pairs["heavy"]).to_numpy()
    return np.concatenate([pairs["cell"].to_numpy(), cells[alone]]), np.concatenate([ratios, logs[alone]])
