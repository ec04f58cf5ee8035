"""What a reviewer reads is what the result and the dataset hold."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import panelsift
from panelsift.readers.gene_sets import read_gene_sets
from panelsift.reports import render_assay_sheet, render_figure, render_report
from panelsift.reports.page import Tabulation
from tests.reports.experiments import ILL, LABEL, SMALL, WELL, clinical_study, experiment, finished
from tests.reports.test_content import methods, numbers, page, texts


def table(finished_experiment, title):
    """Its rows by their headings, with each cell as its text and its note."""
    [found] = [
        block
        for section in page(finished_experiment).sections
        for block in section.blocks
        if isinstance(block, Tabulation) and block.title == title
    ]
    rows = [
        [cell if isinstance(cell, str) else f"{cell.text} {cell.note}".strip() for cell in row] for row in found.rows
    ]
    return {heading: cells for heading, *cells in rows}


def test_participants_and_their_flow_count_the_dataset():
    dataset = clinical_study()
    changed = {
        "diagnosis": [None, *dataset.annotations["diagnosis"][1:]],
        "age": dataset.annotations["age"][:-3] + [None] * 3,
    }
    dataset = replace(dataset, annotations=dataset.annotations | changed)
    sites = sorted(set(dataset.annotations["site"]))
    split = {"column": "site", "train": sites[:1], "test": sites[1:2]}
    search = finished(SMALL | {"label": LABEL, "covariates": ["age", "sex"], "split": split}, dataset)
    labelled = pd.DataFrame(dataset.annotations).dropna(subset="diagnosis").astype({"age": float})
    used = labelled[labelled.site != sites[2]]
    flow = [int(count) for [count] in table(search, "Flow of samples").values()]
    assert flow == [120, 1, 119 - len(used), len(used), *(sum(used.site == site) for site in sites[:2])]
    rows, groups = table(search, "By outcome"), [used[used.diagnosis == name] for name in (WELL, ILL)]
    assert rows["sex: m"] == [f"{sum(group.sex == 'm')} ({np.mean(group.sex == 'm'):.0%})" for group in groups]
    assert rows["age"] == ["{:.3g} {:.3g} to {:.3g}".format(*one.age.quantile([0.5, 0.25, 0.75])) for one in groups]
    assert sum(int(cell.split()[0]) for cell in rows["age: missing"]) == used.age.isna().sum() > 0


def test_clinical_figures_and_leads_are_the_results():
    search = experiment("sites")
    estimate, added = search.result.estimate, search.result.baselines.covariates_only
    rows, values, ratios = table(search, "Clinical figures"), estimate.predictive_values, estimate.likelihood_ratios
    assert rows["Negative predictive value"] == [f"{values.npv:.0%}", "{:.0%} to {:.0%}".format(*values.npv_ci)]
    assert rows["Positive likelihood ratio"] == [
        f"{ratios.positive:.2f}",
        "{:.2f} to {:.2f}".format(*ratios.positive_ci),
    ]
    assert rows["Specificity at 90% sensitivity"][0] == f"{estimate.specificity_at_sensitivity[1].specificity:.0%}"
    lead = table(search, "The search's lead")["Covariates alone"]
    assert lead == [f"{added.lead:+.3f}", "{:+.3f} to {:+.3f}".format(*added.lead_ci), "ahead"]
    assert numbers("sites", "calibration")["observed_ci"] == [
        list(one.observed_ci) for one in estimate.calibration.bins
    ]


@pytest.mark.parametrize("name", ["sites", "grid by site"])
def test_the_forest_has_every_site_and_subgroup(name):
    result = experiment(name).result
    groups = [*result.estimate.by_group, *result.subgroups]
    drawn = [(point["value"], tuple(point["interval"])) for point in numbers(name, "groups")["points"][1:]]
    assert drawn == [(one.auc, one.ci) for one in groups]
    assert len(drawn) == 7
    assert "each value of \u201csite\u201d in turn" in methods(experiment(name))


def test_a_cascade_gives_each_sites_accuracy():
    cascade = experiment("cascade by site")
    north = next(one for one in cascade.result.estimate.by_group if one.group == "North")
    assert table(cascade, "Calls")["North site, held out"][0].startswith(f"{north.accuracy:.0%}")


def test_numbers_at_risk_count_the_held_out_thirds():
    search = experiment("survival")
    scores = pd.DataFrame({name: search.tables["scores"].columns[name] for name in ("risk", "outcome.time")})
    times = scores["outcome.time"].groupby(pd.qcut(scores.risk, 3), observed=True)
    written = texts(render_figure(search, "kaplan-meier"))
    ticks = [float(text) for text in written[: written.index("Time")]]
    for name, (_, own) in zip(("Low risk", "Middle risk", "High risk"), times, strict=True):
        start = written.index(name) + 1
        assert written[start : start + len(ticks)] == [str(sum(own >= tick)) for tick in ticks]


def test_hazard_ratios_are_marked_as_flattered():
    search = experiment("survival")
    age = next(one for one in search.result.hazards.ratios if one.feature == "age")
    assert table(search, "Hazard ratios")["age"][0] == "{:.3g} ({:.3g} to {:.3g})".format(age.hazard_ratio, *age.ci)
    assert "Hazard ratio <small>flattered by selection</small>" in render_report(search)


def test_a_number_has_its_errors_and_no_classes():
    search = experiment("number")
    estimate = search.result.estimate
    assert [stat.value for stat in page(search).stats][:2] == [f"{estimate.r2:.2f}", f"{estimate.mae:.3g}"]
    assert numbers("number", "predicted") == estimate.predicted_against_observed.model_dump()
    assert "AUC" not in render_report(search)


def test_an_update_stands_beside_the_unchanged_model():
    update = experiment("sites update")
    before, after = table(update, "Before and after")["Specificity"]
    assert before.startswith(f"{update.result.before.specificity:.0%}")
    assert after.startswith(f"{update.result.estimate.specificity:.0%}")


def test_a_volcano_shows_each_outcomes_effect():
    survival, number = (experiment(f"{name} differential").result.top[0] for name in ("survival", "number"))
    assert numbers("survival differential", "volcano")["effect"][0] == pytest.approx(np.log2(survival.hazard_ratio))
    assert numbers("number differential", "volcano")["effect"][0] == number.slope


def test_methods_describe_the_recipe_that_ran():
    taught, network = methods(experiment("survival")), methods(experiment("network"))
    for words in ("soft-clipped", "empirical Bayes", "deviance residual", "Every model held age and sex"):
        assert words in taught and words not in network
    assert "Nadeau and Bengio" in taught and "Nadeau and Bengio" not in network
    assert "Freedman and Lane" in methods(experiment("survival permutation"))


def test_an_id_map_names_the_genes(tmp_path):
    dataset = replace(clinical_study(), features=[f"P{10_000 + number}" for number in range(30)])
    id_map = "accession,symbol\n" + "".join(f"{name},GENE{name[-2:]}\n" for name in dataset.features)
    gene_sets = read_gene_sets(b"Set\tx\tGENE00\tGENE01\n", id_map.encode())
    search = panelsift.run(SMALL | {"label": LABEL}, dataset)
    gene = f"GENE{search.result.best[0].features[0][-2:]}"
    search.save_report(tmp_path / "report.html", gene_sets=gene_sets)
    assert gene in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert f"in_{gene}" in render_assay_sheet(search.lock(), gene_sets=gene_sets)
