"""The worker that `panelsift serve` starts. It reads its orders from standard input, and stops when that closes."""

import json
import sys

from panelsift_worker import starting_up

if __name__ == "__main__":
    with starting_up():
        from panelsift_store.settings import Settings
        from panelsift_worker.supervisor import preload, run_worker

        preload()
    if line := sys.stdin.readline():
        orders = json.loads(line)
        run_worker(Settings(**orders["settings"]), orders["n_slots"], parent=sys.stdin.fileno())
