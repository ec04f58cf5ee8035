"""Runs the speed benchmarks one after another, each in its own process. Names as arguments choose some of them."""

import subprocess
import sys

SPEED = [
    "default_search",
    "network_search",
    "linear_search",
    "permutation",
    "table_grid",
    "classifiers",
    "breadth",
    "mixed_model",
    "spectra",
    "readers",
    "report",
    "prediction",
    "cold_start",
    "responsiveness",
    "load",
    "large_study",
    "scale_out",
]


def main() -> None:
    failed = []
    for name in sys.argv[1:] or SPEED:
        print(f"\n## {name}", flush=True)
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=False).returncode:
            failed.append(name)
    if failed:
        sys.exit(f"Did not finish: {', '.join(failed)}")


if __name__ == "__main__":
    main()
