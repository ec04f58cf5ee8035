"""Our statistics against R's survival and pROC, scikit-survival and dcurves. oracles/make.py stored their answers."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, norm

from panelsift.evaluation.figures import metrics_of
from panelsift.learners.cox import hazard_ratios
from panelsift.outcomes import Classes, Scored
from panelsift.outcomes.survival import Survival
from panelsift.stats.time_to_event import CoxFit, kaplan_meier

ORACLES = Path(__file__).parent / "oracles"
STUDY = pd.read_csv(ORACLES / "study.csv")
R, SKSURV, DCURVES = json.loads((ORACLES / "expected.json").read_text()).values()
X, EVERYONE = STUDY[["a", "b", "male"]].to_numpy(), np.arange(len(STUDY))
ILL = Classes(STUDY.ill.to_numpy(), ["well", "ill"], "ill")
DEATHS = Survival(STUDY.months.to_numpy(), STUDY.died.to_numpy() == 1, 12)


def scored(outcome, column="risk", rows=EVERYONE, **options):
    risks = STUDY[column].to_numpy()[rows]
    values = np.column_stack([1 - risks if outcome is ILL else risks, risks])
    return Scored(outcome.take(rows), np.arange(len(rows)), rows, 0 * rows, values, (risks > 0.5) * 1, **options)


def at_thresholds(curve):
    places = np.searchsorted(curve.thresholds, DCURVES["thresholds"])
    return {"risk": np.array(curve.net_benefit)[places], "all": np.array(curve.treat_all)[places]}


def test_cox_model():
    fit = CoxFit(X, DEATHS.time, DEATHS.event)
    assert len(np.unique(DEATHS.time[DEATHS.event])) < DEATHS.event.sum() / 2, "the study has many ties"
    assert fit.weights == pytest.approx(R["weights"], rel=1e-5)
    assert fit.weights == pytest.approx(SKSURV["weights"], rel=1e-5)
    assert np.sqrt(np.linalg.inv(fit.information).diagonal()) == pytest.approx(R["errors"], rel=1e-5)
    assert fit.baseline_hazard()[1] == pytest.approx(R["baseline_hazard"], rel=1e-5)
    assert fit.martingale_residuals == pytest.approx(R["martingale_residuals"], abs=1e-5)


@pytest.mark.parametrize("replicates", [1, 3])
def test_hazard_ratios_and_their_proportionality(replicates):
    rows, spread = EVERYONE.repeat(replicates), X.std(axis=0)
    hazards = hazard_ratios(((X - X.mean(axis=0)) / spread)[rows], DEATHS.take(rows), rows, ["a", "b", "male"])
    assert [ratio.per for ratio in hazards.ratios] == ["standard_deviation", "standard_deviation", "level"]
    steps = np.array([*spread[:2], 1])
    assert [ratio.hazard_ratio for ratio in hazards.ratios] == pytest.approx(np.exp(R["weights"] * steps), rel=1e-4)
    intervals = np.reshape(R["ratio_intervals"], (3, 2)) ** steps[:, None]
    assert np.array([ratio.ci for ratio in hazards.ratios]) == pytest.approx(intervals, rel=1e-4)
    p_values = [*(ratio.proportional_p_value for ratio in hazards.ratios), hazards.proportional_p_value]
    assert p_values == pytest.approx(R["proportionality"], rel=1e-4)


def test_kaplan_meier():
    curve = kaplan_meier(DEATHS.time, DEATHS.event)
    assert curve.survival == pytest.approx(R["survival"])
    assert curve.survival == pytest.approx(SKSURV["survival"])
    assert curve.at_risk.tolist() == R["at_risk"]


def test_c_index_and_its_paired_lead():
    panel, rival = scored(DEATHS), scored(DEATHS, "rival")
    assert [panel.primary, rival.primary] == pytest.approx(R["c_indices"])
    assert panel.primary == pytest.approx(SKSURV["c_index"])
    error = np.sqrt(np.dot(R["c_covariance"], [1, -1, -1, 1]))
    assert panel.lead(rival)[1] == pytest.approx(norm.interval(0.95, panel.primary - rival.primary, error))


def test_auc_at_the_horizon():
    untied = Survival(STUDY.days.to_numpy(), DEATHS.event, 30 * 12)
    assert metrics_of(scored(untied)).auc_at_horizon == pytest.approx(SKSURV["auc_at_horizon"])


@pytest.mark.parametrize("replicates", [1, 3])
def test_the_paired_lead_is_delongs(replicates):
    panel, rival = (scored(ILL, column, EVERYONE.repeat(replicates)) for column in ("risk", "rival"))
    assert [panel.primary, rival.primary] == pytest.approx(R["aucs"])
    assert panel.lead(rival)[1] == pytest.approx(R["lead_interval"], abs=1e-9 if replicates == 1 else 2e-3)


def test_calibration_and_specificity_at_a_sensitivity():
    metrics = metrics_of(scored(ILL), detailed=True)
    calibration = metrics.calibration
    assert [calibration.intercept, calibration.slope] == pytest.approx(R["recalibration"], abs=1e-4)
    assert [calibration.in_the_large] == pytest.approx(R["in_the_large"], abs=1e-6)
    assert [point.specificity for point in metrics.specificity_at_sensitivity] == pytest.approx(R["specificities"])


def test_sensitivity_and_specificity_have_wilsons_interval():
    metrics = metrics_of(scored(ILL))
    counts = metrics.confusion
    for interval, hits, misses in (
        (metrics.sensitivity_ci, counts.tp, counts.fn),
        (metrics.specificity_ci, counts.tn, counts.fp),
    ):
        assert interval == pytest.approx(binomtest(hits, hits + misses).proportion_ci(method="wilson"))


@pytest.mark.parametrize(("name", "prevalence"), [("plain", None), ("rare", 0.1)])
def test_decision_curves(name, prevalence):
    curves = at_thresholds(metrics_of(scored(ILL, prevalence=prevalence), detailed=True).decision_curve)
    assert curves == {key: pytest.approx(values) for key, values in DCURVES[name].items()}


def test_the_decision_curve_at_a_horizon():
    curves = at_thresholds(metrics_of(scored(DEATHS), detailed=True).decision_curve)
    assert curves["all"] == pytest.approx(DCURVES["survival"]["all"])
    assert curves["risk"] == pytest.approx(DCURVES["survival"]["risk"])
