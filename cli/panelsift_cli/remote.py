"""The commands that look at or act on what a service holds."""

import csv
import json
import sys
from argparse import Namespace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from panelsift.base.errors import quoted
from panelsift_cli.connection import connect
from panelsift_cli.flags import given_fields
from panelsift_cli.steps import id_of, require_folder
from panelsift_cli.summary import show_result
from panelsift_cli.terminal import SafeOutput, say, show_table
from panelsift_cli.uploads import Uploads, require_data
from panelsift_client import resource_path
from panelsift_client.types import Collection

_COLUMNS = {
    "experiments": ("kind", "status"),
    "datasets": ("status", "n_samples", "n_features"),
    "models": ("experiment_id",),
    "gene-sets": ("n_sets",),
}
_EXPORTS: dict[str, tuple[Collection, str]] = {
    "model": ("models", "export"),
    "assay-sheet": ("models", "report"),
    "matrix": ("datasets", "matrix"),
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
        experiment_id = id_of(client, "experiments", arguments.experiment)
        client.wait(experiment_id, progress=True)
        show_result(client.result(experiment_id))


def cancel(arguments: Namespace) -> None:
    with connect(workers=0) as client:
        say(client.cancel(id_of(client, "experiments", arguments.experiment))["status"])


def export(arguments: Namespace) -> None:
    require_folder(arguments.output)
    of_an_experiment: tuple[Collection, str] = ("experiments", arguments.what)
    collection, part = _EXPORTS.get(arguments.what, of_an_experiment)
    # A worker draws the report of a large study, and lists its samples.
    with connect(workers=int(part in ("report", "matrix"))) as client:
        path = resource_path(collection, id_of(client, collection, arguments.id), part)
        client.download(
            path, arguments.output or SafeOutput(), format=None if part in ("export", "result", "report") else "csv"
        )


def lock(arguments: Namespace) -> None:
    require_folder(arguments.assay_sheet)
    with connect(workers=1) as client:
        model = client.lock(id_of(client, "experiments", arguments.experiment), **given_fields(arguments))
        say(f"Locked {', '.join(model['features'])}.", aside=True)
        say(model["id"])
        if arguments.assay_sheet:
            client.save_assay_sheet(model["id"], arguments.assay_sheet)
            say(f"Assay sheet: {arguments.assay_sheet.resolve()}", aside=True)


def predict(arguments: Namespace) -> None:
    require_data(arguments.file, arguments.samples)
    require_folder(arguments.output)
    with connect(workers=1) as client, Uploads(client, temporary=True) as uploads, TemporaryDirectory() as folder:
        model = client.model(id_of(client, "models", arguments.model))
        body = {"dataset_id": uploads.dataset(arguments.file, arguments)}
        scores = Path(folder, "scores.csv")
        client.download(resource_path("models", model["id"], "predictions"), scores, body=body, format="csv")
        with scores.open("rb") as lines:
            if arguments.output:
                arguments.output.write_bytes(lines.read())
            else:
                SafeOutput().writelines(lines)
        with scores.open(newline="", encoding="utf-8-sig") as lines:
            uncalled = [row["id"] for row in csv.DictReader(lines) if not row["score"]]
    if uncalled:
        say(
            f"No call for {len(uncalled):,} of the samples, which lack too much of the panel: {quoted(uncalled)}.",
            aside=True,
        )
