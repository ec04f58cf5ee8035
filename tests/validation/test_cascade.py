import numpy as np
import pytest

from panelsift.base.errors import InputError
from panelsift.prediction import predict_dataset
from tests.naive.classifiers import lda
from tests.naive.cross_validation import by_f, calls, labels, preprocessed_splits
from tests.validation.studies import LDA, cascade, cross_validate, permute, study


def test_a_cascade_can_be_recomputed_from_the_splits():
    experiment = cascade(study(replicates=2, missing=0.1))
    joined, expected = {"b": "rest", "c": "rest"}, []
    for _, training, test in preprocessed_splits(experiment):
        rest, truth = training[labels(training) != "a"], labels(test)
        first = calls(lda, training.rename(joined, level="label"), test, by_f(training, joined)[:4])
        second = calls(lda, rest, test, by_f(rest)[:3])
        hits = (
            np.where(first == "a", "a", second) == truth,
            (first == "a") == (truth == "a"),
            (second == truth)[truth != "a"],
        )
        expected.append([each.mean() for each in hits])
    result = experiment.result
    assert np.transpose([each.accuracy_by_repeat for each in (result, *result.stages)]) == pytest.approx(
        np.array(expected)
    )
    assert result.stages[0].classes == ["a", "b + c"]
    assert (result.estimate.accuracy, result.estimate.cell) == (pytest.approx(result.accuracy.mean), None)


def test_one_stage_is_a_cross_validation():
    dataset, stage = study(), {"between": [["a"], ["b"], ["c"]], "n_features": 4, "classifier": LDA}
    alone, plain = cascade(dataset, stages=[stage]), cross_validate(dataset)
    assert alone.result.confusion == plain.result.cells[0].confusion
    assert permute(alone).tests[0].null == permute(plain).tests[0].null


def test_a_locked_cascade_of_three_stages_classifies_new_samples():
    groups = [[["d"], ["a", "b", "c"]], [["c"], ["a"]], [["c", "a"], ["b"]]]
    experiment = cascade(study((25,) * 4, effect=4), stages=[{"between": each, "n_features": 4} for each in groups])
    model, new = experiment.lock(), study((10,) * 4, effect=4, seed=1)
    assert experiment.result.accuracy.mean > 0.95
    assert sorted(model.stages[1].features) == ["F0000", "F0001", "F0004", "F0005"]
    assert np.mean(np.array([each.call for each in predict_dataset(model, new)]) == new.annotations["group"]) >= 0.95
    with pytest.raises(InputError, match="no cells"):
        experiment.lock(cell=0)


@pytest.mark.parametrize(
    ("stages", "reason"),
    [
        (["a|b"], "No sample could be called 'c'"),
        (["a|bc"], "No stage tells 'b', 'c' apart"),
        (["a|bc", "a|b"], r"No sample would reach stages\[1\]"),
        (["a|bc", "b|c", "c|b"], r"No sample would reach stages\[2\]"),
        (["ab|bc"], "has 'b' twice"),
        (["a|b|c|x"], "no class 'x'"),
    ],
)
def test_stages_must_form_a_tree(stages, reason):
    between = [[list(group) for group in stage.split("|")] for stage in stages]
    with pytest.raises(InputError, match=reason):
        cascade(study(), stages=[{"between": each, "n_features": 3} for each in between])


def test_a_stage_cannot_have_more_features_than_pass_the_filter():
    with pytest.raises(InputError, match=r"stages\[0\].n_features asks for 4 features, but only 3"):
        cascade(study(n_features=3))
