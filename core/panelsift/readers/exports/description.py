"""The terms in which `vendors.py` describes an export, and what all exports share."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np

from panelsift.base.errors import InputError
from panelsift.base.schema import Bools, Floats
from panelsift.data.dataset import Column
from panelsift.data.vocabulary import SUMMARY_ROW, letters
from panelsift.readers.tables.annotations import feature_info
from panelsift.readers.tables.table import FileTable

# Where a field lists several columns, the first that the file has is used.
Choices = tuple[str, ...]
CONTAMINANT = "contaminant"
EXCLUDED = "excluded from quantification"
# No table of raw intensities stays below this.
LARGEST_LOG_INTENSITY = 50


@dataclass(frozen=True)
class Drop:
    """Drops the features, samples or rows of a long table whose cell in `column` matches. No column means the id."""

    reason: str
    column: str | None
    pattern: str
    what: Literal["features", "samples", "rows"] = "features"


@dataclass(frozen=True, kw_only=True)
class Export:
    format: str
    title: str
    # Columns, besides the ids and the quantity, that a file must have to be recognised: of choices, any one.
    signature: tuple[str | Choices, ...] = ()
    feature_id: Choices
    # Tells apart features that have the same id.
    second_id: Choices = ()
    accession: Choices = ()
    gene: Choices = ()
    drops: tuple[Drop, ...] = ()
    zero_is_missing: bool = True
    logged: bool | None = False
    # What to say of values that are too small to be intensities.
    logged_if_small: bool | None = None
    # Further columns that go into the dataset's `feature_info`.
    about: Choices = ()

    def holding(self, values: Floats) -> Self:
        """Software such as Perseus writes logarithms back under the same headers. Once centred, they may be zero."""
        if self.logged or not self.zero_is_missing:
            return self
        highest = np.fmax.reduce(values, axis=None, initial=0)
        if highest >= LARGEST_LOG_INTENSITY:
            return self
        lowest = np.fmin.reduce(values, axis=None, initial=0)
        return (
            self if lowest == highest else replace(self, logged=self.logged_if_small, zero_is_missing=bool(lowest == 0))
        )

    def feature_columns(self, table: FileTable) -> dict[str, int]:
        """The columns that `kept` and `named_features` look at."""
        wanted = [*self.second_id, *self.accession, *self.gene, *self.about]
        return present(table, wanted + [drop.column for drop in self.drops if drop.column and drop.what == "features"])


@dataclass(frozen=True, kw_only=True)
class WideExport(Export):
    """A row a protein."""

    # Each kind of quantity, best first, with the pattern of its columns. The group `sample` is the sample id.
    quantities: Mapping[str, str]
    # The pattern of columns that are no sample's, although they fit a quantity.
    not_samples: str = "(?!)"
    # The column that the samples' columns follow, where nothing in their names marks them.
    after: str | None = None
    # The quantities that have a column a group, and not a column a sample.
    averages: Choices = ()


@dataclass(frozen=True, kw_only=True)
class LongExport(Export):
    """A row a measurement."""

    sample_id: Choices
    quantities: Choices
    # Those that another description of the same format reads.
    other_quantities: Choices = ()
    # A run that has several channels holds one sample in each.
    channel: Choices = ()
    # The pattern of the columns that become annotations, if they have one value a sample.
    annotations: str = ".*"
    # Annotations that must have one value a sample, and those whose several values are joined.
    constant: Choices = ()
    joined: Choices = ()
    subject: Choices = ()
    # A row counts only if these columns do not exceed these values.
    at_most: Mapping[str, float] = field(default_factory=dict)
    # Of those, the columns that give way to another, where that one holds more than zeros.
    instead: Mapping[str, str] = field(default_factory=dict)
    # What several rows for one feature and sample are: a mistake, copies of one quantity, or its peptides.
    rows: Literal["single", "copies", "peptides"] = "single"
    # The columns that together name a peptide or transition, and the one that marks heavy standards.
    peptide: tuple[Choices, ...] = ()
    isotope: Choices = ()
    # Runs that agree in the `specimen` columns and differ in `fraction` are one sample.
    specimen: Choices = ()
    fraction: Choices = ()
    # The Condition of a plex's reference channels, in lower case.
    reference: str | None = None


def present(table: FileTable, wanted: Sequence[str]) -> dict[str, int]:
    """Those of the wanted columns that the table has, however they are punctuated."""
    found = table.columns_by_letters
    return {name: found[letters(name)] for name in wanted if letters(name) in found}


def first_present(table: FileTable, choices: Choices, chosen: str | None = None) -> int | None:
    return table.find(chosen) if chosen is not None else next(iter(present(table, choices).values()), None)


def kept(table: FileTable, export: Export, what: str, ids: Column, columns: Mapping[str, Column]) -> Bools:
    """Which of these features or samples pass the export's rules. The rest go on record."""
    keep = np.ones(len(ids), dtype=bool)
    drops = [drop for drop in export.drops if drop.what == what]
    drops.append(Drop("a total", None, f"(?:{SUMMARY_ROW.pattern})$"))
    if what == "samples" and table.options.drop_samples:
        unwanted = "|".join(map(re.escape, table.options.drop_samples))
        drops.append(Drop("`drop_samples`", None, f"(?-i:{unwanted})$"))
    reasons: dict[str, list[str]] = {}
    for drop in drops:
        if drop.reason == CONTAMINANT and table.options.keep_contaminants:
            continue
        pattern = re.compile(drop.pattern, re.IGNORECASE)
        for index, cell in enumerate(ids if drop.column is None else columns.get(drop.column, [])):
            if cell and keep[index] and pattern.match(cell):
                keep[index] = False
                reasons.setdefault(drop.reason, []).append(ids[index] or "")
    for reason, names in reasons.items():
        table.notes.drop(what, reason, names)
    if not keep.any():
        found = f"all are dropped as {' or '.join(reasons)}" if reasons else "it has no rows of data"
        raise InputError(f"{table.name} is {export.title} with no {what} to read: {found}.")
    return keep


def named_features(
    export: Export, ids: Column, columns: Mapping[str, Column], keep: Bools
) -> tuple[Column, dict[str, Column]]:
    """The kept features' names, and their accessions and genes."""

    def chosen(cells: Column) -> Column:
        return [cell for cell, flag in zip(cells, keep, strict=True) if flag]

    def first(choices: Choices) -> Column | None:
        return next((chosen(columns[name]) for name in choices if name in columns), None)

    names = chosen(ids)
    if second := first(export.second_id):
        counts = Counter(names)
        names = [
            name if name and counts[name] == 1 else "_".join(filter(None, (name, other)))
            for name, other in zip(names, second, strict=True)
        ]
    info = feature_info([name or "" for name in names], first(export.accession), first(export.gene))
    return names, info | {name: chosen(columns[name]) for name in export.about if name in columns}
