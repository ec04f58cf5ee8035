"""Long tables: a row for each measurement of a feature in a sample."""

from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from panelsift.base.errors import InputError, quoted
from panelsift.base.schema import Bools, Floats, Ints
from panelsift.data import vocabulary
from panelsift.data.dataset import Column, Dataset
from panelsift.readers.exports.description import LongExport, first_present, kept, named_features, present
from panelsift.readers.exports.fractions import joined_fractions
from panelsift.readers.exports.long_scan import LongScan
from panelsift.readers.exports.peptides import medians, summarise
from panelsift.readers.tables.annotations import annotations
from panelsift.readers.tables.numbers import NO_TEXT, looks_like_number
from panelsift.readers.tables.table import FileTable

LARGEST_RATIO = 10_000


def read_long(table: FileTable, export: LongExport) -> Dataset:
    options = table.options
    sample = first_present(table, export.sample_id, options.sample_id)
    feature = first_present(table, export.feature_id, options.feature_id)
    quantity = first_present(table, export.quantities, options.quantity)
    assert sample is not None and feature is not None and quantity is not None
    scan = LongScan(table, export, sample, feature, quantity)
    rows = scan.run()
    export = export.holding(rows["value"])
    if export.rows == "peptides" and len(scan.peptides.keys) == 1 and options.summary != "median":
        raise InputError(
            f"{table.name} has quantities of peptides, but no column that says which peptide each row is. Export it "
            f'with {export.peptide[0][0]}, or set `summary` to "median", which misleads where peptides are missing.',
            field="summary",
        )
    if export.format == "table" and options.layout == "auto" and len(table.names) > 3:
        _check_not_wide(scan)
    if export.format == "table" and scan.skipped["no feature name"]:
        row = int(((rows["feature"] < 0) & ~np.isnan(rows["value"])).argmax())
        raise InputError(f"The cell at {table.place(row, feature)} has no feature name. Fill it in, or delete the row.")
    for reason, count in scan.skipped.items():
        table.notes.drop("rows", reason, count=count)

    if export.specimen and options.summary != "median" and (keys := joined_fractions(scan, export)):
        rows["sample"] = scan.join_samples(keys)[rows["sample"]]
        table.notes.columns["runs_joined"] = len(keys)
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
    names, info = named_features(export, ids, scan.features.columns, keep_feature)
    features = [name or "" for name in names]
    described = _annotations(scan, export, samples, np.flatnonzero(keep_sample))
    has_zeros = export.zero_is_missing and bool((rows["value"] == 0).any())
    usable = (rows["feature"] >= 0) & (rows["value"] > 0 if export.zero_is_missing else ~np.isnan(rows["value"]))
    summary = None
    if export.rows == "peptides":
        # Like zero, an intensity of 1 stands for a peptide that was not quantified. A ratio may well be 1.
        ones = rows["value"] == 1
        if ones.any() and options.summary != "median" and np.fmax.reduce(rows["value"]) > LARGEST_RATIO:
            usable, has_zeros = usable & ~ones, True
        conditions = scan.samples.columns.get("Condition", [None] * len(keep_sample))
        is_reference = np.array([(cell or "").lower() == export.reference for cell in conditions])
        for name, wanted in (("sample", keep_sample | is_reference), ("feature", keep_feature)):
            if not wanted.all():
                usable &= wanted[rows[name]]
        summary = summarise(
            scan, rows if usable.all() else {name: rows.pop(name)[usable] for name in [*rows]}, is_reference
        )
        values = summary.values[np.ix_(keep_sample, keep_feature)]
    else:
        values = _matrix(scan, export, rows, usable, keep_sample, keep_feature, samples, features)
    subject = first_present(table, export.subject)
    others = present(table, export.quantities + export.other_quantities)
    table.notes.columns |= {
        "layout": "long",
        "sample_id": table.label(sample),
        "feature_id": table.label(feature),
        "quantity": table.label(quantity),
        "other_quantities": [table.names[column] for column in others.values() if column != quantity],
        "annotations": dict.fromkeys(described, "one value a sample"),
    }
    return Dataset(
        values=values,
        samples=samples,
        features=features,
        annotations=described,
        feature_info=info,
        format=export.format,
        logged=export.logged if summary or quantity in present(table, export.quantities).values() else None,
        summary=summary.name if summary else None,
        peptide_offsets=dict(zip(features, compress(summary.offsets, keep_feature), strict=False)) if summary else {},
        peptide_hashes=list(compress(summary.hashes, keep_sample)) or None if summary else None,
        zeros_missing=export.zero_is_missing and not summary,
        below_limit=has_zeros,
        subject=None
        if subject is None or not all(described.get(table.names[subject], [None]))
        else table.names[subject],
    )


def _check_not_wide(scan: LongScan) -> None:
    found = [key[0] for key in scan.features.codes]
    if 2 * len(found) > scan.n_rows and len(scan.samples.codes) > 2 and all(map(looks_like_number, found)):
        raise InputError(
            f"It is not clear whether {scan.table.name} has a row a sample or is long. Set `layout`.", field="layout"
        )


def _annotations(scan: LongScan, export: LongExport, samples: list[str], codes: Ints) -> dict[str, Column]:
    table = scan.table
    chosen = [table.find(name) for name in table.options.annotations if name in table.names]
    required = {*chosen, *present(table, export.constant).values()}
    joined = present(table, export.joined + export.fraction).values()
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
                f"Different files have the run name {sample!r}: {quoted(values)}. Set `sample_id` to {name!r}.",
                field="sample_id",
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
    usable: Bools,
    keep_sample: Bools,
    keep_feature: Bools,
    samples: list[str],
    features: list[str],
) -> Floats:
    table = scan.table
    # A dropped or blank code points far below zero, so that its cell number is negative.
    far = -2 * (len(samples) + 1) * (len(features) + 1)
    row_of = np.append(np.where(keep_sample, (np.cumsum(keep_sample) - 1) * len(features), far), far)
    column_of = np.append(np.where(keep_feature, np.cumsum(keep_feature) - 1, far), far)
    cells = row_of.astype(np.int32)[rows.pop("sample")] + column_of.astype(np.int32)[rows.pop("feature")]
    values = rows.pop("value")
    usable &= cells >= 0
    if not usable.all():
        cells, values = cells[usable], values[usable]
    matrix = np.full(len(samples) * len(features), np.nan)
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
    return medians(cells, values, (len(samples), len(features)))
