"""Runs the examples of docs/statistics/prostate.md on the real peak table, and holds the page to what they give."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.service.helpers import Project, documented_code

PAGE = (Path(__file__).parents[2] / "docs" / "statistics/prostate.md").read_text()


@pytest.fixture(scope="module")
def found(reference_data, embedded):
    names = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(reference_data / "evms-prostate")
        for name, value in Project(embedded).environment.items():
            patch.setenv(name, value)
        exec(documented_code("statistics/prostate.md", "python"), names)
    names["client"].close()
    return names


def shown(heading):
    """Our figures in a section's tables, and the published ones, as fractions."""
    section = re.search(rf"^## {heading}.*?(?=^## )", PAGE, re.DOTALL | re.MULTILINE)[0]
    pairs = re.findall(r"\| (\d+\.\d)(?: \(([\d.]+)\))?(?= \|)", section)
    return np.array([[ours, published or "nan"] for ours, published in pairs], dtype=float).T / 100


def test_the_90_cells_match_an_independent_recomputation_and_the_page(found, reference_data):
    reference = pd.read_csv(reference_data / "evms-prostate" / "accuracy.csv")
    accuracy = {
        (
            " vs ".join(cell["classes"]) if len(cell["classes"]) == 2 else "four classes",
            cell["classifier"]["name"],
            cell["n_features"],
        ): cell["accuracy"]["mean"]
        for table in ("table1", "table3", "table4")
        for cell in found[table]["cells"]
    }
    ours = np.array([accuracy[row.task, row.classifier, row.n_features] for row in reference.itertuples()])
    errors = np.abs(100 * ours - reference["recomputed"])
    assert (len(errors), errors.mean() < 1, errors.max() < 3) == (90, True, True)
    on_page, published = np.hstack([shown("Table 1"), shown("Tables 3 and 4")])
    assert on_page == pytest.approx(ours, abs=0.002)
    assert 100 * published == pytest.approx(reference["published"].to_numpy())


def test_the_cascade(found):
    accuracies = [each["accuracy"]["mean"] for each in (*found["cascade"]["stages"], found["cascade"])]
    assert 0.86 <= accuracies[-1] <= 0.89
    assert shown("The two-stage")[0] == pytest.approx(accuracies, abs=0.002)


def test_the_permutation_tests(found):
    tests = found["table5"]
    assert 0.22 <= tests[0]["null"]["median"] <= 0.26
    assert {test["p_value"] for test in tests} == {1 / 1001}
    rows = [[test["null"]["max"], test["null"]["median"], test["null"]["p95"], test["observed"]] for test in tests]
    assert shown("Table 5")[0] == pytest.approx(np.ravel(rows), abs=0.007)


def test_the_rest_of_the_page(found):
    counts = np.array([list(row.values()) for row in found["table2"].values()])
    assert shown("Table 2")[0] == pytest.approx((counts / counts.sum(axis=1, keepdims=True)).ravel(), abs=0.002)
    running = [found["figure1"][runs] for runs in (10, 25, 50, 100, 400)]
    assert shown("Figure 1")[0] == pytest.approx(np.transpose(running).ravel(), abs=0.002)
    table1 = found["table1"]
    assert table1["estimate"]["accuracy"] == pytest.approx(0.851, abs=0.003)
    intervals = np.array(re.findall(r"interval (?:of|is) (\d+\.\d) to (\d+\.\d)", PAGE), dtype=float) / 100
    assert [*table1["estimate"]["ci"], *found["cascade"]["estimate"]["ci"]] == pytest.approx(
        intervals.ravel(), abs=0.003
    )
    assert table1["concordance"]["15"]["all_correct"] == pytest.approx(0.67, abs=0.01)
    steady = {round(float(each["feature"][3:]), 1) for each in table1["features"] if each["by_count"]["15"] >= 0.98}
    assert steady >= {7819.8, 3896.6, 6949.2, 9655.7, 5074.2, 9720.0, 7844.0}
