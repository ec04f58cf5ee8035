"""Finds a column that says who each sample is from by how it behaves, whatever it is called.

Samples that share its value have the same outcome, and resemble each other more than others of their class do.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from panelsift.audit.columns import Coded
from panelsift.audit.profiles import Profiles, Singles
from panelsift.base.groups import evenly_spaced
from panelsift.base.randomness import stream
from panelsift.base.schema import Bools, Floats, Ints
from panelsift.data.vocabulary import DEMOGRAPHIC, is_named
from panelsift.study.study import Study

_FEWEST_LEVELS = 6
_FEWEST_REPEATED = 3
# A column whose usual value has more samples than this, and than the column has values, marks sites or conditions.
_LARGEST_SUBJECT = 20
# Agreement in outcome, from 0 for chance to 1.
_PURE = 0.8
# The share of the variance that a pair has in common, and by how many standard errors it must exceed chance.
_ALIKE, _ERRORS = 0.04, 4.0
# Few columns are pure in outcome, so less is asked of those.
_ERRORS_IF_PURE = 2.5
_MOST_PAIRS = 4000
# Numeric ids may have been read as features. They stand at either end of the table.
_FEATURES_AT_AN_END = 10


@dataclass(frozen=True, eq=False)
class Repeats:
    column: Coded
    agreement: float
    resemblance: float
    is_pure: bool
    is_alike: bool

    @property
    def marks_subjects(self) -> bool:
        return self.is_pure and self.is_alike


def find_repeats(study: Study, profiles: Profiles, declared: Collection[str | None]) -> list[Repeats]:
    """The columns, other than those declared, that show either sign of marking subjects. The clearest come first."""
    names = [name for name in (*study.dataset.annotations, *_whole_number_features(study)) if name not in declared]
    names = [name for name in names if not is_named(DEMOGRAPHIC, name)]
    found = (measure_repeats(study, profiles, column) for column in _many_valued(study, sorted(names)))
    return sorted(filter(None, found), key=lambda item: (not item.marks_subjects, -item.resemblance))


def _whole_number_features(study: Study) -> list[str]:
    dataset = study.dataset
    everyone = range(len(dataset.features))
    ends = np.unique([*everyone[:_FEATURES_AT_AN_END], *everyone[-_FEATURES_AT_AN_END:]])
    values = np.nan_to_num(dataset.values[np.ix_(study.rows, ends)])
    are_whole = (values == np.rint(values)).all(axis=0)
    # In a table of counts or rounded intensities, whole numbers are no sign of an id.
    repeated = (np.diff(np.sort(values, axis=0), axis=0) == 0).mean(axis=0) if len(values) > 1 else np.zeros(len(ends))
    stand_out = repeated > (0.1 + np.median(repeated) if are_whole.mean() > 0.5 else 0)
    return [dataset.features[column] for column in ends[are_whole & stand_out]]


def _many_valued(study: Study, names: list[str]) -> Iterator[Coded]:
    for name in names:
        cells = study.dataset.annotations.get(name)
        if cells is not None and not _FEWEST_LEVELS <= len(set(cells)) <= len(cells) - _FEWEST_REPEATED:
            continue  # spares the reading of most columns
        column = Coded.of(study, name)
        sizes = np.bincount(column.codes[column.known])
        are_measurements = column.numbers is not None and (column.numbers % 1).any()
        largest = max(_LARGEST_SUBJECT, len(sizes))
        if len(sizes) >= _FEWEST_LEVELS and np.median(sizes) <= largest and not are_measurements:
            yield column


def measure_repeats(study: Study, profiles: Profiles, column: Coded) -> Repeats | None:
    """Compares the samples that share a value with those that have neighbouring values. None without either sign.

    Of a graded number such as age, neighbouring values are as alike as equal ones. Of an id, they are strangers.
    """
    order = column.known[np.lexsort((study.subjects[column.known], column.codes[column.known]))]
    pairs = np.array([order[:-1], order[1:]])
    pairs = pairs[:, study.subjects[pairs[0]] != study.subjects[pairs[1]]]
    is_repeat = column.codes[pairs[0]] == column.codes[pairs[1]]
    repeats, neighbours = (part[:, evenly_spaced(part.shape[1], _MOST_PAIRS)] for part in _parts(pairs, is_repeat))
    if len(np.unique(column.codes[repeats[0]])) < _FEWEST_REPEATED or not profiles.standardized.size:
        return None

    strata = study.strata
    by_chance = float(((np.bincount(strata[order]) / len(order)) ** 2).sum())
    agreement, of_neighbours = (_agreement(strata, part, by_chance) for part in (repeats, neighbours))
    residuals = _residuals(profiles.standardized, strata, column)
    strangers = np.array([order, stream(0, "strangers").permutation(order)])[:, :_MOST_PAIRS]
    strangers = strangers[:, column.codes[strangers[0]] != column.codes[strangers[1]]]
    within, beside, apart = (_similarities(residuals, part) for part in (repeats, neighbours, strangers))
    baseline = max(float(beside.mean()), 0.0)
    resemblance = (float(within.mean()) - baseline) / max(1 - baseline, 1e-6)
    error = float(np.r_[beside, apart].std()) * np.sqrt(1 / len(within) + (baseline > 0) / len(beside))
    is_rare = len(within) * np.log(max(by_chance, 1e-9)) < np.log(0.01)
    errors = _ERRORS_IF_PURE if agreement >= _PURE and is_rare else _ERRORS
    is_alike = resemblance > _ALIKE and within.mean() - baseline > errors * error

    # Chance must not explain it: among three repeats, or where nearly everyone is of one class.
    is_telling = len(within) * np.log(max(by_chance, 1e-9)) < np.log(1e-6) and of_neighbours < 0.5
    is_pure = agreement >= _PURE and (is_alike or is_telling)
    return Repeats(column, agreement, resemblance, bool(is_pure), bool(is_alike)) if is_pure or is_alike else None


def _parts(pairs: Ints, is_repeat: Bools) -> tuple[Ints, Ints]:
    """The repeats and the neighbours. Where all neighbours are of one subject, each repeat is set against the next."""
    repeats, neighbours = pairs[:, is_repeat], pairs[:, ~is_repeat]
    return repeats, neighbours if neighbours.size else np.array([repeats[0], np.roll(repeats[1], 1)])


def _agreement(strata: Ints, pairs: Ints, by_chance: float) -> float:
    """Cohen's kappa. Without an outcome, every pair agrees."""
    return (float((strata[pairs[0]] == strata[pairs[1]]).mean()) - by_chance) / (1 - by_chance) if by_chance < 1 else 1


def _residuals(z: Singles, strata: Ints, column: Coded) -> Singles:
    """What is left of each profile without its class's mean and any trend with the column's number, at length one."""
    known = column.codes >= 0
    terms = (strata[:, None] == np.unique(strata)).astype(np.float64)
    if column.numbers is not None:
        ranks = column.codes / len(column.levels)
        terms = np.column_stack([terms, ranks, ranks**2])
    terms = (terms * known[:, None]).astype(np.float32)
    gram = terms.T.astype(np.float64) @ terms
    residuals: Singles = z - terms @ (np.linalg.pinv(gram, hermitian=True) @ (terms.T @ z)).astype(np.float32)
    return residuals / np.maximum(np.sqrt(np.einsum("np,np->n", residuals, residuals)), 1e-6)[:, None]


def _similarities(residuals: Singles, pairs: Ints) -> Floats:
    return np.einsum("np,np->n", residuals[pairs[0]], residuals[pairs[1]]).astype(np.float64)
