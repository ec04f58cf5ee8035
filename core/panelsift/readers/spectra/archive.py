"""A zip of spectra, read in memory one entry at a time. Nothing is extracted to disk."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path, PureWindowsPath

from panelsift.base.errors import InputError, LimitError, quoted
from panelsift.readers.spectra.formats import (
    HEADER_BYTES,
    Spectrum,
    check_size,
    inflate,
    looks_like_spectrum,
    parse_spectrum,
)

MAX_SPECTRA = 20_000

_SPECTRUM_FILE = re.compile(r"(?P<id>[^.].*?)\.(mzml|mzxml|xml|csv|tsv|tab|txt|dat|asc|xy)(\.gz)?", re.I)
_COMPANION = re.compile(r"samples|sample[ _-]?(sheet|info)|metadata|readme|licen[cs]e", re.I)


class SpectraArchive:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        from panelsift.readers.files import sources

        self._archive = archive
        self._spectra: list[tuple[str, zipfile.ZipInfo]] = []
        self.skipped: list[str] = []
        for entry in sources.own_files(archive):
            name = PureWindowsPath(entry.filename).name
            if (match := _SPECTRUM_FILE.fullmatch(name)) and not _COMPANION.fullmatch(match["id"]):
                self._spectra.append((match["id"], entry))
            else:
                self.skipped.append(entry.filename)

    @cached_property
    def entries(self) -> dict[str, zipfile.ZipInfo]:
        """The spectra by sample id, in id order, so that the zip's own order decides nothing."""
        if not self._spectra:
            raise InputError(
                f"The zip holds no spectra, only {quoted(self.skipped) or 'folders'}. It needs a file for each sample, "
                "ending in .mzML, .mzXML, .csv, .tsv or .txt."
            )
        if len(self._spectra) > MAX_SPECTRA:
            raise LimitError(
                f"The zip holds {len(self._spectra)} spectra, and the limit is {MAX_SPECTRA}. Upload a part, and then "
                "the rest with its id as reference_dataset_id."
            )
        entries: dict[str, zipfile.ZipInfo] = {}
        for sample, entry in self._spectra:
            if (other := entries.setdefault(sample, entry)) is not entry:
                raise InputError(
                    f"{other.filename!r} and {entry.filename!r} would both be sample {sample!r}. Rename one."
                )
        return dict(sorted(entries.items()))

    @cached_property
    def samples(self) -> list[str]:
        return list(self.entries)

    def holds_spectra(self) -> bool:
        for _, entry in self._spectra[:5]:
            with suppress(InputError):
                if looks_like_spectrum(self._unpack(entry)[:HEADER_BYTES]):
                    return True
        return False

    def read(self, sample: str) -> Spectrum:
        data = self._unpack(self.entries[sample])
        with blaming(self.entries[sample]):
            return parse_spectrum(data)

    def _unpack(self, entry: zipfile.ZipInfo) -> bytes:
        from panelsift.readers.files import sources

        name = f"Spectrum {entry.filename!r}"
        sources.check_entries(name, [entry], entry.compress_size)
        with blaming(entry):
            check_size(entry.file_size)
        with sources.unpacking(name), self._archive.open(entry) as stream:
            data = stream.read(entry.file_size)
        with blaming(entry):
            return inflate(data) if data.startswith(sources.GZIP) else data


@contextmanager
def blaming(entry: zipfile.ZipInfo) -> Iterator[None]:
    """Put the entry's name in front of what is wrong with it."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"Spectrum {entry.filename!r} {error}. Export it again, or leave it out.") from error


@contextmanager
def open_spectra(path: Path) -> Iterator[SpectraArchive]:
    from panelsift.readers.files import sources

    with path.open("rb") as stream:
        if stream.read(2) != sources.ZIP[:2]:
            raise InputError("Spectra must come in a zip archive, with a file for each sample.")
        with sources.unpacking("The zip of spectra"):
            archive = zipfile.ZipFile(stream)
        yield SpectraArchive(archive)
