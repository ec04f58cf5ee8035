"""`panelsift run`: from a file to a printed result and a saved report."""

import json
from argparse import Namespace
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from panelsift.errors import InputError
from panelsift_cli.connection import connect
from panelsift_cli.summary import show_result, show_warnings
from panelsift_cli.terminal import say
from panelsift_client import ApiError, Client, Json, resource_path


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


def require_files(*paths: Path | None) -> None:
    for path in paths:
        if path is not None and not path.is_file():
            raise InputError(f"There is no file {str(path)!r}.")


def require_folder(output: Path | None) -> None:
    if output is not None and (output.is_dir() or not output.parent.is_dir()):
        raise InputError(f"Cannot write {str(output)!r}. Name a file in a folder that exists.")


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


def upload(client: Client, file: Path, samples: Path | None, options: Json) -> str:
    dataset = client.upload(file, samples, **{"name": file.name[:200], **options})
    say(f"Read {dataset['n_samples']:,} samples and {dataset['n_features']:,} features from {file.name}.", aside=True)
    show_warnings(dataset["warnings"], aside=True)
    return dataset["id"]


def follow(
    client: Client, experiment_id: str, report: Path | None, *, as_json: bool, planted: Sequence[str] = ()
) -> None:
    """Show progress, print the result and save the report. Ctrl-C cancels the experiment."""
    try:
        say(f"Experiment {experiment_id}", aside=True)
        client.wait(experiment_id, progress=True)
    except KeyboardInterrupt:
        client.cancel(experiment_id)
        say("Cancelled.", aside=True)
        raise
    if as_json:
        print(json.dumps(client.result(experiment_id), indent=2))
    else:
        show_result(client.result(experiment_id), planted)
    report = report or Path(f"panelsift-report-{experiment_id}.html")
    try:
        client.download(resource_path("experiments", experiment_id, "report"), report)
    except (ApiError, OSError):
        say("The result is stored, but its report could not be saved.", aside=True)
        raise
    say(f"\nReport: {report.resolve()}", aside=as_json)
