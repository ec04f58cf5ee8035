"""The commands and their arguments. Each command names its function as `module:function`."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from panelsift_cli.flags import READING, add_flags
from panelsift_cli.values import count, json_file, json_object, pair

_EXPERIMENT_EXPORTS = ("panels", "candidates", "scores", "cells", "features", "splits", "pathways", "result", "report")
# These have so many flags that a full line of usage would bury an error.
_TAKES = {"run": "[FILE]", "upload": "FILE", "audit": "FILE", "merge": "COHORT=FILE..."}
_TAKES |= dict.fromkeys(("predict", "evaluate", "update"), "MODEL FILE")
_DATA = "a table or a search engine's export, or the id of a dataset"


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="panelsift",
        description="Find biomarker panels in proteomics data, and measure how they do on unseen samples.",
        epilog="Commands that need the service use PANELSIFT_URL if it is set, and otherwise start their own.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, function: str, summary: str, group: Any = commands) -> ArgumentParser:
        usage = f"%(prog)s {_TAKES[name]} [flags]" if name in _TAKES else None
        added: ArgumentParser = group.add_parser(
            name, usage=usage, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
        )
        added.set_defaults(command=function)
        return added

    _add_output(command("demo", "demo:demo", "search a simulated study for its planted markers"))
    _add_run(command("run", "run:run", "upload a file, run an experiment on it and save the report"))

    upload = command("upload", "datasets:upload", "store a file as a dataset and print its id")
    upload.add_argument("file", type=Path, metavar="FILE")
    _add_reading(upload, "--subject")
    merge = command("merge", "datasets:merge", "join cohorts on their common features and print the dataset's id")
    merge.add_argument("cohorts", nargs="+", type=pair, metavar="COHORT=FILE", help=f"a name, and {_DATA}")
    _add_reading(merge, "--subject")
    audit = command("audit", "datasets:audit", "check a study's design for faults that would flatter a panel")
    audit.add_argument("file", type=Path, metavar="FILE", help=_DATA)
    audit.add_argument("--json", action="store_true", help="print all that was measured, as JSON")
    _add_reading(audit, "--label", "--time", "--event", "--event-value", "--number", "--subject", "--batch", "audit")

    listing = command("list", "remote:list_items", "list experiments, datasets, models or gene sets")
    listing.add_argument(
        "collection", nargs="?", default="experiments", choices=("experiments", "datasets", "models", "gene-sets")
    )
    for name in ("--kind", "--status", "--dataset-id", "--external-id"):
        listing.add_argument(name)
    listing.add_argument("--limit", type=count, default=20, help="how many of the newest (default: 20)")
    listing.add_argument("--json", action="store_true", help="print one JSON object a line")

    watch = command("watch", "remote:watch", "follow an experiment and print its result")
    cancel = command("cancel", "remote:cancel", "cancel an experiment")
    lock = command("lock", "remote:lock", "lock a model and print its id")
    for of_one in (watch, cancel, lock):
        of_one.add_argument("experiment", metavar="EXPERIMENT", help="its id or name")
    lock.add_argument("--assay-sheet", type=Path, metavar="FILE", help="save the page for an assay lab, as HTML")
    add_flags(lock, "naming", "what to lock")

    export = command("export", "remote:export", "write a list as CSV, a result or a model as JSON, or a report")
    export.add_argument("id", help="of an experiment; for `model` and `assay-sheet`, a model; for `matrix`, a dataset")
    export.add_argument(
        "what", nargs="?", default="panels", choices=(*_EXPERIMENT_EXPORTS, "model", "assay-sheet", "matrix")
    )
    predict = command("predict", "remote:predict", "score the samples in a file with a locked model, as CSV")
    _add_reading(_add_model_and_file(predict))
    for writing in (export, predict):
        writing.add_argument("-o", "--output", type=Path, metavar="FILE", help="default: standard output")

    evaluate = command("evaluate", "run:evaluate", "measure a locked model on new samples whose outcome is known")
    _add_experiment(_add_model_and_file(evaluate))
    update = command("update", "run:update", "fit a locked panel to a new cohort or a new assay")
    _add_experiment(_add_model_and_file(update), "update", "cut-off", "held-out samples", "preprocessing", "--seed")

    serve = command("serve", "operate:serve", "migrate the database, then run the service and its workers")
    serve.add_argument("--host", default="127.0.0.1")
    serve.add_argument("--port", type=count, default=8000)
    serve.add_argument("--workers", type=count, metavar="N", help="worker slots (default: the cores; 0: none)")
    serve.add_argument("--open", action="store_true", help="open the console in a browser, signed in")
    worker = command("worker", "operate:worker", "run worker slots only")
    worker.add_argument("--concurrency", type=count, metavar="N", help="worker slots (default: the cores)")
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
    run.add_argument("file", type=Path, nargs="?", metavar="FILE", help=_DATA)
    run.add_argument("--gene-sets", type=Path, metavar="GMT_FILE", help="for an enrichment")
    run.add_argument("--id-map", type=Path, metavar="FILE", help="for an enrichment: accessions and their genes")
    search = ("held-out samples", "cohorts", "panel search", "cut-off", "preprocessing")
    _add_experiment(run, "experiment", *search, "other kinds")


def _add_model_and_file(parser: ArgumentParser) -> ArgumentParser:
    parser.add_argument("model", metavar="MODEL", help="its id or name")
    parser.add_argument("file", type=Path, metavar="FILE", help=_DATA)
    return parser


def _add_experiment(parser: ArgumentParser, *flags: str) -> None:
    parser.add_argument("--spec", type=json_file, metavar="JSON_FILE", help="any further fields; flags overrule it")
    parser.add_argument("--dry-run", action="store_true", help="print the full spec and its cost, and start nothing")
    _add_output(parser)
    _add_reading(parser, "naming", "outcome", "study design", *flags)


def _add_reading(parser: ArgumentParser, *flags: str) -> None:
    parser.add_argument("--samples", type=Path, metavar="SHEET", help="a sample sheet")
    parser.add_argument("--options", type=json_object, default={}, metavar="JSON", help="upload options")
    add_flags(parser, *flags, READING)


def _add_output(parser: ArgumentParser) -> None:
    parser.add_argument("--report", type=Path, metavar="FILE", help="where to save it (default: this folder)")
    parser.add_argument("--json", action="store_true", help="print the result as JSON in place of a summary")
