import gzip

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from panelsift.base.errors import InputError, LimitError
from panelsift.data.dataset import Dataset
from panelsift.readers.spectra import formats
from panelsift.readers.spectra.ingest import combine_spectra, is_spectra, plan_spectra, run_spectra
from panelsift.readers.spectra.options import SpectraOptions
from panelsift.readers.spectra.processing import snip_baseline
from panelsift.simulation import simulate_study
from tests.spectra.simulated import GRID, MASSES, as_mzml, as_mzxml, as_text, simulate, write_zip, zip_spectra


def ingest(path, reference=None, shards=None, **settings):
    options = SpectraOptions(**settings)
    outputs = (run_spectra(path, options, reference, shard) for shard in shards or plan_spectra(path))
    return Dataset.from_arrays(combine_spectra(path, options, reference, outputs).to_arrays())


def masses(dataset):
    return np.array(dataset.feature_info["mz"], dtype=float)


def assert_heights_recovered(values, heights):
    """Up to a factor for each spectrum, which normalisation chooses, and one for each peak, which smoothing does."""
    ratios = np.log(values / heights)
    ratios -= ratios.mean(axis=1, keepdims=True)
    assert np.abs(ratios).max() < 0.25
    assert (ratios - ratios.mean(axis=0)).std() < 0.04


@pytest.fixture(scope="module")
def spectra():
    return simulate(1, 8)[0]


@pytest.fixture(scope="module")
def reference(spectra, tmp_path_factory):
    return ingest(zip_spectra(tmp_path_factory.mktemp("spectra") / "reference.zip", spectra))


@pytest.mark.parametrize(
    "conditions",
    [
        {},
        {"drift": 0.008},
        {"noise": 0},
        {"resolution": 150},
        {"resolution": 2000},
        {"grid": np.linspace(2e3, 18e3, 50_000)},
    ],
    ids=["usual", "large drift", "no noise", "broad", "narrow", "dense"],
)
def test_known_peaks_are_recovered_despite_drift(conditions, tmp_path):
    drifting, heights = simulate(2, 8, **conditions)
    dataset = ingest(zip_spectra(tmp_path / "spectra.zip", drifting))
    assert dataset.samples == list(drifting)
    assert_allclose(masses(dataset), MASSES, rtol=3e-4)
    assert_heights_recovered(dataset.values, heights)
    assert not dataset.warnings


def test_without_alignment_drift_splits_the_peaks(spectra, tmp_path):
    assert len(ingest(zip_spectra(tmp_path / "spectra.zip", spectra), max_drift=0).features) > 1.5 * len(MASSES)


def test_the_total_ion_current_cancels_a_spectrums_gain(spectra, reference, tmp_path):
    louder = {name: (mz, 1000 * intensity) for name, (mz, intensity) in spectra.items()}
    assert_allclose(ingest(zip_spectra(tmp_path / "louder.zip", louder)).values, reference.values, rtol=1e-4)


def test_a_peak_of_few_spectra_is_kept_and_reads_low_in_the_others(spectra, tmp_path):
    bump = 200 * np.exp(-0.5 * ((GRID - 8500) / 6) ** 2)
    changed = {name: (mz, intensity + bump * name.endswith("03")) for name, (mz, intensity) in spectra.items()}
    path = zip_spectra(tmp_path / "spectra.zip", changed)
    dataset = ingest(path)
    column = dataset.values[:, np.abs(masses(dataset) - 8500).argmin()]
    assert column[3] > 10 * np.delete(column, 3).max()
    assert len(ingest(path, min_frequency=0.2).features) == len(MASSES)


def test_new_spectra_align_onto_a_reference_each_on_its_own(spectra, reference, tmp_path):
    new, heights = simulate(3, 4, drift=0.006)
    aligned = ingest(zip_spectra(tmp_path / "new.zip", new | spectra), reference)
    assert aligned.features == reference.features
    assert_array_equal(aligned.values[:8], reference.values)
    assert_heights_recovered(aligned.values[8:], heights)
    alone = ingest(zip_spectra(tmp_path / "one.zip", {"s3_02": new["s3_02"]}), reference)
    assert_array_equal(alone.values[0], aligned.values[10])


def test_a_reference_must_be_spectra_and_keeps_its_settings(spectra, reference, tmp_path):
    path = zip_spectra(tmp_path / "new.zip", spectra)
    with pytest.raises(InputError, match="'snr'"):
        ingest(path, reference, snr=5)
    with pytest.raises(InputError, match="uploaded as a zip of spectra"):
        ingest(path, simulate_study())


def test_a_spectrum_beyond_the_drift_limit_is_flagged(spectra, reference, tmp_path):
    mz, intensity = spectra["s1_00"]
    (warning,) = ingest(zip_spectra(tmp_path / "new.zip", {"off": (mz * 1.03, intensity)}), reference).warnings
    assert warning.code == "poorly_aligned"
    assert "'off'" in warning.message


