"""The form of an experiment: its spec's fields, with a dataset's own columns and values to choose from."""

from dataclasses import dataclass
from functools import cache

from panelsift.experiments.registry import KINDS
from panelsift_api.console.fields import Field, FormBuilder, Json, Option
from panelsift_api.console.wording import SPEC_FIELDS

# What most people set. Each kind shows those that it has, and the rest is folded away.
_SECTIONS = {
    "What to start from": ["model_id", "experiment_id", "features", "gene_sets_id", "update", "rename", "permutations"],
    "What to predict": ["outcome", "label"],
    "How the study was made": ["subject", "nested.by", "resampling.by", "covariates"],
    "What to try": ["panel_size", "candidates.among", "classifiers", "feature_counts", "stages"],
}
_ANY_COLUMN = ("label.column", "subject", "batch", "nested.by", "resampling.by", "split.column", "outcome.event")
_NUMERIC_COLUMN = ("outcome.time", "outcome.column")
_VALUES_OF = {
    "split.train": "split.column",
    "split.validation": "split.column",
    "split.test": "split.column",
    "outcome.event_value": "outcome.event",
    "outcome.censored_values": "outcome.event",
}
_FEATURE_LISTS = ("covariates", "candidates.among", "candidates.features", "required_features", "exclude_features")
# A column with more values than this is not offered value by value.
_MOST_LEVELS = 20
_MOST_RENAMED = 50


@dataclass(frozen=True)
class SpecForm:
    sections: dict[str, list[Field]]
    # Its children are the fields that are folded away.
    rest: Field


def column_options(dataset: Json, *, numeric: bool = False) -> list[Option]:
    def note(column: Json) -> str:
        if column["range"]:
            return "{:g} to {:g}".format(*column["range"])
        return ", ".join(column["levels"]) if column["n_levels"] <= 3 else f"{column['n_levels']} values"

    columns = dataset["annotations"].items()
    # Few different numbers count as a category, so no column is ruled out: the likely ones come first.
    ordered = sorted(columns, key=lambda item: (item[1]["type"] == "number") != numeric)
    return [Option(name, name, note(column)) for name, column in ordered if column["n_levels"] > 1]


def spec_form(kind: str, values: Json, dataset: Json, stored: dict[str, list[Json]]) -> SpecForm:
    """`values` is what the form holds so far. `stored` has the things that each field such as `model_id` may name."""
    builder = _builder(kind)
    form = builder.form(values)
    named = {item.name: item for item in form.walk()}
    for name, item in named.items():
        if name in _ANY_COLUMN or name in _NUMERIC_COLUMN:
            item.offer(column_options(dataset, numeric=name in _NUMERIC_COLUMN))
            item.default = (name == "subject" and dataset["subject"]) or "None"
        elif name in stored:
            item.offer([Option(thing["id"], thing["name"] or thing["id"]) for thing in stored[name]])
            item.default = "None"
        elif name in _FEATURE_LISTS or name == "features":
            item.suggestions = f"/v1/datasets/{dataset['id']}/features"
    for name, source in _VALUES_OF.items():
        if name in named:
            named[name].offer(level_options(dataset, named[source].value), source)
    for name in {"covariates", "subgroups"} & set(named):
        named[name].options = [Option(column, column) for column in _usable(dataset, numbers=name == "covariates")]
    if "where" in named:
        _filters(named["where"], dataset)
    if "label" in named:
        classes = _label(named, dataset)
        if "stages" in named:
            _stages(named["stages"], builder, classes)
            form.take("label.positive")
    if "split.fractions" in named:
        named["split.fractions"].title = ""
    if "rename" in named:
        _renaming(named["rename"], dataset, stored["model_id"], values.get("model_id"))
    if own := named.get("dataset_id"):
        own.control, own.value = "hidden", dataset["id"]
        if parent := named.get("experiment_id"):
            own.value, own.depends_on = None if parent.value else dataset["id"], [parent.name]
    sections = {title: form.take(*names) for title, names in _SECTIONS.items()}
    sections["What to call it"] = form.take("name", "dataset_id")
    return SpecForm({title: fields for title, fields in sections.items() if fields}, form)


