"""Simulates small studies and stores what lme4 and lmerTest say about them. Needs R; the tests do not."""

import subprocess
from pathlib import Path

import numpy as np
import pandas as pd

HERE = Path(__file__).parent
SCRIPT = HERE.parents[2] / "benchmarks" / "peers" / "lmer.R"


def designs(rng):
    """Name, class, subject, batch and the share of missing values."""
    even = np.repeat(np.arange(12), 3)
    uneven = np.repeat(np.arange(20), rng.integers(1, 6, 20))
    paired = np.repeat(np.arange(7), 6)
    yield "balanced", even % 3, even, 0, 0
    yield "unbalanced", uneven % 2, uneven, 0, 0.2
    yield "four_classes", np.minimum(uneven // 3, 3), uneven, 0, 0.15
    yield "batches", uneven % 3, uneven, rng.integers(0, 3, len(uneven)), 0.1
    yield "paired", np.arange(42) % 3, paired, 0, 0
    yield "paired_with_gaps", np.arange(42) % 3, paired, 0, 0.35


def main():
    rng = np.random.default_rng(6)
    for name, y, subjects, batches, missing in designs(rng):
        study = pd.DataFrame({"class": y, "subject": subjects, "batch": batches})
        for number, spread in enumerate([0, 0, 0, 0.3, 0.6, 1, 3, 30]):
            values = 20 + 0.7 * y + batches + spread * rng.normal(size=20)[subjects] + rng.normal(size=len(y))
            study[f"P{number}"] = np.where(rng.random(len(y)) < missing, np.nan, values.round(2))
        if name == "four_classes":
            study.loc[y == 0, "P5"] = np.nan
        study.to_csv(HERE / f"{name}.csv", index=False)
        subprocess.run(["Rscript", SCRIPT, HERE / f"{name}.csv", HERE / f"{name}.lmer.csv"], check=True)


if __name__ == "__main__":
    main()
