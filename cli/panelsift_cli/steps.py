"""The steps that several commands share."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from panelsift.base.errors import InputError, quoted
from panelsift_cli.summary import show_result, show_warnings
from panelsift_cli.terminal import say
from panelsift_client import ApiError, Client, ClientError, Json, resource_path
from panelsift_client.types import Collection, Dataset


def require_files(*paths: Path | None) -> None:
    for path in paths:
        if path is not None and not path.is_file():
            raise InputError(f"There is no file {str(path)!r}.")


def require_folder(output: Path | None) -> None:
    if output is not None and (output.is_dir() or not output.parent.is_dir()):
        raise InputError(f"Cannot write {str(output)!r}. Name a file in a folder that exists.")


def upload(client: Client, file: Path, samples: Path | None, options: Json) -> str:
    """Gives the id of a dataset that is ready, or else leaves none."""
    dataset = client.start_upload(file, samples, {"name": file.name[:200], **options})
    try:
        if dataset["status"] == "processing":
            say(f"Waiting for a worker to read {file.name}.", aside=True)
        dataset = client.wait_until_read(dataset)
    except BaseException:
        with suppress(ClientError):  # the first error is the one to tell
            client.delete("datasets", dataset["id"])
        raise
    say(f"Read {size_of(dataset)} from {file.name}.", aside=True)
    show_warnings(dataset["warnings"], aside=True, reading=True)
    return dataset["id"]


def size_of(dataset: Dataset) -> str:
    return f"{dataset['n_samples']:,} samples and {dataset['n_features']:,} features"


def id_of(client: Client, collection: Collection, given: str) -> str:
    """An id, or the name of just one thing. What is neither is left to the service to refuse."""
    if is_id(given):
        return given
    named: list[str] = [item["id"] for item in client.items(f"/v1/{collection}", search=given) if item["name"] == given]
    if len(named) > 1:
        raise InputError(
            f"{len(named)} {collection} are named {given!r}. Give one's id; newest first: {quoted(named)}."
        )
    return named[0] if named else given


def is_id(text: str) -> bool:
    return bool(re.fullmatch(r"(ds|exp|mod)_[0-9a-f]{26}", text))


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
    say(aside=as_json)
    say(f"Report: {report.resolve()}", aside=as_json)
