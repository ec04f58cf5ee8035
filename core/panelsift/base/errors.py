"""Errors that a user can mend, and the wording they share."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """The data or the spec cannot be used. The message names the cause and the mend.

    `code` names the kind of refusal for programs, and `field` is the spec's field or the option to change, dotted.
    """

    code = "invalid_input"

    def __init__(self, message: str, *, code: str | None = None, field: str | None = None) -> None:
        super().__init__(message)
        self.code, self.field = code or self.code, field


class LimitError(InputError):
    """The input is sound but larger than a stated limit."""

    code = "over_limit"


def quoted(names: Iterable[object], most: int = 8) -> str:
    """List names for a message, cut short after `most`."""
    listed = [repr(str(name)) for name in names]
    rest = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest


def unknown_name(what: str, name: str, known: Iterable[str], *, field: str | None = None) -> InputError:
    """The error for a name that does not exist, pointing at the nearest one that does."""
    choices = list(known)
    folded = {choice.casefold(): choice for choice in choices}
    wanted = name.casefold()
    nearest = get_close_matches(wanted, folded, n=1) or [key for key in folded if wanted in key.split(";")]
    if nearest:
        hint = f"Did you mean {folded[nearest[0]]!r}?"
    else:
        hint = f"Choose from {quoted(choices)}." if choices else "There are none to choose from."
    return InputError(f"There is no {what} {name!r}. {hint}", code="unknown_name", field=field)
