"""The quality study: how each recipe's panel of five does on samples that it has never seen.

Each draw takes development samples from a public dataset, half to train and half to validate, and judges every recipe
on the rest. The default recipe was chosen on other draws of the same datasets.
"""

import argparse

import numpy as np
from joblib import Parallel, delayed
from sklearn.linear_model import LogisticRegression
from sklearn.svm import l1_min_c

import panelsift
from benchmarks.quality_tasks import FURTHER, MICE, STUDY, Task, load
from panelsift.base.randomness import stream
from panelsift.data.dataset import Dataset
from panelsift.preprocessing import Preprocessing
from panelsift.stats.roc import auc
from panelsift.study.resampling.dealing import stratified_parts


def logistic_lasso(x: np.ndarray, y: np.ndarray, unseen: np.ndarray) -> np.ndarray:
    """Bisect the penalty of an L1 logistic regression until five features are in, then refit them."""
    low = l1_min_c(x, y, loss="log")
    high = 30 * low
    for _ in range(9):
        middle = np.sqrt(low * high)
        weights = LogisticRegression(l1_ratio=1, C=middle, solver="liblinear", random_state=0).fit(x, y).coef_[0]
        if (count := np.count_nonzero(weights)) == 5:
            break
        low, high = (middle, high) if count < 5 else (low, middle)
    panel = np.argsort(-np.abs(weights))[: min(count, 5)]
    return LogisticRegression().fit(x[:, panel], y).decision_function(unseen[:, panel])


def one_draw(task: Task, draw: int, with_paper: bool, auto: bool) -> dict[str, float]:
    study = load(task)
    half = task.n_development / (study.subjects.max() + 1 if task.file == MICE else len(study)) / 2
    parts = stratified_parts(study.strata, study.subjects, [half, half], stream(draw, "quality study"))
    columns = {"truth": study.column("truth"), "person": study.column("person"), "part": parts.astype(str).tolist()}
    dataset = Dataset(study.values, study.samples, study.features, columns)
    search = {
        "kind": "panel_search",
        "label": {"column": "truth", "positive": "yes"},
        "subject": "person",
        "split": {"column": "part", "train": ["1"], "validation": ["2"], "test": ["0"]},
        "preprocessing": {} if auto else {"transform": task.transform, "impute": "median"},
        "report_top": 1,
    }
    default = panelsift.run(search, dataset)
    baselines = default.result.baselines
    aucs = {"Default": default.result.estimate.auc, "Lasso": baselines.lasso.auc}
    steps, measured = study.fit_preprocessing(Preprocessing(**dict(default.spec.preprocessing)), np.flatnonzero(parts))
    scores = logistic_lasso(steps.standardize(measured), study.strata[parts > 0], steps.apply(study.values[parts == 0]))
    aucs["Logistic lasso"] = auc(scores, study.strata[parts == 0] == 1)
    aucs["Top five by F"] = baselines.top_ranked.auc
    aucs["Default without ranks"] = panelsift.run(search | {"scale": "standard"}, dataset).result.estimate.auc
    if with_paper:
        paper = panelsift.run(search | {"classifier": {"name": "neural_net"}, "rank_by": "validation_auc"}, dataset)
        aucs["Paper"], aucs["Paper's own score"] = paper.result.estimate.auc, paper.result.best[0].score
    return aucs | {"All features": baselines.all_features.auc}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=60)
    parser.add_argument("--further", action="store_true", help="six further tasks, in place of the study's")
    parser.add_argument("--paper", action="store_true", help="add the paper's recipe, which takes most of the time")
    parser.add_argument("--auto", action="store_true", help="default preprocessing, in place of logs and medians")
    options = parser.parse_args()
    tables = []
    for name, task in (FURTHER if options.further else STUDY).items():
        jobs = (delayed(one_draw)(task, draw, options.paper, options.auto) for draw in range(options.draws))
        draws = Parallel(n_jobs=-1)(jobs)
        if not tables:
            print("| Task", *draws[0], "", sep=" | ")
        tables.append(np.array([list(aucs.values()) for aucs in draws]))
        print(f"| {name}", *(f"{value:.3f}" for value in tables[-1].mean(axis=0)), "", sep=" | ", flush=True)
    aucs = np.array(tables)
    leads = aucs[:, :, :1] - aucs
    errors = np.sqrt(leads.var(axis=1, ddof=1).sum(axis=0) / options.draws) / len(aucs)
    print("| Mean", *(f"{value:.3f}" for value in aucs.mean(axis=(0, 1))), "", sep=" | ")
    cells = (f"{lead:+.4f} ({error:.4f})" for lead, error in zip(leads.mean(axis=(0, 1)), errors, strict=True))
    print("| Default's lead (standard error)", *cells, "", sep=" | ")


if __name__ == "__main__":
    main()
