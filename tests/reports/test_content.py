import html
import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from xml.etree import ElementTree

import lxml.html
import numpy as np
import pandas as pd
import pytest

from panelsift.audit.merge import merge_datasets
from panelsift.base.errors import InputError
from panelsift.base.schema import Finding
from panelsift.base.wording import cutoff, decimal, percent
from panelsift.data.names import short_names
from panelsift.experiments.registry import KINDS
from panelsift.readers.spectra.options import SpectraOptions
from panelsift.reports import figure_data, figure_names, render_figure, render_report
from panelsift.reports.charts.performance import Comparison, Point
from panelsift.reports.charts.svg import to_svg
from panelsift.reports.kinds import PAGES
from panelsift.simulation import simulate_study
from tests.reports.experiments import (
    CLINICAL_SPECS,
    DOLLARS,
    GROUP,
    ILL,
    MARKUP,
    QUOTES,
    SPECS,
    WELL,
    cohort,
    experiment,
    finished,
)

LABEL = {"column": "diagnosis", "positive": "cancer"}
DIFFERENTIAL = {"kind": "differential", "label": LABEL}


def page(finished_experiment):
    return PAGES[finished_experiment.spec.kind](finished_experiment)


def methods(finished_experiment):
    return " ".join(page(finished_experiment).methods)


def numbers(name, figure):
    return figure_data(experiment(name), figure)["data"]


def texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


def test_every_kind_has_a_report_and_an_example():
    assert set(PAGES) == {spec["kind"] for spec in SPECS.values()} >= set(KINDS) - {"toy"}


@pytest.mark.parametrize(
    ("name", "figures"),
    [
        ("search", "roc calibration decision baselines sizes markers stability venn"),
        ("network", "roc calibration decision baselines markers stability network venn"),
        ("nested", "calibration baselines sizes markers stability venn"),
        ("grid", "accuracy repeats stability markers venn"),
        ("cascade", "stage-1 stage-2 markers repeats venn"),
        ("differential", "volcano p-values markers venn"),
        ("permutation", "null"),
        ("enrichment", "pathways"),
        ("evaluation", "roc calibration decision markers venn"),
        ("sites", "roc calibration decision baselines sizes groups markers stability"),
        ("survival", "kaplan-meier calibration decision baselines sizes groups markers stability"),
        ("number", "predicted baselines sizes markers stability"),
        ("grid by site", "accuracy groups stability markers"),
        ("survival differential", "volcano p-values markers"),
        ("survival evaluation", "kaplan-meier calibration decision groups markers"),
        ("number update", "predicted groups"),
    ],
)
def test_each_kind_has_its_figures_with_their_numbers_as_json(name, figures):
    assert figure_names(experiment(name)) == figures.split()
    for figure in page(experiment(name)).figures.values():
        assert json.loads(json.dumps(figure.chart.model_dump(mode="json"), allow_nan=False))


@pytest.mark.parametrize("name", CLINICAL_SPECS)
def test_every_outcome_has_its_reports_with_nothing_undefined(name):
    words = lxml.html.fromstring(render_report(experiment(name))).find(".//main")
    words.remove(words.find("footer"))
    assert not re.search(r"\b(None|nan|inf)\b(?! of)", words.text_content())


def test_the_full_search_leads_with_the_honest_estimate_and_is_small():
    split = {"column": "study", "train": ["A"], "validation": ["C"], "test": ["B"]}
    search = finished({"kind": "panel_search", "label": LABEL, "split": split}, simulate_study())
    report, result = render_report(search), search.result
    assert len(report.encode()) < 2_000_000
    header = html.unescape(report[report.index("<header>") : report.index("</header>")])
    assert f"tells cancer from healthy with an AUC of {result.estimate.auc:.2f}" in header
    assert f"{result.estimate.ci[0]:.2f} to {result.estimate.ci[1]:.2f}" in header
    assert f"the lasso ({result.baselines.lasso.auc:.2f})" in header
    assert "201,376 panels" in header
    assert all(feature in header for feature in result.best[0].features)
    assert all(warning.message in header for warning in result.warnings)
    for title in ("Ranking score", "CV AUC", "Validation AUC", "Train", "Validation"):
        assert f"{title} <small>selection score</small>" in report
    assert not re.search(r"Test[^<]*<small>selection", report)


def test_a_test_set_that_was_used_before_is_said_so():
    search = experiment("search")
    reused = replace(search, result=search.result.model_copy(update={"test_looks": 4}))
    assert "4 experiments, this one included" in page(reused).summary[0]
    assert "this one included" not in page(search).summary[0]


