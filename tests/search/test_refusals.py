"""What cannot work is refused when it is planned, with the cause and the mend."""

import numpy as np
import pytest
from pydantic import ValidationError

from panelsift.errors import InputError, LimitError
from tests.search.studies import SPLIT, annotated, reordered, search, small_study


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": {"column": "diagnosys", "positive": "cancer"}}, "Did you mean 'diagnosis'"),
        ({"label": {"column": "diagnosis", "positive": "Cancer"}}, "Did you mean 'cancer'"),
        ({"label": {"column": "diagnosis"}}, "Set label.positive"),
        ({"where": {"diagnosis": ["cancer"]}}, "only one class, 'cancer'"),
        ({"split": SPLIT | {"test": ["D"]}}, "'study' called 'D'"),
        ({"where": {"study": ["A", "C"]}}, "test part has 0 subjects"),
        ({"split": None, "rank_by": "validation_auc"}, "needs a validation part"),
        ({"classifier": {"name": "qda"}, "rank_by": "separation"}, "needs the `lda` classifier"),
        ({"candidates": {"max_p": 1e-30}}, "0 features pass the screen at p < 1e-30"),
        ({"candidates": {"count": 2}}, "candidates.count of at least 3"),
        ({"candidates": {"features": ["MARKER1", "MARKER2"]}}, "needs as many candidates, and there are 2"),
        ({"candidates": {"features": ["MARKER1", "MARKER2", "MARKR3"]}}, "Did you mean 'MARKER3'"),
        ({"required_features": ["diagnosis"]}, "cannot be in a panel"),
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
        with pytest.raises(InputError, match=f"has {size} subjects"):
            search(dataset, split=None)
    if size >= 4:
        nested = {"folds": size, "repeats": 3}
        assert len(search(dataset, split=None, nested=nested).result.estimate.auc_by_fold) == 3 * size


def test_samples_in_no_part_or_without_a_label_are_counted():
    dataset = small_study()
    dataset.annotations["diagnosis"][:2] = None, None
    counts = search(dataset, split={"column": "study", "train": ["A"], "test": ["B"]}).result.samples
    assert (counts.used, counts.unlabelled, counts.left_out) == (78, 2, 20)
