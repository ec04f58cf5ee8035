"""Simulates a small prognostic study and stores what R's survival package says of each feature. The tests need no R."""

import subprocess
from pathlib import Path

import numpy as np
import pandas as pd

HERE = Path(__file__).parent
SCRIPT = """
library(survival)
study <- read.csv("prognosis.csv")
test_feature <- function(name, terms) {
  study$x <- as.vector(scale(study[[name]]))
  fit <- summary(coxph(reformulate(c("x", terms), "Surv(months, died)"), study))
  data.frame(feature = name, adjusted = length(terms) > 0, hazard_ratio = fit$conf.int[1, 1],
             ci_low = fit$conf.int[1, 3], ci_high = fit$conf.int[1, 4], p_value = fit$coefficients[1, 5])
}
features <- grep("^P", names(study), value = TRUE)
tests <- c(lapply(features, test_feature, NULL), lapply(features, test_feature, c("age", "stage", "plate")))
write.csv(do.call(rbind, tests), "prognosis.coxph.csv", row.names = FALSE)
"""


def main():
    rng, n = np.random.default_rng(3), 90
    age, stage, risk = rng.integers(40, 85, n), rng.integers(0, 3, n), rng.normal(size=n)
    time = rng.exponential(20 * np.exp((60 - age) / 20 - 0.4 * stage - risk))
    follow_up = rng.uniform(5, 40, n)
    study = pd.DataFrame(
        {
            "sample": [f"S{row:02}" for row in range(n)],
            "months": np.ceil(np.minimum(time, follow_up)).astype(int),
            "died": (time <= follow_up).astype(int),
            "age": age,
            "stage": np.array(["I", "II", "III"])[stage],
            "plate": rng.choice(["a", "b"], n),
        }
    )
    for number, (link, missing) in enumerate([(0, 0), (0.5, 0), (-3, 0), (0, 0.3), (1, 0.3), (1, 0.7)]):
        values = 20 + link * risk + age / 20 + rng.normal(size=n)
        study[f"P{number}"] = np.where(rng.random(n) < missing, np.nan, values.round(2))
    study.to_csv(HERE / "prognosis.csv", index=False)
    subprocess.run(["Rscript", "-e", SCRIPT], check=True, cwd=HERE)


if __name__ == "__main__":
    main()
