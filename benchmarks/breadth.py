"""Searches of many shapes, and the work around them, each beside the obvious scikit-learn or pandas script."""

import io
import os
import subprocess
import tempfile
import warnings
from dataclasses import replace
from functools import partial
from itertools import combinations, islice
from math import comb
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from threadpoolctl import threadpool_limits

import panelsift
from benchmarks.harness import CORES, experiment_seconds, seconds, service, show_ratio
from panelsift.audit import audit_dataset
from panelsift.audit.merge import merge_datasets
from panelsift.prediction import predict_dataset
from panelsift.simulation import simulate_study
from panelsift_client import Client
from tests.harness.stack import PANELSIFT

LABEL = {"column": "diagnosis", "positive": "cancer"}
NETWORK, LOGISTIC = {"classifier": {"name": "neural_net"}}, {"classifier": {"name": "logistic"}}
# Samples, features, candidates, panel size, and the rest of the spec. All get a nested estimate.
SHAPES = [
    (30, 50, 8, 2, {}),
    (300, 2000, 24, 8, {}),
    (3000, 500, 32, 4, {}),
    (100, 20_000, 32, 3, {}),
    (300, 2000, 20, 4, {"preprocessing": {"normalize": "quantile"}}),
    (300, 500, 20, 4, {"subject": "person"}),
    (320, 500, 20, 4, {"label": {"column": "eight"}}),
    (30, 50, 20, 2, NETWORK),
    (300, 500, 14, 8, NETWORK),
    (3000, 50, 12, 3, NETWORK),
    (100, 500, 10, 3, LOGISTIC),
]
PEERS = {
    "lda": LinearDiscriminantAnalysis(),
    "logistic": LogisticRegression(),
    "neural_net": MLPClassifier((3,), max_iter=100),
}


def study(n_samples: int, n_features: int) -> panelsift.Dataset:
    dataset = simulate_study({"A": n_samples}, n_features=n_features)
    columns = {"eight": [f"class{row % 8}" for row in range(n_samples)]}
    columns["person"] = [f"P{row // 4}{row % 2}" for row in range(n_samples)]
    return replace(dataset, annotations=dataset.annotations | columns)


def as_frame(dataset: panelsift.Dataset) -> pd.DataFrame:
    return pd.DataFrame(dataset.values, dataset.samples, dataset.features)


