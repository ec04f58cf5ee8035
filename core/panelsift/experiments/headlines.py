"""Each result in one or two sentences, for reports, the command and the console: the finding, then its conditions."""

import re
from functools import singledispatch
from typing import Any

from panelsift.base.wording import (
    counted,
    decimal,
    decimal_range,
    first_few,
    percent,
    percent_range,
    probability,
    sentences,
    signed,
    signed_range,
    tells_apart,
)
from panelsift.data.names import short_names
from panelsift.evaluation.figures import Lead
from panelsift.experiments.cascade import CascadeResult
from panelsift.experiments.cross_validation import CrossValidationResult
from panelsift.experiments.differential import DifferentialResult
from panelsift.experiments.enrichment import EnrichmentResult
from panelsift.experiments.kind import Inputs, Result
from panelsift.experiments.model_evaluation import MarkerShift, ModelEvaluationResult
from panelsift.experiments.model_update import ModelUpdateResult
from panelsift.experiments.permutation_test import PermutationTestResult
from panelsift.experiments.search.result import PanelSearchResult
from panelsift.experiments.validation.results import AccuracyEstimate
from panelsift.outcomes import OUTCOMES, Figures
from panelsift.stats.intervals import Interval

SIGNIFICANT = 0.05
# A table with no more features than this may itself be someone's selection.
_SHORT_LIST = 50
_STATEMENT = re.compile(r".* alone predicts the \w+ with an? \S+ of -?\d\.\d\d", re.DOTALL)


@singledispatch
def headline_of(result: Result, spec: Any, inputs: Inputs) -> str | None:
    """Takes the result with all its warnings, and the resolved spec. None for a kind that has no wording."""
    return None


@headline_of.register
def _search(result: PanelSearchResult, spec: Any, inputs: Inputs) -> str:
    estimate, baselines, size = result.estimate, result.baselines, len(result.best[0].features)
    panel = "a single marker" if size == 1 else f"a panel of {size} markers"
    figure = _figure(result.outcome, estimate, estimate.ci, expected=estimate.method != "test_set")
    works = _beats_chance(result.outcome, estimate.ci)
    finding = _finding(panel, _task(spec, result.classes), figure, works, spec, inputs, baselines.covariates_only)
    alone = None
    if works and (required := baselines.required_only):
        names, value = _named(inputs, spec.required_features), decimal(required.primary)
        if required.panel_is == "ahead":
            alone = f"the other markers add {_gain(required)} to the {value} of {names} alone"
        else:
            finding = (
                f"these data do not show that the other markers add to {names}: the whole panel has {figure}, "
                f"against {value} without them, a change of {_gain(required)}"
            )
    conditions = [_threshold(result, estimate), *_confounders(result), alone, _chosen(spec, inputs)]
    return _joined(finding, conditions if works else [])


@headline_of.register
def _cross_validation(result: CrossValidationResult, spec: Any, inputs: Inputs) -> str:
    estimate, pairs = result.estimate, result.comparisons
    conditions = [*_confounders(result), _chosen(spec, inputs)]
    if len(pairs) > 1:
        if not (clear := sum(_is_accurate(pair.estimate) for pair in pairs)):
            return "These data do not show that any pair of classes can be told apart."
        share = "all" if clear == len(pairs) else f"{clear} of the"
        mean = f"the mean accuracy over all pairs is {percent(estimate.accuracy, 0)}{_owed(spec, inputs)}"
        return _joined(f"{share} {len(pairs)} pairs of classes can be told apart; {mean}", conditions)
    best, works = result.cells[estimate.cell or 0], _is_accurate(estimate)
    what, task = f"a classifier of {counted(best.n_features, 'feature')}", _task(spec, best.classes)
    finding = _finding(what, task, _accuracy(estimate), works, spec, inputs, result.baselines.get("covariates_only"))
    return _joined(finding, conditions if works else [])


@headline_of.register
def _cascade(result: CascadeResult, spec: Any, inputs: Inputs) -> str:
    what, works = f"a {len(result.stages)}-stage classifier", _is_accurate(result.estimate)
    finding = _finding(what, _task(spec, result.classes), _accuracy(result.estimate), works, spec, inputs, None)
    return _joined(finding, [*_confounders(result), _chosen(spec, inputs)] if works else [])


