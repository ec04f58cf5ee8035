"""From cells to numbers, with one decimal mark for the whole table."""

import re
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
from numpy.typing import NDArray

from panelsift.base.errors import InputError
from panelsift.base.schema import Floats
from panelsift.readers.notes import Notes
from panelsift.readers.options import UploadOptions

States = NDArray[np.uint8]
# GARBLED is meant as a measurement but cannot be read as one: `<0.5`, `n.d.`, or `1,5` among decimal points.
NUMBER, MISSING, TEXT, GARBLED = range(4)

# In lower case. `None` and `-` can be a sample's treatment or receptor status, but never a measurement.
NO_TEXT = {"", "na", "n/a", "#n/a", "#nv", "<na>", "nan", "null", "not available", "not applicable"}
NO_NUMBER = NO_TEXT | {"none", "filtered", "no data", "n.a.", "n. def.", ".", "-", "--", "\u2013", "\u2014"}
NO_NUMBER |= {"#div/0!", "#num!"}

PLAIN = r"[-+]?(?:[0-9]+{0}?[0-9]*|{0}[0-9]+)(?:e[-+]?[0-9]+)?"
GROUPED = r"[-+]?[1-9][0-9]{{0,2}}(?:{1}[0-9]{{3}})+(?:{0}[0-9]*)?"
OTHER_MARK = {".": ",", ",": "."}
# One spelling a mark. `1,234` and `1.234` fit both.
SPELLING = {
    mark: f"(?:{PLAIN.format(f'[{mark}]')}|{GROUPED.format(f'[{mark}]', f'[{other} ]')})"
    for mark, other in OTHER_MARK.items()
}
ANY_NUMBER = "|".join(SPELLING.values())
_LIMIT = f"=? ?(?:{ANY_NUMBER}|u?l*o[dq]|lql|min|max)"
TOO_LOW = rf"[<\u2264]{_LIMIT}|n\.? ?[dq]\.?|bdl|blq|bql|l?lo[dq]|oor ?<|below .*|not detected"
TOO_HIGH = rf"[>\u2265]{_LIMIT}|oor ?>|above .*"
CENSORED = f"{TOO_LOW}|{TOO_HIGH}|~{_LIMIT}|oor|#.+[!?]"
# Stands for a value above an assay's range, until the reader that knows the range has replaced it.
ABOVE_RANGE = np.finfo(np.float64).max
SAMPLE_CELLS = 10_000
PART_CELLS = 250_000


def looks_like_number(cell: str) -> bool:
    return len(cell) < 50 and re.fullmatch(ANY_NUMBER, cell.strip().lower()) is not None


def are_too_low(markers: Collection[str]) -> bool:
    """Whether these texts for a missing value say that it was below a limit, and none that it was above one."""
    low = any(re.fullmatch(f"{TOO_LOW}|<.*|undetect.*|absent|low|0", text) for text in markers)
    return low and not any(re.fullmatch(TOO_HIGH, text) for text in markers)