def test_formats_order_and_shards_change_nothing(spectra, reference, tmp_path):
    writers = {
        ".mzML": as_mzml,
        ".mzml.gz": lambda *spectrum: gzip.compress(as_mzml(*spectrum, packed=False).encode()),
        ".mzXML": as_mzxml,
        ".mzxml": lambda *spectrum: as_mzxml(*spectrum, packed=True),
        ".txt": lambda *spectrum: as_text(*spectrum, "   ", "# laser 80\n").replace("\n", " \r\n "),
        ".tsv": lambda *spectrum: as_text(*spectrum, "\t", "\ufeff").replace("\n", "\r\n"),
        ".csv": lambda *spectrum: as_text(*spectrum, ";", "M/Z;Intensität\n").replace(".", ",") + "\n\n",
        ".dat": lambda mz, intensity: as_text(mz[::-1], intensity[::-1], ", ", ""),
    }
    files = {
        f"../a\\{name}{ending}": write(*spectra[name])
        for name, (ending, write) in zip(spectra, writers.items(), strict=True)
    }
    files |= {"samples.csv": "id,label\n", "__MACOSX/._s1_00.mzML": "\0", "notes.pdf": "%PDF"}
    (tmp_path / "inner").mkdir()
    path = write_zip(tmp_path / "inner" / "mixed.zip", dict(reversed(files.items())))
    mixed = ingest(path, shards=[{"start": start, "stop": start + 3} for start in (0, 3, 6)])
    assert is_spectra(path)
    assert mixed.sha256 == reference.sha256
    assert [warning.code for warning in mixed.warnings] == ["skipped_files"]
    assert [found for found in tmp_path.rglob("*") if found.is_file()] == [path]


@pytest.mark.parametrize(
    ("span", "asked", "expected"),
    [
        ((500, 45_000), None, [2000, 40_000]),
        ((1000, 18_000), None, [1000, 18_000]),
        ((1000, 18_000), (3000, 1e5), [3000, 18_000]),
    ],
)
def test_the_mass_range(span, asked, expected, tmp_path):
    wide, _ = simulate(4, 2, grid=np.linspace(*span, 15_000), resolution=200)
    dataset = ingest(zip_spectra(tmp_path / "wide.zip", wide), mass_range=asked)
    assert dataset.details["spectra"]["options"]["mass_range"] == expected
    assert_allclose(masses(dataset), MASSES[expected[0] < MASSES], rtol=1e-3)


DAMAGED = {
    "empty.csv": (lambda mz, y: "", "is empty"),
    "header.csv": (lambda mz, y: "mz,intensity\n", "two columns"),
    "zstd.mzML": (lambda mz, y: as_mzml(mz, y).replace("zlib", "zstd"), "uses zstd compression, which is not read"),
    "run.mzXML": (
        lambda mz, y: (
            as_mzxml(mz, y).replace(' centroided="0"', "").replace("<scan", '<dataProcessing centroided="1"/><scan')
        ),
        "centroided",
    ),
    "zeros.csv": (lambda mz, y: as_text(mz, 0 * y), "every intensity is 0"),
    "noise.csv": (lambda mz, y: as_text(mz, np.random.default_rng(0).normal(50, 1, len(y))), "no peak"),
    "word.csv": (lambda mz, y: as_text(mz[:9], y[:9]) + "2500,oops\n", "'2500,oops' on line 11"),
    "wide.csv": (lambda mz, y: as_text(mz[:9], y[:9]) + "1,2,3\n", "two columns"),
    "infinite.csv": (lambda mz, y: as_text(mz, np.where(mz > 9000, np.inf, y)), "not a finite number"),
    "swapped.csv": (lambda mz, y: as_text(y, mz), "mass must come first"),
    "short.csv": (lambda mz, y: as_text(mz[:5000], y[:5000]), "covers 2000 to"),
    "cut.csv.gz": (lambda mz, y: gzip.compress(as_text(mz, y).encode())[:5000], "cannot be unpacked"),
    "cut.mzML": (lambda mz, y: as_mzml(mz, y)[:5000], "is damaged"),
    "none.mzML": (lambda mz, y: as_mzml(mz, y, copies=0), "no MS1 spectrum"),
    "run.mzML": (lambda mz, y: as_mzml(mz, y, copies=2), "several spectra"),
    "picked.mzML": (lambda mz, y: as_mzml(mz, y, kind="centroid spectrum"), "centroided"),
    "uneven.mzML": (lambda mz, y: as_mzml(mz, y[1:]), "11999 intensities"),
    "other.xml": (lambda mz, y: "<spectrum/>", "neither mzML nor mzXML"),
}