def test_methods_say_what_was_done():
    network = methods(experiment("network"))
    assert f"We analysed 126 samples (63 {WELL}, 63 {ILL})" in network
    assert f"a test set (<i>B: 21 {WELL}, 21 {ILL})" in network
    assert network.index("log2-transformed") < network.index("quantile-normalised")
    assert "3 rectified linear units" in network
    assert "merged on the 30 features" in network
    assert "pooled with the training" in methods(experiment("search"))
    assert "pooled with the training" not in network
    assert "nested cross-validation with 5 outer folds" in methods(experiment("nested"))
    assert methods(experiment("permutation")).startswith(methods(experiment("grid")))


@pytest.mark.parametrize("impute", ["minimum", "median"])
def test_methods_say_what_became_of_missing_values_and_replicates(impute):
    dataset = simulate_study({"A": 40}, n_features=12)
    dataset.annotations["who"] = [str(row // 4 * 2 + row % 2) for row in range(40)]
    dataset.annotations["diagnosis"][0] = None
    shared = {"label": LABEL, "subject": "who", "preprocessing": {"impute": impute}}
    tested = methods(finished(DIFFERENTIAL | shared, dataset))
    assert "Missing values were not imputed" in tested
    assert "linear mixed model" in tested
    classified = methods(finished(SPECS["grid"] | shared, dataset))
    assert f"replaced by the feature's {impute} in the training samples" in classified
    assert "39 samples (19 healthy, 20 cancer)" in classified
    assert "20 subjects" in classified
    assert "left out 1 sample without a label" in classified


def test_figures_draw_the_numbers_of_the_result():
    search, grid = experiment("search").result, experiment("grid").result
    curves = numbers("search", "roc")["curves"]
    assert np.trapezoid(curves[0]["y"], curves[0]["x"]) == pytest.approx(search.estimate.auc)
    assert [curve["y"] for curve in curves[-5:]] == [roc.tpr for roc in search.baselines.random_panels.rocs]

    line = numbers("grid", "accuracy")["curves"][1]
    assert (line["name"], line["x"]) == ("kNN (k 3)", [2, 5])
    assert line["y"] == [grid.cells[3].accuracy.mean, grid.cells[2].accuracy.mean]

    running, repeats = numbers("grid", "repeats"), pd.Series(grid.cells[grid.estimate.cell].accuracy_by_repeat)
    assert running["mean"] == pytest.approx(repeats.expanding().mean().tolist())
    assert running["sd"][1:] == pytest.approx(repeats.expanding().std().tolist()[1:], abs=1e-7)

    null = numbers("permutation", "null")
    assert sum(null["counts"]) == 30
    assert null["observed"] == pytest.approx(max(cell.accuracy.mean for cell in grid.cells))


def test_markers_are_drawn_by_cohort_and_class_without_imputed_values():
    markers, dataset = numbers("search", "markers"), experiment("search").dataset
    marker = next(marker for marker in markers["markers"] if marker["name"] == MARKUP)
    frame = pd.DataFrame({"value": np.log2(dataset.numbers(MARKUP)), **dataset.annotations}).dropna()
    for (name, diagnosis), group in frame.groupby(["cohort", "diagnosis"]):
        drawn = marker["values"][markers["cohorts"].index(name)][markers["classes"].index(diagnosis)]
        assert sorted(drawn) == pytest.approx(sorted(group.value))
    assert np.sum(marker["n_missing"]) == np.isnan(dataset.numbers(MARKUP)).sum() > 0


def test_the_venn_diagram_counts_each_region():
    counts = texts(render_figure(experiment("search"), "venn"))[:7]
    assert sorted(map(int, counts)) == [0, 0, 0, 0, 4, 7, 30]
    four = merge_datasets({str(seed): cohort(seed, 10 + seed) for seed in range(4)})
    assert figure_data(finished(SPECS["differential"], four), "venn")["data"]["values"] == [10, 1, 1, 1]


def test_spectra_get_their_mean_with_the_markers_and_their_processing_in_the_methods():
    masses = np.linspace(2000, 9000, 12)
    stored = {
        "options": SpectraOptions().model_dump(),
        "mean_spectrum": {"mz": [1e3, 5e3, 1e4], "intensity": [1, 3, 1]},
    }
    dataset = simulate_study({"A": 40}, n_features=12, effect=2)
    dataset = replace(dataset, feature_info={"mz": list(map(str, masses))}, details={"spectra": stored})
    tested = finished(DIFFERENTIAL, dataset)
    assert {f"{mass:.0f}" for mass in masses[:5]} <= set(texts(render_figure(tested, "spectrum")))
    assert "normalised to total ion current" in methods(tested)


def test_a_downloaded_figure_is_valid_svg_with_names_as_typed():
    assert {MARKUP, DOLLARS, QUOTES, ILL, WELL, "$C$"} <= set(texts(render_figure(experiment("search"), "markers")))


def test_threads_draw_the_same_bytes_whatever_the_global_style():
    import matplotlib

    search, names = experiment("search"), ["roc", "stability", "venn"]
    alone = [render_figure(search, name) for name in names]
    with matplotlib.rc_context({"font.size": 30, "text.usetex": True}), ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda name: render_figure(search, name), names)) == alone
        assert matplotlib.rcParams["font.size"] == 30


