"""A locked model as spreadsheet formulas over named cells."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from panelsift.base.schema import Floats
from panelsift.learners.cox import FittedCox
from panelsift.learners.linear import FittedLinear, Weighted
from panelsift.learners.linear_svm import FittedPairwise
from panelsift.models.model import Model

NO_CALL = "no call"
# A cell holds 8,192 characters.
_MOST_TERMS = 100


class Formula(NamedTuple):
    # The cell's name, and what is typed into it.
    name: str
    text: str
    meaning: str = ""


@dataclass(frozen=True)
class Spreadsheet:
    # The name of the cell that takes each of the model's `input_features`.
    inputs: dict[str, str]
    # Each uses only the inputs and the cells before it.
    formulas: list[Formula]


def why_no_formula(model: Model) -> str | None:
    if model.preprocessing.normalize != "none":
        return (
            f"This model normalises each sample over a whole profile of {model.n_measured:,} features, so the "
            "panel's markers alone do not give its score."
        )
    if _weighted_sums(model) is None:
        return "No short formula gives the score of this model's learner."
    if len(model.features) > _MOST_TERMS:
        return f"This model has {len(model.features):,} terms, too many for a spreadsheet's cell."
    return None


def spreadsheet_of(model: Model, names: Mapping[str, str]) -> Spreadsheet:
    """For a model that has a formula. `names` has a readable name for each input."""
    variables = [model.columns[position] for position in model.positions]
    inputs = dict(
        zip(model.input_features, _identifiers("in", map(names.__getitem__, model.input_features)), strict=True)
    )
    terms = [f"{names[one.source]} {one.level or ''}" for one in variables]
    values, scaled = _identifiers("value", terms), _identifiers("scaled", terms)
    formulas, gaps = [], []
    for place, variable in enumerate(variables):
        is_present, measured = _measurement(model, place, inputs[variable.source])
        formulas.append(
            Formula(values[place], f"=IF({is_present},{measured},{_number(model.preprocessing.fill[place])})")
        )
        if variable.name in model.markers:
            gaps.append(f"IF({is_present},0,1)")
    formulas += [Formula(name, f"={_scaling(model, place, values[place])}") for place, name in enumerate(scaled)]
    if model.most_missing is not None and gaps:
        formulas.append(Formula("n_missing", f"={'+'.join(gaps)}", "How many markers are missing"))
        guard = f'=IF(n_missing>{model.most_missing},"{NO_CALL}",{{}})'
    else:
        guard = "={}"
    return Spreadsheet(inputs, [*formulas, *_results(model, scaled, guard)])


def _measurement(model: Model, place: int, cell: str) -> tuple[str, str]:
    """Whether the cell holds a value, and that value on the model's scale. SUM() gives 0 for text and for a blank."""
    variable, transform = model.columns[model.positions[place]], model.preprocessing.transform
    if variable.level is not None:
        levels, text = (model.categories or {})[variable.source], f"TRIM({cell})"
        # Letter case matters only where it tells two levels apart.
        same = "{}={}" if len({level.casefold() for level in levels}) == len(levels) else "EXACT({},{})"
        others = ",".join(same.format(text, _text(level)) for level in levels if level != variable.level)
        return f'{text}<>""', f"IF({same.format(text, _text(variable.level))},1,IF(OR({others or 'FALSE'}),0,NA()))"
    if model.positions[place] >= model.n_measured:
        return f"ISNUMBER({cell})", cell
    if transform == "log2":
        return f"SUM({cell})>0", f"LOG({cell},2)"
    is_number = f"SUM({cell})<>0" if model.zeros_missing else f"ISNUMBER({cell})"
    return (is_number, cell) if transform == "none" else (f"AND({is_number},SUM({cell})>-1)", f"LN(1+{cell})")


def _scaling(model: Model, place: int, value: str) -> str:
    """Standardising is folded into the constants of the step that follows it."""
    frozen = model.preprocessing
    mean, scale = frozen.mean[place], frozen.scale[place]
    if frozen.ranks:
        # A broken line is a straight one plus a multiple of the distance from each knot.
        knots, first = np.unique(mean + scale * frozen.ranks.knots[place], return_index=True)
        levels = frozen.ranks.levels[place][first]
        bends = np.diff(np.r_[1 / scale, np.diff(levels) / np.diff(knots), 1 / scale]) / 2
        centre = knots[0] - scale * (levels[0] - bends @ (knots - knots[0]))
        terms = (f"{bend:+.15g}*ABS({value}{-knot:+.15g})" for bend, knot in zip(bends, knots, strict=True))
        return _standardised(value, centre, scale) + "".join(terms)
    for clip in frozen.steps or ():
        if not clip.width[place]:
            return _standardised(value, mean + scale * clip.mean[place], scale * clip.scale[place])
        clipped = f"TANH({_standardised(value, mean + scale * clip.centre[place], scale * clip.width[place])})"
        return _standardised(clipped, clip.mean[place], clip.scale[place])
    return _standardised(value, mean, scale)