@pytest.mark.parametrize("name", DAMAGED)
def test_a_corrupt_or_empty_spectrum_is_named(name, spectra, tmp_path):
    damage, message = DAMAGED[name]
    good = as_mzxml(*spectra["s1_00"])
    path = write_zip(tmp_path / "spectra.zip", {"a.mzXML": good, "b.mzXML": good, name: damage(*spectra["s1_00"])})
    with pytest.raises(InputError, match=f"Spectrum '{name}' .*{message}"):
        ingest(path)


def test_zips_that_are_not_one_spectrum_a_sample_are_refused(tmp_path):
    with pytest.raises(InputError, match="both be sample 'x'"):
        ingest(write_zip(tmp_path / "twice.zip", {"a/x.csv": "1,2\n", "b/x.txt": "1,2\n"}))
    with pytest.raises(InputError, match="holds no spectra"):
        ingest(write_zip(tmp_path / "other.zip", {"fid": ""}))
    (tmp_path / "plain").write_text("1,2\n")
    with pytest.raises(InputError, match="zip archive"):
        ingest(tmp_path / "plain")
    assert not is_spectra(tmp_path / "plain")
    assert not is_spectra(write_zip(tmp_path / "table.zip", {"table.csv": "sample,A,B\n1,2,3\n4,5,6\n"}))
    assert is_spectra(write_zip(tmp_path / "clash.zip", {"a/x.csv": "1,2\n3,4\n", "b/x.csv": "1,2\n3,4\n"}))


def test_unpacking_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "MAX_BYTES", 50_000)
    with pytest.raises(LimitError, match=r"big\.csv\.gz"):
        ingest(write_zip(tmp_path / "text.zip", {"big.csv.gz": gzip.compress(b"1,2\n" * 20_000)}))
    with pytest.raises(InputError, match="unpacks to more than"):
        ingest(write_zip(tmp_path / "xml.zip", {"big.mzML": as_mzml(np.ones(20_000), np.ones(20_000))}))


def test_the_baseline_equals_pybaselines_away_from_the_ends(spectra):
    from pybaselines import Baseline

    intensity = spectra["s1_00"][1]
    expected, _ = Baseline().snip(intensity, 30, decreasing=True)
    assert_allclose(snip_baseline(intensity, 30)[500:-500], expected[500:-500], rtol=1e-5)


def test_reads_the_files_of_another_writer(reference_data):
    for name in ("ascii.txt", "csv1.csv", "csv2.csv", "tiny1.mzXML3.0.mzXML", "tiny1-compressed.mzXML3.0.mzXML"):
        spectrum = formats.parse_spectrum((reference_data / "spectra-formats" / name).read_bytes())
        assert (spectrum.mz.tolist(), spectrum.intensity.tolist()) == ([1, 2, 3, 4, 5], [6, 7, 8, 9, 10])


def test_replicates_of_real_spectra_find_each_other(reference_data, tmp_path):
    files = {path.name: path.read_bytes() for path in (reference_data / "fiedler-maldi" / "spectra").iterdir()}
    dataset = ingest(write_zip(tmp_path / "serum.zip", files))
    likeness = np.corrcoef(np.sqrt(dataset.values)) - np.eye(16)
    assert (likeness.argmax(axis=1) == np.arange(16) ^ 1).all()
    assert not dataset.warnings


@pytest.mark.parametrize(
    "content",
    [
        b"1000.1\t950\n1000.2\t1,250\n1000.3\t980\n",
        b"1,000.1\t950\n1,000.2\t1,250\n1,000.3\t980\n",
        b"1000,1;950\n1000,2;1.250\n1000,3;980\n",
        b"1000,1 950,0\n1000,2  1250,0\n1000,3 980,0\n",
        b"1000.1 \t 950\r1000.2 \t 1250\r1000.3 \t 980\r",
        "Masse,Intensität\r\n1000.1,950\r\n1000.2,1250\r\n1000.3,980\r\n".encode("utf-16"),
        "Masse,Intensität\n1000.1,950\n1000.2,1250\n1000.3,980\n".encode("cp1252"),
    ],
    ids=["thousands", "thousands in masses", "German thousands", "blanks", "cr", "utf-16", "windows-1252"],
)
def test_however_a_spectrum_was_saved_it_has_the_same_values(content):
    spectrum = formats.parse_spectrum(content)
    assert (spectrum.mz.tolist(), spectrum.intensity.tolist()) == ([1000.1, 1000.2, 1000.3], [950, 1250, 980])
    assert formats.looks_like_spectrum(content)


def test_low_masses_with_three_decimals_are_not_thousands():
    assert formats.parse_spectrum(b"500,125\t950\n500,250\t980\n").mz.tolist() == [500.125, 500.25]
