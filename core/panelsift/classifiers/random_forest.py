"""scikit-learn's random forest, kept as flat lists of nodes."""

import math
from typing import Literal

import numpy as np
from pydantic import Field

from panelsift.classifiers.base import Classifier, Fitted
from panelsift.schema import Floats, Ints, StoredFloats, StoredInts


class FittedForest(Fitted):
    """From each root, go to a node's first child if float32(x[feature]) <= threshold, and else to its second.

    A negative number n stands for the class shares `leaves[-1 - n]`. Probabilities are their mean over the trees.
    """

    type: Literal["forest"] = "forest"
    roots: StoredInts
    feature: StoredInts
    threshold: StoredFloats
    children: StoredInts
    leaves: StoredFloats

    def probabilities(self, x: Floats) -> Floats:
        from panelsift.kernels.scoring import forest_shares

        children = self.children.reshape(-1, 2)
        return forest_shares(np.ascontiguousarray(x), self.roots, self.feature, self.threshold, children, self.leaves)


class RandomForest(Classifier):
    name: Literal["random_forest"] = "random_forest"
    trees: int = Field(100, ge=1, le=5000)

    def fit(self, x: Floats, y: Ints, n_classes: int, seed: int) -> FittedForest:
        from sklearn import config_context
        from sklearn.ensemble import RandomForestClassifier

        with config_context(assume_finite=True, skip_parameter_validation=True):
            forest = RandomForestClassifier(self.trees, random_state=seed % 2**32).fit(x, y)
        trees = [estimator.tree_ for estimator in forest.estimators_]
        sizes = np.array([tree.node_count for tree in trees])
        starts = sizes.cumsum() - sizes
        left, right, feature, threshold, value = (
            np.concatenate([getattr(tree, name) for tree in trees])
            for name in ("children_left", "children_right", "feature", "threshold", "value")
        )
        forks = left >= 0
        number = np.where(forks, forks.cumsum() - 1, -(~forks).cumsum())
        leaves = np.zeros((int((~forks).sum()), n_classes))
        leaves[:, forest.classes_] = value[~forks, 0]
        return FittedForest(
            roots=number[starts],
            feature=feature[forks],
            threshold=threshold[forks],
            children=number[(np.column_stack([left, right]) + np.repeat(starts, sizes)[:, None])[forks]],
            leaves=leaves,
        )

    def seconds(self, n_samples: int, n_features: int, n_classes: int) -> float:
        return self.trees * (1.3e-3 + 5e-9 * n_samples * math.log2(n_samples) ** 2 * math.sqrt(n_features))
