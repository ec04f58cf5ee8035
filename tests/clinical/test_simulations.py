"""Short, seeded versions of benchmarks/honesty.py. They catch a gross fault; the benchmark measures the rates."""

import numpy as np
import pytest

from benchmarks.coverage import AGED, Scenario, p_value, trial
from panelsift.models.threshold import Threshold, choose_threshold
from tests.clinical.studies import QUESTIONS


def trials(outcome, n, effect, count, method="nested", **options):
    scenario = Scenario(outcome, n, effect, method, repeats=1, options={"features": 40} | options)
    return [trial(scenario, seed, population=600) for seed in range(count)]


def covered(found):
    return np.mean([covers for one in found for covers in one.covers().values()])


@pytest.mark.parametrize("outcome", QUESTIONS)
def test_noise_is_estimated_at_chance(outcome):
    found = trials(outcome, 80, 0, 25)
    mean = np.mean([one.reported[0].primary for one in found])
    assert mean < 0 if outcome == "continuous" else mean == pytest.approx(0.5, abs=0.04)
    assert covered(found) >= 0.9


@pytest.mark.parametrize("outcome", QUESTIONS)
def test_proteins_that_follow_age_add_nothing_and_real_ones_are_found(outcome):
    followers, real = (trials(outcome, 200, effect, 15, **AGED) for effect in (0, 2))
    assert sum(one.intervals()["lead"][0] > 0 for one in followers) == 0
    assert sum(one.intervals()["lead"][0] > 0 for one in real) >= 12
    assert covered(followers + real) >= 0.93
    assert np.median([one.truth["slope"] for one in real]) == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("method", ["sites", "test set"])
@pytest.mark.parametrize("outcome", QUESTIONS)
def test_intervals_cover(outcome, method):
    assert covered(trials(outcome, 90, 2, 20, method)) >= 0.9


@pytest.mark.parametrize("outcome", QUESTIONS)
def test_permutations_keep_the_covariates_link_to_the_outcome(outcome):
    options = {"features": 20, "age": 2.0, "followers": 10}
    p_values = [p_value(Scenario(outcome, 50, 0, options=options), seed, permutations=4) for seed in range(30)]
    assert np.mean(p_values) == pytest.approx(0.6, abs=0.13)
    assert p_value(Scenario(outcome, 120, 3, options=options), 0) == 0.05


def test_youdens_cut_off_is_steady_and_finds_a_gap():
    rng, positive = np.random.default_rng(0), np.arange(80) < 40
    cuts = []
    for _ in range(100):
        scores = 1 / (1 + np.exp(0.5 - positive - rng.normal(size=80)))
        cuts.append(choose_threshold(Threshold(), scores, scores, positive))
    assert (np.mean(cuts), np.std(cuts) < 0.04) == (pytest.approx(0.5, abs=0.02), True)
    apart = np.r_[np.linspace(0.9, 0.99, 40), np.linspace(1e-6, 0.88, 40)]
    assert 0.88 < choose_threshold(Threshold(), apart, apart, positive) < 0.9
