"""The encoding of any text file, and the separator of a table."""

from collections.abc import Iterable, Sequence

import chardet
from clevercsv.consistency import ConsistencyDetector
from clevercsv.dialect import SimpleDialect

SAMPLE_BYTES = 8 * 2**20
# One accented letter cannot tell code pages apart, so only the commonest is a candidate.
ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
SEPARATORS = ",\t;|"
SAMPLE_LINE_LENGTH = 5000


def find_encoding(start: bytes) -> str | None:
    """None if the bytes are no text."""
    found = chardet.detect(start, max_bytes=SAMPLE_BYTES, include_encodings=ENCODINGS)["encoding"]
    return "utf-8" if found == "ascii" else found


def find_separator(lines: Iterable[str], candidates: Sequence[str] = SEPARATORS) -> str:
    """The candidate that gives the most regular table. Of equally good ones, the first."""
    dialects = [SimpleDialect(separator, '"', "") for separator in candidates]
    sample = "\n".join(line[:SAMPLE_LINE_LENGTH] for line in lines).replace("\0", "")
    scores = ConsistencyDetector().compute_consistency_scores(sample, dialects)
    return max(dialects, key=lambda dialect: scores[dialect].Q or 0).delimiter or ","
