"""The breast paper's search, 5 of 32 with a network for each panel, beside JAX."""

import sys

from benchmarks.harness import experiment_seconds, peak_megabytes, peer_seconds, seconds, service, show_ratio
from panelsift.simulation import simulate_study

SEARCH = {
    "kind": "panel_search",
    "label": {"column": "diagnosis", "positive": "cancer"},
    "split": {"column": "study", "train": ["A"], "validation": ["C"], "test": ["B"]},
    "candidates": {"count": 32},
    "panel_size": 5,
}
PAPER = {
    "preprocessing": {"transform": "log2", "normalize": "quantile"},
    "classifier": {"name": "neural_net", "hidden": 3, "epochs": 100},
    "rank_by": "validation_auc",
}


def main(stack_name: str = "embedded") -> None:
    with service(stack_name) as stack:
        ours, experiment = experiment_seconds(stack, SEARCH | PAPER | {"dataset_id": stack.upload(simulate_study())})
        query = {"contains": "MARKER1", "excludes": "MARKER2", "min_score": 0.7}

        def page() -> None:
            stack.http.get(f"/v1/experiments/{experiment}/panels", params=query).raise_for_status()

        print(
            f"A filtered page of panels: {seconds(page) * 1000:.0f} ms at first, then {seconds(page, 9) * 1000:.0f} ms"
        )
        print(f"Peak memory of a worker slot: {peak_megabytes(stack):.0f} MB")
    for activation in ("tanh", "relu"):
        theirs = peer_seconds("jax_network.py", "--activation", activation)
        show_ratio("Network search", ours, f"JAX with {activation} units", theirs)


if __name__ == "__main__":
    main(*sys.argv[1:])
