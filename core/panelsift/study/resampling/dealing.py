"""Splits and permutations whose unit is the subject: replicates always move together."""

from collections.abc import Sequence

import numpy as np

from panelsift.base.groups import subject_cells
from panelsift.base.schema import Bools, Ints


def stratified_folds(y: Ints, subjects: Ints, n_folds: int, rng: np.random.Generator) -> Ints:
    """Each sample's fold. Subjects are dealt out class by class, so fold sizes differ by one subject at most."""
    strata = _strata(y, subjects)
    dealt = np.lexsort((rng.random(len(strata)), strata))
    fold = np.empty(len(strata), dtype=np.int64)
    fold[dealt] = np.arange(len(strata)) % n_folds
    return fold[subjects]


def stratified_parts(y: Ints, subjects: Ints, fractions: Sequence[float], rng: np.random.Generator) -> Ints:
    """Each sample's part: i + 1 for the share `fractions[i]` of each class, and 0 for the rest.

    Shares are rounded class by class. A part gets at least one subject of a class, unless part 0 would have none.
    """
    strata = _strata(y, subjects)
    part = np.zeros(len(strata), dtype=np.int64)
    for stratum in range(strata.max() + 1):
        members = rng.permutation(np.flatnonzero(strata == stratum))
        sizes = [max(1, round(fraction * len(members))) for fraction in fractions]
        taken = np.repeat(np.arange(1, len(sizes) + 1), sizes)[: len(members) - 1]
        part[members[: len(taken)]] = taken
    return part[subjects]


def permuted_labels(y: Ints, subjects: Ints, blocks: Ints | None, rng: np.random.Generator) -> Ints:
    """Labels shuffled between subjects of the same block (batch or cohort).

    A subject with samples in several classes is its own block, in which its cells (its samples of one class) are
    shuffled whole.
    """
    block = np.zeros(len(y), dtype=np.int64) if blocks is None else blocks
    if len(y) == subjects.max() + 1:  # no replicates
        first, cell_of = np.argsort(subjects), subjects
        label, block = y[first], block[first]
    else:
        first, cell_of = subject_cells(y, subjects)
        owner, label = subjects[first], y[first]
        block = np.where(np.bincount(owner)[owner] > 1, -1 - owner, block[first])
    shuffled = np.empty_like(label)
    shuffled[np.argsort(block, kind="stable")] = label[np.lexsort((rng.random(len(first)), block))]
    return shuffled[cell_of]


def counterparts(y: Ints, permuted: Ints, subjects: Ints) -> Ints:
    """Pairs each subject with one that had, under `y`, the classes that it has under `permuted`.

    If every subject takes its counterpart's place in a split, the split is stratified on the permuted labels.
    """
    counterpart = np.empty(subjects.max() + 1, dtype=np.int64)
    counterpart[np.argsort(_strata(permuted, subjects), kind="stable")] = np.argsort(
        _strata(y, subjects), kind="stable"
    )
    return counterpart


def _strata(y: Ints, subjects: Ints) -> Ints:
    """For each subject, a code for the set of classes that its samples are in."""
    if len(y) == subjects.max() + 1:  # no replicates
        strata = np.empty_like(y)
        strata[subjects] = (np.bincount(y) > 0).cumsum()[y] - 1
        return strata
    membership: Bools = np.zeros((subjects.max() + 1, y.max() + 1), dtype=bool)
    membership[subjects, y] = True
    sets = membership @ (1 << np.arange(membership.shape[1]))
    return np.searchsorted(sorted(set(sets.tolist())), sets)
