from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import panelsift
from panelsift.base import shards
from panelsift.base.errors import InputError, LimitError
from panelsift.experiments.validation.results import SplitRow
from panelsift.prediction import predict_dataset
from tests.naive import classifiers as twins
from tests.naive.cross_validation import by_f, calls, labels, pairwise_union, preprocessed_splits
from tests.science.chains import FittedChain
from tests.validation.studies import LDA, SVM, cross_validate, permute, study

UNEVEN = np.arange(62) % 3 + 1
GRID = {"classifiers": [{"name": name} for name in ("qda", "kernel", "knn", "lda")], "feature_counts": [7, 3]}


def assert_cells_can_be_recomputed(experiment, rank=by_f):
    for cell in experiment.result.cells:
        hits, confusion = defaultdict(list), Counter()
        for repeat, training, test in preprocessed_splits(experiment, cell.classes):
            called = calls(getattr(twins, cell.classifier.name), training, test, rank(training)[: cell.n_features])
            hits[repeat] += list(called == labels(test))
            confusion.update(zip(labels(test), called, strict=True))
        assert cell.accuracy_by_repeat == pytest.approx([np.mean(each) for each in hits.values()])
        assert cell.confusion == {true: {name: confusion[true, name] for name in cell.classes} for true in cell.classes}


def test_every_cell_can_be_recomputed_from_the_splits():
    experiment = cross_validate(study(), **GRID)
    assert [(cell.classifier.name, cell.n_features) for cell in experiment.result.cells[:3]] == [
        ("qda", 7),
        ("qda", 3),
        ("kernel", 7),
    ]
    assert_cells_can_be_recomputed(experiment)


@pytest.mark.parametrize("normalize", ["none", "median", "quantile", "total"])
@pytest.mark.parametrize("impute", ["low", "minimum", "median"])
def test_preprocessing_is_learned_in_each_training_set(normalize, impute):
    dataset = study(replicates=UNEVEN, missing=0.25, effect=0.5)
    preprocessing = {"normalize": normalize, "impute": impute, "min_present": 0.7}
    options = {"preprocessing": preprocessing, "feature_counts": [12], "resampling": {"folds": 3, "repeats": 2}}
    assert_cells_can_be_recomputed(cross_validate(dataset, **options))


def test_pairwise_union_takes_from_each_pair_in_turn():
    assert_cells_can_be_recomputed(cross_validate(study(effect=0.5), selection="pairwise_union"), pairwise_union)


def test_pairwise_compares_each_pair_on_its_own_samples():
    experiment = cross_validate(
        study(missing=0.1, effect=1.8), pairwise=True, label={"column": "group", "positive": "a"}
    )
    assert [cell.classes for cell in experiment.result.cells] == [["b", "a"], ["c", "a"], ["b", "c"]]
    assert [each.estimate.cell for each in experiment.result.comparisons] == [0, 1, 2]
    assert {each.feature for each in experiment.result.comparisons[2].features[:4]} == {f"F000{n}" for n in range(2, 6)}
    assert_cells_can_be_recomputed(experiment)


def test_the_pairwise_estimate_is_the_mean_over_pairs_and_not_the_easiest():
    dataset = study((30, 30, 30), effect=0)
    dataset.values[:30, :4] *= 100
    experiment = cross_validate(dataset, pairwise=True, feature_counts=[2, 4])
    estimate, pairs = experiment.result.estimate, [pair.estimate for pair in experiment.result.comparisons]
    assert [pair.accuracy for pair in pairs[:2]] == [1, 1]
    assert estimate.accuracy == pytest.approx((2 + pairs[2].accuracy) / 3)
    assert estimate.ci[0] < 5 / 6 < estimate.ci[1] < 0.95
    assert (estimate.cell, estimate.chance) == (None, 0.5)
    assert [experiment.lock(cell=pair.cell).classes for pair in pairs] == [["a", "b"], ["a", "c"], ["b", "c"]]


