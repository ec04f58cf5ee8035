"""Finds samples that are copies of one another, or far more alike than their other neighbours are."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from panelsift.audit.profiles import Profiles, Singles
from panelsift.base.groups import evenly_spaced
from panelsift.base.schema import Floats, Ints
from panelsift.preprocessing.transforms import detected
from panelsift.study.study import Study

# Look-alikes are closer to each other than this share of the distance to anyone else.
_GAP = 0.7
# How often a sample of pure noise may show such a gap. With few features, the gap is narrowed until this holds.
_CHANCE = 0.06
# Of random points, about this share are the nearest neighbour of their own nearest neighbour.
_MUTUAL = 0.6
_NEAR_COPY = 0.02
_LARGEST_GROUP = 16
_BLOCK_VALUES = 4_000_000
# Correlation over fewer features means nothing.
_MIN_FEATURES = 5


@dataclass(frozen=True)
class Group:
    """Positions of samples that are one another's nearest neighbours."""

    members: tuple[int, ...]
    near_copies: bool


@dataclass(frozen=True)
class Lookalikes:
    groups: list[Group]
    probes: frozenset[int]
    # The share that unrelated samples would reach. It is high where a few factors drive all the features.
    chance: float = 0.0

    def share(self, groups: list[Group]) -> float:
        """The share of the examined samples that are in these groups."""
        return len(self.probes & {member for group in groups for member in group.members}) / max(1, len(self.probes))

    def beats(self, groups: list[Group], chance: float, errors: float) -> bool:
        """Whether the share is this many standard errors above `chance`. Samples join groups two at a time."""
        return bool(
            self.share(groups) > chance + errors * np.sqrt(2 * chance * (1 - chance) / max(1, len(self.probes)))
        )


def exact_copies(study: Study) -> list[tuple[int, ...]]:
    """Groups of samples with equal values, unless these are so few or so coarse that chance would explain it."""
    glimpse = np.nan_to_num(study.raw(columns=evenly_spaced(len(study.features), 32))) + 0.0  # -0.0 becomes 0.0
    suspects = np.array([row for rows in _equal_rows(enumerate(glimpse)) for row in rows], dtype=np.int64)
    if not len(suspects):
        return []
    blocks = (np.nan_to_num(study.raw(rows)) + 0.0 for rows in np.split(suspects, range(500, len(suspects), 500)))
    copies = _equal_rows(zip(suspects.tolist(), (row for block in blocks for row in block), strict=True))
    others = study.raw(evenly_spaced(len(study), 200))
    return sorted(rows for rows in copies if _is_telling(study.raw(np.array(rows[:1]))[0], others, len(study)))


def _equal_rows(rows: Iterable[tuple[int, Floats]]) -> list[tuple[int, ...]]:
    by_content = defaultdict(list)
    for row, content in rows:
        by_content[hash(content.tobytes())].append(row)
    return [tuple(equal) for equal in by_content.values() if len(equal) > 1]


def _is_telling(row: Floats, others: Floats, n_samples: int) -> bool:
    columns = np.flatnonzero(detected(row))[:64]
    equal = others[:, columns] == row[columns]
    # Unlike a small count, a measurement that no other sample has is far rarer than one in the number of samples.
    unseen = np.where(np.isin(row[columns], np.arange(100)), 2, 0.01)
    frequency = (equal[~equal.all(axis=1)].sum(axis=0) + unseen) / len(others)
    return bool(np.log(frequency).sum() + 2 * np.log(n_samples) < np.log(1e-3))


def find_lookalikes(profiles: Profiles, most: int) -> Lookalikes:
    """By correlation of standardised log values: raw correlation is as high between strangers as within a person.

    A study of more than `most` samples is judged by a third as many, each compared with all the others.
    """
    usable = np.flatnonzero(profiles.seen.sum(axis=1) >= _MIN_FEATURES)
    z = profiles.standardized[usable]
    if len(z) < 4 or z.shape[1] < _MIN_FEATURES:
        return Lookalikes([], frozenset())
    z -= z.mean(axis=1, keepdims=True)
    z /= np.maximum(np.sqrt(np.einsum("np,np->n", z, z))[:, None], 1e-12)

    probes = evenly_spaced(len(z), most if len(z) <= most else most // 3)
    distances, neighbours = _nearest(z, probes)
    dimension = _dimension(distances, z.shape[1])
    gap = min(_GAP, _CHANCE ** (2 / (z.shape[1] - 2)))
    proposed = _proposals(probes, distances, neighbours, gap)
    if len(probes) < len(z) and proposed:
        partners = np.setdiff1d([member for members in proposed for member in members], probes).astype(np.int64)
        for members, ratios in _proposals(partners, *_nearest(z, partners), gap).items():
            if members in proposed:
                proposed[members] += ratios
    near_copy = min(_NEAR_COPY, (0.001 / len(z)) ** (2 / dimension))
    groups = [
        Group(tuple(usable[list(members)].tolist()), near_copies=max(ratios) < near_copy and len(members) < 4)
        for members, ratios in sorted(proposed.items())
        if len(ratios) == len(members) <= len(z) / 3
    ]
    return Lookalikes(groups, frozenset(usable[probes].tolist()), chance=_MUTUAL * gap ** (dimension / 2))


def _nearest(z: Singles, rows: Ints) -> tuple[Floats, Ints]:
    """The correlation distances to these rows' nearest neighbours, ascending, and who those are."""
    count = min(_LARGEST_GROUP, len(z) - 1)
    distances, neighbours = np.empty((len(rows), count)), np.empty((len(rows), count), dtype=np.int64)
    step = max(1, _BLOCK_VALUES // len(z))
    for start in range(0, len(rows), step):
        block = slice(start, start + step)
        apart = 1 - z[rows[block]] @ z.T
        apart[np.arange(len(apart)), rows[block]] = np.inf
        closest = np.argpartition(apart, count - 1, axis=1)[:, :count]
        neighbours[block] = np.take_along_axis(closest, np.take_along_axis(apart, closest, 1).argsort(axis=1), 1)
        distances[block] = np.take_along_axis(apart, neighbours[block], 1)
    return np.maximum(distances, 1e-6), neighbours


def _dimension(distances: Floats, n_features: int) -> float:
    """In d dimensions, the number of neighbours grows as the correlation distance to the power d / 2.

    The growth is measured past the nearest few neighbours, which may be replicates.
    """
    far = min(10, distances.shape[1])
    near = max(1, far // 2)
    growth = np.median(np.log(distances[:, far - 1] / distances[:, near - 1]))
    return float(np.clip(2 * np.log(far / near) / max(growth, 1e-9), 1, n_features - 2))


def _proposals(rows: Ints, distances: Floats, neighbours: Ints, gap: float) -> dict[tuple[int, ...], list[float]]:
    """Each set of samples that one of its members sees set apart from the rest, with the gaps that they see."""
    ratios = distances[:, :-1] / distances[:, 1:]
    proposed = defaultdict(list)
    for row, last in np.argwhere(ratios < gap).tolist():
        members = tuple(sorted([int(rows[row]), *neighbours[row, : last + 1].tolist()]))
        proposed[members].append(float(ratios[row, last]))
    return dict(proposed)
