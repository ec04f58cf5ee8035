"""What cannot work is refused when it is planned, with the cause and the mend."""

import numpy as np
import pytest
from pydantic import ValidationError

from panelsift.base.errors import InputError, LimitError
from tests.search.studies import SPLIT, annotated, is_cancer, reordered, search, small_study


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": {"column": "diagnosys", "positive": "cancer"}}, "Did you mean 'diagnosis'"),
        ({"label": {"column": "diagnosis", "positive": "Cancer"}}, "Did you mean 'cancer'"),
        ({"label": {"column": "diagnosis"}}, "Set label.positive"),
        ({"where": {"diagnosis": ["cancer"]}}, "only one class, 'cancer'"),
        ({"split": SPLIT | {"test": ["D"]}}, "'study' called 'D'"),
        ({"where": {"study": ["A", "C"]}}, "test part has 0 subjects"),
        ({"where": {"study": ["A", "B", "c"]}}, "Did you mean 'C'"),
        ({"split": None, "rank_by": "validation_auc"}, "needs a validation part"),
        ({"classifier": {"name": "qda"}, "rank_by": "separation"}, "needs the `lda` classifier"),
        ({"candidates": {"max_p": 1e-30}}, "0 features pass the screen at p < 1e-30"),
        ({"candidates": {"count": 2}}, "candidates.count of at least 3"),
        ({"candidates": {"features": ["MARKER1", "MARKER2"]}}, "needs as many candidates, and there are 2"),
        ({"candidates": {"features": ["MARKER1", "MARKER2", "MARKR3"]}}, "There is no feature 'MARKR3'"),
        ({"required_features": ["diagnosis"]}, "cannot be in a model"),
        ({"required_features": ["MARKER1"], "exclude_features": ["MARKER1"]}, "'MARKER1' is excluded"),
        ({"required_features": ["study"], "split": None}, "must hold numbers"),
        ({"required_features": ["MARKER1", "MARKER2"], "panel_size": [1, 3]}, "do not fit in a panel of 1"),
    ],
)
def test_impossible_specs(options, message):
    with pytest.raises(InputError, match=message):
        search(small_study(), **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": SPLIT | {"test": ["A"]}}, "Cohort 'A' is in more than one"),
        ({"split": {"fractions": {"train": 0.8, "test": 0.5}}}, "add up to 1.3"),
        ({"threshold": {"rule": "sensitivity"}}, "need a `target`"),
        ({"panelsize": 3}, "Extra inputs"),
    ],
)
def test_contradictory_specs(options, message):
    with pytest.raises(ValidationError, match=message):
        search(small_study(), **options)


def test_too_many_panels_names_the_count_the_limit_and_what_would_fit():
    with pytest.raises(LimitError, match=r"954,526,728,530 panels.*limit is 10,000,000,000.*With 49 candidates"):
        search(small_study(n_features=80), candidates={"count": 76}, panel_size=10)


def test_too_slow_a_classifier_names_the_hours():
    with pytest.raises(LimitError, match="CPU hours"):
        search(small_study(), candidates={"count": 32}, panel_size=8, classifier={"name": "random_forest"})


def test_a_subject_in_two_cohorts_is_named():
    people = [f"P{number}" for number in range(100)]
    people[45] = "P3"
    with pytest.raises(InputError, match=r"1 subjects are in more than one.*'P3'"):
        search(annotated(small_study(), person=people), subject="person")


def test_replicates_without_a_subject_are_refused():
    with pytest.raises(InputError, match="subject"):
        search(reordered(small_study(), np.repeat(np.arange(100), 2)))


def test_controls_named_differently_in_two_cohorts_are_refused_until_joined():
    dataset = small_study()
    pairs = zip(dataset.annotations["diagnosis"], dataset.annotations["study"], strict=True)
    dataset = annotated(dataset, diagnosis=["control" if pair == ("healthy", "B") else pair[0] for pair in pairs])
    with pytest.raises(InputError, match=r"'control', 'healthy'.*label\.classes"):
        search(dataset)
    classes = {"cancer": ["cancer"], "other": ["healthy", "control"]}
    joined = search(dataset, label={"column": "diagnosis", "positive": "cancer", "classes": classes})
    assert joined.result.parts["test"] == {"other": 20, "cancer": 20}


