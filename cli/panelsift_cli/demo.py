"""`panelsift demo`: the default search and the breast paper's, on a simulated study whose true markers are known."""

import csv
from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from panelsift_cli.connection import connect
from panelsift_cli.steps import follow, require_folder, upload
from panelsift_cli.terminal import say

if TYPE_CHECKING:
    from panelsift.data.dataset import Dataset

SEARCH = {
    "kind": "panel_search",
    "name": "Demo on simulated data",
    "label": {"column": "diagnosis", "positive": "cancer"},
    "split": {"column": "study", "train": ["A"], "validation": ["C"], "test": ["B"]},
}
NETWORK = {
    "name": "Demo: the breast paper's network search",
    "preprocessing": {"transform": "log2", "normalize": "quantile"},
    "classifier": {"name": "neural_net", "hidden": 3, "epochs": 100},
    "rank_by": "validation_auc",
}


def demo(arguments: Namespace) -> None:
    require_folder(arguments.report)
    say("The data are simulated: cohort A trains, C validates and B tests.", style="bold", aside=arguments.json)
    say("The default search tries every 5 of 32 candidate proteins.", aside=arguments.json)
    with (
        TemporaryDirectory(prefix="panelsift-demo-") as folder,
        connect(data_dir=Path(folder, "data"), database_url=None, broker_url=None) as client,
    ):
        # Only now: the service sets how many threads NumPy may use, which counts only before its import.
        from panelsift.simulation import demo_study, planted_markers

        table = Path(folder, "simulated-study.csv")
        write_table(demo_study(), table)
        search = {**SEARCH, "dataset_id": upload(client, table, None, {})}
        report = arguments.report or Path("panelsift-report-demo.html")
        follow(client, client.submit(search)["id"], report, as_json=arguments.json, planted=planted_markers())
        if not arguments.json:
            say()
            say("For comparison, the breast paper's search trains a small neural network on every panel.", style="bold")
            client.wait(network := client.submit(search | NETWORK)["id"], progress=True)
            say(_comparison(client.result(network)))


def _comparison(result: dict[str, Any]) -> str:
    best, (low, high) = result["best"][0], result["estimate"]["ci"]
    return (
        f"Its panel is {', '.join(best['features'])}. That has an AUC of {best['score']:.2f} on cohort C, which chose "
        f"it, and {result['estimate']['auc']:.2f} ({low:.2f} to {high:.2f}) on cohort B."
    )


def write_table(dataset: "Dataset", path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.writer(stream)
        writer.writerow(["sample", *dataset.annotations, *dataset.features])
        described = zip(dataset.samples, *dataset.annotations.values(), strict=True)
        writer.writerows([*texts, *row] for texts, row in zip(described, dataset.values.tolist(), strict=True))
