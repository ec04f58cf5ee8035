"""The prostate paper's permutation test, 1000 permutations of 10 splits with the SVM, beside scikit-learn."""

import sys

from benchmarks.harness import experiment_seconds, peak_megabytes, peer_seconds, service, show_ratio
from benchmarks.table_grid import prostate_file, prostate_spec

SVM = {"classifiers": [{"name": "linear_svm"}], "feature_counts": [15], "resampling": {"repeats": 10}}


def main(stack_name: str = "embedded", peer_permutations: str = "150") -> None:
    with service(stack_name) as stack:
        parent = stack.submit(prostate_spec(stack) | SVM)
        stack.result(parent)
        ours, _ = experiment_seconds(stack, {"kind": "permutation_test", "experiment_id": parent, "permutations": 1000})
        print(f"Peak memory of a worker slot: {peak_megabytes(stack):.0f} MB")
    theirs = peer_seconds("sklearn_permutation.py", prostate_file(), peer_permutations)
    show_ratio("Permutation test", ours, "scikit-learn", theirs)


if __name__ == "__main__":
    main(*sys.argv[1:])
