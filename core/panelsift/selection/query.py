"""What a search is asked for, which its baselines follow too."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from panelsift.base.schema import Bools, Ints
from panelsift.learners import Classifier
from panelsift.models.recipe import Fold
from panelsift.selection.calibrating import Calls

RankBy = Literal["taught", "separation", "pooled_auc", "validation_auc", "cv_auc"]


@dataclass(frozen=True, eq=False)
class Query:
    """Features are columns of the study."""

    sizes: list[int]
    rank_by: RankBy
    classifier: Classifier
    calls: Calls
    # In every panel.
    required: Ints
    # Panels draw on these alone, where given.
    allowed: Ints | None
    # Whether all of `allowed` are candidates, with no screen.
    is_named: bool
    n_candidates: int
    max_p: float | None
    folds: int
    # One entry a sample of the study.
    is_validation: Bools
    seed: int

    def required_places(self, fold: Fold) -> Ints:
        """Among the columns that passed the fold's filter."""
        return np.searchsorted(fold.training.everything.columns, self.required)

    def eligible(self, fold: Fold, *, any_feature: bool = False) -> Bools:
        """Which of the columns that passed the fold's filter may join a panel, the required ones aside."""
        columns, study = fold.training.everything.columns, fold.study
        eligible = (
            columns < len(study.features) if any_feature or self.allowed is None else np.isin(columns, self.allowed)
        )
        eligible[np.searchsorted(columns, study.covariates)] = eligible[self.required_places(fold)] = False
        return eligible
