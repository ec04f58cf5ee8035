"""The worker that `panelsift serve` starts. It reads its orders from standard input, and stops when that closes."""

import json
import sys

from panelsift_worker import use_one_thread

if __name__ == "__main__":
    use_one_thread()
    from panelsift_store.settings import Settings
    from panelsift_worker.supervisor import run_worker

    if line := sys.stdin.readline():
        orders = json.loads(line)
        run_worker(Settings(**orders["settings"]), orders["n_slots"], parent=sys.stdin.fileno())
