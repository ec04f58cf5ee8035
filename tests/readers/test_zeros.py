"""When a zero is a measurement, and when it stands for a missing one."""

import numpy as np
import pytest

from tests.readers.files import codes, text, transposed

RNG = np.random.default_rng(0)
SHAPE = (20, 60)
ZEROS = RNG.random(SHAPE) < 0.1
LOG2 = RNG.normal(RNG.normal(25, 3, SHAPE[1]), 1, SHAPE)


def with_zeros(values):
    values = np.where(ZEROS, 0, values)
    header = ["sample", *(f"G{column}" for column in range(SHAPE[1]))]
    return values, [header, *([f"S{row}", *cells] for row, cells in enumerate(values.tolist()))]


@pytest.mark.parametrize("logs", [LOG2, LOG2 * np.log10(2), LOG2 - 12], ids=["log2", "log10", "faint"])
@pytest.mark.parametrize("turn", [list, transposed])
def test_zeros_among_logged_intensities_are_missing(load, logs, turn):
    values, rows = with_zeros(logs)
    dataset = load(text(turn(rows)))
    np.testing.assert_array_equal(dataset.measured, np.where(ZEROS, np.nan, logs))
    np.testing.assert_array_equal(dataset.values, values)
    assert dataset.zeros_missing and dataset.below_limit
    assert codes(dataset) == ["zeros_as_missing"]
    np.testing.assert_array_equal(load(text(turn(rows)), logged=False).measured, values)


OTHERS = {
    "counts": RNG.poisson(50, SHAPE).astype(float),
    "intensities": 2**LOG2,
    "small intensities": RNG.lognormal(2, 0.6, SHAPE),
    "npx": RNG.normal(RNG.uniform(0, 10, SHAPE[1]), 1, SHAPE),
    "log ratios": RNG.normal(0, 1, SHAPE),
    "logged counts": np.log2(1 + RNG.poisson(np.geomspace(1, 1000, SHAPE[1]), SHAPE)),
}


@pytest.mark.parametrize("kind", OTHERS)
def test_other_zeros_are_measurements(load, kind):
    values, rows = with_zeros(OTHERS[kind])
    np.testing.assert_array_equal(load(text(rows)).measured, values)


@pytest.mark.parametrize(("values", "is_missing"), [(LOG2, True), (OTHERS["npx"], False)])
def test_logged_intensities_without_a_zero_still_say_what_one_would_mean(load, values, is_missing):
    header = ["sample", *(f"G{column}" for column in range(SHAPE[1]))]
    dataset = load(text([header, *([f"S{row}", *cells] for row, cells in enumerate(values.tolist()))]))
    assert (dataset.zeros_missing, dataset.below_limit, codes(dataset)) == (is_missing, False, [])