def _weighted_sums(model: Model) -> Weighted | None:
    """The learner and any recalibration as one."""
    [stage, *further] = model.stages
    fitted = stage.classifier
    if further or stage.between != [[name] for name in model.classes]:
        return None
    if isinstance(fitted, FittedPairwise) and fitted.n_classes == 2 and model.recalibration is None:
        planes = np.vstack([np.zeros_like(fitted.planes), fitted.planes * fitted.slopes])
        fitted = FittedLinear(weights=planes[:, :-1], intercepts=planes[:, -1])
    if not isinstance(fitted, Weighted):
        return None
    fitted = fitted.after((np.array(model.features)[:, None] == stage.features).astype(np.float64))
    if not isinstance(model.recalibration, Weighted):
        return None if model.recalibration else fitted
    at_zero = fitted.linear_scores(np.zeros((1, len(model.features))))[0]
    slopes = fitted.linear_scores(np.eye(len(model.features))) - at_zero
    return model.recalibration.shifted(model.recalibration.weights @ at_zero).after(slopes)


def _results(model: Model, scaled: list[str], guard: str) -> list[Formula]:
    """`guard` wraps a formula in the rule for no call."""
    fitted, classes = _weighted_sums(model), model.classes
    assert fitted
    rows = np.c_[fitted.intercepts, fitted.weights]

    def total(row: Floats) -> str:
        return "=" + _number(row[0]) + "".join(f"{w:+.12g}*{name}" for w, name in zip(row[1:], scaled, strict=True))

    if len(classes) > 2:
        sums, shares = _identifiers("sum", classes), _identifiers("probability", classes)
        calls = ",".join(map(_text, classes))
        best = (
            "MIN(" + ",".join(f"IF({name}=largest_sum,{n},{len(sums)})" for n, name in enumerate(sums, start=1)) + ")"
        )
        return [
            *(Formula(name, total(row)) for name, row in zip(sums, rows - rows[0], strict=True)),
            Formula("largest_sum", f"=MAX({','.join(sums)})"),
            Formula("all_odds", "=" + "+".join(f"EXP({name}-largest_sum)" for name in sums)),
            *(Formula(p, guard.format(f"EXP({s}-largest_sum)/all_odds")) for p, s in zip(shares, sums, strict=True)),
            Formula("score", guard.format("1/all_odds"), "The highest probability"),
            Formula("result", guard.format(f"CHOOSE({best},{calls})"), "The call"),
        ]
    if classes:
        cut_off = 0.5 if model.threshold is None else model.threshold
        call = f"IF(score>=cut_off,{_text(classes[1])},{_text(classes[0])})"
        return [
            Formula("weighted_sum", total(rows[1] - rows[0]), "The log odds"),
            Formula("score", guard.format("1/(1+EXP(MIN(700,-weighted_sum)))"), f"The probability of {classes[1]}"),
            Formula("cut_off", f"={cut_off!r}"),
            Formula("result", guard.format(call), "The call"),
        ]
    formulas = [Formula("weighted_sum", total(rows[0]))]
    if not isinstance(fitted, FittedCox):
        return [*formulas, Formula("score", guard.format("weighted_sum"), "The predicted value")]
    risk = f"1-EXP(-{_number(fitted.hazard)}*EXP(MIN(300,score)))"
    return [
        *formulas,
        Formula("score", guard.format("weighted_sum"), "The log relative hazard"),
        Formula("risk", guard.format(risk), f"The chance of the event by time {fitted.horizon:g}"),
    ]


def _identifiers(prefix: str, names: Iterable[str]) -> list[str]:
    """Distinct names for cells. The prefix keeps a gene such as CD44 from being read as a cell's address."""
    found: dict[str, str] = {}
    for name in names:
        stem = identifier = f"{prefix}_{'_'.join(re.findall('[A-Za-z0-9]+', name))[:24]}"
        number = 1
        while identifier.lower() in found:
            identifier = f"{stem}_{(number := number + 1)}"
        found[identifier.lower()] = identifier
    return list(found.values())


def _standardised(value: str, centre: float, scale: float) -> str:
    return f"({value}{-centre:+.12g})/{_number(scale)}"


def _number(value: float) -> str:
    return f"{value:.12g}"


def _text(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
