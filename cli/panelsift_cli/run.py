"""`panelsift run`: from a file to a printed result and a saved report."""

import json
from argparse import Namespace
from contextlib import ExitStack

from panelsift.base.errors import InputError
from panelsift_cli.connection import connect
from panelsift_cli.steps import follow, require_files, require_folder, upload
from panelsift_client import Json


def run(arguments: Namespace) -> None:
    if arguments.spec is None and not (arguments.file and arguments.label):
        raise InputError("Give a FILE with --label COLUMN and --positive CLASS, or give --spec JSON_FILE.")
    require_files(arguments.file, arguments.samples, arguments.gene_sets, arguments.id_map)
    require_folder(arguments.report)
    spec = build_spec(arguments)
    with connect() as client, ExitStack() as uploads:  # they are deleted unless an experiment starts
        if arguments.file:
            spec["dataset_id"] = upload(client, arguments.file, arguments.samples, arguments.options)
            uploads.callback(client.delete, "datasets", spec["dataset_id"])
        if arguments.gene_sets:
            spec["gene_sets_id"] = client.upload_gene_sets(arguments.gene_sets, arguments.id_map)["id"]
            uploads.callback(client.delete, "gene-sets", spec["gene_sets_id"])
        if arguments.dry_run:
            print(json.dumps(client.dry_run(spec), indent=2))
            return
        experiment_id = client.submit(spec)["id"]
        uploads.pop_all()
        follow(client, experiment_id, arguments.report, as_json=arguments.json)


def build_spec(arguments: Namespace) -> Json:
    spec: Json = {"kind": "panel_search", **(arguments.spec or {})}
    sizes = arguments.panel_size
    if arguments.split and isinstance(spec.get("split"), dict):
        spec["split"].pop("fractions", None)
    if arguments.classifier:
        spec.pop("classifier", None)  # the parameters in the file may be another classifier's
    given = {
        "name": arguments.name,
        "seed": arguments.seed,
        "label.column": arguments.label,
        "label.positive": arguments.positive,
        "subject": arguments.subject,
        "independent_samples": arguments.independent_samples,
        "batch": arguments.batch,
        "split.column": arguments.split,
        "split.train": arguments.train,
        "split.validation": arguments.validation,
        "split.test": arguments.test,
        "panel_size": sizes[0] if sizes and len(sizes) == 1 else sizes,
        "candidates.count": arguments.candidates,
        "classifier.name": arguments.classifier,
    }
    for name, value in given.items():
        if value is None:
            continue
        outer, _, inner = name.partition(".")
        if inner:
            value = {**spec[outer], inner: value} if isinstance(spec.get(outer), dict) else {inner: value}
        spec[outer] = value
    return spec
