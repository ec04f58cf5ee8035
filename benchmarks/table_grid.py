"""The prostate paper's Table 1, 5 classifiers by 8 sizes on 100 splits, beside scikit-learn pipelines."""

import sys
from pathlib import Path
from typing import Any

from benchmarks.harness import experiment_seconds, peak_megabytes, peer_seconds, reference_data, service, show_ratio
from tests.harness.stack import Stack

GRID = {
    "classifiers": [{"name": name} for name in ("qda", "kernel", "knn", "lda", "linear_svm")],
    "feature_counts": [10, 15, 20, 25, 30, 35, 50, 70],
    "resampling": {"repeats": 100, "test_fraction": 0.1},
}


def prostate_file() -> Path:
    return reference_data() / "evms-prostate" / "peaks_first_spectrum.csv.gz"


def prostate_spec(stack: Stack) -> dict[str, Any]:
    """Uploads the peak table."""
    upload = {"file": (prostate_file().name, prostate_file().read_bytes())}
    dataset = stack.http.post("/v1/datasets", files=upload).raise_for_status().json()["id"]
    stack.http.get(f"/v1/datasets/{dataset}", params={"wait": 60})
    paper = {"label": {"column": "class4"}, "preprocessing": {"transform": "none", "min_present": 0.1}}
    return {"kind": "cross_validation", "dataset_id": dataset} | paper


def main(stack_name: str = "embedded", peer_splits: str = "100") -> None:
    with service(stack_name) as stack:
        ours, _ = experiment_seconds(stack, prostate_spec(stack) | GRID, repeats=5)
        print(f"Peak memory of a worker slot: {peak_megabytes(stack):.0f} MB")
    show_ratio("Table 1 grid", ours, "scikit-learn", peer_seconds("sklearn_grid.py", prostate_file(), peer_splits))


if __name__ == "__main__":
    main(*sys.argv[1:])
