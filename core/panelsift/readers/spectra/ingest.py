"""A zip of spectra in the shape of a job: shards process the spectra, and `combine_spectra` aligns their peaks."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np

from panelsift.base.arrays import Arrays
from panelsift.base.errors import InputError, quoted
from panelsift.base.schema import Finding, Floats
from panelsift.base.shards import Shard, ranges
from panelsift.data.dataset import Dataset
from panelsift.readers.spectra.alignment import PeakList
from panelsift.readers.spectra.archive import SpectraArchive, blaming, open_spectra
from panelsift.readers.spectra.formats import Spectrum
from panelsift.readers.spectra.options import SpectraOptions
from panelsift.readers.spectra.processing import Processed, process_spectrum
from panelsift.readers.spectra.settings import settle_options

_N_PROBES = 3
# Peaks also meet landmarks by chance, but seldom this many of them.
_LEAST_MATCHED_SHARE = 0.5
# The mean spectrum is kept as the highest of every few points, so that thinning loses no peak.
_MEAN_POINTS, _MEAN_POOL = 2000, 8


def is_spectra(path: Path) -> bool:
    """Whether this is a zip of spectra, as opposed to a workbook or a zipped table."""
    with suppress(InputError), open_spectra(path) as archive:
        return archive.holds_spectra()
    return False


def plan_spectra(path: Path) -> list[Shard]:
    with open_spectra(path) as archive:
        mean_bytes = np.mean([entry.compress_size for entry in archive.entries.values()])
        return ranges(len(archive.samples), 0.002 + 3e-8 * float(mean_bytes))


def run_spectra(path: Path, options: SpectraOptions, reference: Dataset | None, shard: Shard) -> Arrays:
    """Each spectrum's peaks and trace as two rows, masses and intensities, one spectrum after another."""
    with open_spectra(path) as archive:
        options = _settled(archive, options, reference)
        parts = []
        for sample in archive.samples[shard["start"] : shard["stop"]]:
            spectrum = archive.read(sample)
            with blaming(archive.entries[sample]):
                processed = process_spectrum(spectrum, options)
            parts += [np.array([part.mz, part.intensity], np.float32) for part in (processed.peaks, processed.trace)]
    return {"points": np.concatenate(parts, axis=1), "lengths": np.array([part.shape[1] for part in parts])}


def combine_spectra(
    path: Path, options: SpectraOptions, reference: Dataset | None, outputs: Iterable[Arrays]
) -> Dataset:
    with open_spectra(path) as archive:
        options = _settled(archive, options, reference)
        samples = archive.samples
    # The traces are needed only once the peak list is known. They wait on disk, so that memory holds only peaks.
    with TemporaryFile() as traces:
        detected = list(_spool(outputs, traces))
        peak_list = PeakList.learn(detected, options) if reference is None else _peak_list_of(reference)
        if not len(peak_list.masses):
            raise InputError("No peak is found in enough of the spectra. Lower spectra.min_frequency.")
        traces.seek(0)
        values = np.empty((len(samples), len(peak_list.masses)))
        assert options.mass_range is not None
        grid = np.geomspace(*options.mass_range, num=_MEAN_POINTS * _MEAN_POOL)
        total, drifts, unaligned = np.zeros(len(grid)), [], []
        for row, peaks in enumerate(detected):
            trace = _as_spectrum(np.load(traces))
            values[row], warp = peak_list.measure(Processed(peaks, trace), options)
            shift = warp(np.log(trace.mz))
            total += np.interp(grid, trace.mz * np.exp(shift), trace.intensity)
            drifts.append(np.abs(shift).max())
            if options.max_drift and len(peak_list.landmarks) > 1 and warp.matched_share < _LEAST_MATCHED_SHARE:
                unaligned.append(samples[row])

    masses = peak_list.masses.tolist()
    details = {
        "options": options.model_dump(mode="json"),
        "landmarks": peak_list.landmarks.tolist(),
        "largest_drift": float(max(drifts)),
        "mean_spectrum": _thinned(grid, total / len(samples)),
    }
    return Dataset(
        values=values,
        samples=samples,
        features=_names(peak_list.masses),
        feature_info={"mz": [repr(mass) for mass in masses]},
        format="spectra",
        logged=False,
        details={"spectra": details},
        warnings=_warnings(archive.skipped, unaligned),
    )


def _settled(archive: SpectraArchive, options: SpectraOptions, reference: Dataset | None) -> SpectraOptions:
    if reference is None:
        chosen = np.unique((np.arange(_N_PROBES) + 0.5) * len(archive.samples) // _N_PROBES).astype(int)
        return settle_options(options, [archive.read(archive.samples[index]) for index in chosen])
    stored = SpectraOptions(**_details_of(reference)["options"])
    asked = options.model_dump(exclude_defaults=True)
    if changed := [name for name, value in asked.items() if value != getattr(stored, name)]:
        raise InputError(
            f"With reference_dataset_id, spectra are processed exactly as that dataset's were. "
            f"Leave out spectra options {quoted(changed)}."
        )
    return stored


def _details_of(reference: Dataset) -> dict[str, Any]:
    if "spectra" not in reference.details:
        raise InputError("reference_dataset_id must name a dataset that was itself uploaded as a zip of spectra.")
    return reference.details["spectra"]


def _peak_list_of(reference: Dataset) -> PeakList:
    masses = [float(mass) for mass in reference.feature_info["mz"] if mass]
    return PeakList(np.array(masses), np.array(_details_of(reference)["landmarks"]))


def _spool(outputs: Iterable[Arrays], traces: IO[bytes]) -> Iterator[Spectrum]:
    """Give each spectrum's peaks, and write its trace to the file."""
    for output in outputs:
        parts = np.split(output["points"], np.cumsum(output["lengths"])[:-1], axis=1)
        for peaks, trace in zip(parts[::2], parts[1::2], strict=True):
            np.save(traces, np.ascontiguousarray(trace))
            yield _as_spectrum(peaks)


def _as_spectrum(rows: Floats) -> Spectrum:
    return Spectrum(*rows.astype(np.float64))


def _names(masses: Floats) -> list[str]:
    decimals = 2 if (np.diff(masses) > 0.011).all() else 4
    return [f"mz_{mass:.{decimals}f}" for mass in masses]


def _thinned(grid: Floats, intensity: Floats) -> dict[str, list[float]]:
    highest = intensity.reshape(-1, _MEAN_POOL).argmax(axis=1) + np.arange(0, len(grid), _MEAN_POOL)
    return {"mz": grid[highest].round(2).tolist(), "intensity": [float(f"{top:.4g}") for top in intensity[highest]]}


def _warnings(skipped: list[str], unaligned: list[str]) -> list[Finding]:
    findings = []
    if skipped:
        message = f"{len(skipped)} files in the zip are not spectra, and were left out: {quoted(skipped)}."
        findings.append(Finding(code="skipped_files", message=message))
    if unaligned:
        message = (
            f"{len(unaligned)} spectra share few peaks with the rest, so their values may belong to the wrong masses: "
            f"{quoted(unaligned)}. Check their calibration, or raise spectra.max_drift."
        )
        findings.append(Finding(code="poorly_aligned", message=message))
    return findings
