"""The time to score one sample, on an idle service and while a search fills every core.

python -m benchmarks.prediction [embedded] [production]
"""

import sys

from benchmarks.harness import service
from benchmarks.latency import SEARCH, occupy_workers, release_workers, time_requests
from panelsift.simulation import simulate_study
from tests.harness.stack import STACKS

RECIPES = {
    "five markers": {},
    "network on a normalised profile of 1,500 proteins": {
        "preprocessing": {"normalize": "quantile"},
        "candidates": {"count": 10},
        "classifier": {"name": "neural_net"},
    },
}


def measure(name: str) -> None:
    study = simulate_study(n_features=1500)
    with service(name) as stack:
        dataset_id, requests = stack.upload(study), {}
        for label, recipe in RECIPES.items():
            experiment_id = stack.submit(SEARCH | recipe | {"dataset_id": dataset_id})
            stack.result(experiment_id)
            model = stack.http.post("/v1/models", json={"experiment_id": experiment_id}).json()
            values = {feature: float(study.numbers(feature)[0]) for feature in model["input_features"]}
            requests[label] = f"/v1/models/{model['id']}/predictions", {"samples": [{"id": "S1", "values": values}]}

        for label, request in requests.items():
            time_requests(stack, f"Prediction, {name}, idle, {label}", *request)
        search = occupy_workers(stack)
        for label, request in requests.items():
            time_requests(stack, f"Prediction, {name}, every core busy, {label}", *request)
        release_workers(stack, search)


def main(stacks: list[str] = STACKS) -> None:
    for name in stacks:
        measure(name)


if __name__ == "__main__":
    main(sys.argv[1:] or STACKS)
