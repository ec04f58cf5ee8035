"""A zip of spectra, read in memory one entry at a time. Nothing is extracted to disk."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from gzip import GzipFile
from pathlib import Path

from panelsift.errors import InputError, LimitError, quoted
from panelsift.spectra.formats import MAX_BYTES, Spectrum, looks_like_spectrum, parse_spectrum

MAX_SPECTRA = 20_000

_SPECTRUM_FILE = re.compile(r"(?P<id>.+?)\.(mzml|mzxml|xml|csv|tsv|tab|txt|dat|asc|xy)(\.gz)?", re.I)
_COMPANION = re.compile(r"samples|sample[ _-]?(sheet|info)|metadata|readme|licen[cs]e", re.I)
_UNPACKING_ERRORS = (zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError)


class SpectraArchive:
    """The spectra by sample id, in id order, so that the zip's own order decides nothing."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self.skipped: list[str] = []
        entries: dict[str, zipfile.ZipInfo] = {}
        for entry in archive.infolist():
            name = re.split(r"[/\\]", entry.filename)[-1]
            if not name or name.startswith("."):
                continue
            match = _SPECTRUM_FILE.fullmatch(name)
            if not match or _COMPANION.fullmatch(match["id"]):
                self.skipped.append(entry.filename)
            elif (other := entries.setdefault(match["id"], entry)) is not entry:
                raise InputError(
                    f"{other.filename!r} and {entry.filename!r} would both be sample {match['id']!r}. Rename one."
                )
        if not entries:
            raise InputError(
                f"The zip holds no spectra, only {quoted(self.skipped) or 'folders'}. It needs a file for each sample, "
                "ending in .mzML, .mzXML, .csv, .tsv or .txt."
            )
        if len(entries) > MAX_SPECTRA:
            raise LimitError(
                f"The zip holds {len(entries)} spectra, and the limit is {MAX_SPECTRA}. Upload a part, and then the "
                "rest with its id as reference_dataset_id."
            )
        self.entries = dict(sorted(entries.items()))
        self.samples = list(self.entries)

    def read(self, sample: str) -> Spectrum:
        with self.blaming(sample):
            data = self._unpack(sample, MAX_BYTES + 1)
            if len(data) > MAX_BYTES:
                raise LimitError(f"unpacks to more than {MAX_BYTES // 2**20} MiB")
            return parse_spectrum(data)

    def looks_like_spectrum(self, sample: str) -> bool:
        return looks_like_spectrum(self._unpack(sample, 16_384))

    @contextmanager
    def blaming(self, sample: str) -> Iterator[None]:
        """Put the entry's name in front of what is wrong with it."""
        try:
            yield
        except InputError as error:
            name = self.entries[sample].filename
            raise type(error)(f"Spectrum {name!r} {error}. Export it again, or take it out of the zip.") from error

    def _unpack(self, sample: str, limit: int) -> bytes:
        entry = self.entries[sample]
        # zipfile bounds its output only for these two.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError("is packed with a method other than the usual deflate")
        try:
            with self._archive.open(entry) as stream:
                source = GzipFile(fileobj=stream) if entry.filename.lower().endswith(".gz") else stream
                return source.read(limit)
        except _UNPACKING_ERRORS as error:
            raise InputError(f"cannot be unpacked ({error})") from error


@contextmanager
def open_spectra(path: Path) -> Iterator[SpectraArchive]:
    try:
        archive = zipfile.ZipFile(path)
    except _UNPACKING_ERRORS as error:
        raise InputError(f"Spectra must come in a zip archive, a file for each sample ({error}).") from error
    with archive:
        yield SpectraArchive(archive)
