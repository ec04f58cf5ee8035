"""Along which side of a plain wide table the samples lie. The first rule that holds decides."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Self

from panelsift.base.schema import Ints
from panelsift.data import vocabulary
from panelsift.data.vocabulary import describes_samples, is_named, names_features, run_name
from panelsift.readers.tables.cells import Cells
from panelsift.readers.tables.numbers import MISSING, TEXT

ROWS, COLUMNS = "samples_in_rows", "samples_in_columns"
LIKE_SAMPLE = re.compile(
    r"(?i:(?:s|sample|run|patient|pt|subject|ctrl|control|case|healthy|normal|tumou?r|cancer|wt|ko|qc)[ _.-]?\d.*)"
)


@dataclass(frozen=True)
class Sides:
    """What the rules look at. `header` and `first` are the names along the top and down the side."""

    corner: str
    header: list[str]
    first: list[str]
    first_is_text: bool
    # The names of the other columns that hold text.
    text_columns: list[str]
    # The columns that are called like features, but in which a few values repeat.
    repeating: set[str]
    # The share of rows that have text right across, as a row of labels has.
    label_rows: float
    sheet_ids: Collection[str]
    annotations: list[str]

    @classmethod
    def of(cls, cells: Cells, rows: Ints, used: Ints, sheet_ids: Collection[str]) -> Self:
        table = cells.table
        is_text, is_filled = (
            (found if len(rows) == len(found) else found[rows]).take(used, axis=1)
            for found in (cells.states == TEXT, cells.states != MISSING)
        )
        n_text = is_text[:, 1:].sum(axis=1)
        of_labels = is_filled[:, 0] & (n_text > 1) & (n_text == is_filled[:, 1:].sum(axis=1))
        wordy = 2 * is_text[~of_labels].sum(axis=0) > is_filled[~of_labels].sum(axis=0)
        return cls(
            corner=table.names[used[0]],
            header=[table.names[column] for column in used[1:]],
            first=[cell for cell in table.column(used[0], rows) if cell],
            first_is_text=wordy[0],
            text_columns=[table.names[column] for column in used[1:][wordy[1:]]],
            repeating={
                table.names[column]
                for column in used[wordy].tolist()
                if names_features(table.names[column]) and 2 * len(set(table.column(column, rows))) < len(rows)
            },
            label_rows=of_labels.mean(),
            sheet_ids=sheet_ids,
            annotations=table.options.annotations,
        )

    def in_sheet(self, names: list[str]) -> float:
        return sum(run_name(name) in self.sheet_ids for name in names) / max(len(names), 1) if self.sheet_ids else 0


def _describe_samples(names: list[str]) -> bool:
    return any(not (LIKE_SAMPLE.fullmatch(name) or names_features(name)) for name in filter(describes_samples, names))


def _like_samples(names: list[str]) -> bool:
    return 2 * sum(bool(LIKE_SAMPLE.fullmatch(name)) or run_name(name) != name for name in names[:200]) > len(
        names[:200]
    )


def _like_accessions(names: list[str]) -> bool:
    return 2 * sum(bool(vocabulary.accessions(name)) for name in names[:200]) > len(names[:200])


def _has_id_column(sides: Sides) -> bool:
    return any(is_named(vocabulary.SAMPLE_ID, name) and vocabulary.squashed(name) != "id" for name in sides.header)


def _has_label_row(sides: Sides) -> bool:
    return bool(sides.label_rows) and not (
        sides.text_columns or _like_samples(sides.first) or sides.corner in sides.first
    )


def _has_feature_column(sides: Sides) -> bool:
    texts = [sides.corner, *sides.text_columns] if sides.first_is_text else sides.text_columns
    return any(map(names_features, set(texts) - sides.repeating)) and not _describe_samples(texts[1:])


def _has_clinical_column(sides: Sides) -> bool:
    names = filter(describes_samples, sides.header)
    return _describe_samples([name for name in names if not is_named(vocabulary.ABOUT_FEATURES, name)])


def _has_text_column(sides: Sides) -> bool:
    """The first counts only where it repeats, as labels do and the names of features do not."""
    return bool(sides.text_columns) or (sides.first_is_text and 2 * len(set(sides.first)) < len(sides.first))


# These two hold for a list of proteins with a description, too.
TEXT_COLUMN, ASSUMED = "a column of text", "assumed"
RULES: list[tuple[str, str, Callable[[Sides], bool]]] = [
    (
        "the sheet lists the header",
        COLUMNS,
        lambda sides: sides.in_sheet(sides.header) > max(0.5, sides.in_sheet(sides.first)),
    ),
    ("the sheet lists the first column", ROWS, lambda sides: sides.first_is_text and sides.in_sheet(sides.first) > 0.5),
    ("only text", ROWS, lambda sides: sides.label_rows == 1),
    ("a column of sample ids", ROWS, _has_id_column),
    ("a row of labels", COLUMNS, _has_label_row),
    ("a column of feature names", COLUMNS, _has_feature_column),
    (
        "the corner names features",
        COLUMNS,
        lambda sides: names_features(sides.corner) and not _describe_samples(sides.header),
    ),
    ("names with descriptions", COLUMNS, lambda sides: (sides.corner + sides.header[0]).lower() == "namedescription"),
    ("a column describes samples", ROWS, _has_clinical_column),
    (
        "sample names in the header",
        COLUMNS,
        lambda sides: _like_samples(sides.header) and not _like_samples(sides.first),
    ),
    (
        "accessions in the first column",
        COLUMNS,
        lambda sides: _like_accessions(sides.first) and not _like_accessions(sides.header),
    ),
    ("`annotations` names a row", COLUMNS, lambda sides: any(name in sides.first for name in sides.annotations)),
    ("sample names in the first column", ROWS, lambda sides: _like_samples(sides.first)),
    ("accessions in the header", ROWS, lambda sides: _like_accessions(sides.header)),
    (TEXT_COLUMN, ROWS, _has_text_column),
    ("a row describes samples", COLUMNS, lambda sides: _describe_samples(sides.first[:100] + sides.first[-100:])),
    ("the corner describes samples", ROWS, lambda sides: describes_samples(sides.corner)),
    ("no names in the first column", ROWS, lambda sides: not sides.first_is_text),
    (ASSUMED, ROWS, lambda sides: True),
]


def orientation(sides: Sides) -> tuple[str, str]:
    """The name of the rule that decides, and its layout."""
    return next((name, layout) for name, layout, holds in RULES if holds(sides))