@headline_of.register
def _evaluation(result: ModelEvaluationResult, spec: Any, inputs: Inputs) -> str:
    metrics, task = result.metrics, _task(spec, result.classes)
    interval = metrics.ci or metrics.auc_ci
    figure, failure = _figure(result.outcome, metrics, interval), _threshold(result, metrics)
    if not _beats_chance(result.outcome, interval):
        finding = f"these new samples do not show that the model {task}: {figure} does not rule out chance"
    elif failure:
        finding, failure = f"on new samples {failure}, although the scores rank the samples with {figure}", None
    else:
        finding = f"on new samples, the model {task} with {figure}"
    uncalled = f"{counted(result.n_no_call, 'sample')} got no call" if result.n_no_call else None
    return _joined(finding, [failure, *_changed_markers(result.markers, inputs), uncalled, *_confounders(result)])


@headline_of.register
def _update(result: ModelUpdateResult, spec: Any, inputs: Inputs) -> str:
    estimate, task = result.estimate, _task(spec, result.classes)
    figure = _figure(result.outcome, estimate, estimate.ci, expected=True)
    if not _beats_chance(result.outcome, estimate.ci):
        return f"These data do not show that the updated model {task}: {figure} does not rule out chance."
    failure, rates = _threshold(result, estimate), None
    if estimate.sensitivity is not None and not failure:
        before = f", where the unchanged model had {_rates(result.before)}" if result.before else ""
        rates = f"in cross-validation it has {_rates(estimate)}{before}"
    gone = _changed_markers([one for one in result.markers if one.gone], inputs)
    finding = f"with its {result.update} refitted, the model {task} with {figure}"
    return _joined(finding, [failure, rates, *gone, *_confounders(result)])


@headline_of.register
def _permutation(result: PermutationTestResult, spec: Any, inputs: Inputs) -> str:
    p_value = max(result.tests, key=lambda test: test.observed).adjusted_p_value
    works, parent = p_value <= SIGNIFICANT, inputs.parent_result
    chance = "shuffled outcomes" if getattr(inputs.parent_spec, "outcome", None) else "shuffled labels"
    if getattr(inputs.parent_spec, "covariates", None):
        chance = "markers shuffled beside the covariates"
    finding = (
        f"the {permuted_procedure(result)} {'does' if works else 'is not shown to do'} better on the true data than "
        f"on {chance} (p = {probability(p_value)})"
    )
    conditions = [*_confounders(parent), _chosen(inputs.parent_spec, inputs)] if parent and works else []
    return _joined(finding, conditions)


def permuted_procedure(result: PermutationTestResult) -> str:
    if result.experiment_kind == "panel_search":
        return "search"
    return "best setting" if len(result.tests) > 1 else "classifier"


@headline_of.register
def _differential(result: DifferentialResult, spec: Any, inputs: Inputs) -> str:
    classes, found = result.classes, len(result.significant)
    if spec.outcome:
        verb, link = "vary", f"with {_outcome_name(spec)}"
    else:
        verb = "differ"
        link = f"between {classes[1]} and {classes[0]}" if len(classes) == 2 else f"among the {len(classes)} classes"
    adjusted = f", allowing for {_named(inputs, spec.covariates)}" if spec.covariates else ""
    absent = None
    if n_absent := len(result.absent_in_a_class):
        absent = f"{counted(n_absent, 'feature is', 'features are')} never detected in one class, and often in another"
    if not found:
        return _joined(f"no feature is shown to {verb} {link}{adjusted}", [absent])
    verb = {"vary": "varies", "differ": "differs"}[verb] if found == 1 else verb
    rate = f"at a false discovery rate of {100 * spec.max_q:g}%"
    finding = f"{found:,} of {counted(result.n_tested, 'feature')} {verb} {link} {rate}{adjusted}"
    return _joined(finding, [absent, *_confounders(result, adjusted_for=spec.batch)])


@headline_of.register
def _enrichment(result: EnrichmentResult, spec: Any, inputs: Inputs) -> str:
    found = sum(pathway.q_value <= SIGNIFICANT for pathway in result.pathways)
    pathways = counted(found, "pathway is", "pathways are") if found else "No pathway is shown to be"
    return f"{pathways} over-represented among {counted(result.n_query, 'protein')}."


def _joined(finding: str, conditions: list[str | None]) -> str:
    """Neither part starts with a user's name, whose letter case must stay."""
    parts = [finding, "; ".join(filter(None, conditions))]
    return sentences(*(f"{part[0].upper()}{part[1:]}." for part in parts if part))


def _finding(what: str, task: str, figure: str, works: bool, spec: Any, inputs: Inputs, added: Lead | None) -> str:
    """`added` is the lead over the covariates alone."""
    covariates = _named(inputs, spec.covariates)
    if not works:
        return f"these data do not show that {what} {task}: {figure} does not rule out chance"
    if added is None:
        return f"{what} {task} with {figure}{_owed(spec, inputs)}"
    gain = f"{signed(added.lead)} in {OUTCOMES[_outcome_type(spec)].metric_name} ({signed_range(added.lead_ci)})"
    if added.panel_is == "ahead":
        return f"added to {covariates}, {what} {task} with {figure}, a gain of {gain} over the covariates alone"
    return f"these data do not show that {what} adds to {covariates}: together they have {figure}, a change of {gain}"


