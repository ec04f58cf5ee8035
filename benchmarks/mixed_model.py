"""The mixed model: its agreement with lme4 and lmerTest on public data, and its speed beside statsmodels."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import experiment_seconds, peer_seconds, reference_data, service, show_ratio
from panelsift.data.dataset import Dataset
from panelsift.stats.mixed_model import compare_classes

STATISTICS = ["f", "df1", "df2", "p_value"]


def compare_with_lmer(name: str, values: pd.DataFrame, classes: pd.Series, subjects: pd.Series, folder: Path) -> None:
    y, codes = pd.factorize(classes, sort=True)[0], pd.factorize(subjects)[0]
    design = pd.DataFrame({"class": y, "subject": codes, "batch": 0}, index=values.index)
    pd.concat([design, values], axis=1).to_csv(folder / "study.csv", index=False)
    script = Path(__file__).parent / "peers" / "lmer.R"
    subprocess.run(["Rscript", script, folder / "study.csv", folder / "lmer.csv"], check=True)
    theirs, ours = pd.read_csv(folder / "lmer.csv"), compare_classes(values.to_numpy(), y, y.max() + 1, codes)
    # Where the subject variance is zero, the two differ on purpose.
    same = theirs.subject_variance.to_numpy() > 1e-9
    gaps = (f"{key} {np.abs(getattr(ours, key)[same] / theirs[key][same] - 1).max():.1e}" for key in STATISTICS)
    print(f"{name}, {values.shape[1]} features. Largest relative difference from lmerTest: {', '.join(gaps)}")


def agreement(folder: Path) -> None:
    mice = pd.read_csv(reference_data() / "mice-protein" / "Data_Cortex_Nuclear.csv.gz")
    compare_with_lmer("Mice", mice.filter(regex="_N$"), mice["class"], mice.MouseID.str.partition("_")[0], folder)
    spectra = pd.read_csv(reference_data() / "evms-prostate" / "peaks_all_spectra.csv.gz")
    spectra = spectra.sample(frac=0.7, random_state=0)
    peaks = spectra.filter(regex="^mz_")
    peaks = peaks.loc[:, (peaks > 0).mean() > 0.1]
    compare_with_lmer("Prostate, 70 percent of the spectra", peaks, spectra.class4, spectra.subject_id, folder)


def speed(folder: Path, n_proteins: int) -> None:
    """100 subjects with three runs each. A tenth of the values is missing, so that no protein has a closed form."""
    rng = np.random.default_rng(0)
    subjects = np.repeat(np.arange(100), 3)
    values = np.exp2(20 + rng.normal(size=(100, n_proteins))[subjects] + rng.normal(0, 0.5, (300, n_proteins))).round()
    values[rng.random(values.shape) < 0.1] = np.nan
    annotations = {"group": ["ab"[code % 2] for code in subjects], "person": [f"S{code}" for code in subjects]}
    dataset = Dataset(values, [f"R{n}" for n in range(300)], [f"P{n}" for n in range(n_proteins)], annotations)
    spec = {"kind": "differential", "label": {"column": "group"}, "subject": "person"}
    with service() as stack:
        ours, _ = experiment_seconds(stack, spec | {"dataset_id": stack.upload(dataset)})
    np.savez(folder / "study.npz", values=values, y=subjects % 2, subjects=subjects)
    theirs = peer_seconds("statsmodels_mixed.py", folder / "study.npz", min(100, n_proteins))
    show_ratio(f"{n_proteins:,} proteins by 300 runs", ours, "MixedLM, extrapolated from 100", theirs)


def main(n_proteins: str = "10000") -> None:
    with tempfile.TemporaryDirectory() as folder:
        agreement(Path(folder))
        speed(Path(folder), int(n_proteins))


if __name__ == "__main__":
    main(*sys.argv[1:])
