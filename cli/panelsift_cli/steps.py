"""The steps that several commands share."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from panelsift.base.errors import InputError
from panelsift_cli.summary import show_result, show_warnings
from panelsift_cli.terminal import say
from panelsift_client import ApiError, Client, ClientError, Json, resource_path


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
    say(aside=as_json)
    say(f"Report: {report.resolve()}", aside=as_json)
