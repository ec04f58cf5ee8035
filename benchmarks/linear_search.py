"""Linear searches: 5 of 32 beside mlxtend, a permutation test of it, and searches of 75 million panels and more."""

from benchmarks.harness import experiment_seconds, peak_megabytes, peer_seconds, service, show_ratio
from benchmarks.network_search import SEARCH
from panelsift.simulation import simulate_study


def main() -> None:
    theirs = peer_seconds("mlxtend_search.py")
    with service() as stack:
        search = SEARCH | {"dataset_id": stack.upload(simulate_study())}
        for rule in ("separation", "validation_auc", "pooled_auc"):
            ours, experiment = experiment_seconds(stack, search | {"rank_by": rule}, repeats=5)
            show_ratio(f"Linear search by {rule}", ours, "mlxtend", theirs)
            permuted, _ = experiment_seconds(
                stack, {"kind": "permutation_test", "experiment_id": experiment}, repeats=1
            )
            print(f"  1000 permutations of it: {permuted:.3g} s, the cost of {permuted / ours:.1f} searches")
        for rule, count in (("separation", 100), ("separation", 200), ("validation_auc", 100)):
            large = search | {"rank_by": rule, "candidates": {"count": count}}
            ours, experiment = experiment_seconds(stack, large, repeats=1)
            n_panels, peak = stack.result(experiment)["n_panels"], peak_megabytes(stack)
            print(f"5 of {count} by {rule}: {n_panels:,} panels in {ours:.3g} s; a worker slot's peak {peak:.0f} MB")


if __name__ == "__main__":
    main()
