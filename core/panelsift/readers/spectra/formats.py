"""One spectrum from the bytes of an mzML, mzXML or two-column text file."""

import io
import re
import zlib
from collections import defaultdict
from dataclasses import dataclass
from itertools import islice
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from panelsift.base.errors import InputError, LimitError
from panelsift.base.schema import Floats

if TYPE_CHECKING:
    import polars as pl

# Far above any time-of-flight spectrum, and low enough that one never fills a worker's memory.
MAX_BYTES = 128 * 2**20

# Where the data start: two numbers, in which a comma may be a decimal mark.
_FIRST_PAIR = re.compile(
    r"^[ \t]*(?:{0} *, *{0}|{1}[ \t;]+{1})[ \t]*$".format(r'"?[-+.\d][-+.\deE]*"?', r'"?[-+.\d][-+.,\deE]*"?'),
    re.MULTILINE,
)
# Instruments write a few lines of settings above the numbers.
HEADER_BYTES = 16_384


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Intensities at ascending masses."""

    mz: Floats
    intensity: Floats


def looks_like_spectrum(start: bytes) -> bool:
    text = _decoded(start, _encoding(start))
    return "<mzML" in text or "<mzXML" in text or bool(_FIRST_PAIR.search(text.rpartition("\n")[0]))


def _encoding(data: bytes) -> str:
    from panelsift.readers.files.decoding import find_encoding  # the readers import this package

    if (encoding := find_encoding(data[:HEADER_BYTES])) is None:
        raise InputError("is not mzML, mzXML or text")
    return encoding


def _decoded(data: bytes, encoding: str) -> str:
    return io.TextIOWrapper(io.BytesIO(data), encoding, errors="replace").read()


def inflate(packed: bytes) -> bytes:
    """Unpack zlib or gzip data within the size limit. One call is twice as fast as the gzip module's small reads."""
    inflater = zlib.decompressobj(zlib.MAX_WBITS + 32)
    try:
        data = inflater.decompress(packed, MAX_BYTES + 1)
    except zlib.error as error:
        raise InputError(f"cannot be unpacked ({error})") from error
    check_size(len(data))
    if not inflater.eof or inflater.unused_data:
        raise InputError("cannot be unpacked: it is cut short, or was compressed in several parts")
    return data


def check_size(n_bytes: int) -> None:
    if n_bytes > MAX_BYTES:
        raise LimitError(f"unpacks to more than {MAX_BYTES // 2**20} MiB")


def parse_spectrum(data: bytes) -> Spectrum:
    """The error's message continues a sentence that starts with the spectrum's name."""
    if not data or data.isspace():
        raise InputError("is empty")
    encoding = _encoding(data)
    is_xml = _decoded(data[:HEADER_BYTES], encoding)[:100].lstrip().startswith("<")
    mz, intensity = _parse_xml(data) if is_xml else _parse_text(_decoded(data, encoding))
    if len(mz) != len(intensity):
        raise InputError(f"has {len(mz)} masses but {len(intensity)} intensities")
    if not len(mz):
        raise InputError("is empty")
    if not (finite := np.isfinite(mz) & np.isfinite(intensity)).all():
        raise InputError(f"has a value that is not a finite number at point {finite.argmin() + 1}")
    if mz[0] > mz[-1]:
        mz, intensity = mz[::-1], intensity[::-1]
    # Ciphergen's exports start before the pulse, at negative masses.
    mz, intensity = mz[mz > 0], intensity[mz > 0]
    if not len(mz) or (np.diff(mz) < 0).any():
        raise InputError("has masses that are not positive and in order; mass must come first, then intensity")
    return Spectrum(mz, intensity)