@pytest.mark.parametrize("size", [2, 3, 4, 5])
def test_a_tiny_class_works_or_is_refused_with_a_mend(size):
    dataset = annotated(small_study(), diagnosis=["cancer"] * size + ["healthy"] * (100 - size))
    if size < 5:
        with pytest.raises(InputError, match=f" {size} subjects of class"):
            search(dataset, split=None)
    if size >= 4:
        nested = {"folds": size, "repeats": 3}
        assert len(search(dataset, split=None, nested=nested).result.estimate.auc_by_fold) == 3 * size


def test_samples_in_no_part_or_without_a_label_are_counted():
    dataset = small_study()
    dataset.annotations["diagnosis"][:2] = None, None
    counts = search(dataset, split={"column": "study", "train": ["A"], "test": ["B"]}).result.samples
    assert (counts.used, counts.unlabelled, counts.left_out) == (78, 2, 20)


def test_a_copy_under_another_subject_is_refused_though_a_subject_is_named():
    dataset = annotated(small_study(), person=range(100))
    dataset.values[50] = dataset.values[2]
    with pytest.raises(InputError, match=r"exactly the same values.*'A0003' with 'B0051'"):
        search(dataset, subject="person")


def test_a_whole_number_is_one_value_with_or_without_its_point():
    dataset = small_study()
    ill = [f"{int(flag)}{'.0' * (row % 3 == 0)}" for row, flag in enumerate(is_cancer(dataset))]
    dataset = annotated(dataset, ill=ill, site=["007"] * 40 + ["7"] * 20 + ["7.0"] * 20 + ["7.10"] * 20)
    split = {"column": "site", "train": ["007"], "test": [7]}
    result = search(dataset, label={"column": "ill", "positive": "1.0"}, split=split).result
    assert result.parts == {"train": {"0": 20, "1": 20}, "test": {"0": 20, "1": 20}}
    with pytest.raises(InputError, match=r"more than one of train.*'3'"):
        search(annotated(dataset, person=[*range(50), "3.0", *range(51, 100)]), subject="person")
    with pytest.raises(InputError, match="called '1000000"):
        search(dataset, where={"site": [10**400]})


def test_a_value_that_would_overflow_is_named():
    dataset = small_study()
    dataset.values[3, 1] = -1e308
    with pytest.raises(InputError, match=r"'A0004' has -1e\+308 for 'MARKER2'"):
        search(dataset)


def test_an_outer_fold_in_which_too_few_features_are_present_still_gives_a_panel():
    dataset = small_study(n_features=3)
    dataset.values[10:, 1:] = np.nan  # just enough for the presence filter, until one of the ten is held out
    assert len(search(dataset, split=None, nested={"repeats": 2}).result.estimate.auc_by_fold) == 10
    dataset.values[9, 1] = np.nan
    with pytest.raises(InputError, match="there are 2: 2 features pass the presence filter"):
        search(dataset, split=None)


def test_a_yes_or_no_column_is_not_logged_into_a_constant():
    dataset = small_study()
    dataset.values[:, 5] = np.arange(100) % 3 == 0
    with pytest.raises(InputError, match=r"'PROT0003' holds only 0 and 1.*`annotations`"):
        search(dataset, required_features=["PROT0003"])


def test_subjects_that_span_classes_work_or_are_refused_before_any_fold_runs():
    split = {"column": "study", "train": ["A"], "validation": ["C"]}
    dataset = small_study(n_features=5)
    # Of the five validation subjects, two have a healthy sample, and three folds deal those two out together.
    dataset = reordered(dataset, [*range(40), 80, 82, 81, 83, 85, 87])
    dataset = annotated(dataset, person=[*range(40), "p", "q", "q", "r", "s", "t"])
    options = {"split": split, "subject": "person", "rank_by": "validation_auc", "panel_size": 1}
    assert search(dataset, **options, nested={"folds": 5, "repeats": 1}).result.estimate.n == 46
    with pytest.raises(InputError, match="validation part 0 subjects of class 'healthy'"):
        search(dataset, **options, nested={"folds": 3, "repeats": 1})


def test_differences_too_small_to_square_count_as_none():
    dataset = small_study()
    dataset.values[:, 0] *= 1e-320
    experiment = search(dataset, required_features=["MARKER1"], preprocessing={"transform": "none"})
    assert experiment.result.best[0].features == ["MARKER1", "MARKER2", "MARKER3"]
    model = experiment.lock()
    assert not model.preprocessing.chain.apply(model.measure(dataset.values[:, :3]))[:, 0].any()