class NumberReader:
    def __init__(self, separator: str | None, options: UploadOptions, notes: Notes) -> None:
        self._separator, self._notes = separator, notes
        self._missing = sorted(NO_NUMBER | {text.strip().lower() for text in options.missing_values})
        # None until a cell has shown it.
        self.mark: str | None = None if options.decimal == "auto" else options.decimal
        # Whether the other mark is known to separate thousands.
        self._grouped = self.mark is not None
        self._in_doubt = False
        # For formats in which `< LOD` and `> ULOQ` are the vendor's own words.
        self.reads_limits = False

    def read(self, cells: pl.Series, with_annotations: bool = False) -> tuple[Floats, States]:
        """The values, with NaN for all but finite numbers, and each cell's state."""
        is_text = not cells.dtype.is_numeric()
        if is_text and self.mark is None and self._separator is not None:
            self._settle(_plain(cells.gather_every(len(cells) // SAMPLE_CELLS + 1)), with_annotations)
        commas = is_text and self._separator is not None and (self.mark == "," or self._in_doubt)
        values, odd = np.empty(len(cells)), np.empty(len(cells), dtype=bool)
        states = np.zeros(len(cells), dtype=np.uint8)

        def read_plain(start: int) -> None:
            """Most cells need only a cast. The others are marked as odd."""
            part, where = cells.slice(start, PART_CELLS).rechunk(), slice(start, start + PART_CELLS)
            swapped = part.str.replace(",", ".", literal=True) if commas and not self._in_doubt else part
            numbers = swapped.cast(pl.Float64, strict=False)
            failed = numbers.is_null() | part.str.contains(".", literal=True) if commas else numbers.is_null()
            values[where], odd[where] = numbers.to_numpy(), (failed & part.is_not_null()).to_numpy()

        with ThreadPoolExecutor(pl.thread_pool_size()) as threads:
            list(threads.map(read_plain, range(0, len(cells), PART_CELLS)))
        if odd.any():
            texts, where = cells.filter(odd), np.flatnonzero(odd)
            distinct = texts.unique()
            which = texts.cast(pl.Enum(distinct)).to_physical().to_numpy()
            values[where], states[where] = (result[which] for result in self._read_odd(_plain(distinct)))
        if (infinite := np.isinf(values)).any():
            values[infinite] = np.nan
            self._notes.warn("infinite_values", "Some cells hold infinity. They were read as missing.")
        states[np.isnan(values) & (states == NUMBER)] = MISSING
        self._notes.file["decimal"] = self.mark or "."
        return values, states

    def error(self, place: str, cell: str | None, mend: str = "") -> InputError:
        start = f"The cell at {place} holds {(cell or '')[:60]!r}"
        if not looks_like_number(cell or ""):
            return InputError(
                f"{start}, which is not a number. Correct it, empty it, or list it in `missing_values`.{mend}",
                field="missing_values",
            )
        if self.mark is None:
            return InputError(
                f"{start}, whose mark may be a decimal mark or separate thousands. Set `decimal`.", field="decimal"
            )
        return InputError(
            f"{start}, but the file's decimal mark is {self.mark!r}. Correct it, or set `decimal`.", field="decimal"
        )

    def with_points(self, cells: list[str | None]) -> list[str | None]:
        """An annotation column, with decimal points if it is a column of numbers with decimal commas."""
        filled = {cell for cell in cells if cell is not None}
        if not all(re.fullmatch(PLAIN.format(","), cell.lower()) for cell in filled):
            return cells
        if self.mark == "," or self._separator == ";" or not all(re.fullmatch(SPELLING["."], cell) for cell in filled):
            return [cell and cell.replace(",", ".") for cell in cells]
        return cells

    def _settle(self, texts: pl.Series, with_annotations: bool = True) -> None:
        point, comma = (_fits(texts, SPELLING[mark]) for mark in ".,")
        points, commas = (point & ~comma).sum(), (comma & ~point).sum()
        either = texts.filter(point & comma)
        if points or commas:
            self.mark = "," if commas > points else "."
        elif self._separator == ";" and either.str.contains(",", literal=True).any():
            self.mark = ","
        elif either.str.contains(".", literal=True).any():
            # 1.250 beside a bare 980 may be a thousand. Beside an id or an age it proves less.
            suspect = self._separator == ";" or (self._separator == "\t" and not with_annotations)
            bare = "[1-9][0-9]{2}" if with_annotations else "[1-9][0-9]{0,2}"
            self.mark = None if suspect and _fits(either, bare).any() else "."
        self._in_doubt = self.mark is None and either.str.contains("[.,]").any()

    def _read_odd(self, texts: pl.Series) -> tuple[Floats, States]:
        # Immunoassay software stars a value that it extrapolated beyond the standards.
        if (starred := _fits(texts, rf"\* ?(?:{ANY_NUMBER})|(?:{ANY_NUMBER}) ?\*") & ~texts.is_in(self._missing)).any():
            message = "Numbers marked with a star, such as extrapolated ones, were read without it."
            self._notes.warn("flagged_numbers", message)
            texts = texts.str.strip_chars("* ").zip_with(starred, texts)
        if self.mark is None and not self._in_doubt:
            self._settle(texts)
        mark = self.mark or "."
        fits = _fits(texts, SPELLING[mark])
        either = fits & _fits(texts, SPELLING[OTHER_MARK[mark]])
        grouped = texts.str.contains(OTHER_MARK[mark], literal=True)
        self._grouped |= (fits & grouped & ~either).any()
        if self.mark is None:
            fits &= ~texts.str.contains("[.,]")
        elif not self._grouped:
            fits &= ~(either & grouped)
        numbers = texts.str.replace_all(f"[{OTHER_MARK[mark]} ]", "").str.replace(",", ".", literal=True)
        states = np.full(len(texts), TEXT, dtype=np.uint8)
        states[_fits(texts, f"{ANY_NUMBER}|{CENSORED}").to_numpy()] = GARBLED
        states[(fits | _fits(texts, "[-+]?inf(?:inity)?")).to_numpy()] = NUMBER
        values = np.where(states == NUMBER, numbers.cast(pl.Float64, strict=False).to_numpy(), np.nan)
        missing = texts.is_in(self._missing)
        if self.reads_limits:
            missing |= _fits(texts, TOO_LOW)
            above = _fits(texts, TOO_HIGH).to_numpy()
            values[above], states[above] = ABOVE_RANGE, NUMBER
        self._notes.markers |= set(texts.filter(missing)) - NO_NUMBER
        values[missing.to_numpy()], states[missing.to_numpy()] = np.nan, MISSING
        return values, states


def _plain(cells: pl.Series) -> pl.Series:
    """Lower case and stripped, with typographic signs and the spaces or apostrophes between thousands made plain."""
    signs = {"\u2212": "-", "\u00a0": " ", "\u202f": " ", "\u2009": " ", "\u2019": " ", "'": " ", '"': " "}
    return cells.drop_nulls().str.replace_many(signs).str.strip_chars().str.to_lowercase()


def _fits(texts: pl.Series, pattern: str) -> pl.Series:
    return texts.str.contains(f"^(?:{pattern})$")
