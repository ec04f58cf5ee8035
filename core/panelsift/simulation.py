"""Simulated studies with planted markers, for the demo and for checks with a known answer."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from panelsift.base.groups import codes
from panelsift.base.randomness import stream
from panelsift.data.dataset import Dataset


def planted_markers(n_markers: int = 5) -> list[str]:
    return [f"MARKER{number + 1}" for number in range(n_markers)]


def simulate_study(
    cohorts: Mapping[str, int] = {"A": 80, "B": 80, "C": 40},
    *,
    n_features: int = 246,
    n_markers: int = 5,
    effect: float = 1.0,
    seed: int = 0,
) -> Dataset:
    """Log-normal intensities, annotated with `diagnosis` (cancer or healthy, half each) and `study`.

    On the log scale, each planted marker differs between the classes by `effect` standard deviations.
    """
    rng = stream(seed, "simulation")
    study = [name for name, size in cohorts.items() for _ in range(size)]
    ill = np.arange(len(study)) % 2 == 1
    noise = rng.normal(size=(len(study), n_features))
    noise[np.ix_(ill, np.arange(n_markers))] += effect * (-1.0) ** np.arange(n_markers)
    return Dataset(
        values=np.exp2(rng.uniform(16, 26, n_features) + 0.6 * noise).round(1),
        samples=[f"{name}{number + 1:04d}" for number, name in enumerate(study)],
        features=planted_markers(n_markers) + [f"PROT{number + 1:04d}" for number in range(n_features - n_markers)],
        annotations={"diagnosis": ["cancer" if flag else "healthy" for flag in ill], "study": [*study]},
    )


def demo_study(seed: int = 0) -> Dataset:
    """The study that the demo and the console offer: 246 plasma proteins of cohorts A, B and C.

    Proteins move together in twelve pathways, of which cancer raises one a little. All share technical noise, each
    cohort has its own bias, and the faintest values are missing. Each planted marker differs between the classes by
    1.5 standard deviations of its own noise, which the shared noise brings down to about 1.
    """
    plain, rng = simulate_study(effect=1.5, seed=seed), stream(seed, "shared noise")
    (n_samples, n_features), cohorts = plain.values.shape, codes(plain.column("study"))
    pathways = rng.normal(size=(n_samples, 12))
    pathways[:, 0] += 0.5 * (np.array(plain.column("diagnosis")) == "cancer")
    biology = pathways[:, rng.integers(12, size=n_features)] * rng.uniform(0.3, 1.0, n_features)
    # How much was loaded moves every protein one way. Storage and haemolysis move each in its own.
    sources = rng.normal(size=(n_samples, 3))
    pulls = np.vstack([rng.normal(0.6, 0.15, n_features), rng.normal(0, 0.4, (2, n_features))])
    technical = sources @ pulls
    bias = rng.normal(0, 0.2, (3, n_features))[cohorts]
    values = (plain.values * np.exp2(0.6 * (biology + technical + bias))).round(1)
    return replace(plain, values=np.where(values < np.quantile(values, 0.03), np.nan, values))
