"""The sheet's formulas are calculated by Gnumeric, and must give what the model gives."""

import base64
import csv
import io
import json
import lzma
import re
import subprocess
from dataclasses import replace
from functools import cache
from pathlib import Path

import lxml.html
import numpy as np
import openpyxl
import pytest

import panelsift
from panelsift.prediction import Sample, predict_samples
from panelsift.reports import render_assay_sheet
from tests.reports.experiments import CLINICAL, LABEL, MARKUP, NUMBER, SURVIVAL, clinical_study

SEARCH = {"kind": "panel_search", "panel_size": 3, "candidates": {"count": 5}, "nested": {"repeats": 1}}
GRID = {"kind": "cross_validation", "label": LABEL, "feature_counts": [3], "resampling": {"repeats": 2}}
SPECS = {
    "classes": SEARCH | {"label": LABEL, "covariates": CLINICAL},
    "three classes": SEARCH | {"label": {"column": "stage"}},
    "survival": SEARCH | {"outcome": SURVIVAL, "covariates": ["age"]},
    "number": SEARCH | {"outcome": NUMBER, "preprocessing": {"transform": "log1p"}},
    "ranks": SEARCH | {"label": LABEL, "rank_by": "separation", "required_features": ["age"]},
    "no logarithm": GRID | {"classifiers": [{"name": "linear_svm"}], "preprocessing": {"transform": "none"}},
}


@cache
def locked(name):
    if name in SPECS:
        return panelsift.run(SPECS[name], clinical_study()).lock()
    parent = name.removeprefix("recalibrated ")
    question = {key: value for key, value in SPECS[parent].items() if key in ("label", "outcome")}
    spec = {"kind": "model_update", "update": "calibration", "resampling": {"folds": 2, "repeats": 1}} | question
    return panelsift.run(spec, clinical_study(seed=5), model=locked(parent)).lock()


def table(sheet, title):
    [block] = lxml.html.fromstring(sheet).xpath("//div[h3[contains(., $title)]]", title=title)
    return [[(cell.text or "").strip() for cell in row] for row in block.xpath(".//tbody/tr")]


def downloaded(sheet):
    return openpyxl.load_workbook(io.BytesIO(base64.b64decode(re.search('sheet;base64,([^"]*)', sheet)[1])))


def calculated(book, values, folder):
    for row, value in enumerate(values, start=2):
        book.active.cell(row, 2).value = value
    book.save(folder / "in.xlsx")
    subprocess.run(["ssconvert", "--recalc", "in.xlsx", "out.csv"], cwd=folder, check=True, capture_output=True)
    with (folder / "out.csv").open(encoding="utf-8") as file:
        return {name: value for name, value, *_ in csv.reader(file)}


def assert_reproduces(model, specimens, folder):
    sheet = render_assay_sheet(model)
    book = downloaded(sheet)
    shown = [row for row in table(sheet, "For a spreadsheet") if row[1]]
    assert shown == [list(row[:2]) for row in book.active.values][1 + len(model.input_features) :]
    for values in specimens:
        [expected] = predict_samples(
            model, [Sample(id="s", values=dict(zip(model.input_features, values, strict=True)))]
        )
        cells = calculated(book, values, folder)
        if expected.score is None:
            assert cells["score"] == cells.get("result", "no call") == "no call"
            continue
        assert float(cells["score"]) == pytest.approx(expected.score, abs=1e-7)
        assert cells.get("result") == expected.call
        assert float(cells.get("risk", 0)) == pytest.approx(expected.risk or 0, abs=1e-7)


@pytest.mark.parametrize(
    "name", [*SPECS, "recalibrated classes", "recalibrated survival", "recalibrated three classes"]
)
def test_the_formula_gives_the_models_scores(name, tmp_path):
    model = locked(name)
    first, second, with_gap = (vector.values for vector in model.test_vectors)
    n_markers = model.n_measured
    outlying = [value and value * factor for value, factor in zip(first[:n_markers], (50, 0.02, 0), strict=False)]
    blanks = [None] * len(first)
    specimens = [first, with_gap, outlying + first[n_markers:], second[:n_markers] + blanks[n_markers:], blanks]
    assert_reproduces(model, specimens, tmp_path)


def test_an_unknown_level_is_an_error_and_text_is_missing(tmp_path):
    model = locked("classes")
    book, values = downloaded(render_assay_sheet(model)), model.test_vectors[0].values
    assert calculated(book, [*values[:-1], "other"], tmp_path)["score"] == "#N/A"
    assert calculated(book, ["<LOD", *values[1:]], tmp_path)["n_missing"] == "1"


def test_the_releases_models_have_a_sheet(tmp_path):
    stored = Path(__file__).parents[1] / "releases/0.1.0/expected.json.xz"
    answers = json.loads(lzma.decompress(stored.read_bytes()))["answers"]
    models = [panelsift.Model.model_validate(answers[path]) for path in answers if path.endswith("/export")]
    with_formula = [model for model in models if "For a spreadsheet" in render_assay_sheet(model)]
    assert with_formula
    assert all(model.sha256 in render_assay_sheet(model) for model in models)
    for model in with_formula:
        assert_reproduces(model, [vector.values for vector in model.test_vectors], tmp_path)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"classifiers": [{"name": "knn"}]}, "No short formula"),
        ({"classifiers": [{"name": "lda"}], "preprocessing": {"normalize": "median"}}, "whole profile of 30 features"),
    ],
)
def test_a_model_without_a_formula_says_why_and_how_to_get_one(fields, reason):
    sheet = render_assay_sheet(panelsift.run(GRID | fields, clinical_study()).lock())
    assert reason in sheet and "model_update" in sheet
    assert "For a spreadsheet" not in sheet


def test_markers_imprecision_and_lineage():
    dataset = replace(clinical_study(), feature_info={"gene": ["MAPT", *[None] * 29], "accession": ["P10636"] * 30})
    model = panelsift.run(SPECS["classes"] | {"required_features": [MARKUP]}, dataset).lock()
    sheet, logs = render_assay_sheet(model), np.log2(dataset.numbers(MARKUP))
    ill = np.array(dataset.annotations["diagnosis"]) == LABEL["positive"]
    change = 2 ** (np.nanmean(logs[ill]) - np.nanmean(logs[~ill]))
    row = ["MAPT", "P10636", "up", f"{change:.2f}", f"{np.isfinite(logs).mean():.0%}"]
    assert row in [shown[:5] for shown in table(sheet, "The markers")]
    flips = [[f"{one.cv:.0%}", f"{one.flipped:.1%}"] for one in model.assay.imprecision]
    assert [shown[:2] for shown in table(sheet, "measured again")] == flips
    assert f"Updated from the model {locked('classes').sha256}" in render_assay_sheet(locked("recalibrated classes"))


def test_names_are_never_formulas():
    dataset = clinical_study()
    dataset = replace(dataset, features=["=1+1", "@SUM(A1)", "CD44", "cd44", *dataset.features[4:]])
    spec = SEARCH | {"label": LABEL, "panel_size": 4, "candidates": {"features": dataset.features[:4]}}
    book = downloaded(render_assay_sheet(panelsift.run(spec, dataset).lock()))
    assert [(cell.value, cell.data_type) for cell in book.active["C"][1:3]] == [("=1+1", "s"), ("@SUM(A1)", "s")]
    assert [cell.value for cell in book.active["A"][1:5]] == ["in_1_1", "in_SUM_A1", "in_CD44", "in_cd44_2"]
