"""Raw spectra to a peak table beside MALDIquant: agreement on 16 public spectra, then speed and memory on copies."""

import gzip
import json
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

import panelsift
from benchmarks.harness import peak_megabytes, reference_data, seconds, service, show_ratio
from tests.harness.stack import Stack

# What peers/maldiquant.R uses.
SETTINGS = {"smoothing_half_window": 10, "baseline_half_window": 100, "peak_half_window": 20, "min_frequency": 0.25}


def maldiquant(spectra: Path, output: Path, transform: str = "none") -> float:
    command = ["Rscript", Path(__file__).parent / "peers" / "maldiquant.R", spectra, output, transform]
    return float(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout)


def zipped(files: list[Path], path: Path) -> Path:
    with zipfile.ZipFile(path, "w") as archive:
        for file in files:
            archive.write(file, file.name)
    return path


def agreement(originals: Path, folder: Path, transform: str) -> None:
    path = zipped(sorted(originals.iterdir()), folder / "originals.zip")
    ours = panelsift.read(path, spectra=SETTINGS | {"transform": transform})
    maldiquant(originals, folder / "peaks.csv", transform)
    theirs = pd.read_csv(folder / "peaks.csv", index_col=0).loc[ours.samples]
    errors = np.abs(np.array(ours.feature_info["mz"], float) / theirs.columns.to_numpy(float)[:, None] - 1)
    found = errors.min(axis=1) <= 0.002
    pairs = zip(theirs.to_numpy().T[found], ours.values.T[errors.argmin(axis=1)[found]], strict=True)
    print(
        f"Transform {transform}: {found.mean():.1%} of MALDIquant's {len(found)} peaks are within 0.2 percent of one "
        f"of our {len(ours.features)}; median correlation {np.median([np.corrcoef(*pair)[0, 1] for pair in pairs]):.4f}"
    )


def copies(originals: Path, folder: Path, count: int) -> list[Path]:
    """The spectra again and again, each time with fresh counting noise and a small mass drift."""
    rng = np.random.default_rng(0)
    sources = [pd.read_csv(path).to_numpy().T for path in sorted(originals.iterdir())]
    folder.mkdir()
    for number in range(count):
        mz, counts = sources[number % len(sources)]
        table = pl.DataFrame({"mz": mz * rng.normal(1, 1e-4), "intensity": rng.poisson(counts)})
        (folder / f"S{number:04d}.csv.gz").write_bytes(gzip.compress(table.write_csv(float_precision=5).encode(), 1))
    return sorted(folder.iterdir())


def upload(stack: Stack, path: Path) -> None:
    with path.open("rb") as file:
        options = json.dumps({"format": "spectra", "spectra": SETTINGS})
        dataset = stack.http.post("/v1/datasets", files={"file": file}, data={"options": options}).json()
    while dataset["status"] == "processing":
        dataset = stack.http.get(f"/v1/datasets/{dataset['id']}", params={"wait": 60}).json()
    assert dataset["status"] == "ready", dataset


def main(count: str = "500") -> None:
    originals = reference_data() / "fiedler-maldi" / "spectra"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for transform in ("none", "sqrt"):
            agreement(originals, folder, transform)
        files = copies(originals, folder / "copies", int(count))
        some, every = zipped(files[: len(files) // 5], folder / "some.zip"), zipped(files, folder / "every.zip")
        with service() as stack:
            upload(stack, some)
            before = peak_megabytes(stack)
            ours = seconds(lambda: upload(stack, every))
            print(f"Peak memory of a slot: {before:.0f} MB after a fifth, {peak_megabytes(stack):.0f} MB after all")
        show_ratio(f"{count} spectra", ours, "MALDIquant", maldiquant(folder / "copies", folder / "peaks.csv"))


if __name__ == "__main__":
    main(*sys.argv[1:])
