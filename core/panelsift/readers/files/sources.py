"""The bytes of an uploaded file, whether it is plain, gzipped or zipped."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import IO, Any, Self

from panelsift.base.errors import InputError, quoted, unknown_name
from panelsift.readers import limits

GZIP = b"\x1f\x8b"
ZIP = b"PK\x03\x04"
PARQUET = b"PAR1"
OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"
WORKBOOK_PART = "xl/workbook.xml"
UNREAD_PACKING = {
    b"\x28\xb5\x2f\xfd": "zstd",
    b"BZh9": "bzip2",
    b"\xfd7zX": "xz",
    b"7z\xbc\xaf": "7-Zip",
    b"Rar!": "RAR",
}
# What vendors deliver beside the table.
COMPANION = re.compile(r"checksum|md5|sha256|readme|\.pdf$", re.IGNORECASE)


@dataclass(frozen=True)
class Source:
    """A file, or one `member` of a zip archive. `name` is what the user calls it."""

    path: Path
    name: str
    member: str | None = None

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        size = self.path.stat().st_size
        limits.check_limit(self.name, size, limits.MAX_FILE_BYTES, "bytes", "Compress it, or export fewer columns.")
        with ExitStack() as stack:
            file = stack.enter_context(self.path.open("rb"))
            stream: Any = file
            if self.member is not None:
                with unpacking(self.name):
                    archive = stack.enter_context(zipfile.ZipFile(stream))
                    check_entries(self.name, [archive.getinfo(self.member)], size)
                    stream = io.BufferedReader(_Unpacked(archive.open(self.member), self.name, file))
            if stream.peek(2)[:2] == GZIP:
                stream = io.BufferedReader(_Unpacked(gzip.GzipFile(fileobj=stream), self.name, file))
            yield stream

    def read(self, size: int) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def whole(self) -> Path | bytes:
        """For readers that must seek: the path if the file is not packed, else its content."""
        with self.open() as stream:
            if stream.seekable():
                return self.path
            content = io.BytesIO()
            while block := stream.read(2**24):
                content.write(block)
                limits.check_limit(self.name, content.tell(), limits.MAX_TEXT_BYTES, "bytes", "Upload it unpacked.")
            return content.getvalue()

    def entered(self, wanted: str | None) -> Self:
        """The table inside a zip archive. Any other file, a workbook included, is itself the table."""
        with self.path.open("rb") as stream:
            members = zip_members(self.path, self.name) if stream.read(4) == ZIP else [WORKBOOK_PART]
        if WORKBOOK_PART in members:
            return self
        if "xl/workbook.bin" in members or "content.xml" in members:
            raise InputError(f"{self.name} is an xlsb or OpenDocument workbook. Save it as xlsx or CSV.")
        tables = [member for member in members if not COMPANION.search(PureWindowsPath(member).name)] or members
        if len(tables) == 1 or wanted in members:
            return replace(self, member=wanted if wanted in members else tables[0])
        if wanted is not None:
            raise unknown_name(f"file in {self.name} called", wanted, members, field="sheet")
        raise InputError(
            f"{self.name} holds {len(members)} files: {quoted(members)}. Zip the table alone, or name it in `sheet`.",
            field="sheet",
        )


def zip_members(path: Path, name: str) -> list[str]:
    with unpacking(name), zipfile.ZipFile(path) as archive:
        return [entry.filename for entry in own_files(archive)]


def own_files(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """The files in a zip archive, without those that macOS and Windows add."""
    return [
        entry
        for entry in archive.infolist()
        if not entry.filename.endswith(("/", "\\"))
        and not entry.filename.startswith("__MACOSX")
        and not PureWindowsPath(entry.filename).name.startswith((".", "Thumbs.db"))
    ]


def check_entries(name: str, entries: list[zipfile.ZipInfo], packed_size: int) -> None:
    # zipfile bounds the memory of only these two methods.
    if any(entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for entry in entries):
        raise InputError(f"{name} is packed with an unusual method. Zip it with the default one, deflate.")
    limits.check_unpacked(name, sum(entry.file_size for entry in entries), packed_size)


@contextmanager
def unpacking(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    # zipfile raises RuntimeError for a password or an unknown method, and ValueError for a wild offset.
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile, RuntimeError, ValueError) as error:
        raise InputError(
            f"{name} cannot be unpacked: it is damaged, cut short or has a password. Save it again and upload that."
        ) from error


class _Unpacked(io.RawIOBase):
    """Weighs what a decompressor has given against what it has taken from `file`, since stated sizes may be false."""

    def __init__(self, stream: Any, name: str, file: IO[bytes]) -> None:
        self._stream, self._name, self._file, self._size = stream, name, file, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with unpacking(self._name):
            count: int = self._stream.readinto(buffer)
        self._size += count
        limits.check_unpacked(self._name, self._size, self._file.tell())
        return count
