"""The default search through HTTP, beside the scikit-learn script that it replaces, on as many folds and repeats.

Arguments choose among the workloads. `biobank` runs only when it is named, and needs 16 GB of memory for the peer.
"""

import sys
import time
from typing import Any

import numpy as np

from benchmarks.harness import experiment_seconds, peak_megabytes, peer_seconds, service, show_ratio
from benchmarks.peers.nested_lasso import simulate
from panelsift.data.dataset import Dataset
from panelsift_store import datasets, tables
from tests.harness.stack import Stack

SEARCH = {"kind": "panel_search", "label": {"column": "ill", "positive": "True"}}
SURVIVAL = {"label": None, "outcome": {"type": "survival", "time": "time", "event": "event"}}
COVARIATES = {"covariates": ["age", "sex", "bmi"]}
OTHER_KINDS = {
    "cross-validation of every classifier, 2 splits": {"kind": "cross_validation", "resampling": {"repeats": 2}},
    "differential": {"kind": "differential"},
}
# Samples, features, and on how many folds the peer is timed.
SHAPES = {"small": (200, 1500, 20), "somascan": (1000, 7000, 3), "olink": (5000, 3000, 1), "biobank": (50_000, 3000, 1)}


def stored_study(stack: Stack, n_samples: int, n_features: int) -> dict[str, Any]:
    """A search of the peer's data. They are stored directly, since reading a file is not what is timed."""
    (values, ill, times, events), rng = simulate(n_samples, n_features), np.random.default_rng(1)
    columns = {
        "ill": ill,
        "time": times,
        "event": events.astype(int),
        "subtype": rng.choice([*"ABCDEFGHIJKL"], n_samples),
        "age": rng.normal(60 + 3 * ill, 9).round(),
        "sex": rng.choice(["f", "m"], n_samples),
        "bmi": rng.normal(25, 3, n_samples).round(1),
    }
    samples, features = [f"S{row:06d}" for row in range(n_samples)], [f"P{n:05d}" for n in range(n_features)]
    dataset = Dataset(values, samples, features, {name: own.astype(str).tolist() for name, own in columns.items()})
    with stack.store().database.read() as connection:
        project = connection.execute(tables.projects.select()).one()
    return SEARCH | {"dataset_id": datasets.add_dataset(stack.store(), project.id, datasets.pack_dataset(dataset))}


def timed(stack: Stack, spec: dict[str, Any], *, is_long: bool = False) -> tuple[float, dict[str, Any]]:
    """The wall seconds, and the experiment. A long one runs once, and so pays for loading its dataset."""
    if is_long:
        began = time.perf_counter()
        experiment = stack.wait(stack.submit(spec))
        assert experiment["status"] == "succeeded", experiment["error"]
        return time.perf_counter() - began, experiment
    seconds, experiment_id = experiment_seconds(stack, spec)
    return seconds, stack.wait(experiment_id)


def estimate(stack: Stack, spec: dict[str, Any]) -> float:
    answer = stack.http.post("/v1/experiments", params={"dry_run": True}, json=spec).raise_for_status()
    return answer.json()["estimated_seconds"]


def n_folds(experiment: dict[str, Any]) -> int:
    return experiment["spec"]["nested"]["folds"] * experiment["spec"]["nested"]["repeats"]


def two_classes(stack: Stack, n_samples: int, n_features: int, n_timed: int) -> None:
    search, is_long = stored_study(stack, n_samples, n_features), n_samples > 5000
    ours, experiment = timed(stack, search, is_long=is_long)
    peak, adjusted = peak_megabytes(stack), timed(stack, search | COVARIATES, is_long=is_long)[0]
    others = {kind: timed(stack, search | own, is_long=True)[0] for kind, own in OTHER_KINDS.items() if is_long}
    theirs = peer_seconds("nested_lasso.py", n_samples, n_features, "classes", n_folds(experiment), n_timed)
    show_ratio(f"{n_samples:,} x {n_features:,}, {n_folds(experiment)} folds", ours, "scikit-learn", theirs)
    print(f"  estimated at {estimate(stack, search):.3g} s; a slot's peak {peak:,.0f} MB")
    print(f"  with three covariates: {adjusted:.3g} s, {adjusted / ours:.2f} times as long")
    for kind, seconds in others.items():
        print(f"  {kind}: {seconds:.3g} s")
    print(f"  a slot's peak over all these: {peak_megabytes(stack):,.0f} MB", flush=True)


def survival(stack: Stack) -> None:
    search = stored_study(stack, 300, 3000)
    (ours, experiment), plain = timed(stack, search | SURVIVAL), timed(stack, search)[0]
    theirs = peer_seconds("nested_lasso.py", 300, 3000, "survival", n_folds(experiment), 5)
    show_ratio(f"Survival, 300 x 3,000, {n_folds(experiment)} folds", ours, "scikit-survival", theirs)
    print(f"  estimated at {estimate(stack, search | SURVIVAL):.3g} s; {ours / plain:.2f} times that of two classes")


def twelve_classes(stack: Stack) -> None:
    search = stored_study(stack, 500, 3000) | {"label": {"column": "subtype"}}
    print(f"Twelve classes, 500 x 3,000: {timed(stack, search)[0]:.3g} s; estimated at {estimate(stack, search):.3g} s")


def main() -> None:
    others = {"survival": survival, "twelve": twelve_classes}
    with service(slot_memory_bytes=4 * 10**9) as stack:
        timed(stack, stored_study(stack, 1500, 3000), is_long=True)  # loads the kernels of large studies
        for name in sys.argv[1:] or ["small", *others, "somascan", "olink"]:
            if name in others:
                others[name](stack)
            else:
                two_classes(stack, *SHAPES[name])


if __name__ == "__main__":
    main()
