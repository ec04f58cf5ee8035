"""Linear searches: 5 of 32 beside mlxtend, a permutation test of it, and searches of 75 million panels and more."""

import time

from benchmarks.harness import experiment_seconds, peak_megabytes, peer_seconds, seconds, service, show_ratio
from benchmarks.network_search import SEARCH
from panelsift.simulation import simulate_study


def main() -> None:
    theirs = peer_seconds("mlxtend_search.py")
    with service() as stack:
        search = SEARCH | {"dataset_id": stack.upload(simulate_study())}
        for rule in ("separation", "validation_auc", "pooled_auc"):
            ours, experiment = experiment_seconds(stack, search | {"rank_by": rule}, repeats=5)
            show_ratio(f"Linear search by {rule}", ours, "mlxtend", theirs)
            test = {"kind": "permutation_test", "experiment_id": experiment, "permutations": 1000}
            permuted = seconds(lambda test=test: stack.result(stack.submit(test)))
            print(f"  1000 permutations of it: {permuted:.3g} s, the cost of {permuted / ours:.1f} searches")
        for rule, count in (("separation", 100), ("separation", 200), ("validation_auc", 100)):
            large = search | {"rank_by": rule, "candidates": {"count": count}}
            began = time.perf_counter()
            n_panels = stack.result(stack.submit(large))["n_panels"]
            ours, peak = time.perf_counter() - began, peak_megabytes(stack)
            print(f"5 of {count} by {rule}: {n_panels:,} panels in {ours:.3g} s; a worker slot's peak {peak:.0f} MB")


if __name__ == "__main__":
    main()
