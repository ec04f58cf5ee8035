"""Held-out AUC of the network beside scikit-learn's MLPClassifier of the same shape, over random panels of real data.

Usage: PANELSIFT_REFERENCE_DATA=folder python -m benchmarks.network_quality
"""

import warnings
from collections import defaultdict

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import f_classif
from sklearn.impute import SimpleImputer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import reference_data
from panelsift.learners.neural_net import NeuralNet

TRAINING_SAMPLES, CANDIDATES, SIZE, ALLOWED_SHORTFALL = 80, 32, 5, 0.005

# With its defaults MLPClassifier stops far short of convergence on 80 samples, so it also runs with better settings.
REFERENCES = {
    "default": {},
    "adam": {"activation": "tanh", "learning_rate_init": 0.05, "max_iter": 100, "alpha": 1.0},
    "lbfgs": {"solver": "lbfgs", "alpha": 1.5},
}


def reference_tasks(folder):
    """Log intensities and 0/1 labels, one sample a subject."""
    csf = pd.read_csv(folder / "alzheimer-csf/alzheimer.csv.gz")
    diagnosis = csf["_primary biochemical AD classification"].dropna()
    proteins = csf.loc[diagnosis.index].filter(regex="^[^_]")
    prostate = pd.read_csv(folder / "evms-prostate/peaks_first_spectrum.csv.gz")
    peaks, cancer = np.log1p(prostate.filter(like="mz_")), prostate["class3"] == "pca"
    colorectal = pd.read_csv(folder / "crc-srm/derived_protein_log2ratio.csv").query("cohort == 'training'")
    arcene = pd.read_csv(folder / "arcene/arcene.csv.gz")
    tasks = {
        "Alzheimer": (np.log2(proteins), diagnosis == "biochemical AD"),
        "prostate cancer": (peaks, cancer),
        "prostate stage": (peaks[cancer], prostate["class4"][cancer] == "late_cancer"),
        "colorectal": (colorectal.iloc[:, 4:], colorectal["Condition"] == "CRC"),
        "Arcene": (np.log1p(arcene.iloc[:, 2:]), arcene["label"] == 1),
    }
    return {name: (x.to_numpy(float), y.to_numpy(int)) for name, (x, y) in tasks.items()}


def compare(x, y, draws, n_panels):
    """Each method's mean AUC on the samples left out of training, over the same draws and panels."""
    aucs = defaultdict(list)
    rng = np.random.default_rng(0)
    splits = StratifiedShuffleSplit(draws, train_size=TRAINING_SAMPLES, random_state=0).split(x, y)
    for seed, (inside, outside) in enumerate(splits):
        usable = x[:, np.isnan(x[inside]).mean(axis=0) < 0.3]
        usable = usable[:, np.nanstd(usable[inside], axis=0) > 0]
        values = make_pipeline(SimpleImputer(), StandardScaler()).fit(usable[inside]).transform(usable)
        candidates = np.argsort(-f_classif(values[inside], y[inside])[0])[:CANDIDATES]
        panels = np.sort([rng.choice(candidates, SIZE, replace=False) for _ in range(n_panels)])
        logits = NeuralNet().panel_logits(values[inside], y[inside], values[outside], panels, seed)
        aucs["panelsift"] += [roc_auc_score(y[outside], scores) for scores in logits.T]
        for name, settings in REFERENCES.items():
            for panel in panels:
                with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                    peer = MLPClassifier((3,), random_state=seed, **settings).fit(values[inside][:, panel], y[inside])
                aucs[name].append(roc_auc_score(y[outside], peer.predict_proba(values[outside][:, panel])[:, 1]))
    return {name: np.mean(scores) for name, scores in aucs.items()}


def main():
    tasks = reference_tasks(reference_data())
    table = pd.DataFrame({name: compare(x, y, draws=10, n_panels=5) for name, (x, y) in tasks.items()}).T
    table.loc["mean"] = means = table.mean()
    print(table.round(4).to_string())
    lead = means["panelsift"] - means[list(REFERENCES)].max()
    print(f"Against the best MLPClassifier: {lead:+.4f} (allowed: {-ALLOWED_SHORTFALL})")


if __name__ == "__main__":
    main()
