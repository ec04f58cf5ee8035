"""What the assay sheet says. It is made from the model alone, so an exported model has the same sheet."""

from collections.abc import Mapping

import numpy as np

from panelsift.base.wording import (
    UNDEFINED,
    amount,
    counted,
    cutoff,
    decimal,
    first_few,
    listed,
    percent,
    sentences,
    tells_apart,
)
from panelsift.data.dataset import Dataset
from panelsift.data.gene_sets import GeneSets
from panelsift.data.names import short_names
from panelsift.data.vocabulary import accessions
from panelsift.models.model import Model
from panelsift.prediction import input_checks
from panelsift.reports.assay.formulas import NO_CALL, Spreadsheet, spreadsheet_of, why_no_formula
from panelsift.reports.assay.workbook import workbook_of
from panelsift.reports.page import Column, Download, Entry, Page, Section, Stat, Tabulation, named

_MOST_ROWS = 100
_MOST_CHIPS = 20
_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
_UNITS = {
    "log2": "Enter each marker as measured, not as a logarithm.",
    "log1p": "Enter each marker as measured, not as a logarithm.",
    "none": "Enter each marker on the scale of the training data, as a logarithm if those were logarithms.",
}


def title(model: Model) -> str:
    panel = f"A panel of {counted(len(model.markers), 'marker')}" if model.markers else "A model of covariates alone"
    if model.classes:
        return f"{panel} for telling {tells_apart(model.classes)}"
    return f"{panel} for predicting {'the time to an event' if model.outcome == 'survival' else 'a number'}"


def page(model: Model, gene_sets: GeneSets | None) -> Page:
    names = _names(model, gene_sets)
    covariates = list(dict.fromkeys(names[source] for source in _sources(model, covariates=True)))
    return Page(
        markers=[named(name, names) for name in _sources(model)] if len(model.markers) <= _MOST_CHIPS else [],
        stats=_stats(model),
        summary=[
            sentences(
                f"The model also needs {first_few(covariates, 30)}." if covariates else None,
                "Its numbers hold for the assay and the units that it was trained on. On any other, measure samples "
                "with a known outcome and refit it by a model_update of its weights.",
            )
        ],
        sections=[
            Section("What to measure", [_markers(model, names)]),
            _formula(model, names),
            Section("Missing values", [], [_missing_rule(model)]),
            Section("Assay imprecision", [_imprecision(model)]),
        ],
        methods=[],
    )


def lineage(model: Model) -> dict[str, str]:
    changes = [
        f"Updated from the model {model.parent_sha256}" if model.parent_sha256 else "Not updated from another model",
        "with its scores recalibrated" if model.parent_sha256 and model.recalibration else None,
    ]
    facts = {
        "Model SHA-256": model.sha256,
        "Lineage": ", ".join(filter(None, changes)),
        "Peptides summarised by": model.summary and model.summary.replace("_", " "),
        "Model format": str(model.format_version),
    }
    return {name: fact for name, fact in facts.items() if fact}


def _sources(model: Model, *, covariates: bool = False) -> list[str]:
    variables = [model.columns[position] for position in model.positions]
    return list(dict.fromkeys(one.source for one in variables if (one.name in model.markers) != covariates))


def _names(model: Model, gene_sets: GeneSets | None) -> dict[str, str]:
    genes = {marker.feature: marker.gene for marker in model.assay.markers} if model.assay else {}
    inputs = [*_sources(model), *_sources(model, covariates=True)]
    if gene_sets is not None:
        genes |= {name: ";".join(gene_sets.genes_of(name)) for name in inputs if not genes.get(name)}
    known = Dataset(np.empty((0, len(inputs))), [], inputs, feature_info={"gene": [*map(genes.get, inputs)]})
    return short_names(known, inputs)


def _stats(model: Model) -> list[Stat]:
    stats = []
    if model.threshold is not None:
        stats.append(Stat("Cut-off", cutoff(model.threshold), f"this score or more is called {model.classes[1]}"))
    if model.horizon is not None:
        stats.append(Stat("Horizon", f"{model.horizon:g}", "the time that the risk refers to"))
    if model.most_missing is not None and model.markers:
        stats.append(Stat("May be missing", f"{model.most_missing} of {len(model.markers)}", "with more, no call"))
    if model.assay:
        stats.append(Stat("Fitted on", f"{model.assay.n_samples:,}", "samples"))
    return stats


