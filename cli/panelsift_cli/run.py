"""`panelsift run`, `evaluate` and `update`: from a file to a printed result and a saved report."""

import json
from argparse import Namespace

from panelsift.base.errors import InputError
from panelsift_cli.connection import connect
from panelsift_cli.flags import given_fields, with_fields
from panelsift_cli.steps import follow, id_of, require_files, require_folder
from panelsift_cli.terminal import say
from panelsift_cli.uploads import Uploads, require_data
from panelsift_client import Json

_OUTCOMES = "--label COLUMN with --positive CLASS, --time COLUMN with --event COLUMN, or --number COLUMN"
# A flag for the first of these fields replaces what a spec file says of the others.
_REPLACES = {
    "label.column": ["outcome"],
    "outcome.column": ["label", "outcome"],
    "outcome.time": ["label", "outcome.column"],
    "split.column": ["split.fractions"],
    "split.fractions": ["split"],
    "classifier.name": ["classifier"],  # its parameters may be another classifier's
    "resampling.by": ["resampling"],
    "resampling.folds": ["resampling.by", "resampling.test_fraction"],
    "resampling.test_fraction": ["resampling.by", "resampling.folds"],
    "nested.folds": ["nested.by"],
}


def run(arguments: Namespace) -> None:
    require_files(arguments.gene_sets, arguments.id_map)
    spec = build_spec(arguments, {"kind": "panel_search", **(arguments.spec or {})})
    if not (arguments.file or arguments.spec or "experiment_id" in spec):
        raise InputError(f"Give a FILE and its outcome: {_OUTCOMES}. Or give --spec JSON_FILE.")
    _run(arguments, spec)


def evaluate(arguments: Namespace) -> None:
    _run(arguments, build_spec(arguments, {**(arguments.spec or {}), "kind": "model_evaluation"}))


def update(arguments: Namespace) -> None:
    if experiment_id := _run(arguments, build_spec(arguments, {**(arguments.spec or {}), "kind": "model_update"})):
        say(f"The model has not changed. To lock the updated one: panelsift lock {experiment_id}", aside=True)


def _run(arguments: Namespace, spec: Json) -> str | None:
    """Gives the experiment's id, unless this is a dry run."""
    require_data(arguments.file, arguments.samples)
    require_folder(arguments.report)
    if arguments.file and spec["kind"] not in ("enrichment", "permutation_test") and not {"label", "outcome"} & {*spec}:
        raise InputError(f"Say what to predict: {_OUTCOMES}.")
    with connect() as client, Uploads(client, temporary=arguments.dry_run) as uploads:
        if "model" in arguments:
            spec["model_id"] = client.model(id_of(client, "models", arguments.model))["id"]
        if "experiment_id" in arguments:
            spec["experiment_id"] = id_of(client, "experiments", arguments.experiment_id)
        if arguments.file:
            spec["dataset_id"] = uploads.dataset(arguments.file, arguments)
        if getattr(arguments, "gene_sets", None):
            spec["gene_sets_id"] = uploads.gene_sets(arguments.gene_sets, arguments.id_map)
        if arguments.dry_run:
            print(json.dumps(client.dry_run(spec), indent=2))
            return None
        experiment_id = client.submit(spec)["id"]
        uploads.keep()
        follow(client, experiment_id, arguments.report, as_json=arguments.json)
        return experiment_id


def build_spec(arguments: Namespace, start: Json) -> Json:
    """`start`, overruled by the flags."""
    given = {field: value for field, value in given_fields(arguments).items() if not field.startswith("options.")}
    if given.get("kind", start["kind"]) != "panel_search":
        given = {field.replace("nested.", "resampling."): value for field, value in given.items()}
    types = {
        "continuous" if field == "outcome.column" else "survival" for field in given if field.startswith("outcome.")
    }
    if len(types) + any(field.startswith("label.") for field in given) > 1:
        raise InputError(f"Give one kind of outcome: {_OUTCOMES}.")
    if types:
        given["outcome.type"] = types.pop()
    for replaced in (other for field in given for other in _REPLACES.get(field, ())):
        outer, _, inner = replaced.partition(".")
        if not inner:
            start.pop(outer, None)
        elif isinstance(start.get(outer), dict):
            start[outer].pop(inner, None)
    return with_fields(start, given.items())
