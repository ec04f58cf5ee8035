"""Ways in which a table gives its label away: through one feature, or through what is missing."""

import numpy as np
from pydantic import Field
from scipy.special import chdtrc, ndtr

from panelsift.base.errors import quoted
from panelsift.base.groups import evenly_spaced, subject_cells
from panelsift.base.randomness import stream
from panelsift.base.schema import Finding, Ints, Schema
from panelsift.outcomes.continuous import Continuous
from panelsift.preprocessing.transforms import detected
from panelsift.stats.mixed_model import compare_classes
from panelsift.stats.roc import auc
from panelsift.study.study import Study

_REVEALING_AUC = 0.98
# After allowing for the number of features.
_SIGNIFICANT = 0.005
_SCREENING_PAIRS = 48
_MAX_EXAMINED = 50
_MOST_SAMPLES = 2000
# Differences between classes in the share missing: of all values, and of one feature's.
_OVERALL_DIFFERENCE = 0.02
_FEATURE_DIFFERENCE = 0.5


class RevealingFeature(Schema):
    feature: str
    separates: str = Field(description="The class that it tells from the others")
    auc: float = Field(description="In whichever direction is higher")


class Missingness(Schema):
    """A value is missing where it is empty or zero."""

    by_class: dict[str, float]
    p_value: float | None = Field(description="Analysis of variance of each subject's share of missing values")
    features: list[str] = Field(description="Those missing far more often in one class, the clearest first")


def find_revealing_features(study: Study) -> list[RevealingFeature]:
    if isinstance(study.outcome, Continuous) or len(study.outcome.levels) < 2:
        return []
    rows = _one_a_subject(study)
    y = study.strata[rows]
    present = np.unique(y)
    tested = present[1:] if len(present) <= 2 else present
    found = []
    for code in tested:
        inside = y == code
        suspects = _screen(study, rows[inside], rows[~inside])
        for feature, values in zip(suspects, study.raw(rows, suspects).T, strict=True):
            seen = np.isfinite(values)
            n_in, n_out = int((inside & seen).sum()), int((~inside & seen).sum())
            if min(n_in, n_out) < 2 or seen.mean() < 0.5:
                continue
            area = 0.5 + abs(auc(values[seen], inside[seen]) - 0.5)
            p_value = 2 * ndtr((0.5 - area) / np.sqrt((n_in + n_out + 1) / (12 * n_in * n_out)))
            if area >= _REVEALING_AUC and p_value * len(study.features) * len(tested) < 10 * _SIGNIFICANT:
                found.append(
                    RevealingFeature(feature=study.names[feature], separates=study.outcome.levels[code], auc=area)
                )
    return sorted(found, key=lambda item: (-item.auc, item.feature))


def _screen(study: Study, inside: Ints, outside: Ints) -> Ints:
    """The features that order nearly all of a few pairs of samples one way, which spares sorting every column."""
    rng = stream(0, "revealing features")
    first, second = (study.raw(np.resize(rng.permutation(side), _SCREENING_PAIRS)) for side in (inside, outside))
    compared = (np.isfinite(first) & np.isfinite(second)).sum(axis=0)
    lead = np.abs((first > second).sum(axis=0) - (first < second).sum(axis=0)) / np.maximum(compared, 8)
    best = np.argsort(-lead, kind="stable")[:_MAX_EXAMINED]
    return best[lead[best] >= 0.75]


def revealing_warnings(found: list[RevealingFeature]) -> list[Finding]:
    if not found:
        return []
    best = found[0]
    others = [name for name in dict.fromkeys(item.feature for item in found) if name != best.feature]
    more = f" So nearly do {quoted(others, 3)}." if others else ""
    message = (
        f"{best.feature!r} alone tells {best.separates!r} from the rest with an AUC of {best.auc:.3f}.{more} "
        "If a feature was used to make the diagnosis, or follows from it, list it in exclude_features."
    )
    return [Finding(code="feature_reveals_label", message=message)]


def measure_missingness(study: Study) -> Missingness:
    rows = _one_a_subject(study)
    present, y = np.unique(study.strata[rows], return_inverse=True)
    sizes = np.bincount(y)
    seen = detected(study.raw(rows))
    rates = 1 - np.array([seen[y == code].sum(axis=0) for code in range(len(sizes))]) / sizes[:, None]
    by_class = {study.outcome.levels[code]: float(rate) for code, rate in zip(present, rates.mean(axis=1), strict=True)}
    if not 2 <= len(sizes) < len(y):
        return Missingness(by_class=by_class, p_value=None, features=[])
    overall = sizes @ rates / len(y)
    chi_squared = sizes @ (rates - overall) ** 2 / np.maximum(overall * (1 - overall), 1e-12)
    differing = np.flatnonzero(np.ptp(rates, axis=0) >= _FEATURE_DIFFERENCE)
    differing = differing[chdtrc(len(sizes) - 1, chi_squared[differing]) * len(overall) < _SIGNIFICANT]
    tests = compare_classes(seen.sum(axis=1)[:, None].astype(np.float64), y, len(sizes), np.arange(len(y)))
    return Missingness(
        by_class=by_class,
        p_value=np.nan_to_num(tests.p_value[0], nan=1.0),  # undefined where every sample misses as many
        features=[study.features[index] for index in differing[np.argsort(-chi_squared[differing], kind="stable")]],
    )


def missingness_warnings(measured: Missingness) -> list[Finding]:
    shares = measured.by_class
    most, least = max(shares, key=shares.__getitem__), min(shares, key=shares.__getitem__)
    facts = []
    if (p := measured.p_value) is not None and p < _SIGNIFICANT and shares[most] - shares[least] >= _OVERALL_DIFFERENCE:
        facts.append(
            f"{shares[most]:.0%} of values are missing or zero in {most!r}, against {shares[least]:.0%} in {least!r} "
            f"(p = {p:.1g})."
        )
    if features := measured.features:
        count = "One feature is" if len(features) == 1 else f"{len(features)} features are"
        facts.append(f"{count} missing or zero far more often in one class than in another: {quoted(features, 3)}.")
    advice = "A classifier can learn this pattern. It may be biology, or a difference in how the classes were handled."
    return [Finding(code="missingness_differs_by_class", message=" ".join([*facts, advice]))] if facts else []


def _one_a_subject(study: Study) -> Ints:
    """Each subject's first sample in each class, since replicates would make any difference look significant."""
    rows = np.sort(subject_cells(study.strata, study.subjects)[0])
    classes = [rows[study.strata[rows] == code] for code in np.unique(study.strata)]
    return np.concatenate([part[evenly_spaced(len(part), _MOST_SAMPLES // len(classes))] for part in classes])
