"""The record of how a file was read, which the user sees in the dataset's `details` and `warnings`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from panelsift.base.schema import Finding

EXAMPLES = 20


@dataclass
class Notes:
    file: dict[str, Any] = field(default_factory=dict)
    columns: dict[str, Any] = field(default_factory=dict)
    dropped: list[dict[str, Any]] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)
    # A sample sheet may list these without a mismatch.
    dropped_samples: set[str] = field(default_factory=set)
    # The sample that each of an export's headers stands for, since a sheet may list those.
    headers: dict[str, str] = field(default_factory=dict)
    # The cell texts that were read as missing because an option or the format says so, in lower case.
    markers: set[str] = field(default_factory=set)

    def warn(self, code: str, message: str) -> None:
        if (finding := Finding(code=code, message=message)) not in self.warnings:
            self.warnings.append(finding)

    def drop(self, what: str, reason: str, names: Sequence[str] = (), count: int = 0) -> None:
        """Record `names`, or a `count` of things that have no names."""
        if names or count:
            examples = list(names[:EXAMPLES])
            self.dropped.append({"what": what, "reason": reason, "count": count or len(names), "examples": examples})
        if what == "samples":
            self.dropped_samples.update(names)
