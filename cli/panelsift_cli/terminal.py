"""Writes to the terminal. Names come from users' files, so they are never markup, escape codes or line breaks."""

import codecs
import io
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console
from rich.table import Column, Table

from panelsift.base.rounding import rounded
from panelsift.base.text import visible


class SafeOutput(io.BytesIO):
    """Standard output for a download. Even through a pipe, it may end up on a terminal."""

    def writelines(self, lines: Iterable[Any]) -> None:
        for text in codecs.iterdecode(lines, "utf-8"):
            sys.stdout.buffer.write(visible(text).encode())


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def figure(value: float) -> str:
    return rounded(value, 3)


def say(text: str = "", *, style: str | None = None, aside: bool = False) -> None:
    """One line. An `aside` goes to standard error, out of the way of a pipe."""
    _console(aside).print(printable(text), style=style, soft_wrap=True)


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(*(Column(name, overflow="fold") for name in header), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(_cell(value) for value in row))
    _console(aside=False).print(table)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return figure(value)
    return "-" if value is None else printable(str(value))


def _console(aside: bool) -> Console:
    width = None if sys.stdout.isatty() else 1000  # a pipe gets one line a row
    return Console(stderr=aside, markup=False, highlight=False, emoji=False, width=width)
