"""Pathways from a GMT file, and the mapping of a dataset's features onto their genes."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Self

from panelsift.arrays import Arrays, json_array, json_value
from panelsift.errors import InputError, quoted

if TYPE_CHECKING:
    from panelsift.readers.sources import Source

MAX_BYTES = 50 * 2**20

# Finds the accession in `P02647-2`, `sp|P02647|APOA1_HUMAN` and `CON__P02768`.
_ACCESSION = re.compile(r"(?<![A-Z0-9])(?:[OPQ]\d[A-Z0-9]{3}\d|[A-NR-Z]\d(?:[A-Z][A-Z0-9]{2}\d){1,2})(?![A-Z0-9])")
_VERSION = re.compile(r"^(ENS[A-Z]*\d+|[NX]P_\d+)\.\d+$")
_WIKIPATHWAYS_NAME = re.compile(r"(?P<name>.+)%WikiPathways_\d+%(?P<id>WP\d+)%.*")
_SET_ID = re.compile(r"(?=.*\d)[\w:.-]+")

# The columns of an id map, by their names without case or punctuation.
_SYMBOL_COLUMN = re.compile(r"(approved|gene|hgnc)?symbol|gene(names?(primary)?)?")
_PREVIOUS_COLUMN = re.compile(r"prev(ious)?symbols?")
_ID_COLUMN = re.compile(r".*(uniprot|accession|entrez|ensembl|ncbigeneid).*|entry|from|id|protein(id)?|feature")


@dataclass(frozen=True, eq=False)
class GeneSets:
    ids: list[str]
    names: list[str]
    # Each set's genes, under their current symbols where the id map gives any.
    members: list[list[str]]
    # From an upper-cased accession, gene id, symbol or previous symbol to current symbols.
    id_map: dict[str, list[str]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def spellings(self) -> dict[str, str]:
        """Every gene of the sets, from upper case to how the file writes it."""
        return {gene.upper(): gene for gene in dict.fromkeys(gene for genes in self.members for gene in genes)}

    def genes_of(self, feature: str, gene: str | None = None, accession: str | None = None) -> list[str]:
        """A feature's genes, its leading protein's first, from the surest of its accession, its gene and its name."""
        found = (
            [symbol for part in _split(accession or "") for symbol in self._lookup(part)]
            or [symbol for part in _split(gene or "") for symbol in self._lookup(part) or [part]]
            or [symbol for part in feature.split(";") for symbol in self._lookup(part.strip())]
        )
        return list(dict.fromkeys(found))

    def _lookup(self, name: str) -> list[str]:
        name = name.upper()
        for key in (name, _VERSION.sub(r"\1", name), *_ACCESSION.findall(name)):
            if key in self.id_map:
                return [self.spellings.get(symbol.upper(), symbol) for symbol in self.id_map[key]]
            if key in self.spellings:
                return [self.spellings[key]]
        return []

    def to_arrays(self) -> Arrays:
        return {item.name: json_array(getattr(self, item.name)) for item in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(**{name: json_value(array) for name, array in arrays.items()})


def read_gene_sets(gmt: bytes, id_map: bytes | None = None) -> GeneSets:
    """Read a GMT file and, optionally, a table from accessions to gene symbols. Either may be zipped or gzipped."""
    symbols = {} if id_map is None else _read_id_map(id_map)
    with _unpacked(gmt, "The GMT file") as source:
        text = source.read(MAX_BYTES).decode("utf-8-sig", errors="replace")
    lines = {
        number: [cell.strip() for cell in line.split("\t")]
        for number, line in enumerate(text.splitlines(), 1)
        if line.strip() and not line.startswith("#")
    }
    for number, cells in lines.items():
        if len(cells) < 2 or not cells[0] or "\0" in cells[0]:
            raise InputError(
                f"Line {number} of the GMT file is not a gene set. Each line needs a name, a description and the "
                "genes, all separated by tabs, in UTF-8."
            )
    rows = [cells for cells in dict.fromkeys(map(tuple, lines.values())) if any(cells[2:])]
    if not rows:
        raise InputError("The GMT file holds no gene set. Each line needs a name, a description and the genes.")
    # The description is an id in Reactome's files, but may be an address, prose or a constant in others.
    described_by_id = len({cells[1] for cells in rows}) == len(rows)
    ids, names, members = [], [], []
    for name, description, *genes in rows:
        match = _WIKIPATHWAYS_NAME.fullmatch(name)
        ids.append(
            match["id"] if match else description if described_by_id and _SET_ID.fullmatch(description) else name
        )
        names.append(match["name"] if match else name)
        # Enrichr's files put a weight after a comma.
        bare = (gene.partition(",")[0] for gene in genes if gene)
        members.append(sorted({symbol for gene in bare for symbol in symbols.get(gene.upper(), [gene])}))
    return GeneSets(ids, names, members, symbols)


def _split(cell: str) -> list[str]:
    return re.findall(r"[^;,|\s]+", cell)


def _read_id_map(data: bytes) -> dict[str, list[str]]:
    from panelsift.readers.sheets import read_text_table

    with _unpacked(data, "The id map") as source:
        columns = read_text_table(source.path, source.name, header=False).values()
    rows = [[cell or "" for cell in row] for row in zip(*columns, strict=True)]
    header = [re.sub("[^a-z]", "", name.lower()) for name in rows[0]] if rows else []
    symbol, previous, ids = (
        [index for index, name in enumerate(header) if pattern.fullmatch(name)]
        for pattern in (_SYMBOL_COLUMN, _PREVIOUS_COLUMN, _ID_COLUMN)
    )
    if symbol and len(header) > 1:
        rows, ids = rows[1:], ids or [int(symbol[0] == 0)]
    elif len(header) == 2:
        symbol, ids = [1], [0]
    else:
        raise InputError(
            "The id map needs two columns, accession then gene symbol, or a header with a column called `symbol`. "
            f"Its first line has {quoted(rows[0] if rows else []) or 'nothing'}."
        )
    current: defaultdict[str, dict[str, None]] = defaultdict(dict)
    former: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for row in rows:
        # UniProt lists a gene's synonyms after it, separated by spaces.
        for gene in (part.split()[0] for part in row[symbol[0]].split(";") if part.strip()):
            for name in (gene, *(name for index in ids for name in _split(row[index]))):
                current[name.upper()][gene] = None
            for name in (name for index in previous for name in _split(row[index])):
                former[name.upper()][gene] = None
    if not current:
        raise InputError("The id map has no row with a gene symbol. Give it an accession and a symbol on each line.")
    unambiguous = {name: genes for name, genes in former.items() if len(genes) == 1}
    return {name: list(genes) for name, genes in (unambiguous | current).items()}


@contextmanager
def _unpacked(data: bytes, name: str) -> Iterator["Source"]:
    """The upload as a file, which is what the readers take, once it is known to unpack within the limit."""
    from panelsift.readers.limits import check_limit
    from panelsift.readers.sources import ZIP, Source, zip_members

    with TemporaryDirectory() as folder:
        path = Path(folder, "upload")
        path.write_bytes(data)
        members = zip_members(path, name) if data.startswith(ZIP) else [None]
        if len(members) != 1:
            raise InputError(f"{name} is a zip that must hold one text file, and holds {quoted(members) or 'none'}.")
        source = Source(path, name, members[0])
        check_limit(name, len(source.read(MAX_BYTES + 1)), MAX_BYTES, "bytes once unpacked")
        yield source
