"""Corrects each spectrum's mass drift, and finds the peaks that the spectra share.

Drift and tolerance are relative, so all positions here are natural logarithms of masses.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from panelsift.base.randomness import stream
from panelsift.base.schema import Floats, Ints
from panelsift.readers.spectra.formats import Spectrum
from panelsift.readers.spectra.options import SpectraOptions
from panelsift.readers.spectra.processing import Processed

# The strongest peaks of a spectrum decide its drift.
_N_STRONG = 80
_LEAST_MATCHES = 2
# Enough spectra to tell which peaks at least half of them have.
_N_FOR_LANDMARKS = 100


@dataclass(frozen=True, eq=False)
class Warp:
    """The shift that corrects a position: a polynomial, held level beyond the peaks that it was fitted to."""

    coefficients: Floats
    low: float = 0.0
    high: float = 0.0
    # Of the strong peaks or of the landmarks, whichever are fewer.
    matched_share: float = 0.0

    def __call__(self, positions: Floats) -> Floats:
        return np.asarray(np.polyval(self.coefficients, np.clip(positions, self.low, self.high) - self.low))


@dataclass(frozen=True, eq=False)
class PeakList:
    """The masses that a dataset measures, and those of the frequent peaks on which its spectra are aligned."""

    masses: Floats
    landmarks: Floats

    @classmethod
    def learn(cls, spectra: list[Spectrum], options: SpectraOptions) -> Self:
        """From each spectrum's detected peaks."""
        # First onto one typical spectrum, since drift may blur the peaks of the pooled spectra into each other.
        some = [spectra[index] for index in stream(0, "landmarks").permutation(len(spectra))[:_N_FOR_LANDMARKS]]
        typical = sorted(some, key=lambda peaks: len(peaks.mz))[len(some) // 2]
        both_drifting = options.model_copy(update={"max_drift": 2 * options.max_drift})
        positions, shares, warps = _shared_peaks(some, _strongest(typical)[0], both_drifting)
        positions = positions[shares >= min(0.5, shares.max())]
        # That spectrum has a drift of its own, which the others' mean drift reveals.
        positions -= np.mean([warp(positions) for warp in warps], axis=0)
        landmarks = np.sort(np.exp(positions)).round(4)
        positions, shares, _ = _shared_peaks(spectra, np.log(landmarks), options)
        return cls(np.unique(np.exp(positions[shares >= options.min_frequency - 1e-9]).round(4)), landmarks)

    def measure(self, spectrum: Processed, options: SpectraOptions) -> tuple[Floats, Warp]:
        """The height of the peak detected at each mass, or else the spectrum's own height there."""
        warp = fit_warp(spectrum.peaks, np.log(self.landmarks), options)
        wanted, found = np.log(self.masses), np.log(spectrum.peaks.mz)
        found += warp(found)
        nearest = _nearest(wanted, found)
        close = np.abs(found - wanted[nearest]) <= options.tolerance
        heights = np.full(len(wanted), np.nan)
        np.fmax.at(heights, nearest[close], spectrum.peaks.intensity[close])
        trace = spectrum.trace
        elsewhere = np.interp(np.exp(wanted - warp(wanted)), trace.mz, trace.intensity, left=np.nan, right=np.nan)
        return np.where(np.isnan(heights), elsewhere, heights), warp


def fit_warp(peaks: Spectrum, landmarks: Floats, options: SpectraOptions) -> Warp:
    """Let the strong peaks vote for one shift, then refine it into a curve with a robust fit."""
    positions, heights = _strongest(peaks)
    offsets = landmarks[None, :] - positions[:, None]
    voter, landmark = np.nonzero(np.abs(offsets) <= options.max_drift)
    if not options.max_drift or len(voter) < _LEAST_MATCHES:
        return Warp(np.zeros(1))
    votes, weights = offsets[voter, landmark], np.sqrt(heights[voter])
    order = np.argsort(votes)
    votes, running = votes[order], np.concatenate([[0], np.cumsum(weights[order])])
    starts, stops = np.searchsorted(votes, [votes - options.tolerance / 2, votes + options.tolerance / 2])
    winner = np.argmax(running[stops] - running[starts])
    warp = Warp(np.array([np.median(votes[starts[winner] : stops[winner]])]))

    for _ in range(5):
        predicted = positions + warp(positions)
        targets = landmarks[_nearest(landmarks, predicted)]
        errors = np.abs(targets - predicted)
        close = errors <= options.tolerance
        if close.sum() < _LEAST_MATCHES:
            return Warp(np.zeros(1))
        matched, errors = positions[close], errors[close]
        # Cauchy weights: chance matches hardly count, yet the curve can still bend towards the ends of the range.
        trust = 1 / np.hypot(1, errors / max(3 * np.median(errors), options.tolerance / 20))
        design = np.vander(matched - matched[0], min(3, 1 + len(matched) // 4))
        coefficients = np.linalg.lstsq(design * trust[:, None], (targets[close] - matched) * trust)[0]
        warp = Warp(coefficients, matched[0], matched[-1], len(matched) / min(offsets.shape))
        if np.abs(positions + warp(positions) - predicted).max() < options.tolerance / 10:
            break
    return warp


def _strongest(peaks: Spectrum) -> tuple[Floats, Floats]:
    chosen = np.sort(np.argsort(-peaks.intensity, kind="stable")[:_N_STRONG])
    return np.log(peaks.mz[chosen]), peaks.intensity[chosen]


def _nearest(ascending: Floats, positions: Floats) -> Ints:
    return np.searchsorted((ascending[1:] + ascending[:-1]) / 2, positions)


def _shared_peaks(
    spectra: list[Spectrum], landmarks: Floats, options: SpectraOptions
) -> tuple[Floats, Floats, list[Warp]]:
    """Where the aligned peaks cluster, the share of the spectra in each cluster, and each spectrum's warp."""
    warps = [fit_warp(peaks, landmarks, options) for peaks in spectra]
    raw = [np.log(peaks.mz) for peaks in spectra]
    positions = np.concatenate([found + warp(found) for found, warp in zip(raw, warps, strict=True)])
    owners = np.repeat(np.arange(len(spectra)), [len(found) for found in raw])
    order = np.argsort(positions, kind="stable")
    positions, owners = positions[order], owners[order]

    clusters: list[slice] = []
    for cluster in _around_modes(positions, options.tolerance / 5):
        if clusters and _is_one_peak(positions, owners, clusters[-1], cluster, options.tolerance):
            cluster = slice(clusters.pop().start, cluster.stop)
        clusters.append(cluster)
    centres = np.array([np.median(positions[cluster]) for cluster in clusters])
    return centres, np.array([len(set(owners[cluster].tolist())) for cluster in clusters]) / len(spectra), warps


def _around_modes(ascending: Floats, bandwidth: float) -> list[slice]:
    """Cut the positions at each valley of their density."""
    from scipy.ndimage import gaussian_filter1d
    from scipy.signal import find_peaks

    steps_per_bandwidth = 3
    bins = ((ascending - ascending[0]) * steps_per_bandwidth / bandwidth).astype(np.int64)
    density = gaussian_filter1d(np.bincount(bins).astype(np.float64), steps_per_bandwidth, mode="constant")
    cuts = np.unique([0, *np.searchsorted(bins, find_peaks(-density)[0]), len(bins)])
    return [slice(start, stop) for start, stop in pairwise(cuts)]


def _is_one_peak(positions: Floats, owners: Ints, left: slice, right: slice, tolerance: float) -> bool:
    """A broad peak's apex wanders between spectra. Two true neighbours show up together in the same spectra."""
    if np.median(positions[right]) - np.median(positions[left]) > tolerance:
        return False
    in_left, in_right = set(owners[left].tolist()), set(owners[right].tolist())
    return 2 * len(in_left & in_right) < min(len(in_left), len(in_right))
