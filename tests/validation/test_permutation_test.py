from dataclasses import replace

import numpy as np
import pytest

import panelsift
from panelsift.base.errors import InputError
from panelsift.base.randomness import stream
from panelsift.study.resampling.dealing import permuted_labels
from tests.validation.studies import LDA, SVM, cascade, cross_validate, permute, study


def annotated(dataset, **columns):
    return replace(dataset, annotations=dataset.annotations | {name: list(map(str, v)) for name, v in columns.items()})


@pytest.mark.parametrize("pairwise", [False, True])
def test_each_cell_has_its_test(pairwise):
    experiment = cross_validate(study(effect=0.6), classifiers=[LDA, SVM], feature_counts=[9, 2, 4], pairwise=pairwise)
    tests = permute(experiment, 39).tests
    largest = np.max([test.null.values for test in tests], axis=0)
    for number, (cell, test) in enumerate(zip(experiment.result.cells, tests, strict=True)):
        assert (test.cell, test.classifier, test.n_features) == (number, cell.classifier, cell.n_features)
        assert (test.classes, test.observed) == (cell.classes, pytest.approx(cell.accuracy.mean))
        assert test.p_value == (1 + sum(value > test.observed - 1e-9 for value in test.null.values)) / 40
        assert test.adjusted_p_value == (1 + sum(largest > test.observed - 1e-9)) / 40


@pytest.mark.parametrize("run", [cross_validate, cascade])
def test_a_null_value_is_the_whole_experiment_on_relabelled_samples(run):
    dataset = study(replicates=np.arange(62) % 3 + 1, missing=0.1)
    y, subjects = (np.repeat(each, np.arange(62) % 3 + 1) for each in (np.repeat([0, 1, 2], (20, 24, 18)), range(62)))
    shuffled = permuted_labels(y, subjects, None, stream(5, "permutation", 2))
    relabelled = run(annotated(dataset, group=np.array(list("abc"))[shuffled])).result
    assert permute(run(dataset), 2, seed=5).tests[0].null.values[1] == pytest.approx(relabelled.estimate.accuracy)


def test_a_real_signal_gets_the_smallest_p_value():
    test = permute(cascade(study(effect=2)), 49).tests[0]
    assert (test.p_value, test.cell) == (1 / 50, None)


def test_a_batch_effect_is_not_significant_within_batches():
    dataset = study((30, 30), effect=0)
    site = np.arange(60) >= 30
    site[:4], site[-4:] = True, False
    dataset.values[site, :5] *= 16
    dataset = annotated(dataset, site=site)
    assert permute(cross_validate(dataset), 49).tests[0].p_value == 1 / 50
    assert permute(cross_validate(dataset, batch="site"), 49).tests[0].p_value > 0.1


def test_a_batch_that_equals_the_class_leaves_nothing_to_permute():
    dataset = study((15, 15))
    result = permute(cross_validate(annotated(dataset, site=dataset.annotations["group"]), batch="site"))
    assert (result.tests[0].p_value, [each.code for each in result.warnings]) == (1, ["nothing_to_permute"])


def test_paired_samples_are_permuted_within_their_subject():
    dataset = study((20, 20), effect=2)
    experiment = cross_validate(annotated(dataset, person=np.arange(40) % 20), subject="person")
    test = permute(experiment, 49).tests[0]
    assert (test.p_value, test.null.median) == (1 / 50, pytest.approx(0.5, abs=0.06))


def test_only_a_kind_that_classifies_can_be_permuted():
    first = panelsift.run({"kind": "permutation_test", "permutations": 1}, experiment=cross_validate(study()))
    with pytest.raises(InputError, match=r"one of these kinds: .*'cascade'"):
        permute(first)
