"""The default search as scikit-learn estimators.

They give the panel and its model, and no estimate of it: cross-validate the estimator, or use `panelsift.run`.
"""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from panelsift.base.errors import InputError
from panelsift.base.groups import codes
from panelsift.base.schema import Bools, Floats
from panelsift.data.dataset import Dataset
from panelsift.learners.base import LARGEST_PANEL
from panelsift.learners.lda import Lda
from panelsift.models.recipe import Fold
from panelsift.outcomes import Classes, Outcome
from panelsift.outcomes.continuous import Continuous
from panelsift.preprocessing import Preprocessing, resolve_preprocessing
from panelsift.preprocessing.spec import inspected
from panelsift.preprocessing.training import Preprocessor
from panelsift.selection.calibrating import Calls
from panelsift.selection.exhaustive.recipes import PanelSearch
from panelsift.selection.query import Query
from panelsift.study.study import Study


class _PanelSearch(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    def __init__(self, panel_size: int = 5, n_candidates: int = 32) -> None:
        self.panel_size = panel_size
        self.n_candidates = n_candidates

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _validated(self, X: ArrayLike, *y: ArrayLike, **options: Any) -> Any:
        return validate_data(self, X, *y, dtype=np.float64, ensure_all_finite="allow-nan", **options)

    def _fit(self, x: Floats, outcome: Outcome, groups: ArrayLike | None) -> Self:
        if not 1 <= self.panel_size <= min(self.n_candidates, LARGEST_PANEL):
            raise InputError(f"panel_size must be from 1 to {LARGEST_PANEL}, and at most n_candidates.")
        check_consistent_length(x, groups)
        rows, none = np.arange(len(x)), np.empty(0, dtype=np.int64)
        dataset = Dataset(x, [str(row) for row in rows], [f"x{column:09d}" for column in range(x.shape[1])])
        study = Study(
            dataset, rows, dataset.features, outcome, rows if groups is None else codes(np.asarray(groups).tolist())
        )
        shares, size = np.bincount(study.strata) / len(x), min(self.panel_size, x.shape[1])
        spec, _ = resolve_preprocessing(Preprocessing(), inspected(study), None, shares[shares > 0].min())
        query = Query([size], "taught", Lda(), Calls(), none, None, False, self.n_candidates, None, 5, rows < 0, 0)
        training = Preprocessor(study, spec, "soft_clip", fewest_features=size).training_set(rows)
        [fit] = PanelSearch(query).fit(Fold(training, none, outcome))
        self.panel_ = fit.scaled.columns
        self._measurement, self._chain, self._predictor = training.measurement, fit.scaled.chain, fit.predictor
        return self

    def _predict(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        x = self._validated(X, reset=False)
        return self._predictor.predict(self._chain.apply(self._measurement.apply(x, x.shape[1], self.panel_))).values

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.panel_)


class PanelSearchClassifier(ClassifierMixin, _PanelSearch):  # type: ignore[misc]
    """Tries every panel of `panel_size` among `n_candidates` features, and classifies by the best.

    X has a row a sample, and may hold NaN. Intensities are logged, as in `panelsift.run`. After `fit`, `panel_` holds
    the chosen columns, which `get_support` and `transform` also give.
    """

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Choose and weight the panel. Samples that share a value of `groups` are replicates, and count once."""
        x, y = self._validated(X, y)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("y has only one class, and a panel needs at least two.")
        return self._fit(x, Classes(labels, [str(code) for code in range(len(self.classes_))]), groups)

    def predict_proba(self, X: ArrayLike) -> Floats:
        """A row a sample and a column for each of `classes_`, calibrated to their shares in training."""
        return self._predict(X)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Each sample's most probable class."""
        probabilities = self._predict(X)
        return self.classes_[probabilities.argmax(axis=1)]


class PanelSearchRegressor(RegressorMixin, _PanelSearch):  # type: ignore[misc]
    """As `PanelSearchClassifier`, for an outcome that is a number."""

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Choose and weight the panel. Samples that share a value of `groups` are replicates, and count once."""
        x, y = self._validated(X, y, y_numeric=True, ensure_min_samples=2)
        return self._fit(x, Continuous(np.asarray(y, dtype=np.float64)), groups)

    def predict(self, X: ArrayLike) -> Floats:
        """Each sample's predicted value."""
        return self._predict(X)[:, 0]
