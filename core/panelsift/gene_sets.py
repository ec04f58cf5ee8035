"""Pathways from a GMT file, and the mapping of a dataset's features onto their genes."""

import csv
import gzip
import io
import re
import zipfile
import zlib
from collections import defaultdict
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Self

from panelsift.arrays import Arrays, json_array, json_value
from panelsift.errors import InputError, LimitError, quoted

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
    symbols = {} if id_map is None else _read_id_map(_text(id_map, "id map"))
    lines = {
        number: [cell.strip() for cell in line.split("\t")]
        for number, line in enumerate(_text(gmt, "GMT file").splitlines(), 1)
        if line.strip() and not line.startswith("#")
    }
    for number, cells in lines.items():
        if len(cells) < 2 or not cells[0]:
            raise InputError(
                f"Line {number} of the GMT file is not a gene set. Each line needs a name, a description and the "
                "genes, all separated by tabs."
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


def _read_id_map(text: str) -> dict[str, list[str]]:
    first_line = text.partition("\n")[0]
    delimiter = next((mark for mark in "\t,;" if mark in first_line), ",")
    try:
        rows = [row for row in csv.reader(io.StringIO(text, newline=""), delimiter=delimiter) if any(row)]
    except csv.Error as error:
        raise InputError(f"The id map is not a table: {error}.") from error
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
        row += [""] * (len(header) - len(row))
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


def _text(data: bytes, what: str) -> str:
    try:
        if data.startswith(b"PK\x03\x04"):
            archive = zipfile.ZipFile(io.BytesIO(data))
            names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
            if len(names) != 1:
                raise InputError(f"The zip of the {what} must hold one file, and holds {quoted(names) or 'none'}.")
            data = archive.open(names[0]).read(MAX_BYTES + 1)
        elif data.startswith(b"\x1f\x8b"):
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_BYTES + 1)
    except (zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError) as error:
        raise InputError(f"The {what} cannot be unpacked ({error}). Download it again.") from error
    if len(data) > MAX_BYTES:
        raise LimitError(f"The {what} unpacks to more than {MAX_BYTES // 2**20} MiB. Keep only what you need.")
    if b"\0" in data:
        raise InputError(f"The {what} is not UTF-8 text. Save it as plain text.")
    return data.decode("utf-8-sig", errors="replace")
