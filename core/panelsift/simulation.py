"""Simulated studies with planted markers, for the demo and for checks with a known answer."""

from collections.abc import Mapping

import numpy as np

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


def demo_study() -> Dataset:
    """The study that the demo and the console offer, with markers strong enough for every search to find."""
    return simulate_study(effect=1.5)
