"""From a row for each peptide or transition to a value for each protein, in log2."""

from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from panelsift.base.errors import InputError, quoted
from panelsift.base.schema import Bools, Floats, Ints
from panelsift.data.dataset import RATIO, Offsets, plain_level
from panelsift.readers import limits
from panelsift.readers.exports.long_scan import NO_ID, LongScan
from panelsift.readers.exports.median_polish import median_polish

# How many of a protein's peptides, those seen most often, are kept for comparing its level with another file's.
COMPARED_PEPTIDES = 20
MIN_HASHED_PEPTIDES = 8


@dataclass(frozen=True, eq=False)
class Summary:
    name: str
    # For all the samples and features of the scan, dropped ones included.
    values: Floats
    offsets: list[Offsets]
    hashes: list[str]


def summarise(scan: LongScan, rows: dict[str, NDArray[Any]], is_reference: Bools) -> Summary:
    """`rows` are those of the scan that have a positive value. `is_reference` marks the reference channels."""
    table, n_features = scan.table, len(scan.features.codes)
    shape = len(scan.samples.codes), len(scan.peptides.codes)
    limits.check_sparse(table.name, "peptides", shape[1], shape[0], scan.n_rows)
    proteins = scan.proteins.astype(np.int64)
    cells = rows.pop("peptide") + rows["sample"] * np.int32(shape[1])
    logs = np.log2(rows["value"], out=rows["value"])
    is_ratio = np.zeros(n_features, dtype=bool)
    used: Bools | slice = slice(None)
    if "heavy" in rows and (heavy := rows["heavy"]).any():
        ratios = logs - _highest(cells[heavy], logs[heavy], shape).ravel()[cells]
        is_ratio[rows["feature"][~heavy & ~np.isnan(ratios)]] = True
        logs = np.where(is_ratio[rows["feature"]], ratios, logs)
        used = ~heavy & ~np.isnan(logs)
        if without := [key[0] for key, flag in zip(scan.features.codes, is_ratio, strict=True) if not flag]:
            message = f"{quoted(without)} have no heavy standard: their values are log2 intensities."
            table.notes.warn("no_heavy_standard", message)
    of = "log2(light / heavy)" if is_ratio.any() else "log2 intensities"
    table.notes.columns["summary"] = f"{table.options.summary.replace('_', ' ')} of {of}"
    if table.options.summary == "median":
        pairs = rows["sample"][used] * np.int32(n_features) + rows["feature"][used]
        return Summary("median", medians(pairs, logs[used], (shape[0], n_features)), [], [])

    # MSstats too keeps the highest of the rows for one peptide and sample.
    matrix = _highest(cells[used], logs[used], shape).T
    if is_reference.any():
        return _to_reference(scan, matrix, proteins, is_reference)
    if scan.has_channels and len({key[0] for key in scan.samples.codes}) > 1:
        table.notes.warn(
            "no_reference_channel",
            "No channel has the Condition 'Norm', so the plexes were not normalised against each other. Mark each "
            "plex's pooled channel so, or give the plex as an experiment's `batch`.",
        )
    values, effects = median_polish(matrix, proteins, n_features)
    offsets: list[Offsets] = [{} for _ in range(n_features)]
    keys, counts = list(scan.peptides.codes), (~np.isnan(matrix)).sum(axis=1)
    for peptide in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist():
        if len(own := offsets[proteins[peptide]]) < COMPARED_PEPTIDES:
            name = "_".join(plain_level(part) for part in keys[peptide][1:] if part not in NO_ID)
            own[name + RATIO if is_ratio[proteins[peptide]] else name] = round(float(effects[peptide]), 6)
    return Summary("median_polish", values, offsets, _hashes(matrix))


def _to_reference(scan: LongScan, matrix: Floats, proteins: Ints, is_reference: Bools) -> Summary:
    """As MSstatsTMT: each plex is polished alone, then moved until its reference equals that of the median plex."""
    plexes = np.array([key[0] for key in scan.samples.codes])
    if without := sorted(set(plexes) - set(plexes[is_reference])):
        raise InputError(
            f"Plexes {quoted(without)} of {scan.table.name} have no channel whose Condition is 'Norm', though the "
            "others do, so their values cannot be compared. Mark their pooled channel so, or upload them apart."
        )
    values = np.empty((len(plexes), len(scan.features.codes)))
    references = []
    for plex in np.unique(plexes):
        own = plexes == plex
        found, _ = median_polish(matrix[:, own], proteins, values.shape[1])
        references.append(np.ma.masked_invalid(found[is_reference[own]]).mean(axis=0).filled(np.nan))
        values[own] = found - references[-1]
    level = pl.DataFrame(np.array(references), orient="row", nan_to_null=True).median().to_numpy()[0]
    offsets = [{} if np.isnan(own) else {"reference": -own} for own in level.tolist()]
    return Summary("median_polish_to_reference", values + level, offsets, _hashes(matrix))


def _hashes(matrix: Floats) -> list[str]:
    """Of each sample's peptides, in any order. Strangers could share a few values, or those that others here share."""
    seen = ~np.isnan(matrix)
    sums = matrix.view(np.uint64).sum(axis=0, where=seen)
    _, which, counts = np.unique(sums, return_inverse=True, return_counts=True)
    is_telling = (seen.sum(axis=0) >= MIN_HASHED_PEPTIDES) & (counts[which] == 1)
    return [
        blake2b(total.tobytes(), digest_size=16).hexdigest() if telling else ""
        for total, telling in zip(sums, is_telling, strict=True)
    ]


def _highest(cells: NDArray[Any], values: Floats, shape: tuple[int, int]) -> Floats:
    flat = np.full(shape[0] * shape[1], np.nan)
    flat[cells] = values
    if flat.size - np.count_nonzero(np.isnan(flat)) < len(cells):
        np.fmax.at(flat, cells, values)
    return flat.reshape(shape)


def medians(cells: NDArray[Any], values: Floats, shape: tuple[int, int]) -> Floats:
    """A matrix with the median of the values that fall into each of its cells, which are numbered row by row."""
    # Grouping sorted rows is several times faster than hashing them.
    ordered = pl.LazyFrame({"cell": cells, "value": values}).sort("cell").collect()
    found = ordered.lazy().group_by("cell").median().collect(engine="in-memory")
    matrix = np.full(shape, np.nan)
    matrix.ravel()[found["cell"].to_numpy()] = found["value"].to_numpy()
    return matrix