def test_the_figures_of_two_classes():
    experiment = cross_validate(study((16, 40), effect=0.7), feature_counts=[2, 5])
    cell, areas, ranks = experiment.result.cells[1], [], defaultdict(list)
    for _, training, test in preprocessed_splits(experiment):
        chosen = by_f(training)[:5]
        logits = twins.lda(training[chosen].to_numpy(), labels(training), test[chosen].to_numpy())
        areas.append(roc_auc_score(labels(test) == "b", logits[:, 1] - logits[:, 0]))
        for rank, name in enumerate(chosen, start=1):
            ranks[name].append(rank)
    assert (cell.auc.mean, cell.auc.sd) == pytest.approx((np.mean(areas), np.std(areas, ddof=1)))
    (tn, fp), (fn, tp) = (row.values() for row in cell.confusion.values())
    assert list(dict(cell.per_class["b"]).values()) == pytest.approx([tp / (tp + fn), tn / (tn + fp), tp / (tp + fp)])
    assert cell.balanced_accuracy.mean == pytest.approx((tp / (tp + fn) + tn / (tn + fp)) / 2)
    assert experiment.result.estimate.chance == pytest.approx(10 / 14)
    assert {f.feature: (f.selected_share, f.by_count["2"], f.mean_rank) for f in experiment.result.features} == {
        name: pytest.approx((len(own) / 6, sum(rank <= 2 for rank in own) / 6, np.mean(own)))
        for name, own in ranks.items()
    }


def test_inconclusive_calls_are_errors():
    cell = cross_validate(study((15,) * 5, effect=0), classifiers=[SVM], feature_counts=[10]).result.cells[0]
    undecided = sum(row["inconclusive"] for row in cell.confusion.values())
    assert 0 < cell.ruled_out.wrongly < cell.ruled_out.calls < undecided == round(cell.inconclusive * 120)
    assert cell.accuracy.mean == pytest.approx(sum(cell.confusion[name][name] for name in cell.classes) / 120)


def test_concordance_is_that_of_the_locked_cells():
    dataset = study(missing=0.1)
    experiment = cross_validate(dataset, **GRID, preprocessing={"normalize": "quantile"})
    called = np.array([[each.call for each in predict_dataset(experiment.lock(cell=n), dataset)] for n in (1, 3, 5, 7)])
    assert dict(experiment.result.concordance["3"]) == {
        "all_correct": (called == dataset.annotations["group"]).all(axis=0).mean(),
        "all_agree": (called == called[0]).all(axis=0).mean(),
    }


def test_a_locked_cell_is_fitted_on_all_samples():
    dataset = study((30, 30), effect=2)
    experiment = cross_validate(dataset, label={"column": "group", "positive": "a"})
    model = experiment.lock()
    assert (model.classes, model.features) == (["b", "a"], ["F0000", "F0001", "F0002", "F0003"])
    x = FittedChain(experiment.spec.preprocessing, dataset.values).apply(dataset.values)[:, :4]
    odds = -np.diff(twins.lda(x, np.array(dataset.annotations["group"]), x))[:, 0]
    assert [each.score for each in predict_dataset(model, dataset)] == pytest.approx(1 / (1 + np.exp(-odds)))
    with pytest.raises(InputError, match="from 0 to 7"):
        cross_validate(dataset, **GRID).lock()


def test_splits_are_stratified_and_keep_a_subject_whole():
    dataset = study(replicates=2)
    rows = cross_validate(dataset, resampling={"folds": 4, "repeats": 2}).tables["splits"].rows()
    assert [(row["repeat"], row["fold"]) for row in rows] == [(r, f) for r in range(2) for f in range(4)]
    assert sorted(sample for row in rows[:4] for sample in SplitRow(**row).test) == dataset.samples
    for row in rows:
        members = np.isin(dataset.samples, row["test"])
        assert set(Counter(np.array(dataset.annotations["person"])[members]).values()) == {2}
        assert Counter(np.array(dataset.annotations["group"])[members])["b"] == 12


def test_the_random_stream_is_pinned():
    rows = cross_validate(study((5, 5)), resampling={"repeats": 2}).tables["splits"].rows()
    assert [row["test"] for row in rows] == [["S0000", "S0006"], ["S0001", "S0007"]]