def _parse_text(text: str) -> tuple[Floats, Floats]:
    import polars as pl

    from panelsift.readers.files.decoding import find_separator

    first = _FIRST_PAIR.search(text, 0, HEADER_BYTES)
    if first is None:
        raise InputError("is not mzML, mzXML or two columns of numbers")
    body = text[first.start() :].rstrip()
    candidates = [sign for sign in "\t; ," if len(list(filter(None, first[0].split(sign)))) == 2]
    separator = find_separator([first[0].strip()], candidates or " ")
    # Aligned columns are padded with blanks, and no cell has any inside.
    if separator != " ":
        body = body.replace(" ", "").lstrip()
    elif re.search(r" [ \n]", body) or "\n " in body or body[0].isspace():
        body = "\n".join(" ".join(line.split()) for line in body.split("\n"))

    def cells(kind: type[pl.DataType]) -> pl.DataFrame:
        schema = {"mz": kind, "intensity": kind}
        try:
            return pl.read_csv(body.encode(), has_header=False, separator=separator, schema=schema, ignore_errors=True)
        except pl.exceptions.PolarsError as error:
            raise InputError("has a line with other than two columns") from error

    if separator != "," and "," in body:
        mz, intensity = _with_commas(cells(pl.String), separator)
    else:
        mz, intensity = (column.to_numpy() for column in cells(pl.Float64))
    unread = np.isnan(mz) | np.isnan(intensity)
    if unread.any():
        lines = body.split("\n")
        if (row := next((row for row in np.flatnonzero(unread) if lines[row].strip()), None)) is not None:
            number = text.count("\n", 0, first.start()) + row + 1
            raise InputError(f"has {lines[row][:40]!r} on line {number}, not two numbers")
    return mz[~unread], intensity[~unread]


def _with_commas(cells: "pl.DataFrame", separator: str) -> tuple[Floats, Floats]:
    """The masses show the decimal mark, so in the intensities the other mark separates thousands."""
    from panelsift.readers.notes import Notes
    from panelsift.readers.options import UploadOptions
    from panelsift.readers.tables.numbers import NumberReader

    probe = NumberReader(separator, UploadOptions(), Notes())
    probe.read(cells["mz"].gather_every(len(cells) // 100 + 1))
    # Masses are seldom whole, so 500,125 has decimals.
    mark = probe.mark or ("," if cells["mz"].str.contains(",", literal=True).any() else "auto")
    numbers = NumberReader(separator, UploadOptions.model_validate({"decimal": mark}), Notes())
    return numbers.read(cells["mz"])[0], numbers.read(cells["intensity"])[0]


_UNPACKERS = {"no compression": bytes, "zlib compression": inflate}
_PACKING = re.compile(rb'name="([^"]{0,200}compression)"')
# mzXML may say this once for the whole run, and a scan may overrule it.
_CENTROIDED_RUN = re.compile(rb'<dataProcessing[^>]*centroided="(?:1|true)"')


def _parse_xml(data: bytes) -> tuple[Floats, Floats]:
    # pyteomics would take such arrays for uncompressed ones.
    if packing := next((name for name in map(bytes.decode, _PACKING.findall(data)) if name not in _UNPACKERS), None):
        raise InputError(f"uses {packing[:80]}, which is not read: convert it with zlib compression or none")
    try:
        scans = list(islice((scan for scan in _xml_reader(data) if _level(scan) == 1), 2))
    except InputError:
        raise
    except Exception as error:  # lxml, base64, zlib, NumPy and pyteomics each have their own for a damaged file
        raise InputError(f"is damaged ({error})") from error
    if len(scans) > 1:
        raise InputError("holds several spectra, where each file must hold the one spectrum of one sample")
    if not scans or "m/z array" not in scans[0] or "intensity array" not in scans[0]:
        raise InputError("holds no MS1 spectrum with masses and intensities")
    if "centroid spectrum" in scans[0] or scans[0].get("centroided", _CENTROIDED_RUN.search(data, 0, HEADER_BYTES)):
        raise InputError("is a list of centroided peaks, where the raw profile is needed")
    return scans[0]["m/z array"].astype(np.float64), scans[0]["intensity array"].astype(np.float64)


def _level(scan: dict[str, Any]) -> int:
    return int(scan.get("ms level", scan.get("msLevel", 1)))


def _xml_reader(data: bytes) -> Any:
    from pyteomics import mzml, mzxml

    if b"<mzXML" in data[:HEADER_BYTES]:
        reader = mzxml.MzXML(io.BytesIO(data), use_index=False)
    elif b"<mzML" in data[:HEADER_BYTES]:
        # The vocabulary only gives parameters their types. Without one, pyteomics downloads it for every file.
        vocabulary: defaultdict[str, Any] = defaultdict(lambda: SimpleNamespace(name=None, relationship=()))
        reader = mzml.MzML(io.BytesIO(data), use_index=False, cv=vocabulary)
    else:
        raise InputError("is XML, but neither mzML nor mzXML")
    reader.compression_type_map = _UNPACKERS
    return reader