def test_large_studies_give_small_figures():
    tested = finished(DIFFERENTIAL, simulate_study({"A": 400}, n_features=8000))
    assert len(render_report(tested).encode()) < 1_200_000
    assert len(figure_data(tested, "volcano")["data"]["p_value"]) == 8000


def test_an_unknown_figure_names_the_nearest():
    with pytest.raises(InputError, match="Did you mean 'markers'"):
        render_figure(experiment("search"), "marker")


def test_short_names_stay_distinct():
    dataset = simulate_study(n_features=5)
    dataset = replace(dataset, features=[GROUP, *"abcd"], feature_info={"gene": [None, "C4A;C4B", "HP", "HP", None]})
    assert list(short_names(dataset, dataset.features).values()) == ["A0A024QZ00 +39", "C4A;C4B", "HP", "HP (2)", "d"]


def test_only_a_perfect_auc_reads_as_one():
    assert [decimal(value) for value in (0.9, 0.997, 0.99996, 1.0)] == ["0.90", "0.997", "0.999", "1.00"]


def test_no_other_imperfect_figure_reads_as_perfect():
    assert [percent(value, 0) for value in (0.994, 0.9967, 0.99999, 1.0)] == ["99%", "99.7%", "99.9%", "100%"]
    assert [percent(value) for value in (0.9996, 0.0004, 1e-6, 0.0)] == ["99.96%", "0.04%", "< 0.01%", "0.0%"]
    assert [decimal(value, 3) for value in (0.9996, 0.0002, 12.0)] == ["0.9996", "0.0002", "12.000"]
    assert "0.996" in texts(to_svg(Comparison(points=[Point(name="Best", value=0.996)]), "baselines"))


@pytest.mark.parametrize(
    ("threshold", "shown"),
    [(0.5, "0.500"), (0.01234, "0.0123"), (7.7e-7, "7.70e-07"), (1 - 7.7e-7, "0.999999230"), (1.0, "1.000")],
)
def test_a_threshold_keeps_three_digits_of_its_distance_from_the_nearer_end(threshold, shown):
    assert cutoff(threshold) == shown


def test_a_tiny_threshold_is_not_printed_as_zero():
    search, evaluation, tiny = experiment("search"), experiment("evaluation"), {"threshold": 7.7e-7}
    best = [panel.model_copy(update=tiny) for panel in search.result.best]
    report = render_report(replace(search, result=search.result.model_copy(update={"best": best})))
    assert "A score of 7.70e-07 or more" in report and "The threshold (7.70e-07)" in report
    assert "A score of 7.70e-07" in render_report(replace(evaluation, result=evaluation.result.model_copy(update=tiny)))


@pytest.mark.parametrize("n_tied", [1, 2])
def test_a_single_tied_rival_is_mentioned(n_tied):
    search = experiment("search")
    stability = search.result.stability.model_copy(update={"n_tied": n_tied})
    summary = page(replace(search, result=search.result.model_copy(update={"stability": stability}))).summary[1]
    assert re.findall(r"\d+ other panels?", summary) == ["1 other panel"] * (n_tied - 1)


@pytest.mark.parametrize("name", ["enrichment", "permutation"])
def test_warnings_of_the_parent_and_the_upload_are_shown_once(name):
    own, parents, uploads, shared = (Finding(code=f"w{number}", message=f"Mind {number}.") for number in range(4))

    def warned(one, *warnings, **fields):
        dataset = replace(one.dataset, warnings=[uploads, shared])
        return replace(one, result=one.result.model_copy(update={"warnings": warnings}), dataset=dataset, **fields)

    child = experiment(name)
    report = render_report(warned(child, own, shared, parent=warned(child.parent, parents, shared)))
    assert re.findall(r"Mind (\d)", report) == list("0312")


def test_matplotlib_is_not_loaded_until_something_is_drawn():
    check = "import sys, panelsift.reports; assert not {'matplotlib', 'jinja2'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
