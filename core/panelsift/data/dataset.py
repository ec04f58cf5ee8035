"""A matrix of measurements, with what is known about its samples and features."""

import hashlib
import re
from collections import Counter
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Self

import numpy as np

from panelsift.base.arrays import Arrays, json_array, json_value
from panelsift.base.errors import InputError, quoted, unknown_name
from panelsift.base.schema import Finding, Floats

Column = list[str | None]

_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")


def plain_level(text: str) -> str:
    """One program writes 1 where another writes 1.0, and both mean the same class, cohort or subject."""
    return match[1] if text[-1:] == "0" and (match := _WHOLE_NUMBER.fullmatch(text)) else text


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

    @cached_property
    def fingerprints(self) -> list[str]:
        """A hash of each sample's own values, the same in any row order, column order or file type."""
        if self.inherited_fingerprints is not None:
            return self.inherited_fingerprints
        observed = (np.sort(row[np.isfinite(row) & (row != 0)]).astype(np.float32) for row in self.values)
        return [hashlib.blake2b(row.tobytes(), digest_size=16).hexdigest() for row in observed]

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
        return cls(values=arrays["values"], **header)
