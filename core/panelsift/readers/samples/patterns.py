"""Patterns that take a part out of a sample's name: `*` is any text, `?` one character and `#` a number."""

import re
from collections.abc import Iterator
from itertools import product

import polars as pl

from panelsift.base.errors import InputError, quoted
from panelsift.data.dataset import Column

WILDCARDS = {"*": ".*", "?": ".", "#": "[0-9]+"}
SLOTS = {"subject_pattern": "{subject}", "sample_sheet_pattern": "{id}"}


def extracted(samples: list[str], pattern: str, option: str) -> Column:
    """The part of each name that stands in the pattern's slot, or None where the pattern does not fit."""
    before, after = (
        "".join(WILDCARDS.get(sign) or f"\\x{{{ord(sign):x}}}" for sign in part)
        for part in pattern.split(SLOTS[option])
    )
    ids = pl.Series(samples)  # Polars' regular expressions cannot be made to backtrack for ever
    longest = ids.str.extract(f"^{re.sub(r'[.][*]', '.*?', before)}(.+){after}$")
    shortest = ids.str.extract(f"^{before}(.+?){after}$")
    if longest.null_count() == len(ids):
        raise InputError(
            f"`{option}` {pattern!r} fits none of the sample ids, such as {quoted(samples, 3)}.", field=option
        )
    # The wrong reading would split one person's samples, or join different people's.
    if len({longest.n_unique(), shortest.n_unique(), len(set(zip(longest, shortest, strict=True)))}) > 1:
        row = (longest != shortest).arg_true()[0]
        raise InputError(
            f"With `{option}` {pattern!r}, the {SLOTS[option][1:-1]} of {samples[row]!r} may be {shortest[row]!r} or "
            f"{longest[row]!r}. Spell out the rest of the name: `*` is any text, `?` one character and `#` a number.",
            field=option,
        )
    return longest.to_list()


def patterns_around(name: str, start: int, stop: int) -> Iterator[str]:
    """Patterns that put `{id}` in this part of a name, the most general first."""

    def shapes(text: str, nearest: str) -> list[str]:
        numbered = re.sub("[0-9]+", "#", text)
        found = [nearest, numbered, re.sub("[A-Za-z]", "?", numbered), re.sub("[A-Za-z0-9]+", "*", text)]
        return list(dict.fromkeys(found))

    head, tail = name[:start], name[stop:]
    heads = ["*" + head[-1], *shapes(head, re.sub(r".*?([A-Za-z]*.)$", r"*\1", head))] if head else [""]
    tails = [tail[0] + "*", *shapes(tail, re.sub(r"^(.[A-Za-z]*).*", r"\1*", tail))] if tail else [""]
    return (f"{before}{{id}}{after}" for before, after in product(heads, tails))
