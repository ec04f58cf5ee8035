"""Chooses the mass range and the windows that the user left open, from a few of the spectra."""

import numpy as np

from panelsift.base.errors import InputError
from panelsift.readers.spectra.formats import Spectrum
from panelsift.readers.spectra.options import SpectraOptions
from panelsift.readers.spectra.processing import noise_levels

USUAL_RANGE = (2000.0, 40_000.0)

# In points: what a spectrum without any clear peak is taken to have.
_USUAL_WIDTH = 30.0
# Narrower peaks would ring under even the shortest filter.
_NARROWEST_SMOOTHED = 6.0


def settle_options(options: SpectraOptions, probes: list[Spectrum]) -> SpectraOptions:
    """The options with nothing left as None."""
    own = float(np.median([probe.mz[0] for probe in probes])), float(np.median([probe.mz[-1] for probe in probes]))
    covers_usual = own[0] <= 1.01 * USUAL_RANGE[0] and own[1] >= 0.99 * USUAL_RANGE[1]
    wanted = options.mass_range or (USUAL_RANGE if covers_usual else own)
    low, high = max(wanted[0], own[0]), min(wanted[1], own[1])
    if low >= high:
        raise InputError(
            f"The spectra run from {own[0]:g} to {own[1]:g} Da, outside spectra.mass_range "
            f"({wanted[0]:g} to {wanted[1]:g}). Change it, or leave it out."
        )
    options = options.model_copy(update={"mass_range": (low, high)})
    if None not in (options.smoothing_half_window, options.baseline_half_window, options.peak_half_window):
        return options
    widths = [width for probe in probes for width in _peak_widths(probe, low, high)] or [_USUAL_WIDTH]
    # Smoothing must spare the narrow peaks, and the baseline must pass under the broad ones.
    narrow, broad = np.percentile(widths, [25, 75])
    chosen = {
        "smoothing_half_window": min(round(0.3 * narrow), 1000) if narrow >= _NARROWEST_SMOOTHED else 0,
        "baseline_half_window": int(np.clip(round(2.5 * broad), 10, 10_000)),
        "peak_half_window": int(np.clip(round(0.6 * narrow), 2, 10_000)),
    }
    unset = {name: value for name, value in chosen.items() if getattr(options, name) is None}
    return options.model_copy(update=unset)


def _peak_widths(spectrum: Spectrum, low: float, high: float) -> list[float]:
    """The full widths at half height of the most prominent peaks, in points."""
    from scipy.signal import find_peaks

    intensity = spectrum.intensity[(spectrum.mz >= low) & (spectrum.mz <= high)]
    if len(intensity) < 5:
        return []
    _, found = find_peaks(intensity, prominence=12 * noise_levels(intensity), width=0, wlen=2001)
    return list(found["widths"][np.argsort(-found["prominences"], kind="stable")[:20]])
