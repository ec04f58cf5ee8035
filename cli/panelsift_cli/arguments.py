"""The commands and their options. Each command names its function as `module:function`."""

import json
from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path
from typing import Any

_EXPERIMENT_EXPORTS = ("panels", "candidates", "cells", "features", "splits", "pathways", "result", "report")


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="panelsift",
        description="Find biomarker panels in proteomics data, with honest estimates of how well they work.",
        epilog="Commands that need the service use PANELSIFT_URL if it is set, and otherwise start their own.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, function: str, summary: str, group: Any = commands) -> ArgumentParser:
        added: ArgumentParser = group.add_parser(name, help=summary, description=summary.capitalize() + ".")
        added.set_defaults(command=function)
        return added

    _add_output(command("demo", "demo:demo", "search a simulated study for its planted markers"))
    _add_run(command("run", "run:run", "upload a file, run an experiment on it and save the report"))

    listing = command("list", "remote:list_items", "list experiments, datasets, models or gene sets")
    listing.add_argument(
        "collection", nargs="?", default="experiments", choices=("experiments", "datasets", "models", "gene-sets")
    )
    for name in ("--kind", "--status", "--dataset-id", "--external-id"):
        listing.add_argument(name)
    listing.add_argument("--limit", type=_count, default=20, help="how many of the newest (default: 20)")
    listing.add_argument("--json", action="store_true", help="print one JSON object a line")

    command("watch", "remote:watch", "follow an experiment and print its result").add_argument("experiment_id")
    command("cancel", "remote:cancel", "cancel an experiment").add_argument("experiment_id")

    export = command("export", "remote:export", "write a list as CSV, a result or a model as JSON, or a report")
    export.add_argument("id", help="of the experiment; for `model`, of the model; for `matrix`, of the dataset")
    export.add_argument("what", nargs="?", default="panels", choices=(*_EXPERIMENT_EXPORTS, "model", "matrix"))
    export.add_argument("-o", "--output", type=Path, metavar="FILE", help="default: standard output")

    lock = command("lock", "remote:lock", "lock a model and print its id")
    lock.add_argument("experiment_id")
    lock.add_argument("--rank", type=int, help="a reported panel of a search (default: 1)")
    lock.add_argument("--cell", type=int, help="a cell of a cross-validation, from 0")
    lock.add_argument("--name")

    predict = command("predict", "remote:predict", "score the samples in a file with a locked model, as CSV")
    predict.add_argument("model_id")
    predict.add_argument("file", type=Path)
    _add_reading(predict)
    predict.add_argument("-o", "--output", type=Path, metavar="FILE", help="default: standard output")

    serve = command("serve", "operate:serve", "migrate the database, then run the service and its workers")
    serve.add_argument("--host", default="127.0.0.1")
    serve.add_argument("--port", type=_count, default=8000)
    serve.add_argument("--workers", type=_count, metavar="N", help="worker slots (default: the cores; 0: none)")
    serve.add_argument("--open", action="store_true", help="open the console in a browser, signed in")
    worker = command("worker", "operate:worker", "run worker slots only")
    worker.add_argument("--concurrency", type=_count, metavar="N", help="worker slots (default: the cores)")
    command("migrate", "operate:migrate", "upgrade the database")

    keys = commands.add_parser("keys", help="create, list or revoke keys").add_subparsers(required=True)
    create = command("create", "keys:create", "make a key and print it, this once", keys)
    create.add_argument("--project", default="default")
    create.add_argument("--role", choices=("read", "write"), default="write")
    create.add_argument("--name", help="who or what will use it")
    command("list", "keys:show", "list the keys", keys).add_argument("--project")
    revoke = command("revoke", "keys:revoke", "make a key stop working at once", keys)
    revoke.add_argument("key", help="its id from `keys list`, or the key itself")
    return parser


def _add_run(run: ArgumentParser) -> None:
    run.add_argument("file", type=Path, nargs="?", help="a table or a search engine's export")
    _add_reading(run)
    run.add_argument("--spec", type=_json_file, metavar="JSON_FILE", help="of any kind; the options overrule it")
    run.add_argument("--name")
    run.add_argument("--seed", type=int)

    design = run.add_argument_group("study design")
    design.add_argument("--label", metavar="COLUMN", help="the column that holds the classes")
    design.add_argument("--positive", metavar="CLASS", help="the class that a higher score means")
    design.add_argument("--subject", metavar="COLUMN", help="the column that marks replicates of one person")
    design.add_argument("--independent-samples", action="store_true", default=None, help="overrule the replicate guard")
    design.add_argument("--batch", metavar="COLUMN")
    design.add_argument("--split", metavar="COLUMN", help="the column that holds the cohorts")
    for part in ("train", "validation", "test"):
        design.add_argument(f"--{part}", nargs="+", action="extend", metavar="COHORT")

    search = run.add_argument_group("panel search")
    search.add_argument("--panel-size", type=int, nargs="+", metavar="N", help="several sizes are compared")
    search.add_argument("--candidates", type=int, metavar="N", help="how many features enter the search")
    search.add_argument("--classifier", metavar="NAME", help="such as lda or neural_net")

    enrichment = run.add_argument_group("enrichment")
    enrichment.add_argument("--gene-sets", type=Path, metavar="GMT_FILE")
    enrichment.add_argument("--id-map", type=Path, metavar="FILE", help="accessions and their gene symbols")

    run.add_argument("--dry-run", action="store_true", help="print the full spec and its cost, and start nothing")
    _add_output(run)


def _add_reading(parser: ArgumentParser) -> None:
    parser.add_argument("--samples", type=Path, metavar="SHEET", help="a sample sheet")
    parser.add_argument("--options", type=_json_object, default={}, metavar="JSON", help="upload options")


def _add_output(parser: ArgumentParser) -> None:
    parser.add_argument("--report", type=Path, metavar="FILE", help="where to save it (default: this folder)")
    parser.add_argument("--json", action="store_true", help="print the result as JSON in place of a summary")


def _count(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"{text!r} is not a whole number of 0 or more")
    return int(text)


def _json_file(path: str) -> dict[str, Any]:
    try:
        return _json_object(Path(path).read_bytes())
    except OSError as error:
        raise ArgumentTypeError(str(error)) from error


def _json_object(text: str | bytes) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except ValueError as error:
        raise ArgumentTypeError(f"not valid JSON: {error}") from error
    if not isinstance(value, dict):
        raise ArgumentTypeError("the JSON must be an object, in braces")
    return value
