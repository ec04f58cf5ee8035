"""GMT files of gene sets, and tables from accessions to gene symbols."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from panelsift.base.errors import InputError, quoted
from panelsift.data.gene_sets import GeneSets, split_names
from panelsift.readers.files.decoding import find_encoding
from panelsift.readers.files.sources import ZIP, Source, zip_members
from panelsift.readers.limits import check_limit

MAX_BYTES = 50 * 2**20

_WIKIPATHWAYS_NAME = re.compile(r"(?P<name>.+)%WikiPathways_\d+%(?P<id>WP\d+)%.*")
_SET_ID = re.compile(r"(?=.*\d)[\w:.-]+")

# The columns of an id map, by their names without case or punctuation.
_SYMBOL_COLUMN = re.compile(r"(approved|gene|hgnc)?symbol|gene(names?(primary)?)?")
_PREVIOUS_COLUMN = re.compile(r"prev(ious)?symbols?")
_ID_COLUMN = re.compile(r".*(uniprot|accession|entrez|ensembl|ncbigeneid).*|entry|from|id|protein(id)?|feature")


def read_gene_sets(gmt: bytes, id_map: bytes | None = None) -> GeneSets:
    """Read a GMT file and, optionally, a table from accessions to gene symbols. Either may be zipped or gzipped."""
    symbols = {} if id_map is None else _read_id_map(id_map)
    with _unpacked(gmt, "The GMT file") as source:
        content = source.read(MAX_BYTES)
    if (encoding := find_encoding(content)) is None:
        raise InputError("The GMT file is not text. Save it as text with a gene set on each line.")
    text = content.decode(encoding, errors="replace")
    lines = {
        number: [cell.strip() for cell in line.split("\t")]
        for number, line in enumerate(text.splitlines(), 1)
        if line.strip() and not line.startswith("#")
    }
    for number, cells in lines.items():
        if len(cells) < 2 or not cells[0] or "\0" in cells[0]:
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


def _read_id_map(data: bytes) -> dict[str, list[str]]:
    from panelsift.readers.samples.sheets import read_text_table  # loads Polars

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
            for name in (gene, *(name for index in ids for name in split_names(row[index]))):
                current[name.upper()][gene] = None
            for name in (name for index in previous for name in split_names(row[index])):
                former[name.upper()][gene] = None
    if not current:
        raise InputError("The id map has no row with a gene symbol. Give it an accession and a symbol on each line.")
    unambiguous = {name: genes for name, genes in former.items() if len(genes) == 1}
    return {name: list(genes) for name, genes in (unambiguous | current).items()}


@contextmanager
def _unpacked(data: bytes, name: str) -> Iterator[Source]:
    """The upload as a file, which is what the readers take, once it is known to unpack within the limit."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "upload")
        path.write_bytes(data)
        members = zip_members(path, name) if data.startswith(ZIP) else [None]
        if len(members) != 1:
            raise InputError(f"{name} is a zip that must hold one text file, and holds {quoted(members) or 'none'}.")
        source = Source(path, name, members[0])
        check_limit(name, len(source.read(MAX_BYTES + 1)), MAX_BYTES, "bytes once unpacked")
        yield source
