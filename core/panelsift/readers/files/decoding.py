"""The encoding of any text file, and the separator of a table."""

import re
from collections.abc import Iterable

import chardet
import clevercsv

SAMPLE_BYTES = 8 * 2**20
# One accented letter cannot tell code pages apart, so only the commonest is a candidate.
ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
SEPARATORS = [",", "\t", ";", "|"]
SAMPLE_LINE_LENGTH = 800
# The library would try any other punctuation as quotes and escapes, which tables do not use.
_CELL_CONTENT = re.compile(r'"[^"]*"?|[^\w\s.,;|+-]')


def find_encoding(start: bytes) -> str | None:
    """None if the bytes are no text."""
    found = chardet.detect(start, max_bytes=SAMPLE_BYTES, include_encodings=ENCODINGS)["encoding"]
    return "utf-8" if found == "ascii" else found


def find_separator(lines: Iterable[str]) -> str | None:
    """None if it is not clear. A single column is given a comma."""
    sample = "\n".join(_CELL_CONTENT.sub("x", line[:SAMPLE_LINE_LENGTH]) for line in lines if line.strip())
    dialect = clevercsv.Detector().detect(sample, delimiters=SEPARATORS)
    return None if dialect is None else dialect.delimiter or ","
