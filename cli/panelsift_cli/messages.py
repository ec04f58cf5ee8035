"""The service's messages name the fields of a spec. Here they come to name the flags that set those fields."""

import re
import shlex
from argparse import Namespace
from collections.abc import Container, Iterator
from contextlib import contextmanager

from panelsift_cli.flags import FLAGS, Flag, given_fields
from panelsift_client import ApiError, JobFailedError

_NAME = r"[a-z_]+(?:\.[a-z_]+)*"
_QUOTED = r"""(?<!\w)'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_READING = "Raised while a file was read."
# These set no field of a spec, and have the name of what they send.
_OTHER_FLAGS = ("--samples", "--id-map", "--status", "--limit")
# Advice that is more than the name of a field.
_PHRASES = {
    '"outcome": {"type": "continuous", "column": ...}': "--number",
    'the type is "survival"': "give --time and --event",
    "`label` or `outcome`": "--label, --time with --event, or --number",
    "an `outcome` of type 'survival'": "--time and --event",
    "an `outcome` of type 'continuous'": "--number",
    "A `model_update`": "`panelsift update`",
    "`model_update`": "`panelsift update`",
    "`dataset_id`": "FILE",
    "dataset_id is required": "FILE is required",
    "gene_sets_id is required": "--gene-sets is required",
    "Add one to `split`": "Give one with --validation",
}
_PARTS = re.compile(
    "|".join(
        (
            f"(?P<phrase>{'|'.join(map(re.escape, _PHRASES))})",
            rf'set "(?P<switch>{_NAME})": true',
            rf"(?<=`covariates`, )as in \[(?P<example>{_QUOTED})\]",
            rf'(?<=set )"(?P<quoted>{_NAME})"(?= to)',
            # A user's own text is quoted, and stays as it is whatever it says.
            _QUOTED,
            rf"`(?P<ticked>{_NAME})`",
            rf"(?:^|(?<=[.?:] ))(?P<place>{_NAME})(?:\[\d+\])?(?=: | is required\.)",
            r"(?<![\w./-])(?P<bare>[a-z]+(?:[._][a-z]+)+)(?![\w/-])",
        )
    )
)


@contextmanager
def reading_errors() -> Iterator[None]:
    """Marks errors whose fields are upload options."""
    try:
        yield
    except (ApiError, JobFailedError) as error:
        error.add_note(_READING)
        raise


def error_in_flags(error: Exception, arguments: Namespace) -> str:
    """The message of any error. Where no flag sets the field at fault, it also says where that field goes."""
    if isinstance(error, ApiError) and error.status in (413, 422):
        message, name = error.detail, error.field or ""
    elif isinstance(error, JobFailedError):
        message, name = str(error), error.job.get("error_field") or ""
    else:
        return str(error)
    reading, given = _READING in getattr(error, "__notes__", ()), given_fields(arguments)
    field = f"options.{name}" if reading else name
    flag = _flag_of(field, given, or_near=True)
    if flag and flag.field in given and message.startswith(f"There is no field {name!r}"):
        return f"{flag.name} does not apply to this kind of experiment."
    if flag and flag.field.startswith(f"{field}."):  # the fault is between several flags, which the message names
        message = message.removeprefix(f"{name}: ")
    worded = in_flags(message.removeprefix("options: "), field, given)
    if flag is None and name and _is_named(name, worded) and (reading or "spec" in arguments):
        return f"{worded} No flag sets {name}: it goes in {'--options' if reading else 'the file of --spec'}."
    return worded


def _is_named(field: str, message: str) -> bool:
    return any(field in (part["ticked"], part["place"], part["bare"]) for part in _PARTS.finditer(message))


def in_flags(message: str, field: str = "", given: Container[str] = ()) -> str:
    """A short name is first looked for within `field`. Of several flags that fit, one that was `given` is named."""
    scope = field.partition(".")[0]

    def reworded(found: re.Match[str]) -> str:
        if found["phrase"]:
            return _PHRASES[found[0]]
        if found["example"]:
            return f"as in --covariates {shlex.quote(found['example'][1:-1])}"
        name = found["switch"] or found["quoted"] or found["ticked"] or found["place"] or found["bare"]
        if not name:
            return found[0]
        for candidate in (f"{scope}.{name}", name, f"options.{name}"):
            if flag := _flag_of(candidate, given, or_near=candidate == name and not found["bare"]):
                return f"add {flag.name}" if found["switch"] else flag.name
        same = f"--{name.replace('_', '-')}"
        return same if same in (*FLAGS, *_OTHER_FLAGS) else found[0]

    return _PARTS.sub(reworded, message)


def _flag_of(field: str, given: Container[str], *, or_near: bool) -> Flag | None:
    """The flag that sets the field. With `or_near`, also one that sets a part of it, or a field that holds it."""
    field = re.sub(r"^resampling\.(?=by|folds|repeats)|^(?=by$)", "nested.", field)
    fitting = [flag for flag in FLAGS.values() if flag.field == field]
    if not fitting and or_near and field != "options":
        fitting = [f for f in FLAGS.values() if f.field.startswith(f"{field}.") or field.startswith(f"{f.field}.")]
    return max(fitting, key=lambda flag: flag.field in given, default=None)
