"""Spectra with known peaks, and the files that instruments would write for them."""

import base64
import zipfile
import zlib

import numpy as np

MASSES = np.array([2350.0, 2900, 3480, 3900, 3935, 4700, 5600, 6950, 7820, 9300, 11_700, 13_900, 16_500])
GRID = np.linspace(np.sqrt(2000), np.sqrt(18_000), 12_000) ** 2


def simulate(seed, count, *, drift=0.003, noise=2.0, grid=GRID, resolution=600):
    """Spectra by name, and each one's true heights. Drift has a constant part and one that grows with mass."""
    rng = np.random.default_rng(seed)
    heights = np.resize([300, 120, 500, 200, 150, 80], len(MASSES)) * rng.lognormal(0, 0.3, (count, len(MASSES)))
    # The first peak is higher in every second sample.
    heights[1::2, 0] *= 4
    shifts = np.column_stack([rng.permutation(np.linspace(-drift, drift, count)) for _ in range(2)])
    spectra = {}
    for number, (height, (shift, tilt)) in enumerate(zip(heights, shifts, strict=True)):
        centres = MASSES * (1 + shift + 0.3 * tilt * np.log(MASSES / 6000))
        peaks = height * np.exp(-0.5 * ((grid[:, None] - centres) / (centres / resolution / 2.355)) ** 2)
        baseline = 50 + rng.uniform(200, 600) * np.exp(-grid / 4000)
        signal = peaks.sum(axis=1) + baseline + rng.normal(0, noise, len(grid))
        spectra[f"s{seed}_{number:02d}"] = grid, signal * rng.uniform(0.5, 2)
    return spectra, heights


def as_text(mz, intensity, separator=",", header="mz,intensity\n"):
    return header + "".join(f"{x!r}{separator}{y!r}\n" for x, y in zip(mz.tolist(), intensity.tolist(), strict=True))


def _encoded(array, packed):
    return base64.b64encode(zlib.compress(array.tobytes()) if packed else array.tobytes()).decode()


def as_mzml(mz, intensity, *, packed=True, kind="profile spectrum", copies=1):
    def parameter(accession, name, value=""):
        return f'<cvParam cvRef="MS" accession="MS:{accession}" name="{name}" value="{value}"/>'

    compression = parameter(1000574, "zlib compression") if packed else parameter(1000576, "no compression")
    arrays = "".join(
        f"<binaryDataArray>{parameter(1000523, '64-bit float')}{compression}{parameter(accession, name)}"
        f"<binary>{_encoded(values.astype('<f8'), packed)}</binary></binaryDataArray>"
        for accession, name, values in ((1000514, "m/z array", mz), (1000515, "intensity array", intensity))
    )
    spectrum = (
        f'<spectrum index="0" id="scan=1" defaultArrayLength="{len(mz)}">{parameter(1000511, "ms level", 1)}'
        f"{parameter(1000127 if 'centroid' in kind else 1000128, kind)}"
        f'<binaryDataArrayList count="2">{arrays}</binaryDataArrayList></spectrum>'
    )
    return (
        '<?xml version="1.0" encoding="utf-8"?><mzML xmlns="http://psi.hupo.org/ms/mzml" version="1.1.0"><run id="r">'
        f'<spectrumList count="{copies}">{spectrum * copies}</spectrumList></run></mzML>'
    )


def as_mzxml(mz, intensity, *, packed=False):
    pairs = np.column_stack([mz, intensity]).astype(">f8")
    return (
        '<?xml version="1.0"?><mzXML xmlns="http://sashimi.sourceforge.net/schema_revision/mzXML_3.2">'
        f'<msRun scanCount="1"><scan num="1" msLevel="1" centroided="0" peaksCount="{len(mz)}"><peaks precision="64" '
        f'byteOrder="network" contentType="m/z-int" compressionType="{"zlib" if packed else "none"}">'
        f"{_encoded(pairs, packed)}</peaks></scan></msRun></mzXML>"
    )


def write_zip(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def zip_spectra(path, spectra):
    return write_zip(path, {f"plate/{name}.csv": as_text(*spectrum) for name, spectrum in spectra.items()})