def script_seconds(dataset: panelsift.Dataset, spec: dict) -> float:
    """One search with no nested estimate and no baselines, extrapolated from 5 panels, as if it used every core."""
    y, count, size = dataset.column(spec["label"]["column"]), spec["candidates"]["count"], spec["panel_size"]
    screen = make_pipeline(FunctionTransformer(np.log2), StandardScaler(), SelectKBest(k=count))
    x = screen.fit_transform(dataset.values, y)
    peer = PEERS[spec.get("classifier", {"name": "lda"})["name"]]
    if isinstance(peer, MLPClassifier):
        peer.set_params(batch_size=len(x) * 3 // 4)
    panels = list(islice(combinations(range(count), size), 5))
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        looping = seconds(lambda: [cross_val_score(peer, x[:, panel], y, scoring="roc_auc_ovr") for panel in panels])
    return seconds(lambda: screen.fit(dataset.values, y)) + looping * comb(count, size) / len(panels) / CORES


def searches(stack) -> None:
    for n_samples, n_features, count, size, rest in SHAPES:
        dataset = study(n_samples, n_features)
        if "subject" not in rest:
            del dataset.annotations["person"]
        spec = {"kind": "panel_search", "label": LABEL, "candidates": {"count": count}, "panel_size": size, **rest}
        posted = spec | {"dataset_id": stack.upload(dataset)}
        ours, _ = experiment_seconds(stack, posted, repeats=1)
        promised = stack.http.post("/v1/experiments?dry_run=true", json=posted).json()["estimated_seconds"]
        name = f"{size} of {count}, {n_samples} x {n_features} {rest or ''}"
        show_ratio(f"{name} (estimated {promised:.2g} s)", ours, "scikit-learn", script_seconds(dataset, spec))


def audit_script(frame: pd.DataFrame, labels: list, sites: list) -> None:
    logs = np.log2(frame)
    np.corrcoef((logs - logs.mean()) / logs.std())
    f_classif(logs, labels)
    chi2_contingency(pd.crosstab(np.array(labels), np.array(sites)))
    logs.groupby(np.array(sites)).median()
    frame.isna().groupby(np.array(labels)).mean()


def data_handling(stack, folder: Path, n_samples: int, n_features: int) -> None:
    dataset = simulate_study({"A": n_samples // 2, "B": n_samples // 2}, n_features=n_features)
    other = simulate_study({"C": n_samples}, n_features=n_features - 10, seed=1)
    frame, other_frame, labels = as_frame(dataset), as_frame(other), dataset.annotations["diagnosis"]
    spec = {"kind": "panel_search", "label": LABEL, "candidates": {"count": 8}}
    model = panelsift.run(spec, dataset).lock()
    pipeline = make_pipeline(FunctionTransformer(np.log2), StandardScaler(), LinearDiscriminantAnalysis())
    pipeline.fit(frame[model.features], labels)
    client, first, second = Client(stack.url, stack.key), stack.upload(dataset), stack.upload(other)
    stack.result(experiment := stack.submit(spec | {"dataset_id": first}))
    locked = client.lock(experiment)["id"]
    frame.assign(**dataset.annotations).to_csv(table := folder / "study.csv", index_label="sample")
    work = {
        "Read": (partial(panelsift.read, table), partial(client.upload, table), partial(pd.read_csv, table)),
        "Merge": (
            lambda: merge_datasets({"one": dataset, "two": other}),
            lambda: client.merge({"one": first, "two": second}),
            lambda: pd.concat({"one": frame, "two": other_frame}, join="inner"),
        ),
        "Audit": (
            lambda: audit_dataset(dataset, "diagnosis"),
            lambda: stack.http.get(f"/v1/datasets/{first}/audit?label=diagnosis").raise_for_status(),
            partial(audit_script, frame, labels, dataset.annotations["study"]),
        ),
        "Predict": (
            lambda: predict_dataset(model, dataset),
            lambda: client.predict_dataset(locked, first),
            lambda: pd.DataFrame(pipeline.predict_proba(frame[model.features]), frame.index).to_dict("index"),
        ),
        "Export": (None, lambda: client.download(f"/v1/datasets/{first}/matrix", io.BytesIO()), frame.to_csv),
    }
    for name, (library, http, script) in work.items():
        times = [f"{seconds(action, 3) * 1000:.1f} ms" if action else "-" for action in (library, http, script)]
        print("{}, {} x {}: library {}; HTTP {}; script {}".format(name, n_samples, n_features, *times), flush=True)
    frame.to_parquet(one := folder / "one.parquet")
    other_frame.to_parquet(two := folder / "two.parquet")

    def merge_files() -> None:
        merged = pd.concat({"one": pd.read_parquet(one), "two": pd.read_parquet(two)}, join="inner")
        merged.to_parquet(folder / "merged.parquet")

    print(f"  A script that merges stored Parquet files into another: {seconds(merge_files, 3) * 1000:.1f} ms")


def command_line(stack) -> None:
    with tempfile.TemporaryDirectory() as folder:
        dataset = simulate_study()
        as_frame(dataset).assign(**dataset.annotations).to_csv(Path(folder, "study.csv"), index_label="sample")
        command = [PANELSIFT, "run", "study.csv", "--label", "diagnosis", "--positive", "cancer"]
        remote = {"PANELSIFT_URL": stack.url, "PANELSIFT_API_KEY": stack.key}
        for name, settings in (("a running service", remote), ("its own service", {"PANELSIFT_DATA_DIR": folder})):
            run = partial(
                subprocess.run, command, cwd=folder, env=os.environ | settings, capture_output=True, check=True
            )
            print(
                f"`panelsift run`, 5 of 32 with upload, nested estimate and report, on {name}: {seconds(run, 3):.2f} s"
            )


def main() -> None:
    with service() as stack, tempfile.TemporaryDirectory() as folder:
        searches(stack)
        for shape in ((100, 500), (1000, 5000)):
            data_handling(stack, Path(folder), *shape)
        command_line(stack)


if __name__ == "__main__":
    main()
