"""Simulated clinical studies of every outcome, and the specs that ask about them."""

from dataclasses import replace

import numpy as np
import pytest

import panelsift
from panelsift import Dataset, InputError

QUESTIONS = {
    "classes": {"label": {"column": "diagnosis", "positive": "case"}},
    "survival": {"outcome": {"type": "survival", "time": "months", "event": "status", "horizon": 24}},
    "continuous": {"outcome": {"type": "continuous", "column": "severity"}},
}
MARKERS = ["M1", "M2", "M3"]


def cohort(n=120, *, features=30, effect=2.0, age=0.0, followers=0, sites=3, rare=False, later=0, seed=0):
    """Intensities of `n` people in the part "early", and of `later` more in the part "later".

    All three outcomes follow one hidden severity. `effect` is what one standard deviation of the markers' sum adds to
    it, and `age` what one of age adds. The last `followers` proteins rise with age, and say nothing else.
    """
    rng, total = np.random.default_rng(seed), n + later
    logs, years = rng.normal(size=(total, features)), rng.normal(size=total)
    logs[:, 3:] = 0.9 * logs[:, 3:] + 0.44 * rng.normal(size=(total, 1))  # real proteins are correlated
    logs[:, features - followers :] += years[:, None]
    hidden = effect * logs[:, :3] @ [1, -1, 1] / np.sqrt(3) + age * years
    is_case = hidden + rng.logistic(size=total) > (2.2 if rare else 0)
    time, follow_up = rng.exponential(30 * np.exp(-0.6 * hidden + 1.5 * rare)), rng.uniform(10, 80, total)
    columns = {
        "diagnosis": np.where(is_case, "case", "control"),
        "months": np.ceil(np.minimum(time, follow_up)).astype(int),
        "status": (time <= follow_up).astype(int),
        "severity": (10 + hidden + 1.8 * rng.normal(size=total)).round(2),
        "age": (60 + 10 * years).round(1),
        "sex": rng.choice(["f", "m"], total),
        "site": [f"site {number % sites}" for number in range(total)],
        "part": ["early"] * n + ["later"] * later,
    }
    return Dataset(
        values=np.exp2(14 + np.arange(features) % 7 + 0.7 * logs),
        samples=[f"S{number:04}" for number in range(total)],
        features=[*MARKERS, *(f"N{number:03}" for number in range(3, features))],
        annotations={name: [str(value) for value in column] for name, column in columns.items()},
    )


def annotated(dataset, **columns):
    texts = {name: [None if value is None else str(value) for value in column] for name, column in columns.items()}
    return replace(dataset, annotations=dataset.annotations | texts)


def part(dataset, name):
    return dataset.with_samples(np.flatnonzero(np.array(dataset.annotations["part"]) == name))


def search_spec(kind="classes", **options):
    quick = {"kind": "panel_search", "panel_size": 3, "candidates": {"count": 8}, "nested": {"repeats": 1}}
    return quick | QUESTIONS[kind] | options


def search(dataset, kind="classes", **options):
    return panelsift.run(search_spec(kind, **options), dataset)


def refusal(action, *arguments, **options):
    with pytest.raises(InputError) as caught:
        action(*arguments, **options)
    return caught.value


def codes(experiment):
    return {warning.code for warning in experiment.result.warnings}