@cache
def _builder(kind: str) -> FormBuilder:
    return FormBuilder(KINDS[kind].spec.model_json_schema(), SPEC_FIELDS)


def level_options(dataset: Json, column: object) -> list[Option]:
    levels = dataset["annotations"].get(str(column), {}).get("levels", {})
    return [Option(level, level, f"{count:,} samples") for level, count in sorted(levels.items())]


def _usable(dataset: Json, *, numbers: bool) -> list[str]:
    columns = dataset["annotations"].items()
    return [name for name, of in columns if (numbers if of["range"] else 2 <= of["n_levels"] <= _MOST_LEVELS)]


def _label(named: dict[str, Field], dataset: Json) -> list[Option]:
    """Sets up the fields of a label, and gives its classes."""
    label, column, grouping = named["label"], named["label.column"], named["label.classes"]
    levels = level_options(dataset, column.value)
    groups = grouping.value if isinstance(grouping.value, dict) else {}
    members = {str(member): name for name, group in groups.items() if isinstance(group, list) for member in group}
    levels += [Option(member, member) for member in members if member not in {level.value for level in levels}]
    grouping.control = "grouping" if groups or 2 < len(levels) <= _MOST_LEVELS else "hidden"
    grouping.options, grouping.value, grouping.depends_on = levels, members or None, [column.name]
    classes = [Option(name, name) for name in groups] or levels
    positive = named["label.positive"]
    positive.offer(classes, column.name, grouping.name)
    # A locked model knows its own.
    positive.default, positive.required = "Not chosen", len(classes) == 2 and "model_id" not in named
    column.required, label.title = True, ""
    if outcome_type := named.get("outcome.type"):
        outcome_type.default, named["outcome"].title = "Classes, such as ill and healthy", ""
        label.depends_on = [outcome_type.name]
        label.children = [] if outcome_type.value else label.children
    return classes


def _filters(where: Field, dataset: Json) -> None:
    kept = where.value if isinstance(where.value, dict) else {}
    where.control, where.value = "group", None
    for column in dict.fromkeys([*kept, *_usable(dataset, numbers=False)]):
        levels = level_options(dataset, column)
        where.children.append(Field(("where", column), column, control="picks", value=kept.get(column), options=levels))


def _stages(stages: Field, builder: FormBuilder, classes: list[Option]) -> None:
    """As many stages as the classes could need. Those left empty are not sent."""
    given, [shape] = [stage for stage in stages.chosen if isinstance(stage, dict)], builder.items("stages")
    stages.control, stages.value, stages.depends_on = "group", None, ["label.column", "label.classes"]
    for number in range(min(len(classes), _MOST_LEVELS) - 1):
        value = given[number] if number < len(given) else {}
        stage = builder.field(("stages", number), shape, value, required=number == 0)
        [between] = stage.take(f"stages.{number}.between")
        sides: list[object] = [*between.chosen, [], []][: max(2, len(between.chosen))]
        for position, side in enumerate(sides):
            picks = Field((*between.path, position), "From" if position else "Tell", control="picks", value=side)
            picks.offer([Option(option.value, option.title) for option in classes], *stages.depends_on)
            stage.children.insert(position, picks)
        stage.title, stage.help = f"Stage {number + 1}", ""
        for child in stage.children:
            child.title = "" if child.control == "group" else child.title
        stages.children.append(stage)


def _renaming(rename: Field, dataset: Json, models: list[Json], model_id: object) -> None:
    names = rename.value if isinstance(rename.value, dict) else {}
    model: Json = next((model for model in models if model["id"] == model_id), {"features": [], "input_features": []})
    # A model that normalises takes every feature.
    inputs = model["input_features"] if len(model["input_features"]) <= _MOST_RENAMED else model["features"]
    rename.control, rename.value, rename.depends_on = "group", None, ["model_id"]
    suggestions = f"/v1/datasets/{dataset['id']}/features"
    rename.children = [
        Field(("rename", name), name, value=names.get(name), default=name, suggestions=suggestions)
        for name in dict.fromkeys([*inputs, *names])
    ]
