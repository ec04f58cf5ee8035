"""A headline never outruns its evidence."""

import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import panelsift
from panelsift.experiments.search.leads import against_baselines
from panelsift.reports.render import headline
from panelsift.simulation import simulate_study
from tests.reports.experiments import SPECS, experiment

LABEL = {"column": "diagnosis", "positive": "cancer"}
SEARCH = {"kind": "panel_search", "label": LABEL, "panel_size": 3, "candidates": {"count": 6}, "nested": {"repeats": 1}}
GRID = {"kind": "cross_validation", "label": LABEL, "classifiers": [{"name": "lda"}], "resampling": {"folds": 3}}
EVALUATION = {"kind": "model_evaluation", "label": LABEL}


def study(effect=1.5, seed=0, **columns):
    """Each further column is noise, plus this many standard deviations in the ill."""
    dataset, rng = simulate_study({f"s{seed}": 120}, n_features=80, effect=effect), np.random.default_rng(seed)
    ill = np.array(dataset.annotations["diagnosis"]) == "cancer"
    added = {name: [f"{value:.2f}" for value in rng.normal(9 + shift * ill)] for name, shift in columns.items()}
    values = dataset.values * rng.lognormal(0, 0.3, dataset.values.shape)
    return replace(dataset, values=values, annotations=dataset.annotations | added)


def worded(spec, dataset, **inputs):
    text = panelsift.run(spec, dataset, **inputs).result.headline
    assert "honest" not in text.lower()
    assert len(re.findall(r"\.(?: |$)", text)) in (1, 2)
    return text


def test_a_plain_finding_is_one_sentence_with_its_interval():
    result = panelsift.run(SEARCH, study()).result
    low, high = result.estimate.ci
    assert result.headline == (
        f"A panel of 3 markers tells cancer from healthy with an expected AUC of {result.estimate.auc:.2f} "
        f"(95% interval {low:.2f} to {high:.2f})."
    )


@pytest.mark.parametrize(
    "spec",
    [
        SEARCH,
        SEARCH | {"label": None, "outcome": {"type": "continuous", "column": "score"}},
        SEARCH
        | {
            "label": None,
            "outcome": {"type": "survival", "time": "score", "event": "diagnosis", "event_value": "cancer"},
        },
        GRID,
        {"kind": "differential", "label": LABEL},
    ],
)
def test_noise_is_not_announced_as_a_finding(spec):
    assert re.match("These data do not show|No feature is shown", worded(spec, study(effect=0, score=0)))


@pytest.mark.parametrize("spec", [SEARCH, GRID, {"kind": "differential", "label": LABEL}])
def test_a_clinical_variable_that_predicts_the_label_is_named(spec):
    assert re.search(r"'age' alone predicts the label with an AUC of 0\.9\d\.$", worded(spec, study(age=2.5)))


def test_run_order_is_named_and_a_permutation_test_inherits_it():
    search = panelsift.run(SEARCH | {"batch": "order"}, study(order=1.5))
    assert "'order' alone predicts the label" in search.result.headline
    search = panelsift.run(SEARCH, study(age=2.5))
    assert "'age' alone predicts" in worded({"kind": "permutation_test", "permutations": 25}, None, experiment=search)


@pytest.mark.parametrize("spec", [SEARCH, GRID])
def test_added_value_decides_the_finding(spec):
    spec = spec | {"covariates": ["age"]}
    assert re.match(
        r"Added to age, .* a gain of \+0\.\d+ in AUC \(\+0\.\d+ to \+0\.\d+\)", worded(spec, study(age=0.5))
    )
    assert re.match("These data do not show that .* adds to age", worded(spec, study(effect=0, age=2.5)))


def test_covariates_whose_part_was_not_measured_are_named():
    stages = [{"between": [["cancer"], ["healthy"]], "n_features": 2}]
    spec = {"kind": "cascade", "label": LABEL, "stages": stages, "covariates": ["age"], "resampling": {"folds": 3}}
    assert worded(spec, study(effect=0, age=3)).endswith("which may be owed to age in the model.")


def test_required_features_alone_are_given():
    result = panelsift.run(SEARCH | {"required_features": ["age"]}, study(effect=0, age=2.5)).result
    assert result.headline.startswith("These data do not show that the other markers add to age")
    assert f"against {result.baselines.required_only.auc:.2f} without them" in result.headline
    marker = worded(SEARCH | {"required_features": ["MARKER1"]}, study())
    assert re.search(r"The other markers add \+0\.\d+ \(.*\) to the 0\.\d+ of MARKER1 alone", marker)
    assert marker.endswith("only if MARKER1 was not chosen on these samples.")


@pytest.mark.parametrize("field", ["features", "among", "exclude", "table"])
def test_a_short_list_comes_with_its_condition(field):
    dataset, spec = study(), SEARCH
    if field == "table":
        dataset = replace(dataset, values=dataset.values[:, :8], features=dataset.features[:8])
    elif field == "exclude":
        spec = spec | {"exclude_features": dataset.features[8:]}
    else:
        spec = spec | {"candidates": {field: dataset.features[:8]}}
    assert re.search("This holds only if .* not chosen on these samples.$", worded(spec, dataset))


def test_a_failed_threshold_leads_and_names_the_markers():
    model, new = panelsift.run(SEARCH | {"panel_size": 5}, study()).lock(), study(seed=1)
    assert worded(EVALUATION, new, model=model).startswith("On new samples, the model tells cancer from healthy")
    new.values[:, 0] *= 30
    new.values[:, 2] *= 3
    new.values[:, 1] = np.nan
    new = replace(new, feature_info={"gene": ["MAPT", *[None] * 79]})
    text = worded(EVALUATION, new, model=model)
    assert text.startswith("On new samples the threshold failed")
    assert text.endswith("Marker MARKER2 has gone missing; markers MAPT and MARKER3 have shifted since training.")
    updated = worded(EVALUATION | {"kind": "model_update", "update": "threshold"}, new, model=model)
    assert re.match("With its threshold refitted.*where the unchanged model had sensitivity 100%", updated)


@pytest.mark.parametrize("name", SPECS)
def test_a_result_without_a_headline_is_worded_alike(name):
    one = experiment(name)
    assert headline(replace(one, result=one.result.model_copy(update={"headline": None}))) == one.result.headline


def test_standings_follow_panel_is_alone():
    baselines = {
        "lasso": {"auc": None, "c_index": 0.99, "panel_is": "ahead"},
        "top_ranked": {"auc": None, "c_index": 0.5, "panel_is": "as_good"},
        "all_features": {"auc": None, "c_index": 0.6, "panel_is": "behind"},
    }
    assert against_baselines(baselines) == (
        "On the same samples, the panel is ahead of the lasso (0.99); it is not clearly different from the top-ranked "
        "features (0.50); it is behind a model of all features (0.60)."
    )
    assert against_baselines({"lasso": {"auc": 0.8}}) == "The same samples were scored by the lasso (0.80)."


def test_the_command_can_word_the_baselines_without_numpy():
    check = "import sys, panelsift.experiments.search.leads; assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], check=True)
