"""The commands that look at or act on what a service holds."""

import json
import sys
from argparse import Namespace
from itertools import islice

from panelsift_cli.connection import connect
from panelsift_cli.steps import require_files, require_folder, upload
from panelsift_cli.summary import show_result
from panelsift_cli.terminal import SafeOutput, say, show_table
from panelsift_client import resource_path

_COLUMNS = {
    "experiments": ("kind", "status"),
    "datasets": ("status", "n_samples", "n_features"),
    "models": ("experiment_id",),
    "gene-sets": ("n_sets",),
}


def list_items(arguments: Namespace) -> None:
    filters = {name: getattr(arguments, name) for name in ("kind", "status", "dataset_id", "external_id")}
    with connect(workers=0) as client:
        every = client.items(f"/v1/{arguments.collection}", limit=min(arguments.limit, 1000), **filters)
        items = list(islice(every, arguments.limit))
    if arguments.json:
        sys.stdout.writelines(json.dumps(item) + "\n" for item in items)
        return
    columns = ("id", *_COLUMNS[arguments.collection], "name", "external_id")
    show_table((*columns, "created (UTC)"), ([*map(item.get, columns), item["created_at"][:19]] for item in items))


def watch(arguments: Namespace) -> None:
    with connect() as client:
        client.wait(arguments.experiment_id, progress=True)
        show_result(client.result(arguments.experiment_id))


def cancel(arguments: Namespace) -> None:
    with connect(workers=0) as client:
        say(client.cancel(arguments.experiment_id)["status"])


def export(arguments: Namespace) -> None:
    require_folder(arguments.output)
    target = arguments.output or SafeOutput()
    # A worker draws the report of a large study, and lists its samples.
    with connect(workers=int(arguments.what in ("report", "matrix"))) as client:
        match arguments.what:
            case "model":
                client.download(resource_path("models", arguments.id, "export"), target)
            case "matrix":
                client.download(resource_path("datasets", arguments.id, "matrix"), target)
            case "result" | "report":
                client.download(resource_path("experiments", arguments.id, arguments.what), target)
            case rows:
                client.download(resource_path("experiments", arguments.id, rows), target, format="csv")


def lock(arguments: Namespace) -> None:
    with connect(workers=1) as client:
        model = client.lock(arguments.experiment_id, rank=arguments.rank, cell=arguments.cell, name=arguments.name)
    say(f"Locked {', '.join(model['features'])}.", aside=True)
    say(model["id"])


def predict(arguments: Namespace) -> None:
    require_files(arguments.file, arguments.samples)
    require_folder(arguments.output)
    with connect(workers=1) as client:
        path = resource_path("models", client.model(arguments.model_id)["id"], "predictions")
        dataset_id = upload(client, arguments.file, arguments.samples, arguments.options)
        try:
            client.download(path, arguments.output or SafeOutput(), body={"dataset_id": dataset_id}, format="csv")
        finally:
            client.delete("datasets", dataset_id)