def _owed(spec: Any, inputs: Inputs) -> str:
    """For a figure that has no covariates-only figure to stand beside."""
    return f", which may be owed to {_named(inputs, spec.covariates)} in the model" if spec.covariates else ""


def _outcome_type(spec: Any) -> str:
    return spec.outcome.type if spec.outcome else "classes"


def _outcome_name(spec: Any) -> str:
    return "the time to the event" if spec.outcome.type == "survival" else str(spec.outcome.column)


def _task(spec: Any, classes: list[str]) -> str:
    return f"predicts {_outcome_name(spec)}" if spec.outcome else f"tells {tells_apart(classes)}"


def _beats_chance(outcome: str, interval: Interval | None) -> bool:
    return interval is not None and interval[0] > OUTCOMES[outcome].chance


def _is_accurate(estimate: AccuracyEstimate) -> bool:
    return estimate.ci[0] > estimate.chance


def _figure(outcome: str, figures: Figures, interval: Interval | None, *, expected: bool = False) -> str:
    article = "an expected" if expected else "a" if outcome == "survival" else "an"
    value = f"{decimal(figures.primary)} (95% interval {decimal_range(interval)})"
    return f"{article} {OUTCOMES[outcome].metric_name} of {value}"


def _accuracy(estimate: AccuracyEstimate) -> str:
    interval, chance = percent_range(estimate.ci, 0), percent(estimate.chance, 0)
    return f"an expected accuracy of {percent(estimate.accuracy, 0)} (95% interval {interval}; chance is {chance})"


def _gain(lead: Lead) -> str:
    return f"{signed(lead.lead)} ({signed_range(lead.lead_ci)})"


def _rates(figures: Figures) -> str:
    return f"sensitivity {percent(figures.sensitivity, 0)} and specificity {percent(figures.specificity, 0)}"


def _named(inputs: Inputs, features: list[str]) -> str:
    return first_few([*short_names(inputs.dataset, features).values()])


def _threshold(result: Any, figures: Figures) -> str | None:
    """Giving every sample the same call is a failure too, whatever was expected."""
    if (figures.sensitivity, figures.specificity) in ((1, 0), (0, 1)):
        called = result.classes[1 if figures.sensitivity else 0]
        return f"the threshold failed: every sample was called {called}"
    failed = any(warning.code == "threshold_failed" for warning in result.warnings)
    return f"the threshold failed, with {_rates(figures)}" if failed else None


def _changed_markers(markers: list[MarkerShift], inputs: Inputs) -> list[str]:
    """The largest shifts come first."""
    by_shift = sorted(markers, key=lambda one: -abs(one.shift or 0))
    changes = {
        "gone missing": [one.feature for one in markers if one.gone],
        "shifted since training": [one.feature for one in by_shift if one.shifted],
    }
    return [
        f"markers {_named(inputs, names)} have {change}"
        if names[1:]
        else f"marker {_named(inputs, names)} has {change}"
        for change, names in changes.items()
        if names
    ]


def _confounders(result: Result, adjusted_for: str | None = None) -> list[str]:
    """Each such warning opens with a statement that stands alone."""
    statements = [
        found[0]
        for warning in result.warnings
        if warning.code in ("batch_predicts_label", "annotation_predicts_label")
        and (found := _STATEMENT.match(warning.message))
        and not found[0].startswith(f"{adjusted_for!r} alone")
    ]
    bends = [one.message.partition(". Add")[0] for one in result.warnings if one.code == "covariate_not_linear"]
    statements = [*(f"t{bend[1:]}" for bend in bends), *statements]
    return [f"note that {', and '.join(statements[:3])}"] if statements else []


def _chosen(spec: Any, inputs: Inputs) -> str | None:
    """No fold can undo a choice that was made before the experiment, and only the user knows how it was made."""
    candidates, n_features = getattr(spec, "candidates", None), len(inputs.dataset.features)
    n_features -= len(spec.exclude_features)
    if candidates and candidates.features:
        features = f"the {counted(len(spec.named), 'named feature was', 'named features were')}"
    elif candidates and candidates.among:
        features = "the allowed features were"
    elif n_features <= _SHORT_LIST:
        features = "the table's few features were"
    elif required := [name for name in getattr(spec, "named", ()) if name in inputs.dataset.feature_index]:
        features = f"{_named(inputs, required)} {'were' if required[1:] else 'was'}"
    else:
        return None
    return f"this holds only if {features} not chosen on these samples"
