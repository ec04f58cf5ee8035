"""The steps that treat each spectrum alone: trim, smooth, subtract the baseline, normalise, detect peaks."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from panelsift.base.errors import InputError
from panelsift.base.schema import Floats, Ints
from panelsift.readers.spectra.formats import Spectrum
from panelsift.readers.spectra.options import SpectraOptions

MIN_POINTS = 50
# A spectrum that covers less of the mass range was cut short, or has a total ion current unlike the others'.
_LEAST_COVERAGE = 0.95
# Turns a median absolute deviation into a standard deviation.
_MAD_SCALE = 1.4826
_NOISE_BLOCK = 1024
# As a share of the spectrum's range.
_LEAST_NOISE = 5e-5
# In standard deviations of the noise. The baseline runs along its bottom, so its middle lies up to this far above.
_HIGHEST_FLOOR = 4.0
_HEIGHT_OVER_FLOOR = 5.5
_PROMINENCE_OVER_NOISE = 4.0


@dataclass(frozen=True, eq=False)
class Processed:
    peaks: Spectrum
    # The processed spectrum, thinned as far as its smoothing allows. It gives a value where no peak was detected.
    trace: Spectrum


def process_spectrum(spectrum: Spectrum, options: SpectraOptions) -> Processed:
    """`options` must be settled."""
    assert options.mass_range is not None
    spectrum = _trimmed(spectrum, options.mass_range)
    mz, intensity = spectrum.mz, spectrum.intensity
    if options.transform == "sqrt":
        intensity = np.sqrt(np.maximum(intensity, 0))
    noise = noise_levels(intensity)
    half_window = min(options.smoothing_half_window or 0, (len(mz) - 1) // 2)
    if half_window > 1:
        weights = _smoothing_weights(half_window)
        intensity = np.convolve(np.pad(intensity, half_window, "reflect", reflect_type="odd"), weights, "valid")
        noise *= np.linalg.norm(weights)
    # Even in a spectrum without noise, the filters leave faint ripples beside tall peaks.
    noise = np.maximum(noise, _LEAST_NOISE * np.ptp(intensity))
    if options.baseline_half_window:
        intensity = intensity - snip_baseline(intensity, options.baseline_half_window)
    apexes = _detect(intensity, noise, options.peak_half_window or 1, options.snr)
    if not len(apexes):
        raise InputError("has no peak above its noise")
    if options.normalize == "tic":
        mean_current = np.trapezoid(intensity, mz) / (mz[-1] - mz[0])
        if mean_current <= 0:
            raise InputError("has no positive ion current to normalise by")
        intensity = intensity / mean_current
    thinned = np.append(np.arange(0, len(mz) - 1, max(1, half_window)), len(mz) - 1)
    return Processed(Spectrum(mz[apexes], intensity[apexes]), Spectrum(mz[thinned], intensity[thinned]))


def noise_levels(intensity: Floats) -> Floats:
    """The local standard deviation of the point-to-point noise, from second differences, which peaks barely move."""
    bends = np.pad(np.abs(np.diff(intensity, 2)), 1, "edge")
    return _MAD_SCALE / np.sqrt(6) * _local_median(bends)


def _median(values: Floats) -> float:
    """The upper of the two middle values, which one partition finds several times faster than np.median finds both."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def _local_median(values: Floats) -> Floats:
    size = min(_NOISE_BLOCK, len(values))
    blocks = values[: len(values) // size * size].astype(np.float32).reshape(-1, size)
    medians = np.sort(blocks, axis=1)[:, size // 2].astype(np.float64)
    return np.repeat(np.append(medians, medians[-1]), size)[: len(values)]


def snip_baseline(intensity: Floats, half_window: int) -> Floats:
    from panelsift.kernels.snip import clip_peaks

    scale = np.abs(intensity).max() or 1.0
    baseline = clip_peaks((intensity / scale).astype(np.float32), half_window)
    return np.minimum(baseline.astype(np.float64) * scale, intensity)


def _trimmed(spectrum: Spectrum, mass_range: tuple[float, float]) -> Spectrum:
    low, high = mass_range
    first, last = spectrum.mz[[0, -1]]
    if min(last, high) - max(first, low) < _LEAST_COVERAGE * (high - low):
        raise InputError(
            f"covers {first:g} to {last:g} Da, but the mass range (spectra.mass_range) is {low:g} to {high:g}"
        )
    inside = slice(np.searchsorted(spectrum.mz, low), np.searchsorted(spectrum.mz, high, "right"))
    mz, intensity = spectrum.mz[inside], spectrum.intensity[inside]
    if len(mz) < MIN_POINTS or mz[0] == mz[-1]:
        raise InputError(f"has {len(mz)} points in the mass range, and a raw profile needs at least {MIN_POINTS}")
    if np.ptp(intensity) == 0:
        raise InputError(f"is empty: every intensity is {intensity[0]:g}")
    return Spectrum(mz, intensity)


@lru_cache(maxsize=8)
def _smoothing_weights(half_window: int) -> Floats:
    from scipy.signal import savgol_coeffs

    return savgol_coeffs(2 * half_window + 1, 3)


def _detect(intensity: Floats, noise: Floats, half_window: int, snr: float) -> Ints:
    """Local maxima that stand out from the whole spectrum, as in MALDIquant, and also from the noise around them."""
    from scipy.signal import find_peaks, peak_prominences

    spread = _MAD_SCALE * _median(np.abs(intensity - _median(intensity)))
    floor = np.minimum(_local_median(intensity), _HIGHEST_FLOOR * noise)
    apexes, _ = find_peaks(intensity, height=np.maximum(snr * spread, floor + _HEIGHT_OVER_FLOOR * noise))
    windows = np.clip(apexes[:, None] + [-half_window, half_window + 1], 0, len(intensity) - 1)
    apexes = apexes[intensity[apexes] >= np.maximum.reduceat(intensity, windows.ravel())[::2]]
    return apexes[peak_prominences(intensity, apexes)[0] >= _PROMINENCE_OVER_NOISE * noise[apexes]]
