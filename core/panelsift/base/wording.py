"""Numbers and lists, as a reader wants to see them. It imports nothing heavy, since a remote command uses it too."""

import math
from collections.abc import Iterable, Mapping, Sequence

from panelsift.base.rounding import rounded

UNDEFINED = "\N{EN DASH}"


def decimal(value: float | None, digits: int = 2) -> str:
    return UNDEFINED if value is None else rounded(value, digits).replace("-", "\N{MINUS SIGN}")


def signed(value: float | None, digits: int = 2) -> str:
    """A difference. One that is not zero keeps its sign, since that may decide a comparison."""
    if not value:
        return decimal(value, digits)
    return f"{value:+.{digits if round(value, digits) else digits + 1}f}".replace("-", "\N{MINUS SIGN}")


def amount(value: float | None) -> str:
    """In units that may be of any size: three digits, or the whole number."""
    if value is None:
        return UNDEFINED
    size = abs(value)
    digits = f"{size:,.0f}" if 999 < size < 1e9 else f"{size:.3g}"
    return f"\N{MINUS SIGN}{digits}" if value < 0 else digits


def percent(value: float | None, digits: int = 1) -> str:
    return UNDEFINED if value is None else f"{rounded(100 * value, digits, whole=100)}%"


def cutoff(value: float) -> str:
    """A threshold. Scores crowd at 0 and 1, so it keeps three digits of its distance from the nearer one."""
    distance = min(value, 1 - value)
    if distance <= 0:
        return decimal(value, 3)
    return f"{value:.2e}" if value < 0.0001 else f"{value:.{2 - math.floor(math.log10(distance))}f}"


def probability(value: float | None) -> str:
    if value is None:
        return UNDEFINED
    return "< 1e-300" if value < 1e-300 else f"{value:.1e}" if value < 0.0001 else f"{value:#.2g}"


def decimal_range(interval: Sequence[float] | None) -> str:
    """Empty where there is no interval."""
    return " to ".join(map(decimal, interval or ()))


def signed_range(interval: Sequence[float] | None, digits: int = 2) -> str:
    return " to ".join(signed(end, digits) for end in interval or ())


def percent_range(interval: Sequence[float] | None, digits: int = 1) -> str:
    return " to ".join(percent(end, digits) for end in interval or ())


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {plural or noun + 's'}"


def listed(items: Iterable[str], conjunction: str = "and") -> str:
    *first, last = list(items) or [""]
    return f"{', '.join(first)} {conjunction} {last}" if first else last


def by_class(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


def tells_apart(classes: list[str]) -> str:
    """The object of `to tell`. With two classes, the second is the positive one."""
    if len(classes) == 2:
        return f"{classes[1]} from {classes[0]}"
    return f"{len(classes)} classes apart"


def sentences(*parts: str | None) -> str:
    return " ".join(part for part in parts if part)


def first_few(names: Sequence[str], most: int = 5) -> str:
    return listed([*names[: most - 1], f"{len(names) - most + 1:,} others"] if len(names) > most else names)


def label(text: str, longest: int = 26) -> str:
    """Users' text on one line that fits. Control characters are not allowed in SVG."""
    text = "".join(character if character.isprintable() else " " for character in text)
    tail = longest // 3
    return text if len(text) <= longest else f"{text[: longest - tail - 1]}\N{HORIZONTAL ELLIPSIS}{text[-tail:]}"
