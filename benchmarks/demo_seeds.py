"""The demo's searches on other seeds of its simulation: mean test AUCs, with their standard errors."""

import argparse

import numpy as np
from joblib import Parallel, delayed

import panelsift
from panelsift.simulation import demo_study, planted_markers
from panelsift_cli.demo import NETWORK, SEARCH


def one_seed(seed: int, with_network: bool) -> dict[str, float]:
    result = panelsift.run(SEARCH, study := demo_study(seed)).result
    figures = {"Default": result.estimate.auc} | {name: one.auc for name, one in result.baselines if one}
    if with_network:
        figures["Network"] = panelsift.run(SEARCH | NETWORK, study).result.estimate.auc
    return figures | {"Planted markers in the panel": len({*result.best[0].features} & {*planted_markers()})}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--network", action="store_true", help="add the network search, which takes most of the time")
    options = parser.parse_args()
    rows = Parallel(n_jobs=-1)(delayed(one_seed)(seed, options.network) for seed in range(options.seeds))
    for name in rows[0]:
        values = np.array([row[name] for row in rows])
        print(f"{name}: {values.mean():.3f} ({values.std(ddof=1) / len(rows) ** 0.5:.3f}); the demo's {values[0]:.3f}")


if __name__ == "__main__":
    main()
