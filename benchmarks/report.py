"""The time and size of the report of a full 5-of-32 network search, fetched through HTTP."""

from benchmarks.harness import seconds, service
from benchmarks.network_search import PAPER, SEARCH
from panelsift.simulation import simulate_study


def main() -> None:
    with service() as stack:
        experiment = stack.submit(SEARCH | PAPER | {"dataset_id": stack.upload(simulate_study())})
        n_panels = stack.result(experiment)["n_panels"]

        def fetch() -> bytes:
            return stack.http.get(f"/v1/experiments/{experiment}/report").raise_for_status().content

        first, later = seconds(fetch), seconds(fetch, repeats=5)
        print(f"Report of {n_panels:,} panels: {later:.2f} s, {len(fetch()) / 1e6:.2f} MB")
        print(f"  the first of a process, which loads matplotlib: {first:.2f} s")


if __name__ == "__main__":
    main()
