"""Recognises a sample that comes again in another file, so that no one can take it for unseen.

A mark is a hash of some of a sample's values. Two samples that share one are the same measurement, except that a weak
mark is also shared by chance: it is all that one or two rounded markers allow, and counts only where many agree.
Models and databases store marks, so how each is computed must never change.
"""

import hashlib
import zlib
from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate

import numpy as np
from scipy.special import bdtrc

from panelsift.base.groups import evenly_spaced
from panelsift.base.schema import Bools, Floats, Ints
from panelsift.data.dataset import Dataset
from panelsift.data.rounded_hashes import LADDERS, Hashes, Signatures, mixed

Panels = Sequence[Sequence[str]]

_WEAK = "~"
# The chance that a new cohort, as large as the marked one or of 1,000 people, shares a mark with it.
_FALSE_MATCH, _SMALLEST_COHORT = 1e-4, 1000
# The chance that one new person shares a weak mark with the marked samples, on each ladder of roundings.
_WEAK_CHANCE = 0.02
# Of a larger study, only this many samples get every kind of mark: in a model, and in a store's index.
_MOST_IN_MODEL, _MOST_INDEXED = 2000, 500
# Exact marks have this many characters, and the others half as many.
_EXACT_LENGTH = 32
_MOST_FEATURES = 2048
_SHORTLIST = 32
_VALUES_A_SKETCH = 4
# Two people can share fewer digits than this by chance.
_TELLING_DIGITS = 20


def development_marks(dataset: Dataset, rows: Ints, panel_features: Sequence[str], *others: Sequence[str]) -> list[str]:
    """The marks that a model of these features keeps of the samples, at `rows` of the dataset, that made it."""
    some = evenly_spaced(len(rows), _MOST_IN_MODEL)
    profiles = Signatures.of(dataset.values[rows[some]])
    marks = {mark for ladder in LADDERS for mark in _sure_marks(profiles, len(rows), ladder)}
    of_panels = list(_signatures(dataset, rows, [panel_features, *others]))
    marks.update(_weak_marks(of_panels[0], _MOST_IN_MODEL) if of_panels else ())
    for panel in of_panels:
        fullest, other = sorted((_sure_marks(panel, len(rows), ladder) for ladder in LADDERS), key=len, reverse=True)
        marks.update(fullest, other[:_MOST_IN_MODEL])
    # Coarse data, such as counts, can be recognised only by all their values.
    unmarked = np.delete(some, profiles.rarer_than(_sure_chance(len(rows)), LADDERS[0])[0])
    marks.update(filter(None, _peptide_marks(dataset, rows[some])))
    return sorted(marks.union(*(part.values() for part in _whole_marks(dataset, rows[unmarked]))))


def all_marks(dataset: Dataset, rows: Ints, panels: Panels = ()) -> list[str]:
    """Marks for an index, in which `share_samples` compares two sets of samples without the values of either."""
    some = rows[evenly_spaced(len(rows), _MOST_INDEXED)]
    of_panels = list(_signatures(dataset, some, panels))
    marks = {*_sketches(dataset, some), *_peptide_marks(dataset, rows)}
    for with_ids, whole in enumerate(_whole_marks(dataset, rows)):
        n_strangers = 1 if with_ids else max(len(rows), _SMALLEST_COHORT)
        if (
            whole
            and _chance_of_equal_values(dataset, in_any_order=not with_ids) * n_strangers * len(rows) < _FALSE_MATCH
        ):
            marks.update(whole.values())
        elif whole:  # strangers may share these, so only the set as a whole says anything
            marks.add(_digest(np.nan_to_num(dataset.values[some]).tobytes()))
    marks.update(_weak_marks(of_panels[0], _MOST_INDEXED) if of_panels else ())
    for signatures in (Signatures.of(dataset.values[some]), *of_panels):
        # Cohorts of different sizes need different roundings, and meet at the finer.
        marks.update(*(_sure_marks(signatures, len(some), ladder, finer) for ladder in LADDERS for finer in (0, 1)))
    return sorted(filter(None, marks))


