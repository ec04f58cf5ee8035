"""Turns a command's files into datasets, and reuses those that the service holds already."""

from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from typing import Self

from panelsift.base.errors import InputError
from panelsift_cli.flags import given_fields, with_fields
from panelsift_cli.messages import reading_errors
from panelsift_cli.steps import is_id, require_files, size_of, upload
from panelsift_cli.summary import show_warnings
from panelsift_cli.terminal import say
from panelsift_client import Client, ClientError, Json
from panelsift_client.types import Collection

# The name of an upload that its command will delete, so that no other command may rely on it.
_TEMPORARY = "Temporary upload"


class Uploads:
    """What it uploads is deleted at the end, unless `keep` is called. What it reuses is never deleted."""

    def __init__(self, client: Client, *, temporary: bool = False) -> None:
        self._client, self._temporary = client, temporary
        self._to_delete: list[tuple[Collection, str]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for collection, resource_id in self._to_delete:
            with suppress(ClientError):  # another command's experiment may use it by now
                self._client.delete(collection, resource_id)

    def keep(self) -> None:
        self._to_delete.clear()

    def dataset(self, file: Path, arguments: Namespace) -> str:
        """The id of a ready dataset that holds `file`, read as the arguments say."""
        options = _upload_options(arguments)
        if _is_stored(file):
            if options or arguments.samples:
                raise InputError(f"Dataset {file} has been read already. To read it in another way, give its file.")
            return str(file)
        with reading_errors():
            same = self._client.find_upload(file, arguments.samples, options)
            if found := next((dataset for dataset in same if dataset["name"] != _TEMPORARY), None):
                say(f"Reusing {size_of(found)} from {file.name}, uploaded before as {found['id']}.", aside=True)
                show_warnings(found["warnings"], aside=True, reading=True)
                return found["id"]
            naming = {"name": _TEMPORARY} if self._temporary else {}
            return self._added("datasets", upload(self._client, file, arguments.samples, options | naming))

    def gene_sets(self, file: Path, id_map: Path | None) -> str:
        return self._added("gene-sets", self._client.upload_gene_sets(file, id_map)["id"])

    def _added(self, collection: Collection, resource_id: str) -> str:
        self._to_delete.append((collection, resource_id))
        return resource_id


def require_data(*files: Path | None) -> None:
    require_files(*(file for file in files if file and not _is_stored(file)))


def _is_stored(file: Path) -> bool:
    return is_id(str(file)) and not file.exists()


def _upload_options(arguments: Namespace) -> Json:
    given = given_fields(arguments)
    options: Json = with_fields({"options": arguments.options}, given.items())["options"]
    # Elsewhere the subject belongs to the experiment, so that one upload serves with any.
    if "subject" in given and (
        "subject_pattern" in options or arguments.command in ("datasets:upload", "datasets:merge")
    ):
        return options | {"subject": given["subject"]}
    return options
