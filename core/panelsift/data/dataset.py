"""A matrix of measurements, with what is known about its samples and features."""

import hashlib
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field, fields, replace
from difflib import get_close_matches
from functools import cached_property
from statistics import median
from typing import Any, Self

import numpy as np

from panelsift.base.arrays import Arrays, json_array, json_value
from panelsift.base.errors import InputError, quoted, unknown_name
from panelsift.base.schema import Finding, Floats, Ints
from panelsift.data.vocabulary import accessions

Column = list[str | None]
# A protein's value plus a peptide's offset is that peptide's fitted log2 intensity, which is the same in any file.
Offsets = dict[str, float]
# Ends the name of a transition whose values are ratios to its heavy standard.
RATIO = "/heavy"

_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")


def plain_level(text: str) -> str:
    """One program writes 1 where another writes 1.0, and both mean the same class, cohort or subject."""
    return match[1] if text[-1:] == "0" and (match := _WHOLE_NUMBER.fullmatch(text)) else text


def _alias(name: str) -> str:
    """`P10636-8` is an isoform of `P10636`, but `NKX2-1` is a gene of its own."""
    name = name.strip().upper()
    return name.partition("-")[0] if accessions(name) == name else name


@dataclass(frozen=True, eq=False)
class Dataset:
    """Never changes once made. `values` has a row a sample and a column a feature, with NaN where one is missing."""

    values: Floats
    samples: list[str]
    features: list[str]
    # Text as typed (numbers with a decimal point), None where empty.
    annotations: dict[str, Column] = field(default_factory=dict)
    # One entry a feature. Known keys: "gene" and "accession", both joined by ";" for a group, and "mz".
    feature_info: dict[str, Column] = field(default_factory=dict)
    format: str = "table"
    # Whether the values are logarithms, where the source format says so.
    logged: bool | None = None
    # How peptides were summarised to proteins: "median_polish", "median_polish_to_reference" (TMT) or "median".
    # None where the file held the values as they are. Values under different summaries are not comparable.
    summary: str | None = None
    # By feature. A median polish leaves each protein at a level that depends on which peptides the file holds.
    peptide_offsets: dict[str, Offsets] = field(default_factory=dict)
    # A hash of each sample's peptides, or "" where they say too little. A polished value depends on the other samples.
    peptide_hashes: list[str] | None = None
    # Whether a zero stands for "not detected". `values` may still hold such zeros, and `measured` does not.
    zeros_missing: bool = False
    # Whether the missing values are known to lie below the limit of detection.
    below_limit: bool = False
    # False where the ids are only row numbers, which must then not decide anything.
    has_ids: bool = True
    # The annotation that marks replicates of one person.
    subject: str | None = None
    # The fingerprints that the samples had in the datasets they were merged from.
    inherited_fingerprints: list[str] | None = None
    # How the file was read, as JSON for the user.
    details: dict[str, Any] = field(default_factory=dict)
    warnings: list[Finding] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.values.shape != (len(self.samples), len(self.features)):
            raise InputError(
                f"The values have shape {self.values.shape}, "
                f"but there are {len(self.samples)} samples and {len(self.features)} features."
            )
        for what, names in (("sample id", self.samples), ("feature name", self.features)):
            if repeated := [name for name, count in Counter(names).items() if count > 1]:
                raise InputError(f"Duplicate {what} {quoted(repeated)}. Give each its own name.")

    @cached_property
    def feature_index(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.features)}

    @property
    def measured(self) -> Floats:
        """The values, with NaN also for the zeros that stand for "not detected"."""
        if self.zeros_missing and (zeros := self.values == 0).any():
            return np.where(zeros, np.nan, self.values)
        return self.values

    def shift_onto(self, feature: str, offsets: Offsets) -> float:
        """What to add to a feature to put it on the level of another file, whose offsets for it these are.

        NaN where the two files measured the protein by different peptides, so that their values cannot be compared.
        """
        own = self.peptide_offsets.get(feature, {})
        # A ratio to a heavy standard hardly depends on the transition, so it needs none in common.
        are_ratios = all(name.endswith(RATIO) for name in (*own, *offsets))
        differences = [own[name] - offset for name, offset in offsets.items() if name in own]
        return median(differences) if differences else np.nan if own and offsets and not are_ratios else 0.0

    @cached_property
    def _features_by_alias(self) -> dict[str, list[str]]:
        found: dict[str, dict[str, None]] = defaultdict(dict)
        known = [self.feature_info[key] for key in ("gene", "accession") if key in self.feature_info]
        for feature, *cells in zip(self.features, *known, strict=True):
            for group in filter(None, (feature, accessions(feature), *cells)):
                for name in group.split(";"):
                    found[_alias(name)][feature] = None
        return {alias: list(features) for alias, features in found.items() if alias}

    def matches(self, name: str) -> list[str]:
        """The feature with exactly this id, or else all that have it as a gene symbol or an accession of their group.

        Letter case and isoform suffixes are ignored. The list is empty if nothing matches.
        """
        return [name] if name in self.feature_index else list(self._features_by_alias.get(_alias(name), ()))

    def resolve(self, name: str, *, field: str | None = None) -> str:
        """The one feature that `name` matches, or `name` itself for an annotation. `field` goes into a refusal."""
        found = [name] if name in self.annotations else self.matches(name)
        if len(found) == 1:
            return found[0]
        if found:
            message = f"{name!r} matches {len(found)} features: {quoted(found)}. Give one by its id."
            raise InputError(message, code="ambiguous_name", field=field)
        # An accession or a gene symbol that is spelled nearly alike belongs to another protein.
        if nearest := get_close_matches(name, self.annotations, n=1):
            hint = f"Did you mean {nearest[0]!r}?"
        else:
            hint = f"No id, gene symbol or accession matches it. The features are {quoted(self.features, 3)}."
        raise InputError(f"There is no feature {name!r}. {hint}", code="unknown_name", field=field)

    def with_samples(self, rows: Ints) -> Self:
        """These samples alone, by their positions."""
        hashes = self.inherited_fingerprints
        return replace(
            self,
            values=self.values[rows],
            samples=[self.samples[row] for row in rows],
            annotations={name: [cells[row] for row in rows] for name, cells in self.annotations.items()},
            peptide_hashes=self.peptide_hashes and [self.peptide_hashes[row] for row in rows],
            inherited_fingerprints=hashes and [hashes[row] for row in rows],
        )

    def column(self, name: str) -> Column:
        """A column as text. A label typed as 0 and 1 is read as a feature, so features can be named too."""
        if name in self.annotations:
            return [text and plain_level(text) for text in self.annotations[name]]
        if name in self.feature_index:
            return [None if np.isnan(value) else f"{value:.15g}" for value in self.numbers(name)]
        raise unknown_name("column", name, [*self.annotations, *self.features])

    def numbers(self, name: str) -> Floats:
        """A feature, or a numeric annotation such as age, with NaN where it is missing."""
        if name in self.feature_index:
            return self.values[:, self.feature_index[name]]
        try:
            numbers = np.array([np.nan if text is None else text for text in self.column(name)], dtype=np.float64)
        except InputError:
            raise
        except ValueError as error:
            raise InputError(f"Column {name!r} must hold numbers to be used in a panel: {error}.") from error
        return np.where(np.isfinite(numbers), numbers, np.nan)

    def fingerprint(self, row: int) -> str:
        """A hash of a sample's own values, the same in any row order, column order or file type."""
        if self.inherited_fingerprints is not None:
            return self.inherited_fingerprints[row]
        values = self.values[row]
        observed = np.sort(values[np.isfinite(values) & (values != 0)]).astype(np.float32)
        return hashlib.blake2b(observed.tobytes(), digest_size=16).hexdigest()

    @cached_property
    def fingerprints(self) -> list[str]:
        return [self.fingerprint(row) for row in range(len(self.samples))]

    @cached_property
    def sha256(self) -> str:
        """A hash of the content, not of the file that it came in."""
        digest = hashlib.sha256(json_array([self.samples, self.features, self.annotations]).tobytes())
        for row in self.values:
            digest.update(np.where(np.isnan(row), np.nan, row).tobytes())  # NaN has many bit patterns
        return digest.hexdigest()

    def to_arrays(self) -> Arrays:
        header = {item.name: getattr(self, item.name) for item in fields(self) if item.name != "values"}
        header["warnings"] = [warning.model_dump() for warning in self.warnings]
        return {"values": self.values, "header": json_array(header)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        header = json_value(arrays["header"])
        header["warnings"] = [Finding(**warning) for warning in header["warnings"]]
        return cls(values=arrays["values"], **(header if "summary" in header else _from_first_release(header)))


def _from_first_release(header: dict[str, Any]) -> dict[str, Any]:
    """Release 0.1.0 kept these facts only among its notes on how the file was read."""
    zeros = any(warning.code == "zeros_as_missing" for warning in header["warnings"])
    details = header["details"]
    is_merged_peptides = "overlap" in details and header["format"] in ("msstats", "spectronaut") and header["logged"]
    summary = "median" if "summary" in details.get("columns", {}) or is_merged_peptides else None
    return header | {"summary": summary, "zeros_missing": zeros, "below_limit": zeros}
