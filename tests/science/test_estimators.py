import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator

from panelsift.estimators import PanelSearchClassifier, PanelSearchRegressor
from panelsift.prediction import predict_dataset
from tests.search.studies import is_cancer, search, small_study


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", [PanelSearchClassifier(), PanelSearchRegressor()], ids=repr)
def test_scikit_learn_s_checks_pass(estimator):
    check_estimator(estimator)


def test_the_classifier_is_the_default_search():
    dataset = small_study(missing=0.05)
    model = search(dataset, split=None, candidates={"count": 32}).lock().changed(most_missing=None)
    table = pd.DataFrame(dataset.values, columns=dataset.features)
    fitted = PanelSearchClassifier(panel_size=3).fit(table, is_cancer(dataset))
    assert table.columns[fitted.get_support()].tolist() == model.features
    scores = [prediction.score for prediction in predict_dataset(model, dataset)]
    assert fitted.predict_proba(table)[:, 1] == pytest.approx(scores, abs=1e-4)


def test_the_regressor_finds_the_markers_of_a_number():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(150, 200))
    y = x[:, [3, 50, 120]] @ [1, -1, 1] + rng.normal(size=150)
    assert np.flatnonzero(PanelSearchRegressor(panel_size=3).fit(x, y).get_support()).tolist() == [3, 50, 120]
    assert cross_val_score(PanelSearchRegressor(panel_size=3), x, y).mean() > 0.6
