"""Pathways, and the mapping of a dataset's features onto their genes."""

import re
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Self

from panelsift.base.arrays import Arrays, json_array, json_value

# Finds the accession in `P02647-2`, `sp|P02647|APOA1_HUMAN` and `CON__P02768`.
_ACCESSION = re.compile(r"(?<![A-Z0-9])(?:[OPQ]\d[A-Z0-9]{3}\d|[A-NR-Z]\d(?:[A-Z][A-Z0-9]{2}\d){1,2})(?![A-Z0-9])")
_VERSION = re.compile(r"^(ENS[A-Z]*\d+|[NX]P_\d+)\.\d+$")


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
        genes = split_names(gene or "")
        # An assay's own name, such as Olink's `MCP-1`, need not be a gene symbol: it counts only if it is known.
        is_symbol = not (genes and feature.startswith(genes[0]))
        found = [symbol for part in split_names(accession or "") for symbol in self._lookup(part)] or [
            symbol for part in genes for symbol in self._lookup(part) or ([part] if is_symbol else [])
        ]
        if not found and is_symbol:
            found = [symbol for part in feature.split(";") for symbol in self._lookup(part.strip())]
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


def split_names(cell: str) -> list[str]:
    return re.findall(r"[^;,|\s]+", cell)
