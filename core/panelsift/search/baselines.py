"""Simpler recipes, learned from the same development samples as the search."""

import warnings
from dataclasses import replace

import numpy as np

from panelsift.base.arrays import Arrays
from panelsift.base.randomness import stream
from panelsift.base.schema import Floats, Ints
from panelsift.learners.logistic import Logistic
from panelsift.search.procedure import Search
from panelsift.search.screen import learn, screen_features
from panelsift.study.study import Study

N_RANDOM_PANELS = 20


def baseline_scores(search: Search, unseen: Study) -> Arrays:
    """Each baseline's scores for the unseen samples, whose labels are not read, and the columns of its panel."""
    study, spec = search.study, search.spec
    learned, screen = search.learned, search.screen
    if len(learned.rows) < len(study) or spec.scale != "standard":
        # Rivals are the usual recipes, on standardised values. They learn from the validation samples too, which
        # helped the search to choose.
        merged = replace(search.development, is_validation=np.zeros(len(study), dtype=bool))
        learned = learn(spec.model_copy(update={"scale": "standard"}), merged)
        screen = screen_features(study, learned)
    x, x_unseen, n_classes = learned.x, learned.steps.apply(unseen.values), len(study.outcome.levels)
    required = np.searchsorted(learned.steps.kept, search.candidates[search.is_required])
    targets = np.eye(n_classes)[study.strata]

    scores = {"all_features": _ridge_scores(x, targets, x_unseen)}
    for size in spec.sizes:
        chosen = lasso_features(x, targets[:, 1:] if n_classes == 2 else targets, required, size - len(required))
        for name, first in (("top_ranked", required), ("lasso", np.r_[required, chosen])):
            panel = np.sort(np.r_[first, screen.order[~np.isin(screen.order, first)]][:size])
            fitted = Logistic().fit(x[:, panel], study.strata, n_classes, spec.seed)
            scores[f"{name} {size}"] = fitted.probabilities(x_unseen[:, panel])
            scores[f"{name} {size} columns"] = learned.steps.kept[panel]
        scores[f"random {size}"] = _random_panel_scores(search, size, unseen)
    return scores


def lasso_features(x: Floats, targets: Floats, required: Ints, count: int) -> Ints:
    """Follow the lasso path of each target down a shared penalty until `count` features are in.

    Required features are not penalised, which is the same as regressing them out first.
    """
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import lars_path

    if count == 0:
        return np.empty(0, dtype=np.int64)
    targets = targets - targets.mean(axis=0)
    if len(required):
        known = x[:, required]
        x, targets = (values - known @ np.linalg.lstsq(known, values)[0] for values in (x, targets))
    knots = []
    for number, target in enumerate(targets.T):
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # it skips collinear features
            penalties, _, path = lars_path(x, target, method="lasso", max_iter=3 * count + 5)
        # What is active at a knot came in at the knot before.
        knots += [(-penalties[step], number, np.flatnonzero(path[:, step + 1])) for step in range(len(penalties) - 1)]
    active: dict[int, Ints] = {}
    chosen = np.empty(0, dtype=np.int64)
    for _, number, features in sorted(knots, key=lambda knot: knot[:2]):
        active[number] = features
        chosen = np.setdiff1d(np.concatenate(list(active.values())), required)
        if len(chosen) >= count:
            break
    return chosen[:count]


def _ridge_scores(x: Floats, targets: Floats, x_unseen: Floats) -> Floats:
    from sklearn.linear_model import RidgeCV

    return RidgeCV(alphas=max(x.shape) * np.logspace(-2, 1, 7)).fit(x, targets).predict(x_unseen)


def _random_panel_scores(search: Search, size: int, unseen: Study) -> Floats:
    """Panels of the candidates, with the search's own classifier."""
    numbers = stream(search.spec.seed, "random panels", size).integers(search.count(size), size=N_RANDOM_PANELS)
    x = search.learned.steps.narrowed(search.positions).apply(unseen.values)
    fits = ((panel, search.fit(panel, with_threshold=False)) for panel in search.panels(size, numbers))
    return np.array([fitted.classifier.probabilities(x[:, panel]) for panel, fitted in fits])