def test_results_ignore_row_order_column_order_and_shards(monkeypatch):
    dataset, options = study(replicates=UNEVEN, missing=0.1), GRID | {"pairwise": True}
    first = cross_validate(dataset, **options)
    null = permute(first, 3).tests
    flipped = {name: column[::-1] for name, column in dataset.annotations.items()}
    reversed_ = replace(
        dataset,
        values=dataset.values[::-1, ::-1],
        samples=dataset.samples[::-1],
        features=dataset.features[::-1],
        annotations=flipped,
    )
    monkeypatch.setattr(shards, "SHARD_SECONDS", 1e-3)
    second = cross_validate(reversed_, **options)
    assert second.result.model_dump(exclude={"provenance"}) == first.result.model_dump(exclude={"provenance"})
    assert permute(second, 3).tests == null


def test_the_stored_spec_has_every_default_and_runs_again():
    dataset = study(n_features=12, replicates=2)
    first = panelsift.run(
        {"kind": "cross_validation", "label": {"column": "group"}, "resampling": {"folds": 2}}, dataset
    )
    spec = first.spec.model_dump(mode="json")
    assert (spec["subject"], spec["feature_counts"], spec["preprocessing"]["transform"]) == (
        "person",
        [5, 10, 12],
        "log2",
    )
    assert spec["resampling"] == {"repeats": 10, "test_fraction": None, "folds": 2, "by": None}
    assert spec["classifiers"][3] == {"name": "lda", "shrinkage": 0}
    assert panelsift.run(spec, dataset).result == first.result


@pytest.mark.parametrize("pairwise", [False, True])
def test_tiny_classes_and_degenerate_features_never_fail(pairwise):
    dataset = study((3, 3, 3, 25), n_features=14)
    dataset.values[:, 8:12] = np.c_[np.full(34, 7.0), np.full(34, np.nan), dataset.values[:, :2]]
    dataset.values[1:, 12], dataset.values[0, 13] = 3.0, np.inf
    others = [{"name": "knn", "k": 2}, {"name": "logistic"}, {"name": "neural_net", "epochs": 5}]
    classifiers = [*GRID["classifiers"][:2], LDA, SVM, *others]
    result = cross_validate(dataset, classifiers=classifiers, feature_counts=[13], pairwise=pairwise).result
    assert len(result.cells) == (42 if pairwise else 7)
    assert "F0009" not in {each.feature for each in result.features}


def test_identical_features_are_ranked_by_name():
    dataset = study(n_features=37, effect=3)
    dataset.values[:] = dataset.values[:, :1]
    assert [each.feature for each in cross_validate(dataset).result.features] == dataset.features[:4]


@pytest.mark.parametrize(
    ("sizes", "options", "reason"),
    [
        ((2, 20), {}, "2 subjects of class 'a', too few to split"),
        ((20, 4), {"resampling": {"folds": 5}}, "4 subjects of class 'b', too few for 5 folds"),
        ((20, 4), {"resampling": {"test_fraction": 0.7}}, "keep only 1 of the 4 in class 'b'"),
        ((20, 20), {"feature_counts": [5, 31]}, "asks for 31 features, but only 30 pass"),
        ((4, 4), {"classifiers": [{"name": "knn"}]}, "only 6 samples. Lower k"),
        ((20, 20), {"classifiers": [{"name": "knn", "metric": "correlation"}], "feature_counts": [2]}, "at least 3"),
    ],
)
def test_impossible_designs_are_refused(sizes, options, reason):
    with pytest.raises(InputError, match=reason):
        cross_validate(study(sizes), **options)


def test_oversized_and_ambiguous_specs_are_refused():
    with pytest.raises(LimitError, match="50,000 splits"):
        cross_validate(study(), resampling={"folds": 5, "repeats": 10_000})
    with pytest.raises(LimitError, match="120 cells of 10,000 repeats"):
        cross_validate(study(), **GRID | {"feature_counts": list(range(1, 31))}, resampling={"repeats": 10_000})
    with pytest.raises(ValueError, match="not both"):
        cross_validate(study(), resampling={"folds": 5, "test_fraction": 0.2})


def test_replicates_without_a_subject_are_refused():
    with pytest.raises(InputError, match="subject"):
        cross_validate(replace(study(replicates=2, n_features=200), subject=None))
