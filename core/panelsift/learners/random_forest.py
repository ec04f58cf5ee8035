"""scikit-learn's random forest, kept as flat lists of nodes."""

import math
from typing import Any, Literal

import numpy as np
from pydantic import Field

from panelsift.base.schema import Floats, Ints, StoredFloats, StoredInts
from panelsift.base.work import Work
from panelsift.learners.base import Classifier, FittedClassifier


class FittedForest(FittedClassifier):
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
        trees = self._grow(x, y, seed)
        sizes = np.array([tree.node_count for tree in trees])
        starts = sizes.cumsum() - sizes
        left, right, feature, threshold, value = (
            np.concatenate([getattr(tree, name) for tree in trees])
            for name in ("children_left", "children_right", "feature", "threshold", "value")
        )
        forks = left >= 0
        number = np.where(forks, forks.cumsum() - 1, -(~forks).cumsum())
        leaves = np.zeros((int((~forks).sum()), n_classes))
        leaves[:, np.unique(y)] = value[~forks, 0]
        return FittedForest(
            roots=number[starts],
            feature=feature[forks],
            threshold=threshold[forks],
            children=number[(np.column_stack([left, right]) + np.repeat(starts, sizes)[:, None])[forks]],
            leaves=leaves,
        )

    def _grow(self, x: Floats, y: Ints, seed: int) -> list[Any]:
        """The trees of `RandomForestClassifier`, which takes longer to set a small tree up than to grow it."""
        from sklearn import config_context
        from sklearn.tree import DecisionTreeClassifier

        random, singles, trees = np.random.RandomState(seed % 2**32), x.astype(np.float32), []
        grower = DecisionTreeClassifier(max_features="sqrt", random_state=random)
        with config_context(assume_finite=True, skip_parameter_validation=True):
            for tree_seed in random.randint(np.iinfo(np.int32).max, size=self.trees):
                random.seed(tree_seed)
                drawn = np.bincount(random.randint(0, len(y), len(y)), minlength=len(y))
                random.seed(tree_seed)
                trees.append(grower.fit(singles, y, sample_weight=drawn, check_input=False).tree_)
        return trees

    def work(self, n_samples: int, n_features: int, n_classes: int) -> Work:
        return Work(calls=500, values=5 * n_samples * math.log2(n_samples) ** 2 * math.sqrt(n_features)) * self.trees
