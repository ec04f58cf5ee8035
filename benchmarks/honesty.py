"""Whether estimates, intervals, p-values and probabilities can be believed, on simulations with a known answer.

Also derives `OVERLAP` and `LUCK` of study/resampling/splits.py. The arguments are the studies a row, and a first seed.
"""

import sys
from collections.abc import Iterable

import numpy as np
from scipy.stats import chisquare
from threadpoolctl import threadpool_limits

from benchmarks.coverage import AGED, Scenario, Trial, p_value, trial

OUTCOMES = ("classes", "survival", "continuous")
SCENARIOS = [
    Scenario("classes", 60, 0, repeats=8, options={"features": 500}),
    Scenario("classes", 80, 1.5),
    Scenario("classes", 80, 4),
    Scenario("classes", 200, 0.9, repeats=1),
    Scenario("classes", 150, 1.5, options={"rare": True}),
    *(Scenario(outcome, 100, effect) for outcome in OUTCOMES[1:] for effect in (0, 1.2, 3)),
    *(Scenario(outcome, 150, effect, repeats=2, options=AGED) for outcome in OUTCOMES for effect in (0, 2)),
    *(Scenario("classes", 120, 1.5, "sites", options={"sites": sites}) for sites in (2, 5)),
    Scenario("survival", 120, 1.5, "sites"),
    *(Scenario("classes", 80, effect, "hold-outs", repeats=50) for effect in (0, 2)),
    *(Scenario(outcome, 80, 2, "test set") for outcome in OUTCOMES),
]
INTERVALS = ("metric", "lead", "accuracy", "sensitivity", "specificity")


def row(cells: Iterable[object]) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def measure(trials: list[Trial], *constants: float) -> dict[str, np.ndarray]:
    """For each kind of interval: its lower ends, its upper ends and the truths."""
    found = [(one.intervals(*constants), one.truth) for one in trials]
    return {name: np.array([(*ends[name], truth[name]) for ends, truth in found]).T for name in found[0][0]}


def coverage(low: np.ndarray, high: np.ndarray, truth: np.ndarray) -> float:
    return float(((low <= truth) & (truth <= high)).mean())


def describe(scenario: Scenario, trials: list[Trial]) -> None:
    truth = {name: np.array([one.truth[name] for one in trials], dtype=float) for name in trials[0].truth}
    measured = measure(trials)
    estimates, chance = [one.reported[0].primary for one in trials], trials[0].reported[0].outcome.chance
    low, high, _ = measured["metric"]
    means = [truth["metric"], truth.get("selection score"), estimates, high - low]
    row(
        [
            *vars(scenario).values(),
            *("" if values is None else f"{np.mean(values):.3f}" for values in means),
            *(f"{coverage(*measured[name]):.1%}" if name in measured else "" for name in INTERVALS),
            f"{(low > chance).mean():.1%}",
            f"{(measured['lead'][0] > 0).mean():.1%}" if "lead" in measured else "",
            *(f"{np.nanmedian(truth[name]):.2f}" if name in truth else "" for name in ("slope", "in the large")),
        ]
    )


def compare_constants(by_scenario: list[list[Trial]]) -> None:
    """OVERLAP keeps intervals from lying above the truth, and LUCK keeps them from lying below it."""
    resampled = [trials for trials in by_scenario if trials[0].shape]
    row(["OVERLAP", "LUCK", "Mean width", "Most often too high", *(f"Least coverage: {name}" for name in INTERVALS)])
    for overlap, luck in [(1.5, 30), (1.75, 20), (1.75, 30)]:
        measured = [measure(trials, overlap, luck) for trials in resampled]
        low, high, truth = np.stack([one["metric"] for one in measured], axis=1)
        least = (f"{min(coverage(*one[name]) for one in measured if name in one):.1%}" for name in INTERVALS)
        row([overlap, luck, f"{(high - low).mean():.3f}", f"{(low > truth).mean(axis=1).max():.1%}", *least])


def check_permutations(seeds: range) -> None:
    row(["Outcome", "Covariates", "p <= 0.05", "Mean p (0.525 is uniform)", "Chi-squared p against uniform"])
    for number, (outcome, options) in enumerate((outcome, options) for outcome in OUTCOMES for options in ({}, AGED)):
        p_values = np.array(
            [p_value(Scenario(outcome, 60, 0, options=options), 10**6 * number + seed) for seed in seeds]
        )
        uniform = chisquare(np.histogram(p_values, np.linspace(0.01, 1.01, 11))[0]).pvalue
        row([outcome, bool(options), f"{(p_values <= 0.05).mean():.1%}", f"{p_values.mean():.2f}", f"{uniform:.2f}"])


def main(n_studies: int = 200, first_seed: int = 0) -> None:
    seeds, by_scenario = range(first_seed, first_seed + n_studies), []
    figures = ["Truth", "Selection score", "Estimate", "Width", *(f"Covers: {name}" for name in INTERVALS)]
    row([*vars(SCENARIOS[0]), *figures, "Beats chance", "Beats the rival", "Median slope", "Median in the large"])
    for number, scenario in enumerate(SCENARIOS):
        by_scenario.append([trial(scenario, 10**6 * number + seed) for seed in seeds])
        describe(scenario, by_scenario[-1])
    compare_constants(by_scenario)
    check_permutations(seeds)


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*map(int, sys.argv[1:]))
