"""`panelsift upload`, `merge` and `audit`: the commands that come before an experiment."""

import json
from argparse import Namespace
from pathlib import Path

from panelsift.base.errors import InputError
from panelsift_cli.connection import connect
from panelsift_cli.flags import FLAGS, given_fields
from panelsift_cli.steps import size_of
from panelsift_cli.summary import show_audit, show_warnings
from panelsift_cli.terminal import say
from panelsift_cli.uploads import Uploads, require_data


def upload(arguments: Namespace) -> None:
    require_data(arguments.file, arguments.samples)
    with connect(workers=1) as client, Uploads(client) as uploads:
        dataset = client.dataset(uploads.dataset(arguments.file, arguments))
        uploads.keep()
    say(f"Columns that describe the samples: {', '.join(dataset['annotations']) or 'none'}.", aside=True)
    say(dataset["id"])


def merge(arguments: Namespace) -> None:
    files = {name: Path(file).expanduser() for name, file in arguments.cohorts}
    if len(files) < max(2, len(arguments.cohorts)):
        raise InputError("Give two cohorts or more, each with a name of its own: first=a.csv second=b.csv.")
    require_data(*files.values(), arguments.samples)
    with connect(workers=1) as client, Uploads(client) as uploads:
        cohorts = {name: uploads.dataset(file, arguments) for name, file in files.items()}
        merged = client.merge(cohorts, name=" + ".join(files)[:200])
        uploads.keep()
    say(f"Merged into {size_of(merged)} in common. The column `cohort` says where each sample is from.", aside=True)
    show_warnings(merged["warnings"], aside=True)
    say(merged["id"])


def audit(arguments: Namespace) -> None:
    require_data(arguments.file, arguments.samples)
    given = given_fields(arguments)
    # The route's parameters have the flags' own names.
    query = {
        name.removeprefix("--").replace("-", "_"): given[flag.field]
        for name, flag in FLAGS.items()
        if flag.field in given and not flag.field.startswith("options.")
    }
    if isinstance(query.get("event_value"), list):
        raise InputError("An audit takes one --event-value.")
    with connect(workers=1) as client, Uploads(client) as uploads:
        found = client.audit(uploads.dataset(arguments.file, arguments), **query)
        uploads.keep()
    if arguments.json:
        print(json.dumps(found, indent=2))
    else:
        show_audit(found)
