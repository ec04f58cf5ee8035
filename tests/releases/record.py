"""Writes this release's sample database, and what the API says of it: `python -m tests.releases.record`.

Run it once, when releasing. The files of earlier releases never change.
"""

import json
import lzma
import sqlite3
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import numpy as np

from panelsift.simulation import simulate_study
from panelsift_client import Client
from panelsift_store import blobs, claims
from panelsift_worker.spool import Spool
from panelsift_worker.steps import open_job
from tests.harness.stack import running_stack
from tests.search.studies import annotated
from tests.service.helpers import GMT, LABEL, SEARCH, specimen, study

CLASSIFIERS = ["lda", "qda", "kernel", "knn", "linear_svm", "neural_net", "logistic"]


def followed_up():
    """Other people, with a time to an event and a number that both follow the markers."""
    dataset, rng = simulate_study({"A": 60, "B": 30, "C": 20}, n_features=30, seed=9), np.random.default_rng(9)
    risk = np.log2(dataset.values[:, 0] / dataset.values[:, 1])
    months, end = rng.exponential(30 * np.exp(risk.mean() - risk)), rng.uniform(20, 90, len(risk))
    columns = {
        "months": np.minimum(months, end).round(1),
        "status": np.where(months <= end, "dead", "alive"),
        "grade": (risk + rng.normal(size=len(risk))).round(2),
        "sex": rng.choice(["f", "m"], len(risk)),
    }
    return annotated(dataset, **columns)


def fill(stack, client):
    """One finished experiment of each kind and outcome, and a model of each classifier. Gives the paths to record."""
    dataset = stack.upload(study())
    gene_sets = stack.http.post("/v1/gene-sets", files={"file": ("sets.gmt", GMT)}).json()["id"]
    common = {"dataset_id": dataset, "label": LABEL}
    resampled = common | {"resampling": {"repeats": 3}}
    paths = [f"datasets/{dataset}{rest}" for rest in ("", "/samples", "/features")] + [f"gene-sets/{gene_sets}"]

    def finish(spec, *tables):
        stack.result(experiment := stack.submit(spec))
        paths.extend(f"experiments/{experiment}{rest}" for rest in ("", "/result", *tables))
        return experiment

    search = finish(SEARCH | common, "/panels", "/scores")
    classifiers = [*({"name": name} for name in CLASSIFIERS), {"name": "random_forest", "trees": 3}]
    grid = finish(
        resampled | {"kind": "cross_validation", "classifiers": classifiers, "feature_counts": [2]}, "/splits"
    )
    cascade = finish(
        resampled | {"kind": "cascade", "stages": [{"between": [["cancer"], ["healthy"]], "n_features": 2}]}
    )
    finish({"kind": "permutation_test", "experiment_id": search, "permutations": 19})
    finish(common | {"kind": "differential"}, "/features")
    finish({"kind": "enrichment", "experiment_id": search, "gene_sets_id": gene_sets})
    models = [client.lock(search, rank=1), client.lock(cascade)]
    models += [client.lock(grid, cell=cell) for cell in range(len(classifiers))]
    finish(common | {"kind": "model_evaluation", "model_id": models[0]["id"], "where": {"study": ["B"]}})
    new_cohort = {"dataset_id": stack.upload(simulate_study({"D": 60}, n_features=30, effect=1.2, seed=5))}
    update = {"kind": "model_update", "model_id": models[0]["id"], "update": "threshold"}
    models.append(client.lock(finish(common | new_cohort | update)))
    prognostic = {"dataset_id": stack.upload(followed_up()), "label": None, "candidates": {"count": 6}}
    for outcome in (
        {"type": "survival", "time": "months", "event": "status"},
        {"type": "continuous", "column": "grade"},
    ):
        asked = SEARCH | prognostic | {"outcome": outcome, "covariates": ["sex"], "subgroups": ["sex"]}
        models.append(client.lock(finish(asked, "/panels", "/scores")))
    paths += [f"models/{model['id']}{rest}" for model in models for rest in ("", "/export")]
    return paths, {model["id"]: client.predict(model["id"], {"S1": specimen() | {"sex": "f"}}) for model in models}


def half_run(stack, spec, folder):
    """Submit to a service without workers, and compute the first shard alone."""
    store, experiment = stack.store(), stack.submit(spec)
    [job] = claims.waiting_jobs(store)
    assert job.n_shards > 1
    claim = claims.claim_shard(store, job, "recorder")
    output = open_job(store, Spool(store, folder), job).run(claim.number)
    claims.finish_shard(store, claim, blobs.stage_arrays(store.database, output), seconds=0.1)
    return experiment


def main():
    target = Path(__file__).parent / version("panelsift")
    target.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with running_stack("embedded", data_dir=folder / "data") as stack:
            paths, predictions = fill(stack, Client(stack.url, stack.key))
            answers = {path: stack.http.get(f"/v1/{path}").raise_for_status().json() for path in paths}
        with running_stack("embedded", slots=0, data_dir=folder / "data") as stack:
            dataset = paths[0].removeprefix("datasets/")
            spec = SEARCH | {"dataset_id": dataset, "split": None, "nested": {"repeats": 3}}
            spec |= {"candidates": {"count": 20}, "classifier": {"name": "neural_net"}}  # so that it has several shards
            unfinished = half_run(stack, spec, folder)
        with closing(sqlite3.connect(folder / "data/panelsift.db")) as database:
            database.execute("DELETE FROM slots")  # they name the recording host
            database.commit()
            database.execute("VACUUM INTO ?", [str(folder / "copy.db")])
        (target / "panelsift.db.xz").write_bytes(lzma.compress((folder / "copy.db").read_bytes()))
    expected = {"answers": answers, "predictions": predictions, "unfinished": unfinished}
    (target / "expected.json.xz").write_bytes(lzma.compress(json.dumps(expected).encode()))


if __name__ == "__main__":
    main()
