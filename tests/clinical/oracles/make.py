"""Simulates a small study, and stores what other programs say of it, so that the tests need none of them.

Needs R with survival and pROC, and `pip install scikit-survival dcurves`.
"""

import json
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
from dcurves import dca
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.metrics import concordance_index_censored, cumulative_dynamic_auc
from sksurv.nonparametric import kaplan_meier_estimator
from sksurv.util import Surv

HERE = Path(__file__).parent
HORIZON = 12
THRESHOLDS = [0.1, 0.25, 0.5, 0.75]
# Prints a line for each figure: its name, and its numbers.
SCRIPT = """
suppressMessages({library(survival); library(pROC)})
study <- read.csv("study.csv")
show <- function(name, values) cat(name, sprintf("%.12g", values), "\\n")
fit <- coxph(Surv(months, died) ~ a + b + male, study)
show("weights", coef(fit))
show("errors", sqrt(diag(vcov(fit))))
show("ratio_intervals", t(exp(confint(fit))))
show("martingale_residuals", residuals(fit))
baseline <- basehaz(fit, centered = FALSE)
show("baseline_hazard", baseline$hazard[baseline$time %in% study$months[study$died == 1]])
show("proportionality", cox.zph(fit)$table[, "p"])
curve <- survfit(Surv(months, died) ~ 1, study)
show("survival", curve$surv)
show("at_risk", curve$n.risk)
fits <- lapply(study[c("risk", "rival")], function(x) coxph(Surv(months, died) ~ x, study))
both <- concordance(fits$risk, fits$rival)
show("c_indices", both$concordance)
show("c_covariance", both$var)
curves <- lapply(study[c("risk", "rival")], function(x) roc(study$ill, x, direction = "<", levels = 0:1))
show("aucs", sapply(curves, auc))
show("lead_interval", roc.test(curves$risk, curves$rival, method = "delong")$conf.int)
show("specificities", sapply(c(0.8, 0.9, 0.95), function(least) {
  max(curves$risk$specificities[curves$risk$sensitivities >= least])
}))
show("recalibration", coef(glm(ill ~ qlogis(risk), binomial, study)))
show("in_the_large", coef(glm(ill ~ offset(qlogis(risk)), binomial, study)))
"""


def simulated(n=80):
    """`months` and the scores have many ties, and `days` has none."""
    rng = np.random.default_rng(5)
    a, b, male = rng.normal(size=n), rng.normal(size=n), rng.integers(0, 2, n)
    hidden = a - 0.5 * b + 0.6 * male
    time, follow_up = rng.exponential(15 * np.exp(-hidden)), rng.uniform(2, 40, n)
    observed = np.minimum(time, follow_up)
    columns = {"months": np.ceil(observed), "days": observed * 30, "died": (time <= follow_up).astype(int)}
    scores = {"risk": hidden + rng.normal(size=n) / 2, "rival": a + rng.normal(size=n)}
    risks = {name: (1 / (1 + np.exp(-x))).round(2).clip(0.01, 0.98) + 0.005 for name, x in scores.items()}
    ill = (hidden + rng.logistic(size=n) > 0.5).astype(int)
    return pd.DataFrame(columns | {"a": a, "b": b, "male": male, "ill": ill} | risks).round(4)


def by_dcurves(study, outcome, **options):
    curves = dca(study, outcome=outcome, modelnames=["risk"], thresholds=THRESHOLDS, **options)
    return {name: curves[curves.model == name].net_benefit.tolist() for name in ("risk", "all")}


def by_sksurv(study):
    died = study.died == 1
    tied, untied = Surv.from_arrays(died, study.months), Surv.from_arrays(died, study.days)
    return {
        "weights": CoxPHSurvivalAnalysis(ties="efron", tol=1e-14).fit(study[["a", "b", "male"]], tied).coef_.tolist(),
        "c_index": concordance_index_censored(died, study.months, study.risk)[0],
        "survival": kaplan_meier_estimator(died, study.months)[1].tolist(),
        "auc_at_horizon": cumulative_dynamic_auc(untied, untied, study.risk, [30 * HORIZON])[0][0],
    }


def main():
    simulated().to_csv(HERE / "study.csv", index=False)
    study = pd.read_csv(HERE / "study.csv")
    lines = subprocess.check_output(["Rscript", "-"], input=SCRIPT, cwd=HERE, text=True)
    found = {
        "r": {name: [*map(float, values)] for name, *values in map(str.split, lines.splitlines())},
        "sksurv": by_sksurv(study),
        "dcurves": {
            "thresholds": THRESHOLDS,
            "plain": by_dcurves(study, "ill"),
            "rare": by_dcurves(study, "ill", prevalence=0.1),
            "survival": by_dcurves(study, "died", time=HORIZON, time_to_outcome_col="months"),
        },
    }
    (HERE / "expected.json").write_text(json.dumps(found) + "\n")


if __name__ == "__main__":
    main()