def share_samples(own: Collection[str], common: Collection[str]) -> bool:
    """Whether a set of samples overlaps another, given its `all_marks` and those of them that the other has too."""
    n_weak, n_weak_common = (sum(mark.startswith(_WEAK) for mark in marks) for marks in (own, common))
    # A sample has a weak mark on each ladder.
    return n_weak_common < len(common) or _beyond_chance(n_weak_common // len(LADDERS), n_weak // len(LADDERS))


def recognised(marks: Collection[str], dataset: Dataset, rows: Ints, panels: Panels) -> Ints:
    """Those of the rows that are among the marked samples. `panels` are the features that the marks were made for."""
    found = np.zeros(len(rows), dtype=bool)
    some = evenly_spaced(len(rows), _MOST_IN_MODEL)
    if exact := {mark for mark in marks if len(mark) == _EXACT_LENGTH}:
        for with_ids, whole in enumerate(_whole_marks(dataset, rows)):
            if same := [place for place, mark in whole.items() if mark in exact]:
                chance = _chance_of_equal_values(dataset, in_any_order=not with_ids) * (1 if with_ids else len(exact))
                found[same] = bdtrc(len(same) - 1, len(whole), min(chance, 1)) < _FALSE_MATCH
        found[some] |= [mark in exact for mark in _sketches(dataset, rows[some])]
        found |= np.array([mark in exact for mark in _peptide_marks(dataset, rows)], dtype=bool)
    sure = np.array([int(mark, 16) for mark in marks if len(mark) == _EXACT_LENGTH // 2], dtype=np.uint64)
    weak = np.array([int(mark[1:], 16) for mark in marks if mark.startswith(_WEAK)], dtype=np.uint64)
    found[some] |= _among(Signatures.of(dataset.values[rows[some]]), sure)
    of_panels = list(_signatures(dataset, rows, panels))
    for panel in of_panels:
        found |= _among(panel, sure)
    if of_panels:
        likely = _among(of_panels[0], weak) & ~found
        # Samples with one value between them are one coincidence.
        found |= likely & _beyond_chance(len(np.unique(of_panels[0].values[likely], axis=0)), int((~found).sum()))
    return rows[found]


def rounded_copies(origin: Dataset, known: Ints, dataset: Dataset, rows: Ints, panel: Sequence[str]) -> Ints:
    """Those of the rows that equal the origin's `known` ones at some rounding, far more often than those equal another.

    Finds a cohort that was cut to a marker or two and rounded, which leaves too little for a mark of each sample.
    """
    common = [[name for name in panel if name in origin.feature_index and name in dataset.feature_index]]
    for old, new in zip(_signatures(origin, known, common), _signatures(dataset, rows, common), strict=True):
        for theirs, own in zip(old.hashes, new.hashes, strict=True):
            n_tied = len(theirs) - (np.unique(theirs, return_counts=True)[1] == 1).sum()
            # The chance is doubled, for it is an estimate. Samples with one value between them are one coincidence.
            chance, matched = min(2 * (n_tied + 3) / len(theirs), 1), np.isin(np.unique(own), theirs)
            if bdtrc(matched.sum() - 1, len(matched), chance) < 1e-6:
                return rows[np.isin(own, theirs)]
    return rows[:0]


def are_exact(marks: Collection[str]) -> bool:
    """Whether any rounding would hide these samples, as it does from the marks of release 0.1.0."""
    return all(len(mark) == _EXACT_LENGTH for mark in marks)


def _peptide_marks(dataset: Dataset, rows: Ints) -> list[str]:
    return [dataset.peptide_hashes[row] if dataset.peptide_hashes else "" for row in rows.tolist()]


def _signatures(dataset: Dataset, rows: Ints, panels: Panels) -> Iterator[Signatures]:
    for panel in panels:
        if columns := [dataset.feature_index[name] for name in panel if name in dataset.feature_index]:
            yield Signatures.of(dataset.values[np.ix_(rows, np.array(columns))].astype(np.float64, copy=False))


def _sure_chance(n_samples: int) -> float:
    return _FALSE_MATCH / n_samples / max(n_samples, _SMALLEST_COHORT)


def _sure_marks(signatures: Signatures, n_samples: int, ladder: range, finer: int = 0) -> list[str]:
    return [f"{key:016x}" for key in signatures.rarer_than(_sure_chance(n_samples), ladder, finer)[1].tolist()]


def _weak_marks(signatures: Signatures, most: int) -> list[str]:
    chance = _WEAK_CHANCE / len(signatures.values)
    keys = (key for ladder in LADDERS for key in signatures.rarer_than(chance, ladder)[1][:most].tolist())
    return [f"{_WEAK}{key:016x}" for key in keys]


def _among(signatures: Signatures, known: Hashes) -> Bools:
    return np.asarray(np.isin(signatures.hashes, known).any(axis=0))


def _beyond_chance(n_matched: int, n_samples: int) -> bool:
    """The chance is doubled, for it is an estimate."""
    return n_matched > 0 and bool(bdtrc(n_matched - 1, n_samples, 2 * len(LADDERS) * _WEAK_CHANCE) < 1e-6)


def _whole_marks(dataset: Dataset, rows: Ints) -> tuple[dict[int, str], dict[int, str]]:
    """Marks of all of each sample's exact values, by its place among the rows.

    The first hold under any names. The second are of values too coarse to tell people apart, and include the id.
    """
    telling, coarse = {}, {}
    by_name = np.argsort(_name_keys(dataset), kind="stable") if len(rows) else rows
    for place, row in enumerate(rows.tolist()):
        values = dataset.values[row]
        if _are_telling(values[:8]) or _are_telling(np.unique(values)):  # a few values usually settle it
            telling[place] = dataset.fingerprint(row)
        elif np.nan_to_num(values).any():  # failed runs are all alike
            coarse[place] = _digest(dataset.samples[row].encode() + np.nan_to_num(values[by_name]).tobytes())
    return telling, coarse


def _chance_of_equal_values(dataset: Dataset, *, in_any_order: bool) -> float:
    """For two different people: as often as it happens in the dataset, or as its features taken singly suggest.

    It is high for counts and their logarithms, and in any order also after quantile normalisation.
    """
    values = np.nan_to_num(dataset.values[evenly_spaced(len(dataset.samples), 64)])
    values = np.sort(values, axis=1) if in_any_order else values[:, :_MOST_FEATURES]
    n_ties = (np.diff(np.sort(values, axis=0), axis=0) == 0).sum(axis=0)
    values = np.unique(values[:, np.argsort(n_ties, kind="stable")[:64]], axis=1)
    first, second = np.triu_indices(len(values), 1)
    equal, n_pairs = values[first] == values[second], max(len(first), 1)
    chance = max(equal.all(axis=1).sum() / n_pairs, ((equal.sum(axis=0) + 0.3) / (n_pairs + 0.3)).prod())
    return float(min(3 * chance, (1 + chance) / 2))  # a margin, since it is estimated from few samples


def _are_telling(values: Floats) -> bool:
    # The leading digit says little more than which feature it is. NaN and infinity have none after it.
    decimals = (f"{abs(value):.6e}".partition(".")[2][:6].rstrip("0") for value in set(values.tolist()))
    return any(total >= _TELLING_DIGITS for total in accumulate(map(len, decimals)))


def _sketches(dataset: Dataset, rows: Ints) -> list[str | None]:
    """A min-hash of each sample's exact, named values, which often survives when features are added or removed.

    Each sample's rests on other features, so some of a cohort's do. Only values that no other of the samples has are
    used, which leaves out imputed constants and small counts.
    """
    if _chance_of_equal_values(dataset, in_any_order=False) > _sure_chance(len(rows)):
        return [None] * len(rows)
    names = _name_keys(dataset)
    columns = np.argsort(names, kind="stable")[:_MOST_FEATURES]
    values = dataset.values[rows].take(columns, axis=1)
    with np.errstate(over="ignore"):
        keys = mixed(names[columns] << np.uint64(32) | values.astype(np.float32).view(np.uint32))
    unusable = np.iinfo(np.uint64).max
    keys[~np.isfinite(values) | (values == 0)] = unusable
    everyone, shortlist = np.sort(keys, axis=None), np.sort(keys, axis=1)[:, :_SHORTLIST]
    shortlist[everyone.searchsorted(shortlist, "right") - everyone.searchsorted(shortlist) > 1] = unusable
    lowest = np.sort(shortlist, axis=1)[:, :_VALUES_A_SKETCH].astype("<u8")
    complete = (lowest != unusable).sum(axis=1) == _VALUES_A_SKETCH
    return [_digest(row.tobytes()) if enough else None for row, enough in zip(lowest, complete, strict=True)]


def _name_keys(dataset: Dataset) -> Hashes:
    return np.array([zlib.crc32(name.encode()) for name in dataset.features], dtype=np.uint64)


def _digest(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=_EXACT_LENGTH // 2).hexdigest()
