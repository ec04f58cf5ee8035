"""The quality study: how each recipe's panel of five does on samples that it has never seen.

Each draw takes development samples from a public table, and judges every recipe on the rest. The product reads the
file and preprocesses it by its defaults. The peers are told whether it holds logarithms.
"""

import argparse
from collections import defaultdict

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from benchmarks.peers import panels
from benchmarks.quality_tasks import Task, load, task_names
from panelsift.base.randomness import stream
from panelsift.experiments.engine import parse_spec
from panelsift.experiments.search.cohorts import select_cohorts
from panelsift.experiments.search.job import Job
from panelsift.experiments.search.resolve import resolve_spec
from panelsift.models.recipe import Fold
from panelsift.selection.exhaustive.recipes import search_of
from panelsift.study.resampling.dealing import stratified_parts
from panelsift.study.study import Study


def job_of(task: Task, **options: object) -> Job:
    spec = parse_spec({"kind": "panel_search", "dataset_id": "local", **task.design, **options})
    cohorts = select_cohorts(spec, task.dataset)
    return Job.of(resolve_spec(spec, cohorts)[0], cohorts)


def product_scores(job: Job, known: np.ndarray, *, with_lasso: bool) -> list[np.ndarray]:
    """What one outer fold of a search does: the winner's scores, and perhaps those of the result's lasso baseline."""
    training = job.preprocessor.training_set(np.flatnonzero(known))
    fold = Fold(training, np.flatnonzero(~known), job.cohorts.everyone.outcome)
    search = search_of(fold, job.query)
    winner = search.panels(5, search.best(5, 0, search.count(5), 1).number)[0]
    fits = [search.fit(winner, for_calls=False), *(job.baselines["lasso"].fit(fold) if with_lasso else ())]
    return [fit.predict(fold.held_out).values[:, -1] for fit in fits]


def logarithms(task: Task, study: Study) -> np.ndarray:
    """Where zeros are common they take the feature's minimum, which serves the peers better than its median."""
    values = task.dataset.values[np.ix_(study.rows, [task.dataset.feature_index[name] for name in study.features])]
    if task.is_logged:
        return values
    logs = np.log2(np.where(values > 0, values, np.nan))
    return np.where(np.isnan(logs), np.fmin.reduce(logs, axis=0), logs) if (values <= 0).mean() > 0.05 else logs


def peer_scores(study: Study, logs: np.ndarray, known: np.ndarray) -> dict[str, np.ndarray]:
    (x, unseen), outcome = panels.prepared(logs, known), study.outcome.take(known)
    if outcome.type == "survival":
        return panels.for_survival(x, np.rec.fromarrays([outcome.event, outcome.time]), unseen)
    if outcome.type == "continuous":
        return panels.for_number(x, outcome.values, unseen)
    return panels.for_classes(x, outcome.strata, unseen)


def measure(name: str, n_draws: int) -> tuple[bool, dict[str, float]]:
    """Whether the task was set aside, and each recipe's mean AUC, C-index or R squared."""
    task = load(name)
    default, release = job_of(task), job_of(task, rank_by="separation") if "label" in task.design else None
    study, metrics = default.cohorts.everyone, defaultdict(list)
    logs, share = logarithms(task, study), min(2 / 3, task.n_development / len(study))
    with threadpool_limits(1):
        for draw in range(n_draws):
            known = stratified_parts(study.strata, study.subjects, [share], stream(draw, "quality study")) > 0
            ours, our_lasso = product_scores(default, known, with_lasso=True)
            scores = {"Default": ours, **peer_scores(study, logs, known), "Our lasso": our_lasso}
            if release:
                [scores["Separation"]] = product_scores(release, known, with_lasso=False)
            for recipe, values in scores.items():
                one_group = np.zeros(len(values), dtype=np.int64)
                metrics[recipe].append(study.outcome.take(~known).assess(values[:, None], one_group)[0][0])
    return task.is_set_aside, {recipe: float(np.mean(values)) for recipe, values in metrics.items()}


def show(names: list[str], n_draws: int) -> None:
    rows, aside = [], []
    results = Parallel(n_jobs=-1, return_as="generator")(delayed(measure)(name, n_draws) for name in names)
    for name, (is_set_aside, means) in zip(names, results, strict=True):
        if not rows:
            print("\n| Task | Set aside", *means, "Lead over the lasso |", sep=" | ")
        rows.append(list(means.values()))
        aside.append(is_set_aside)
        cells = [f"{value:.3f}" for value in rows[-1]]
        print(f"| {name}", "yes" * is_set_aside, *cells, f"{rows[-1][0] - rows[-1][1]:+.4f} |", sep=" | ", flush=True)
    leads, is_tcga = np.array(rows)[:, :1] - np.array(rows)[:, 1:], np.array(["tcga" in name for name in names])
    groups = {
        "All": is_tcga | True,
        "Tuned": ~np.array(aside),
        "Set aside": aside,
        "TCGA": is_tcga,
        "Not TCGA": ~is_tcga,
    }
    print("\n| The default's lead (standard error over tasks) | Tasks", *list(means)[1:], "Worst |", sep=" | ")
    for group, members in groups.items():
        if len(own := leads[members]) > 1:
            cells = [f"{column.mean():+.4f} ({column.std(ddof=1) / len(own) ** 0.5:.4f})" for column in own.T]
            print(f"| {group}", len(own), *cells, f"{own[:, 0].min():+.4f} |", sep=" | ", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=100)
    parser.add_argument("--prognostic", action="store_true", help="survival and numbers, in place of two classes")
    options = parser.parse_args()
    for outcome in ("survival", "continuous") if options.prognostic else ("binary",):
        show(task_names(outcome), options.draws)


if __name__ == "__main__":
    main()
