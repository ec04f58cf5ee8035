"""Tukey's median polish of each protein's peptides, as R's `medpolish` does it for a table of runs by peptides."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

from panelsift.base.schema import Bools, Floats, Ints

# R's defaults.
MAX_SWEEPS, TOLERANCE = 10, 0.01
# Proteins with equally many peptides are polished together, in blocks that fit the processor's cache.
BLOCK_CELLS = 250_000
# The least-squares start takes time with the cube of a protein's peptides.
MAX_SOLVED_PEPTIDES = 500


def median_polish(logs: Floats, proteins: Ints, n_proteins: int) -> tuple[Floats, Floats]:
    """`logs` has a row a peptide and a column a sample, and `proteins` numbers each peptide's protein.

    Returns the proteins' values (samples by proteins), and each peptide's offset from its protein.
    """
    values, offsets = np.full((logs.shape[1], n_proteins), np.nan), np.full(len(logs), np.nan)
    peptides = np.flatnonzero(~np.isnan(logs).all(axis=1))
    peptides = peptides[np.argsort(proteins[peptides], kind="stable")]
    sizes = np.bincount(proteins[peptides])[proteins[peptides]]
    blocks: list[Ints] = []
    for size in np.unique(sizes).tolist():
        members = peptides[sizes == size].reshape(-1, size)
        step = max(1, BLOCK_CELLS // (size * max(size, logs.shape[1])))
        blocks += [members[start : start + step] for start in range(0, len(members), step)]

    def polish(members: Ints) -> None:
        found, offsets[members] = _polish(np.ascontiguousarray(logs[members]))
        values[:, proteins[members[:, 0]]] = found.T

    with ThreadPoolExecutor(pl.thread_pool_size()) as threads:
        list(threads.map(polish, blocks))
    return values, offsets


def _polish(residuals: Floats) -> tuple[Floats, Floats]:
    """The axes are proteins, peptides and samples."""
    seen = ~np.isnan(residuals)
    by_sample, by_peptide = seen.sum(axis=1), seen.sum(axis=2)
    values, offsets = np.zeros(by_sample.shape), np.zeros(by_peptide.shape)
    if (gappy := (by_sample % seen.shape[1]).any(axis=1)).any():
        offsets[gappy] = _least_squares_offsets(residuals[gappy], seen[gappy])
        residuals -= offsets[:, :, None]
    going, last_error = np.arange(len(values)), np.zeros(len(values))
    for _ in range(MAX_SWEEPS):
        step = _medians(residuals.transpose(0, 2, 1), by_sample[going])
        residuals -= step[:, None, :]
        centre = np.median(offsets[going], axis=1, keepdims=True)
        values[going] += step + centre
        step = _medians(residuals, by_peptide[going])
        residuals -= step[:, :, None]
        offsets[going] += step - centre
        error = np.fmax(np.abs(residuals), 0).sum(axis=(1, 2))
        unsettled = (error > 0) & (np.abs(error - last_error) >= TOLERANCE * error)
        going, last_error, residuals = going[unsettled], error[unsettled], residuals[unsettled]
        if not len(going):
            break
    return values, offsets


def _least_squares_offsets(logs: Floats, seen: Bools) -> Floats:
    """Started from zero, a polish can settle on "this sample is high" where only its strong peptides were seen."""
    if (size := logs.shape[1]) > MAX_SOLVED_PEPTIDES:
        return np.asarray(np.nanmean(logs, axis=2))
    logs, weights = np.where(seen, logs, 0), seen / np.maximum(seen.sum(axis=1, keepdims=True), 1)
    # The normal equations of peptide + sample, with the samples eliminated. The small ridge fixes the free level.
    matrix = (seen.sum(axis=2)[:, :, None] + 1e-6) * np.eye(size) - weights @ seen.transpose(0, 2, 1).astype(float)
    totals = logs.sum(axis=2, keepdims=True) - weights @ logs.sum(axis=1)[:, :, None]
    return np.asarray(np.linalg.solve(matrix, totals)[:, :, 0], dtype=np.float64)


def _medians(values: Floats, counts: Ints) -> Floats:
    """Along the last axis, of the `counts` values that are not NaN. Several times faster than `nanmedian`."""
    ordered = np.sort(values, axis=-1)
    low, high = (np.take_along_axis(ordered, (at // 2)[..., None], axis=-1)[..., 0] for at in (counts - 1, counts))
    return np.asarray((low + high) / 2)
