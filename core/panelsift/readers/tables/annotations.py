"""Columns that describe samples or features, made uniform."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from panelsift.base.errors import InputError, quoted
from panelsift.data.dataset import Column
from panelsift.data.vocabulary import accessions, genes
from panelsift.readers.tables.numbers import NO_TEXT
from panelsift.readers.tables.table import FileTable


def annotations(table: FileTable, columns: Iterable[tuple[str, Column]]) -> dict[str, Column]:
    """One spelling for missing, for each level and for the decimal mark. A repeated name gets a number."""
    missing = NO_TEXT | {text.lower() for text in table.options.missing_values}
    result: dict[str, Column] = {}
    for name, cells in columns:
        absent = {cell for cell in set(cells) if (cell or "").lower() in missing}
        cells = table.numbers.with_points([None if cell in absent else cell for cell in cells])
        names = (f"{name} ({number})" if number > 1 else name for number in range(1, len(result) + 2))
        result[next(free for free in names if free not in result)] = _one_case(table, name, cells)
    return result


def _one_case(table: FileTable, name: str, cells: Column) -> Column:
    counts = Counter(cell for cell in cells if cell is not None)
    spellings = defaultdict(list)
    for level in sorted(counts, key=lambda level: (-counts[level], level.isupper(), not level.islower(), level)):
        spellings[level.casefold()].append(level)
    mixed = [levels for levels in spellings.values() if len(levels) > 1]
    # `Aa` and `aa` are different genotypes.
    if not mixed or ("genotype" in name.lower() and all(len(levels[0]) <= 3 for levels in mixed)):
        return cells
    examples = "; ".join(f"{quoted(levels[1:])} as {levels[0]!r}" for levels in mixed[:5])
    table.notes.warn("letter_case", f"Values of {name!r} that differ only in letter case were read as one: {examples}.")
    return [cell and spellings[cell.casefold()][0] for cell in cells]


def feature_info(
    features: Sequence[str], accession: Column | None = None, gene: Column | None = None
) -> dict[str, Column]:
    """Accessions come from their own column, or else from the features' names."""

    def known(cells: Column) -> Column:
        return [None if (cell or "").lower() in NO_TEXT else cell for cell in cells]

    info = {
        "accession": [accessions(name) for name in features]
        if accession is None
        else [accessions(cell) or cell for cell in known(accession)],
        "gene": [genes(cell) for cell in known(gene or [])],
    }
    return {key: cells for key, cells in info.items() if any(cells)}


def distinct_names(
    table: FileTable, what: str, names: Column, unit: str, numbers: Sequence[int], mend: str = ""
) -> list[str]:
    """Ids, none blank and none repeated. `numbers` are their rows or columns in the file, as `unit` says."""
    seen: dict[str, int] = {}
    for name, number in zip(names, numbers, strict=True):
        if not name:
            raise InputError(
                f"{unit.title()} {number} of {table.name} has no {what}. Fill it in, or delete the {unit}."
            )
        if seen.setdefault(name, number) != number:
            raise InputError(
                f"Duplicate {what} {name[:100]!r}, in {unit}s {seen[name]} and {number} of {table.name}. "
                f"Give each its own name.{mend}"
            )
    return list(seen)
