"""Every command that the manual shows, run as it is written."""

import csv
import json
import re
import shutil
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from panelsift.simulation import simulate_study
from panelsift_cli.flags import FLAGS
from tests.service.helpers import as_csv, documented_code, run_documented_shell, study, study_rows


def rows_of(path):
    with path.open(newline="") as lines:
        return list(csv.DictReader(lines))


def write_files(folder):
    generator, everyone = (
        np.random.default_rng(3),
        simulate_study({"A": 40, "B": 30, "C": 20, "D": 40}, n_features=30, effect=1.2, seed=7),
    )
    marker = np.log(study().values[:, study().features.index("MARKER1")])
    severity = (marker - marker.mean()) / marker.std() + generator.normal(0, 0.5, len(marker))
    columns = {
        "sample": study().samples,
        "age": generator.integers(40, 80, len(marker)),
        "sex": generator.choice(["f", "m"], len(marker)),
        "months": np.ceil(generator.exponential(30 * np.exp(-severity))),
        "status": generator.choice(["dead", "alive"], len(marker), p=[0.7, 0.3]),
        "severity": severity.round(2),
    }
    described = zip(everyone.samples, *everyone.annotations.values(), *everyone.values.T.tolist(), strict=True)
    tables = {
        "patients.csv": [list(columns), *zip(*columns.values(), strict=True)],
        "a.csv": study_rows("A"),
        "b.csv": study_rows("B"),
        "new.csv": [
            ["sample", *everyone.annotations, *everyone.features],
            *(row for row in described if row[2] == "D"),
        ],
        "assayable.txt": [[name] for name in study().features[:20]],
    }
    for name, rows in tables.items():
        (folder / name).write_bytes(as_csv(rows))


def test_the_examples_of_the_command(project, tmp_path):
    write_files(tmp_path)
    printed = run_documented_shell("reference/cli.md", tmp_path, project.environment)
    experiments = list(project.client.experiments())
    specs = {one["name"]: one["spec"] for one in experiments}
    results = {one["name"] or one["id"]: project.client.result(one["id"]) for one in experiments}
    assert len(results) == 10 and all(f"\n{result['headline']}\n" in printed for result in results.values())

    assert (specs["first"]["panel_size"], specs["first"]["split"]["test"]) == ([2, 3], ["B"])
    assert len(rows_of(tmp_path / "panels.csv")) == 66 + 220 and f"Report: {tmp_path / 'first.html'}" in printed
    clinical = specs["clinical"]
    assert (clinical["covariates"], clinical["nested"]["by"], clinical["prevalence"]) == (["age", "sex"], "study", 0.05)
    assert (
        clinical["threshold"] == {"rule": "sensitivity", "target": 0.9} and len(clinical["candidates"]["among"]) == 20
    )
    words, alone = " ".join(printed.split()), results["clinical"]["baselines"]["covariates_only"]
    assert f"covariates alone {alone['auc']:.3f} {alone['lead']:.3f} ({alone['lead_ci'][0]:.3f} to " in words
    assert f"sex: f {results['clinical']['subgroups'][0]['n']} " in words
    assert f"all 90 {results['prognosis']['estimate']['c_index']:.3f} (" in words and "C-index (95% CI)" in words
    assert f"all 90 {results['severity']['estimate']['r2']:.3f} (" in words and "mean absolute error" in words
    assert f"before the update 40 {results['refitted']['before']['auc']:.3f}" in words

    scores = rows_of(tmp_path / "scores.csv")
    of_site = [row for row in scores if row["sample"] in {one[0] for one in study_rows("A")}]
    auc = roc_auc_score([row["outcome"] == "cancer" for row in of_site], [float(row["score"]) for row in of_site])
    assert f"A 40 {auc:.3f} (" in words

    updated, covariates_alone, first = project.client.models()
    assert updated["parent_model_id"] == first["id"] and covariates_alone["name"] == "age-and-sex"
    assert not any(name.startswith("MARKER") for name in covariates_alone["features"])
    assert all(name in (tmp_path / "assay.html").read_text() for name in first["features"])
    assert [row["id"] for row in rows_of(tmp_path / "predictions.csv")] == study().samples
    assert json.loads((tmp_path / "model.json").read_text())["format"] == "panelsift-model"
    # The study alone and with its sheet, the two cohorts and their merge, and the new samples.
    assert project.get("/v1/datasets")["total"] == 6


def test_the_manual_has_every_flag():
    shown = set(re.findall(r"--[a-z-]+", (Path(__file__).parents[2] / "docs/reference/cli.md").read_text()))
    assert [name for name, flag in FLAGS.items() if name not in shown and not flag.field.startswith("options.")] == []


def test_the_tutorial_prints_what_it_says(project, reference_data, tmp_path):
    shutil.copy(reference_data / "alzheimer-csf/Alzheimer.xlsx", tmp_path)
    printed = run_documented_shell("guide/tutorial.md", tmp_path, project.environment)
    words, quoted = " ".join(printed.split()), documented_code("guide/tutorial.md", "text").splitlines()
    assert [line for line in quoted if " ".join(line.split()) not in words] == [], printed
    for said in ("Warning: The threshold failed", "match no feature: 'Q92686'", "(p = 0.0050)"):
        assert said in words
    assert len(rows_of(tmp_path / "scores.csv")) == 197 and len(rows_of(tmp_path / "predictions.csv")) == 210
    [model] = project.client.models()
    assert all(name in (tmp_path / "assay.html").read_text() for name in model["features"] if name[0] != "_")
    assert project.get("/v1/datasets")["total"] == 1
