"""One pass over a long table, which keeps three numbers a row and a little about each sample and feature."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from panelsift.base.errors import InputError
from panelsift.base.schema import Bools, Floats
from panelsift.data.dataset import Column
from panelsift.data.vocabulary import SUMMARY_ROW, is_named
from panelsift.readers import limits
from panelsift.readers.exports.description import EXCLUDED, LongExport, first_present, present
from panelsift.readers.tables.numbers import TEXT
from panelsift.readers.tables.table import FileTable, as_text

Batch = Mapping[int, pl.Series]
Codes = NDArray[np.int32]
BLANK, UNSEEN = -1, -2
# Case matters: `Na` is sodium.
NO_ID = {"", "NA", "NaN", "#N/A"}
# A column with more distinct values than this in the average sample describes measurements, not samples.
MAX_LEVELS_A_SAMPLE = 20


class Numbering:
    """Numbers the distinct combinations of some columns, and keeps other cells of the row where each first appears."""

    def __init__(self, table: FileTable, keys: list[int], about: Mapping[str, int]) -> None:
        self._table, self.keys, self.about = table, list(dict.fromkeys(keys)), about
        self.codes: dict[tuple[str, ...], int] = {}
        self.columns: dict[str, Column] = {name: [] for name in about}
        # Where, in the latest batch, each new combination first came.
        self.first_rows: list[int] = []
        # Polars numbers the spellings, and forgets them when no series of this type is left.
        self._spellings = pl.Series(dtype=pl.Categorical(pl.Categories.random()))
        self._hashes = pl.Series(dtype=pl.UInt64)
        self._code_of_spelling = np.empty(0, dtype=np.int32)

    def encode(self, batch: Batch, rows: Bools | None = None) -> Codes:
        """BLANK where the first key is empty, and outside `rows`."""
        keys = [batch[column] for column in self.keys]
        spellings = self._number_spellings(keys[0]) if len(keys) == 1 else self._number_combinations(keys)
        n_new = max(int(spellings.max(initial=0)) + 1 - len(self._code_of_spelling), 0)
        self._code_of_spelling = np.append(self._code_of_spelling, np.full(n_new, UNSEEN, dtype=np.int32))
        codes = self._code_of_spelling.take(spellings)
        unseen = np.flatnonzero(codes == UNSEEN if rows is None else (codes == UNSEEN) & rows)
        self.first_rows = []
        if len(unseen):
            first = unseen[pl.Series(spellings[unseen]).arg_unique().to_numpy()]
            for row, *typed in zip(first.tolist(), *(self._table.text(key[first]) for key in keys), strict=True):
                key = tuple(cell or "" for cell in typed)
                if key[0] not in NO_ID and key not in self.codes:
                    self.codes[key] = len(self.codes)
                    self.first_rows.append(row)
                self._code_of_spelling[spellings[row]] = self.codes.get(key, BLANK)
            for name, column in self.about.items():
                self.columns[name] += self._table.text(batch[column].gather(self.first_rows))
            codes = self._code_of_spelling.take(spellings)
        if rows is not None:
            codes[~rows] = BLANK
        return codes

    def _number_combinations(self, keys: list[pl.Series]) -> NDArray[np.uint32]:
        hashes = pl.DataFrame(keys).hash_rows()
        numbers = hashes.replace_strict(self._hashes, np.arange(len(self._hashes), dtype=np.uint32), default=None)
        if numbers.has_nulls():
            self._hashes = pl.concat([self._hashes, hashes.filter(numbers.is_null()).unique()], rechunk=True)
            return self._number_combinations(keys)
        return numbers.to_numpy()

    def _number_spellings(self, cells: pl.Series) -> NDArray[np.uint32]:
        """Where rows come in long runs of one id, comparing neighbours is faster than hashing them all."""
        texts = as_text(cells).fill_null("")
        if 8 * (start := texts.head(1000)).ne_missing(start.shift()).sum() > len(start):
            self._spellings = texts.cast(self._spellings.dtype)
            return self._spellings.to_physical().to_numpy()
        firsts = texts.ne_missing(texts.shift()).arg_true()
        self._spellings = texts.gather(firsts).cast(self._spellings.dtype)
        return np.repeat(self._spellings.to_physical().to_numpy(), np.diff(firsts.to_numpy(), append=len(texts)))


class LongScan:
    def __init__(self, table: FileTable, export: LongExport, sample: int, feature: int, quantity: int) -> None:
        self.table, self.quantity, self._export = table, quantity, export
        channel = present(table, export.channel).values()
        self.has_channels = bool(channel)
        sample_rules = [drop.column for drop in export.drops if drop.column and drop.what == "samples"]
        self.samples = Numbering(table, [sample, *channel], present(table, sample_rules))
        second = first_present(table, export.second_id)
        self.features = Numbering(
            table, [feature, feature if second is None else second], export.feature_columns(table)
        )
        parts = (first_present(table, choices) for choices in export.peptide)
        self.peptides = Numbering(table, [feature, *(column for column in parts if column is not None)], {})
        # Each peptide's feature.
        self.proteins: Codes = np.empty(0, dtype=np.int32)
        self._at_most = {column: export.at_most[name] for name, column in present(table, [*export.at_most]).items()}
        self._row_drops = [
            (drop, column)
            for drop in export.drops
            # Release 0.1.0 took its median over these rows too.
            if drop.what == "rows" and not (drop.reason == EXCLUDED and table.options.summary == "median")
            for column in present(table, [drop.column or ""]).values()
        ]
        self._isotope = first_present(table, export.isotope)
        known = present(
            table, export.constant + export.joined + export.subject + export.specimen + export.fraction
        ).values()
        chosen = {*table.options.annotations, table.options.subject, *(table.names[column] for column in known)}
        taken = {sample, quantity, *self.features.keys, *self.features.about.values()}
        # For each column that may describe samples, the values that each sample has in it.
        self.levels: dict[int, dict[int, set[str]]] = {
            column: defaultdict(set)
            for column, name in enumerate(table.names)
            if name in chosen or (name and column not in taken and re.fullmatch(export.annotations, name, re.I))
        }
        self.skipped: Counter[str] = Counter()
        self.n_rows = 0
        self._parts: dict[str, list[NDArray[Any]]] = defaultdict(list)

    def run(self) -> dict[str, NDArray[Any]]:
        """For every row: `sample`, `feature` and `value`, and for peptides `peptide` and perhaps `heavy`."""
        sides = (self.samples, self.features, self.peptides)
        numbered = [column for side in sides for column in (*side.keys, *side.about.values())]
        flags = [column for _, column in self._row_drops] + ([] if self._isotope is None else [self._isotope])
        columns = sorted({self.quantity, *numbered, *flags, *self._at_most, *self.levels})
        if self.table.grid.separator is None:
            self._check_size(self.table.grid.count_rows(limits.MAX_LONG_ROWS))
        for frame in self.table.batches(columns):
            batch = dict(zip(columns, frame.get_columns(), strict=True))
            if not self.n_rows:
                self._choose_filters(batch)
            self._add(batch)
            self.n_rows += frame.height
            self._check_size(self.n_rows)
        if not self.features.codes:
            raise InputError(f"{self.table.name} has a header but no rows of data under it.")
        limits.check_sparse(self.table.name, "features", len(self.features.codes), len(self.samples.codes), self.n_rows)
        return {name: np.concatenate(self._parts.pop(name)) for name in list(self._parts)}

    def join_samples(self, keys: list[tuple[str, ...]]) -> Codes:
        """Makes one sample of those that are given the same key. Returns the new code of each old one."""
        first = {key: old for old, key in reversed(list(enumerate(keys)))}
        self.samples.codes = {key: code for code, key in enumerate(dict.fromkeys(keys))}
        for name, cells in self.samples.columns.items():
            self.samples.columns[name] = [cells[first[key]] for key in self.samples.codes]
        codes = [self.samples.codes[key] for key in keys]
        for column, levels in list(self.levels.items()):
            self.levels[column] = defaultdict(set)
            for old, found in levels.items():
                self.levels[column][codes[old]] |= found
        return np.array([*codes, BLANK], dtype=np.int32)

    def _choose_filters(self, batch: Batch) -> None:
        for pair in self._export.instead.items():
            if len(columns := list(present(self.table, pair).values())) == 2:
                self._at_most.pop(columns[0] if (self._numbers(batch, columns[1]) > 0).any() else columns[1])
        if self._at_most:
            self.table.notes.columns["at_most"] = {self.table.names[key]: most for key, most in self._at_most.items()}

    def _check_size(self, n_rows: int) -> None:
        limits.check_limit(self.table.name, n_rows, limits.MAX_LONG_ROWS, "rows")
        limits.check_limit(self.table.name, len(self.peptides.codes), limits.MAX_PEPTIDES, "peptides or transitions")
        limits.check_shape(self.table.name, len(self.samples.codes), len(self.features.codes))

    def _add(self, batch: Batch) -> None:
        values = self._numbers(batch, self.quantity)
        parts: dict[str, NDArray[Any]] = {"value": values}
        if self._export.rows == "peptides":
            # A peptide's key has its protein in it, so only a new peptide's protein needs looking up.
            parts["peptide"] = self.peptides.encode(batch)
            if new := self.peptides.first_rows:
                found = self.features.encode({column: cells.gather(new) for column, cells in batch.items()})
                self.proteins = np.append(self.proteins, found)
            features = np.append(self.proteins, np.int32(BLANK)).take(parts["peptide"])
        else:
            features = self.features.encode(batch)
        named = features != BLANK
        self.skipped["no feature name"] += int((~named & ~np.isnan(values)).sum())
        samples = self.samples.encode(batch, named)
        if (nameless := named & (samples == BLANK)).any():
            # A note under the table has no value, and a total says what it is.
            totals = [code for key, code in self.features.codes.items() if is_named(SUMMARY_ROW, key[0])]
            features[nameless & (np.isnan(values) | np.isin(features, totals))] = BLANK
            nameless &= features != BLANK
        if nameless.any():
            place = self.table.place(self.n_rows + int(nameless.argmax()), self.samples.keys[0])
            raise InputError(f"The cell at {place} has no sample id. Fill it in, or delete the row.")
        failures = {
            f"{self.table.names[column]} above {most}": self._numbers(batch, column) > most
            for column, most in self._at_most.items()
        }
        for drop, column in self._row_drops:
            failures[drop.reason] = _matches(batch[column], drop.pattern) | failures.get(drop.reason, False)
        for reason, failed in failures.items():
            self.skipped[reason] += int((failed & (features != BLANK)).sum())
            features[failed] = BLANK
        self._note_levels(batch, samples)
        parts |= {"sample": samples, "feature": features}
        if self._isotope is not None:
            parts["heavy"] = _matches(batch[self._isotope], "(?:h|heavy)$")
        for name, part in parts.items():
            self._parts[name].append(part)

    def _numbers(self, batch: Batch, column: int) -> Floats:
        values, states = self.table.numbers.read(batch[column])
        if (states >= TEXT).any():
            row = int((states >= TEXT).argmax())
            raise self.table.numbers.error(self.table.place(self.n_rows + row, column), batch[column][row])
        return values

    def _note_levels(self, batch: Batch, samples: Codes) -> None:
        codes = pl.Series("sample", samples)
        # Most rows repeat what the row before them said of the same sample, and need no closer look.
        new_sample = codes.ne_missing(codes.shift())
        for column, levels in list(self.levels.items()):
            cells = batch[column].alias("cell")
            telling = new_sample | cells.ne_missing(cells.shift())
            pairs = pl.DataFrame([codes, cells]).filter(telling & (codes != BLANK)).unique()
            if pairs.height > MAX_LEVELS_A_SAMPLE * len(self.samples.codes):
                del self.levels[column]
                continue
            for sample, cell in zip(pairs["sample"], self.table.text(pairs["cell"]), strict=True):
                levels[sample].add(cell or "")


def _matches(cells: pl.Series, pattern: str) -> Bools:
    distinct = cells.filter(cells.ne_missing(cells.shift())).unique()
    hits = distinct.filter(as_text(distinct).str.strip_chars().str.contains(f"(?i)^(?:{pattern})"))
    return cells.is_in(hits.to_list()).fill_null(False).to_numpy() if len(hits) else np.zeros(len(cells), dtype=bool)
