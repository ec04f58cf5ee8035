"""Words pydantic's errors for a user: the field, the fault, and the nearest valid name."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args

from pydantic import BaseModel

from panelsift.base.errors import InputError, unknown_name

Location = Sequence[str | int]
_MOST_FAULTS = 10
_CODES = {
    "missing": "missing_field",
    "union_tag_not_found": "missing_field",
    "extra_forbidden": "unknown_name",
    "union_tag_invalid": "unknown_name",
}


def explain(errors: Sequence[Mapping[str, Any]], annotation: Any, sent: Any, *, prefix: str = "") -> InputError:
    """`errors` came from validating `sent` as `annotation`. The refusal words them all, and has the first's field."""
    by_place: dict[tuple[str | int, ...], list[Mapping[str, Any]]] = {}
    for error in errors[: _MOST_FAULTS * 10]:
        by_place.setdefault(_place(error, sent), []).append(error)
    told = {}
    for place, faults in by_place.items():
        # Each member of a union complains. Those of another type than what was sent have nothing to teach.
        telling = [fault for fault in faults if not _is_wrong_type(fault)]
        if telling or not any(other[: len(place)] == place for other in by_place if other != place):
            told[place] = telling[:1] or faults
    sentences = [_sentence(place, faults, annotation) for place, faults in told.items()]
    place, (fault, *_) = next(iter(told.items()))
    if fault["type"].startswith("union_tag"):
        place = (*place, _unquoted(fault["ctx"]["discriminator"]))
    field = ".".join(str(part)[:200] for part in place) or None
    return InputError(prefix + " ".join(sentences[:_MOST_FAULTS]), code=_CODES.get(fault["type"]), field=field)


def _is_wrong_type(error: Mapping[str, Any]) -> bool:
    return bool(error["type"].endswith("_type") or error["type"] == "literal_error")


def _place(error: Mapping[str, Any], sent: Any) -> tuple[str | int, ...]:
    """The location in what was sent, without the labels that pydantic adds for the members of a union."""
    place = []
    for depth, part in enumerate(error["loc"], 1):
        if (isinstance(sent, Mapping) and part in sent) or (isinstance(sent, list) and isinstance(part, int)):
            sent = sent[part]
            place.append(part)
        elif error["type"] == "missing" and depth == len(error["loc"]):
            place.append(part)
    return tuple(place)


def _dotted(place: Location) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place).removeprefix(".")


def _sentence(place: Location, faults: Sequence[Mapping[str, Any]], annotation: Any) -> str:
    fault = faults[0]
    context = fault.get("ctx", {})
    match fault["type"]:
        case "missing":
            return f"{_dotted(place) or 'A body'} is required."
        case "extra_forbidden":
            known = _field_names(annotation, fault["loc"][:-1])
            place, message = place[:-1], str(unknown_name("field", str(place[-1])[:200], known))
        case "union_tag_not_found":
            return f"{_dotted([*place, _unquoted(context['discriminator'])])} is required."
        case "union_tag_invalid":
            known = [_unquoted(tag) for tag in context["expected_tags"].split(", ")]
            message = str(unknown_name(_unquoted(context["discriminator"]), context["tag"][:200], known))
        case "value_error":
            message = str(context["error"])
        case _:
            wanted = [other["msg"].removeprefix("Input should be ") for other in faults[1:]]
            message = " or ".join(dict.fromkeys([fault["msg"], *wanted]))
    message = message if message.endswith((".", "?")) else f"{message}."
    return f"{_dotted(place)}: {message}" if place else message


def _unquoted(name: str) -> str:
    return name.strip("'")


def _field_names(annotation: Any, location: Location) -> list[str]:
    models = models_in(annotation)
    for part in location:
        if tagged := [model for model in models if _has_tag(model, part)]:
            models = tagged
        elif fields := [model.model_fields[str(part)] for model in models if part in model.model_fields]:
            models = [inner for field in fields for inner in models_in(field.annotation)]
    return list(dict.fromkeys(field.alias or name for model in models for name, field in model.model_fields.items()))


def _has_tag(model: type[BaseModel], tag: str | int) -> bool:
    return any(get_args(field.annotation) == (tag,) for field in model.model_fields.values())


def models_in(annotation: Any) -> list[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [model for inner in get_args(annotation) for model in models_in(inner)]
