"""`panelsift demo`: the full network search, on a simulated study whose true markers are known."""

import csv
from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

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
    "preprocessing": {"transform": "log2", "normalize": "quantile"},
    "candidates": {"count": 32},
    "panel_size": 5,
    "folds": 5,
    "classifier": {"name": "neural_net", "hidden": 3, "epochs": 100},
}


def demo(arguments: Namespace) -> None:
    require_folder(arguments.report)
    say("The data are simulated: cohort A trains, C validates and B tests.", style="bold", aside=arguments.json)
    say("Training a small neural network on every 5 of the 32 best proteins.", aside=arguments.json)
    with (
        TemporaryDirectory(prefix="panelsift-demo-") as folder,
        connect(data_dir=Path(folder, "data"), database_url=None, broker_url=None) as client,
    ):
        # Only now: the service sets how many threads NumPy may use, which counts only before its import.
        from panelsift.simulation import demo_study, planted_markers

        table = Path(folder, "simulated-study.csv")
        write_table(demo_study(), table)
        experiment = client.submit({**SEARCH, "dataset_id": upload(client, table, None, {})})
        report = arguments.report or Path("panelsift-report-demo.html")
        follow(client, experiment["id"], report, as_json=arguments.json, planted=planted_markers())


def write_table(dataset: "Dataset", path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.writer(stream)
        writer.writerow(["sample", *dataset.annotations, *dataset.features])
        described = zip(dataset.samples, *dataset.annotations.values(), strict=True)
        writer.writerows([*texts, *row] for texts, row in zip(described, dataset.values.tolist(), strict=True))