def _markers(model: Model, names: Mapping[str, str]) -> Tabulation:
    described = {marker.feature: marker for marker in model.assay.markers} if model.assay else {}
    frozen, rows = model.preprocessing, list[list[str | Entry]]()
    for place, feature in enumerate(model.features[:_MOST_ROWS]):
        if model.columns[model.positions[place]].level is not None:
            continue
        transform = frozen.transform if model.positions[place] < model.n_measured else "none"
        undo = {"log2": np.exp2, "log1p": np.expm1, "none": np.positive}[transform]
        marker = described.get(feature)
        accession = marker.accession if marker else accessions(feature)
        row: list[str | Entry] = [
            names[feature] if accession == feature else named(feature, names),
            accession or UNDEFINED,
        ]
        if marker:
            change = None if marker.log2_fold_change is None else 2 ** min(marker.log2_fold_change, 100)
            row += [marker.direction or UNDEFINED, decimal(change), percent(marker.detection_rate, 0)]
        elif model.assay:
            row += [UNDEFINED] * 3
        rows.append([*row, f"{amount(undo(frozen.low[place]))} to {amount(undo(frozen.high[place]))}"])
    columns = [Column("Marker", "text"), Column("Accession", "text")]
    if model.assay:
        columns += [Column("Direction", "text"), Column("Fold change"), Column("Detected")]
        first, second = model.assay.compared
        caption = (
            f"Direction and fold change are those of each marker alone, \u201c{second}\u201d over \u201c{first}\u201d, "
            f"in the {model.assay.n_samples:,} samples that the model was fitted on. Where those samples chose the "
            "markers, expect smaller changes in others. A marker that hardly changes may serve to correct another."
        )
    else:
        caption = "A model of format 1 holds no genes, fold changes or detection rates. A model_update adds them."
    shown = f"The first {_MOST_ROWS} are shown." if len(model.features) > _MOST_ROWS else None
    ranges = "The range includes any value that was filled in."
    return Tabulation("The markers", sentences(caption, ranges, shown), [*columns, Column("Training range")], rows)


def _formula(model: Model, names: Mapping[str, str]) -> Section:
    if reason := why_no_formula(model):
        advice = (
            "Score samples with panelsift, or from the model's export. For a formula, run a model_update with "
            '"update": "weights" on samples with a known outcome: it refits these markers as a weighted sum.'
        )
        return Section("The formula", [], [f"{reason} {advice}"])
    spreadsheet = spreadsheet_of(model, names)
    rows: list[list[str | Entry]] = [
        [name, Entry("", _input_note(model, feature))] for feature, name in spreadsheet.inputs.items()
    ]
    rows += [[formula.name, Entry(formula.text, formula.meaning)] for formula in spreadsheet.formulas]
    caption = sentences(
        "Give each cell the name on its left. The value cells take any logarithm and fill in what is missing, and the "
        "scaled cells put each value on the model's scale.",
        _UNITS[model.preprocessing.transform],
    )
    download = Download("panel.xlsx", "Download as a workbook", _XLSX, workbook_of(model, spreadsheet))
    cells = Tabulation(
        "For a spreadsheet", caption, [Column("Cell", "name"), Column("Formula", "code")], rows, download
    )
    return Section("The formula", [cells, _examples(model, spreadsheet)])


def _input_note(model: Model, feature: str) -> str:
    levels = (model.categories or {}).get(feature)
    return f"Enter {feature}: {listed(levels, 'or')}" if levels else f"Enter {feature}"


def _examples(model: Model, spreadsheet: Spreadsheet) -> Tabulation | None:
    if not (vectors := model.test_vectors):
        return None
    rows: list[list[str | Entry]] = [
        [
            name,
            *("blank" if value is None else value if isinstance(value, str) else f"{value:.10g}" for value in values),
        ]
        for name, *values in zip(spreadsheet.inputs.values(), *(one.values for one in vectors), strict=True)
    ]
    inputs = model.encode([one.values for one in vectors])
    is_called = ~input_checks(model, inputs).no_call
    scores = [max(one.probabilities) if len(model.classes) > 2 else one.probabilities[-1] for one in vectors]
    results = {"score": [f"{score:.6g}" for score in scores]}
    if model.classes:
        results["result"] = [one.call or NO_CALL for one in vectors]
    for name, texts in results.items():
        answers = (text if called else NO_CALL for text, called in zip(texts, is_called, strict=True))
        rows.append([name, *(Entry(answer, strong=True) for answer in answers)])
    columns = [Column("Cell", "name"), *(Column(f"Specimen {number + 1}") for number in range(len(vectors)))]
    return Tabulation("Check your copy", "Made-up specimens, and what the model itself gives for them.", columns, rows)


def _missing_rule(model: Model) -> str:
    if model.preprocessing.transform == "log2":
        zero = "So is a marker that is zero or negative."
    elif model.zeros_missing is None:
        zero = "Leave the cell blank where a zero means not detected."
    else:
        zero = "So is a marker's zero." if model.zeros_missing else "Zero is an ordinary value."
    if model.most_missing is None:
        no_call = "This model makes a call however much is missing, so do not trust one that rests on filled-in values."
    else:
        no_call = (
            f"A specimen that lacks {f'more than {model.most_missing}' if model.most_missing else 'any'} of the "
            "markers gets no call and no score, since training samples hardly ever lacked so many."
        )
    return sentences(
        "A blank is a missing value, and in the spreadsheet so is text such as <LOD.",
        zero,
        "A missing value is replaced by one that was fixed in training, and is never estimated from other specimens.",
        "Measure a specimen again if a value is missing because the assay failed.",
        no_call,
        "A level of a category that the model does not know is an error." if model.categories else None,
    )


def _imprecision(model: Model) -> Tabulation | None:
    if not model.assay or not model.assay.markers:
        return None
    rows = [
        [percent(one.cv, 0), *([] if one.flipped is None else [percent(one.flipped)]), f"{one.score_change:.2g}"]
        for one in model.assay.imprecision
    ]
    columns = [Column("Assay CV", "text"), *([Column("Calls that flip")] if model.classes else [])]
    caption = (
        "The training samples, scored again with an independent log-normal error of this coefficient of variation (CV) "
        "in each marker. Specimens near the cut-off flip most, so the share depends on the population."
    )
    return Tabulation("If the samples were measured again", caption, [*columns, Column("Mean change of score")], rows)
