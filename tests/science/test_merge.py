from dataclasses import replace

import numpy as np
import pytest

import panelsift
from panelsift.audit.merge import merge_datasets
from panelsift.base.errors import InputError
from panelsift.data.dataset import Dataset
from panelsift.simulation import simulate_study


def cohort(features="abcd", seed=0, n=4, **options):
    values = np.exp2(np.random.default_rng(seed).normal(20, 1, (n, len(features))))
    return Dataset(values, [f"s{row}" for row in range(n)], list(features), **options)


def test_values_are_matched_by_feature_name_and_the_overlap_is_counted():
    a = cohort("abcde", 0, annotations={"sex": ["f", "m", "f", "m"]})
    b = cohort("dcbfg", 1, feature_info={"gene": ["D", "C", "B", "F", "G"]})
    c = cohort("bcdeh", 2)
    merged = merge_datasets({"A": a, "B": b, "C": c})
    assert merged.features == ["b", "c", "d"]
    assert merged.samples[3:5] == ["A:s3", "B:s0"]
    assert merged.numbers("d").tolist() == [*a.numbers("d"), *b.numbers("d"), *c.numbers("d")]
    assert merged.annotations == {"cohort": [*"AAAABBBBCCCC"], "sex": [*"fmfm", *[None] * 8]}
    assert merged.feature_info == {"gene": ["B", "C", "D"]}
    assert merged.fingerprints == a.fingerprints + b.fingerprints + c.fingerprints
    overlap = merged.details["overlap"]
    assert (overlap["n_features"], overlap["common"]) == ({"A": 5, "B": 5, "C": 5}, 3)
    regions = {"".join(region["cohorts"]): region["n_features"] for region in overlap["regions"]}
    assert regions == {"A": 1, "B": 2, "C": 1, "AC": 1, "ABC": 3}
    assert Dataset.from_arrays(merged.to_arrays()).sha256 == merged.sha256


def test_subject_ids_stay_so_that_one_person_in_two_cohorts_is_noticed():
    a = cohort(annotations={"patient": [*"ppqr"]}, subject="patient")
    b = cohort(seed=1, annotations={"donor": [*"rstu"]}, subject="donor")
    merged = merge_datasets({"A": a, "B": b, "C": cohort(seed=2, n=2)})
    assert merged.column(merged.subject) == [*"ppqrrstu", "C:s0", "C:s1"]
    (warning,) = merged.warnings
    assert warning.code == "subject_in_two_cohorts"
    assert "'r'" in warning.message


def test_a_cohort_cannot_hide_its_replicates_behind_the_subjects_of_another():
    a = cohort(annotations={"patient": [*"ppqr"]}, subject="patient")
    with pytest.raises(InputError, match=r"Cohort 'B' seems to hold replicates.*'donor'"):
        merge_datasets({"A": a, "B": cohort(seed=1, annotations={"donor": [*"sstu"]})})


def test_an_existing_cohort_column_loses_nothing():
    inner = merge_datasets({"A": cohort(), "B": cohort(seed=1)})
    merged = merge_datasets({"old": inner, "new": cohort(["a", "b", "c", "cohort"], 2)})
    assert merged.annotations["cohort"] == ["old"] * 8 + ["new"] * 4
    assert merged.annotations["source_cohort"][:8] == [*"AAAABBBB"]
    assert None not in merged.annotations["source_cohort"]


def test_no_common_feature_shows_both_kinds_of_name():
    with pytest.raises(InputError, match=r"'A' has 'a', 'b'; 'B' has 'x', 'y'"):
        merge_datasets({"A": cohort("ab"), "B": cohort("xy", 1)})


@pytest.mark.parametrize(("offset", "logged"), [(0, True), (0, None), (-20, None)])
def test_logarithms_are_not_merged_with_intensities(offset, logged):
    logs = cohort(seed=1)
    logs = replace(logs, values=np.log2(logs.values) + offset, logged=logged)
    with pytest.raises(InputError, match=r"'B' are logarithms.*'A' are intensities"):
        merge_datasets({"A": cohort(), "B": logs})
    assert merge_datasets({"A": replace(logs, values=logs.values + 1), "B": logs}).logged is logged


def test_the_same_samples_twice_are_refused_in_any_order_and_under_any_ids():
    a = cohort()
    with pytest.raises(InputError, match="hold the same samples"):
        merge_datasets({"A": a, "B": replace(a, values=a.values[::-1], samples=[*"wxyz"])})


@pytest.mark.parametrize(("names", "cause"), [(["A"], "at least two"), (["A", " "], "blank")])
def test_unusable_cohorts(names, cause):
    with pytest.raises(InputError, match=cause):
        merge_datasets({name: cohort(seed=seed) for seed, name in enumerate(names)})


def test_a_small_overlap_warns():
    merged = merge_datasets({"A": cohort("abcd"), "B": cohort("axyz", 1)})
    assert [warning.code for warning in merged.warnings] == ["few_common_features"]


def test_cohorts_that_overlap_in_part_are_warned_of_and_cannot_test_each_other():
    a, b = (simulate_study({name: 40}, n_features=60, seed=seed) for seed, name in enumerate("AB"))
    b = replace(b, values=np.r_[a.values[:2], b.values[2:]])
    merged = merge_datasets({"one": a, "two": b})
    (warning,) = merged.warnings
    assert warning.code == "shared_samples"
    assert [sample for sample in b.samples if repr(sample) in warning.message] == b.samples[:2]
    spec = {
        "kind": "panel_search",
        "label": {"column": "diagnosis", "positive": "cancer"},
        "split": {"column": "cohort", "train": ["one"], "test": ["two"]},
    }
    with pytest.raises(InputError, match=b.samples[0]):
        panelsift.run(spec, merged)
