"""Whether the search's estimate, interval and p-value can be believed, on simulations with a known answer."""

import sys
from dataclasses import replace

import numpy as np
from joblib import Parallel, delayed
from scipy.stats import kstest

import panelsift
from panelsift.prediction import model_inputs
from panelsift.simulation import simulate_study
from panelsift.stats.roc import auc

SEARCH = {"kind": "panel_search", "label": {"column": "diagnosis", "positive": "cancer"}}
POPULATION = 4000
# Development samples, features, and the planted markers' effect.
SCENARIOS = [(60, 2000, 0), (40, 200, 1.0), (80, 500, 0.6), (80, 500, 1.0), (80, 200, 1.6), (200, 300, 0.5)]


def estimate_and_truth(n_samples: int, n_features: int, effect: float, n_test: int, seed: int) -> list[float]:
    """The truth is the reported panel's AUC on thousands of further samples."""
    cohorts = {"A": n_samples, "B": n_test, "population": POPULATION}
    everyone = simulate_study(cohorts, n_features=n_features, effect=effect, seed=seed)
    split = {"column": "study", "train": ["A"], "test": ["B"] if n_test else []}
    known = slice(-POPULATION)
    columns = {name: column[known] for name, column in everyone.annotations.items()}
    dataset = replace(everyone, values=everyone.values[known], samples=everyone.samples[known], annotations=columns)
    experiment = panelsift.run(SEARCH | {"split": split}, dataset)
    model, result = experiment.lock(), experiment.result
    scores = model.classify(model_inputs(model, everyone)[-POPULATION:])[0][:, 1]
    truth = auc(scores, np.array(everyone.annotations["diagnosis"][-POPULATION:]) == "cancer")
    return [truth, result.best[0].score, result.estimate.auc, *result.estimate.ci]


def noise_p_value(seed: int) -> float:
    noise = simulate_study({"A": 60}, n_features=500, effect=0, seed=seed)
    shared = np.random.default_rng(seed).lognormal(sigma=0.3, size=(60, 1))  # real features are correlated
    search = panelsift.run(SEARCH | {"candidates": {"count": 20}}, replace(noise, values=noise.values * shared))
    return panelsift.run({"kind": "permutation_test", "permutations": 99}, experiment=search).result.tests[0].p_value


def main(n_datasets: int = 100) -> None:
    parallel = Parallel(n_jobs=-1)
    print("| Samples | Features | Effect | Method | True AUC | Selection score | Estimate | Interval width | Covers |")
    for scenario, n_test in [*((scenario, 0) for scenario in SCENARIOS), (SCENARIOS[3], 60)]:
        runs = parallel(delayed(estimate_and_truth)(*scenario, n_test, seed) for seed in range(n_datasets))
        truth, score, estimate, low, high = np.array(runs).T
        figures = [f"{column.mean():.3f}" for column in (truth, score, estimate, high - low)]
        covered = f"{((low <= truth) & (truth <= high)).mean():.0%}"
        print(
            "", *scenario, f"test set of {n_test}" if n_test else "nested", *figures, covered, "", sep=" | ", flush=True
        )
    p_values = np.array(parallel(delayed(noise_p_value)(seed) for seed in range(2 * n_datasets)))
    print(
        f"Permutation tests of {len(p_values)} noise datasets: {(p_values <= 0.05).mean():.1%} at p <= 0.05, "
        f"mean p {p_values.mean():.2f}, Kolmogorov-Smirnov p against uniform {kstest(p_values, 'uniform').pvalue:.2f}"
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
