"""Turns the JSON schema of a request into the fields of a form, so that a new option needs no new template."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from panelsift_api.console.wording import Words, words

Json = dict[str, Any]
Path = tuple[str | int, ...]
# A `choice` takes one of its options and `picks` any number. A `grouping` gives each option the name of a group.
Control = Literal["text", "number", "numbers", "sizes", "choice", "picks", "grouping", "json", "hidden", "group"]


@dataclass(frozen=True)
class Option:
    value: Any
    title: str
    note: str = ""


@dataclass
class Field:
    path: Path
    title: str
    help: str = ""
    control: Control = "text"
    value: Any = None
    # What holds if the field is left empty, in words.
    default: str = ""
    required: bool = False
    options: list[Option] = field(default_factory=list)
    # Whether `picks` also takes typed names, and the list of features that suggests them.
    takes_names: bool = False
    suggestions: str | None = None
    # The script has the field drawn again, empty, when one of these changes.
    depends_on: Sequence[str] = ()
    children: list["Field"] = field(default_factory=list)

    @property
    def name(self) -> str:
        return ".".join(map(str, self.path))

    @property
    def is_filled(self) -> bool:
        return self.value not in (None, [], {}) or any(child.is_filled for child in self.children)

    @property
    def chosen(self) -> list[Any]:
        return [] if self.value is None else self.value if isinstance(self.value, list) else [self.value]

    @property
    def offered(self) -> list[Option]:
        """The options, and whatever else has been chosen, so that drawing a form loses nothing."""
        known = [option.value for option in self.options]
        return [*self.options, *(Option(value, str(value)) for value in self.chosen if value not in known)]

    def offer(self, options: Sequence[Option], *depends_on: str) -> None:
        self.options, self.depends_on, self.takes_names = list(options), depends_on, False
        if self.control != "picks":
            self.control = "choice"

    def walk(self) -> Iterator["Field"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def find(self, name: str) -> "Field | None":
        return next((item for item in self.walk() if item.name == name), None)

    def take(self, *names: str) -> list["Field"]:
        """Removes the fields of these names, as far as there are any, and gives them in that order."""
        taken = [item for name in names if (item := self.find(name))]
        for parent in list(self.walk()):
            parent.children = [child for child in parent.children if child.name not in names]
        return taken


@dataclass(frozen=True)
class FormBuilder:
    schema: Json
    wording: Mapping[str, Words]

    def form(self, values: Json) -> Field:
        return self.field((), self.schema, values)

    def field(self, path: Path, schema: Json, value: Any, required: bool = False) -> Field:
        shapes, default = self._shapes(schema), schema.get("default")
        made = Field(path, *self._words(path, schema), value=None if value == default else value, required=required)
        types = {shape.get("type") for shape in shapes}
        if all("properties" in shape for shape in shapes):
            made.control, made.value = "group", None
            made.children = self._members(made, shapes, value if isinstance(value, dict) else {}, default)
        elif all(_constants(shape) for shape in shapes):
            made.offer([Option(item, words(item)) for shape in shapes for item in _constants(shape) if item != default])
            made.default = "" if required else words("auto" if default is None else default)
        elif "array" in types:
            self._as_list(made, shapes)
        elif "object" in types:
            made.control = "json"
        elif shapes[0].get("type") in ("integer", "number"):
            made.control = "number"
        if made.control in ("text", "number", "numbers", "sizes") and default is not None:
            made.default = ", ".join(map(str, default)) if isinstance(default, list) else str(default)
        return made

    def items(self, name: str) -> list[Json]:
        """What the list of this name may hold."""
        [array] = self._shapes(self.schema["properties"][name])
        return self._shapes(array["items"])

    def _as_list(self, made: Field, shapes: list[Json]) -> None:
        array = next(shape for shape in shapes if shape.get("type") == "array")
        items = self._shapes(array.get("items") or array["prefixItems"][0])
        if items[0].get("type") in ("integer", "number"):
            made.control = "sizes" if len(shapes) > 1 else "numbers"
        elif items[0].get("type") == "string":
            made.control, made.takes_names = "picks", True
        elif len(items) > 1 and (tag := _tag(items)):
            # One that is chosen already keeps its settings.
            own = [item for item in made.chosen if isinstance(item, dict) and tag in item]
            for name in (item["properties"][tag]["const"] for item in items):
                settings = [item for item in own if item[tag] == name] or [{tag: name}]
                made.options += [Option(item, words(name), _settings(item, tag)) for item in settings]
            made.control = "picks"
        else:
            made.control = "json"

    def _members(self, group: Field, shapes: list[Json], value: Json, default: Any) -> list[Field]:
        """The fields of an object. Of several kinds of object, a choice of kind and then the chosen one's fields."""
        tag = _tag(shapes) if len(shapes) > 1 else None
        if tag is None:
            return self._properties(group, shapes[0], value)
        kinds = {shape["properties"][tag]["const"]: shape for shape in shapes}
        usual = default.get(tag) if isinstance(default, dict) else None
        kind = value.get(tag) if value.get(tag) in list(kinds) else None
        choice = Field((*group.path, tag), *self._words((*group.path, tag), {}), value=kind)
        choice.offer([Option(name, words(name)) for name in kinds])
        choice.default = f"Default: {words(usual)}" if usual else words("auto")
        settings = Field((*group.path, f"{tag} settings"), "", control="group", depends_on=[choice.name])
        settings.children = self._properties(group, kinds[kind], value) if kind else []
        return [choice, settings]

    def _properties(self, group: Field, shape: Json, value: Json) -> list[Field]:
        needed = shape.get("required", []) if group.required or not group.path or value else []
        return [
            self.field((*group.path, name), inner, value.get(name), name in needed)
            for name, inner in shape["properties"].items()
            if "const" not in inner and self._shapes(inner)
        ]

    def _shapes(self, schema: Json) -> list[Json]:
        """The alternatives that a schema allows, but for null."""
        if "$ref" in schema:
            return self._shapes(self.schema["$defs"][schema["$ref"].rpartition("/")[2]])
        if alternatives := schema.get("anyOf") or schema.get("oneOf"):
            return [shape for inner in alternatives for shape in self._shapes(inner)]
        return [] if schema.get("type") == "null" else [schema]

    def _words(self, path: Path, schema: Json) -> Words:
        # What lies in a list is worded as it would be on its own.
        start = max((depth + 1 for depth, part in enumerate(path) if isinstance(part, int)), default=0)
        description = schema.get("description", "").replace("`", "").rstrip(".")
        own = Words(words(path[-1]) if path else "", description and f"{description}.")
        return self.wording.get(".".join(map(str, path[start:])), own)


def _constants(shape: Json) -> list[Any]:
    if shape.get("type") == "boolean":
        return [True, False]
    return [shape["const"]] if "const" in shape else shape.get("enum", [])


def _tag(shapes: list[Json]) -> str | None:
    """The property that tells these objects apart."""
    return next((name for name, inner in shapes[0].get("properties", {}).items() if "const" in inner), None)


def _settings(item: Json, tag: str) -> str:
    return ", ".join(f"{name} {json.dumps(item[name])}" for name in item if name != tag and item[name] is not None)
