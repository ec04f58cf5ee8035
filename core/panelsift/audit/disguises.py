"""Columns that are the outcome under another name. A model of one would only repeat the answer."""

import numpy as np
from pydantic import Field

from panelsift.audit.columns import Coded
from panelsift.base.errors import InputError, quoted
from panelsift.base.groups import evenly_spaced
from panelsift.base.randomness import stream
from panelsift.base.schema import Bools, Finding, Floats, Ints, Schema
from panelsift.outcomes import Classes, Outcome
from panelsift.outcomes.survival import Survival
from panelsift.study.study import Study

_COPIED = "outcome_among_features"
# Rescaling, a logarithm and rounding reverse no pair. A marker needs a correlation of 0.9995, or 0.99, to reach these.
_EXACT, _NEAR = 0.98, 0.9
_FEWEST_SAMPLES = 12
_MOST_LEVELS = 20
# Features are screened on this many samples, and the suspects judged on the second.
_SCREENED, _JUDGED = 100, 2000


class Copy(Schema):
    feature: str
    of: str
    is_exact: bool = Field(True, description="Otherwise it follows the outcome more closely than markers usually do")


def refuse_disguises(study: Study) -> list[Finding]:
    """Gives a warning of features that are nearly copies."""
    warnings = copy_warnings(find_copies(study))
    if warnings and warnings[0].code == _COPIED:
        raise InputError(warnings[0].message, code=_COPIED, field="exclude_features")
    covariates = {study.names[column] for column in study.covariates}
    terms = {name: name for name in covariates if name in study.dataset.feature_index}
    terms |= {variable.source: variable.name for variable in study.clinical}
    places = evenly_spaced(len(study), _JUDGED)
    for name in sorted(terms):
        if is_recoding(Coded.of(study, name, places), study.outcome.take(places)):
            raise InputError(
                f"{name!r} is the outcome in disguise: among these samples, one follows from the other. A model "
                "with it would leave nothing for markers to explain. Leave it out.",
                code="outcome_among_covariates",
                field="covariates" if terms[name] in covariates else "required_features",
            )
    return warnings


def copy_warnings(copies: list[Copy]) -> list[Finding]:
    if exact := [item for item in copies if item.is_exact]:
        message = (
            f"Feature {exact[0].feature!r} is a copy of the outcome's column {exact[0].of!r}, perhaps in other units. "
            f"A model would only read the answer from it. List {quoted(item.feature for item in exact)} in "
            "exclude_features."
        )
        return [Finding(code=_COPIED, message=message)]
    if not copies:
        return []
    message = (
        f"{quoted(item.feature for item in copies)} puts nearly all samples in the order of {copies[0].of!r}. "
        "If a feature follows from the outcome, list it in exclude_features."
    )
    return [Finding(code="feature_reveals_label", message=message)]


