from dataclasses import replace

import numpy as np
import pytest

from panelsift.data.dataset import Dataset
from panelsift.data.fingerprints import all_marks, development_marks, recognised, rounded_copies, share_samples

PANEL = ["f3", "f11", "f20", "f21", "f38"]


def table(values):
    n, p = values.shape
    return Dataset(values, [f"s{row}" for row in range(n)], [f"f{column}" for column in range(p)])


def logs(seed, n=100, p=60):
    rng, population = np.random.default_rng(seed), np.random.default_rng(99)
    shared = rng.normal(size=(n, 3)) @ population.normal(0, 0.5, (3, p))
    return population.uniform(14, 24, p) + shared + rng.normal(0, 0.7, (n, p))


def digits(values, count):
    return np.vectorize(lambda value: float(f"{value:.{count}g}"))(values)


def cut(dataset, names):
    return replace(dataset, values=dataset.values[:, [dataset.feature_index[name] for name in names]], features=names)


def rows_of(dataset):
    return np.arange(len(dataset.samples))


def n_recognised(first, second, panel=PANEL):
    return len(recognised(development_marks(first, rows_of(first), panel), second, rows_of(second), [panel]))


def overlap(first, second, panels=(PANEL,), later_panels=(PANEL,)):
    own = all_marks(second, rows_of(second), later_panels)
    return share_samples(own, set(own) & set(all_marks(first, rows_of(first), panels)))


SCALES = {"logs": lambda x: x, "intensities": np.exp2, "ratios": lambda x: x - x.mean(axis=0)}
ROUNDINGS = {
    "exact": lambda x: x,
    "single precision": lambda x: x.astype(np.float32).astype(float),
    "4 decimals": lambda x: x.round(4),
    "2 decimals": lambda x: x.round(2),
    "4 digits": lambda x: digits(x, 4),
}


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("scale", SCALES)
def test_samples_are_recognised_rounded_renamed_cut_and_in_part(scale, rounding):
    values = SCALES[scale](logs(0))
    values[np.random.default_rng(1).random(values.shape) < 0.05] = np.nan
    first = table(values)
    again = table(np.nan_to_num(ROUNDINGS[rounding](values))[::-1])
    part = table(again.values[:12])
    among_others = table(np.vstack([again.values[:5], SCALES[scale](logs(2))]))
    for changed in (again, part, among_others):
        for returned in (changed, cut(changed, PANEL[::-1])):
            assert n_recognised(first, returned) > 0
            assert overlap(first, returned)
    assert n_recognised(first, again) >= 95
    assert n_recognised(first, cut(among_others, PANEL)) <= 5
    # Another search chooses another panel, of features that now have other names and places.
    assert overlap(first, table(again.values[:, ::-1]), later_panels=[["f1", "f2"]])


@pytest.mark.parametrize(("size", "decimals"), [(1, 4), (2, 3), (5, 1)])
def test_a_cohort_is_recognised_from_values_that_say_little_of_one_person(size, decimals):
    first, panel = table(logs(0)), PANEL[:size]
    again = cut(table(logs(0).round(decimals)), panel)
    assert n_recognised(first, again, panel) >= 50
    assert overlap(first, again, [panel], [panel])


def quantile_normalised(values):
    return np.sort(logs(5)[0])[values.argsort(axis=1).argsort(axis=1)]


KINDS_OF_DATA = {
    "logs": lambda x: x,
    "intensities": lambda x: np.exp2(x).round(),
    "one decimal": lambda x: x.round(1),
    "whole numbers": lambda x: x.round(),
    "counts": lambda x: np.exp2(x - 18).round(),
    "logs of counts": lambda x: np.log1p(np.exp2(x - 16).round()),
    "binary": lambda x: (x > np.median(x, axis=0)).astype(float),
    "sparse": lambda x: np.where(x > np.quantile(x, 0.9, axis=0), x.round(2), 0),
    "imputed constants": lambda x: np.maximum(x, logs(5)[0]),
    "one feature many times": lambda x: x[:, [0] * x.shape[1]].round(3),
    "failed runs": lambda x: x * (np.arange(len(x)) % 100 > 0)[:, None],
    "quantile normalised": quantile_normalised,
}


@pytest.mark.parametrize("kind", KINDS_OF_DATA)
@pytest.mark.parametrize("n", [12, 100, 1000])
def test_new_people_who_are_numbered_alike_pass(kind, n):
    first, second = (table(KINDS_OF_DATA[kind](logs(seed, n))) for seed in (n, n + 1))
    for panel in (PANEL[:1], PANEL[:2], PANEL):
        for one, other in ((first, second), (cut(first, panel), cut(second, panel))):
            assert n_recognised(one, other, panel) == 0
            assert not overlap(one, other, [panel], [panel])


@pytest.mark.parametrize("kind", KINDS_OF_DATA)
@pytest.mark.parametrize("narrow", [False, True])
def test_the_same_table_is_recognised_however_coarse(kind, narrow):
    dataset = table(KINDS_OF_DATA[kind](logs(0)))
    dataset = cut(dataset, PANEL) if narrow else dataset
    assert n_recognised(dataset, dataset) >= 0.9 * dataset.values.any(axis=1).sum()
    assert overlap(dataset, dataset)


def test_the_marks_of_a_large_study_are_few_and_cover_every_sample():
    dataset = table(np.exp2(logs(0, 20_000, 40)))
    marks = development_marks(dataset, rows_of(dataset), PANEL)
    assert len(marks) <= 20_000 + 10_000
    assert len(recognised(marks, dataset, rows_of(dataset), [PANEL])) >= 19_990
    assert n_recognised(dataset, table(np.exp2(logs(1, 20_000, 40)))) == 0


@pytest.mark.parametrize(("panel", "decimals"), [(["f3"], 3), (["f3"], 2), (["f3", "f11"], 1)])
def test_a_marker_or_two_rounded_are_recognised_beside_their_origin(panel, decimals):
    first = table(logs(0, n=60))

    def n_copies(values):
        again = cut(table(values.round(decimals)[::-1]), panel)
        return len(rounded_copies(first, rows_of(first), again, rows_of(again), panel))

    assert n_copies(first.values) > 50
    assert not any(n_copies(logs(seed, n=40 * seed)) for seed in range(1, 20))