def find_copies(study: Study) -> list[Copy]:
    """Features that repeat the time, the event or the number. One that tells classes apart may be a true marker."""
    outcome = study.outcome
    if isinstance(outcome, Classes):
        return []
    order, columns = _order(outcome), np.arange(len(study.features))
    judged, copies = evenly_spaced(len(study), _JUDGED), []
    # A column such as `days to death` is filled in only for those with an event, who may be few.
    members = (np.flatnonzero(study.strata == code) for code in np.unique(study.strata))
    screened = np.concatenate([rows[evenly_spaced(len(rows), _SCREENED // 2)] for rows in members])
    glimpse = study.raw(screened)
    suspects = columns[_concordance(glimpse, order[screened], n_rounds=2)[0] >= 0.8]
    kept = _order_kept(study.raw(judged, suspects), order[judged])
    for column, share in zip(suspects[kept >= _NEAR], kept[kept >= _NEAR], strict=True):
        copies.append(Copy(feature=study.features[column], of=study.outcome_columns[0], is_exact=bool(share >= _EXACT)))
    if isinstance(outcome, Survival):
        suspects = columns[_repeats_event(glimpse, outcome.event[screened], least=0.8)]
        for column in suspects[_repeats_event(study.raw(judged, suspects), outcome.event[judged], least=0.95)]:
            copies.append(Copy(feature=study.features[column], of=study.outcome_columns[1]))
    return copies


def is_recoding(column: Coded, outcome: Outcome) -> bool:
    """Whether the column renames, joins or divides the classes or events, or rescales or bins the time or number."""
    if len(column.known) < 4 or len(column.levels) < 2:
        return False
    codes, known = column.codes[column.known], outcome.take(column.known)
    has_few_levels = len(column.levels) <= min(_MOST_LEVELS, max(2, len(codes) / 4, len(codes) - 20))
    if has_few_levels and (_follows_from(known.strata, codes) or _follows_from(codes, known.strata)):
        return True
    if isinstance(outcome, Classes) or len(codes) < _FEWEST_SAMPLES:
        return False
    order = _order(known)
    n_runs = 1 + np.count_nonzero(np.diff(codes[np.argsort(order, kind="stable")]))
    is_binned = has_few_levels and n_runs == len(column.levels) and np.bincount(codes).min() > 2
    return bool(is_binned or _order_kept(column.values[column.known, None], order)[0] >= _EXACT)


def _order(outcome: Outcome) -> Floats:
    return outcome.time if isinstance(outcome, Survival) else outcome.distinct().astype(np.float64)


def _follows_from(guessed: Ints, given: Ints) -> bool:
    """Whether knowing one removes nearly all errors in guessing the other (Goodman and Kruskal's lambda)."""
    width = guessed.max() + 1
    counts = np.bincount(given * width + guessed, minlength=(given.max() + 1) * width).reshape(-1, width)
    blind_errors = len(guessed) - counts.sum(axis=0).max()
    return bool(blind_errors > 1 and len(guessed) - counts.max(axis=1).sum() <= 0.05 * blind_errors)


def _order_kept(values: Floats, order: Floats) -> Floats:
    """Gamma, or zero for a column with too few values or too many ties to say."""
    gamma, tau = _concordance(values, order, n_rounds=16)
    return gamma * ((tau >= 0.8) & (np.isfinite(values).sum(axis=0) >= _FEWEST_SAMPLES))


def _concordance(values: Floats, order: Floats, n_rounds: int) -> tuple[Floats, Floats]:
    """Of each column, in either direction and over random pairs: gamma, which leaves ties out, and Kendall's tau-b."""
    rng, sums = stream(0, "concordance"), np.zeros((4, values.shape[1]))
    for _ in range(n_rounds):
        partner = rng.permutation(len(values))
        with np.errstate(invalid="ignore"):
            signs, wanted = np.sign(values - values[partner]), np.sign(order - order[partner])
        compared = ~np.isnan(signs)
        signs[~compared] = 0
        sums += [wanted @ signs, np.abs(wanted) @ np.abs(signs), np.abs(signs).sum(axis=0), np.abs(wanted) @ compared]
    lead, untied, differing, wanted_to_differ = np.abs(sums)
    return lead / np.maximum(untied, 1), lead / np.sqrt(np.maximum(differing * wanted_to_differ, 1))


def _repeats_event(values: Floats, event: Bools, least: float) -> Bools:
    """Which columns have two values, or one and a blank, that go with the event this closely."""
    values = np.nan_to_num(values)
    is_high = values == values.max(axis=0)
    has_two = (is_high | (values == values.min(axis=0))).all(axis=0)
    share, centred = is_high.mean(axis=0), event - event.mean()
    phi = np.abs(centred @ is_high) / len(event) / np.sqrt(np.maximum(share * (1 - share) * event.var(), 1e-12))
    return has_two & (phi >= least) & (min(event.sum(), (~event).sum()) >= 3) & (len(event) >= _FEWEST_SAMPLES)
