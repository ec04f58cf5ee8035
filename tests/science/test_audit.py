from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency
from sklearn.decomposition import PCA
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import scale

from panelsift.audit import admit, audit_dataset
from panelsift.base.errors import InputError
from panelsift.outcomes import Label
from panelsift.readers import read
from panelsift.simulation import simulate_study
from panelsift.study.design import Design, select_study

ILL = np.arange(200) % 2 == 1


def simulated(seed=0, **annotations):
    dataset = simulate_study(n_features=100, seed=seed)
    added = {name: [None if cell is None else str(cell) for cell in cells] for name, cells in annotations.items()}
    return replace(dataset, annotations=dataset.annotations | added)


def admitted(dataset, cohort_column=None, **options):
    design = Design(**{"label": Label(column="diagnosis", positive="cancer"), "independent_samples": True} | options)
    return admit(design, select_study(design, dataset), cohort_column=cohort_column)


def by_code(findings):
    return {finding.code: finding.message for finding in findings}


def test_studies_of_pure_noise_raise_few_alarms():
    alarms = []
    for seed in range(60):
        size = (6, 12, 40)[seed % 3]
        dataset = simulate_study({"A": size, "B": size}, n_features=(8, 30, 250, 1200)[seed % 4], effect=0, seed=seed)
        dataset.values[np.random.default_rng(seed).random(dataset.values.shape) < 0.2 * (seed % 2)] = np.nan
        alarms += admitted(dataset, "study")
    assert len(alarms) <= 2


def test_a_site_that_predicts_the_label():
    site = np.where(np.random.default_rng(0).random(200) < np.where(ILL, 0.8, 0.3), "north", "south")
    dataset = simulated(collection_site=site)
    measured = {item.column: item for item in audit_dataset(dataset, "diagnosis").confounding}["collection_site"]
    assert measured.p_value == pytest.approx(chi2_contingency(pd.crosstab(site, ILL), correction=False).pvalue)
    assert measured.auc == pytest.approx(roc_auc_score(ILL, site == "north"))
    assert f"AUC of {measured.auc:.2f}" in by_code(admitted(dataset))["batch_predicts_label"]


def test_a_declared_batch_is_checked_whatever_its_name():
    dataset = simulated(lot=np.where(ILL, "x", "z"))
    assert admitted(dataset) == []
    message = by_code(admitted(dataset, batch="lot"))["batch_predicts_label"]
    assert "'lot' alone predicts the label with an AUC of 1.00" in message


def test_a_label_named_like_a_batch_is_not_its_own_confounder():
    dataset = simulated(cohort=ILL)
    dataset.values[ILL] *= 1.6
    assert admitted(dataset, label=Label(column="cohort")) == []


def test_replicates_do_not_make_a_chance_imbalance_significant():
    person = np.arange(200) // 40 * 2 + ILL
    dataset = simulated(who=person, plate=np.isin(person, [0, 1, 3, 5]))
    assert "batch_predicts_label" in by_code(admitted(dataset))
    assert "batch_predicts_label" not in by_code(admitted(dataset, subject="who"))


def test_a_shift_is_measured_in_log2_without_reading_labels():
    dataset = simulated()
    dataset.values[80:160] *= 2
    shift = audit_dataset(dataset).shifts[0]
    assert "B" in shift.cohorts
    assert (shift.median_difference, shift.unit) == (pytest.approx(1, abs=0.06), "log2")
    assert list(by_code(admitted(dataset, "study"))) == ["cohort_shift"]


@pytest.mark.parametrize("direction", [1, -1])
def test_a_feature_that_gives_the_label_away(direction):
    dataset = simulated()
    dataset.values[:, 50] *= 2.0 ** (direction * 2.5 * ILL)
    dataset.values[:10, 50] = np.nan
    (found,) = audit_dataset(dataset, "diagnosis").revealing_features
    assert found.feature == dataset.features[50]
    assert found.auc == pytest.approx(roc_auc_score(ILL[10:], direction * dataset.values[10:, 50]))
    assert repr(found.feature) in by_code(admitted(dataset))["feature_reveals_label"]
    assert admitted(dataset, exclude_features=[found.feature]) == []


def test_empty_and_outlying_samples_are_named():
    dataset = simulated()
    dataset.values[0], dataset.values[1] = 0, np.nan
    dataset.values[2] *= 1000
    warnings = by_code(admitted(dataset))
    assert list(warnings) == ["empty_samples", "outlying_samples"]
    assert "2 samples: 'A0001', 'A0002'" in warnings["empty_samples"]
    assert "1 sample, 'A0003'" in warnings["outlying_samples"]


def test_missingness_that_differs_by_class():
    overall, single = simulated(), simulated()
    overall.values[(np.random.default_rng(0).random((200, 100)) < 0.2) & ILL[:, None]] = np.nan
    single.values[ILL, 40] = np.nan
    assert "20% of values" in by_code(admitted(overall))["missingness_differs_by_class"]
    assert audit_dataset(single, "diagnosis").missingness.features == [single.features[40]]


def test_the_dataset_audit_reports_what_an_experiment_would_refuse():
    dataset = simulated(patient=[None, *range(1, 199), 1])
    dataset.values[5] = dataset.values[4]
    audit = audit_dataset(dataset)
    assert list(by_code(audit.warnings)) == ["repeated_subjects", "duplicate_samples", "subject_in_two_cohorts"]
    assert audit.replicates[1].groups == [["A0005", "A0006"]]
    assert [(item.subject, item.cohorts) for item in audit.shared_subjects] == [("1", ["A", "C"])]
    assert (audit.by_class, audit.missingness) == (None, None)
    assert audit_dataset(dataset, "diagnosis", subject="patient").n_subjects == 199


@pytest.mark.parametrize("fill", [0.0, 5.0, np.nan, np.inf])
@pytest.mark.parametrize(("size", "n_features"), [(2, 1), (30, 20)])
def test_degenerate_tables_are_audited_without_error(fill, size, n_features):
    dataset = simulate_study({"A": size, "B": size}, n_features=n_features, n_markers=1)
    dataset.values[:] = fill
    for label in (None, "diagnosis"):
        assert len(audit_dataset(dataset, label).empty_samples) in ((0,) if fill == 5 else (0, 2 * size))


def test_an_unknown_label_names_the_nearest_column():
    with pytest.raises(InputError, match="Did you mean 'diagnosis'"):
        audit_dataset(simulated(), "diagnoses")


def test_real_cohorts(reference_data):
    crc = audit_dataset(read(reference_data / "crc-srm/derived_protein_log2ratio.csv"), "Condition")
    assert crc.shifts[0].median_difference == pytest.approx(0.84, abs=0.005)
    assert list(by_code(crc.warnings)) == ["batch_predicts_label", "cohort_shift"]
    mpm = audit_dataset(read(reference_data / "mpm-srm/derived_protein_log2ratio.csv"))
    assert len(mpm.shared_subjects) == 7
    prostate = audit_dataset(read(reference_data / "evms-prostate/peaks_all_spectra.csv.gz"))
    assert [item.sample for item in prostate.empty_samples] == ["BPH152"]


@pytest.mark.parametrize("size", [30, 100])
def test_the_projection_is_the_first_two_principal_components(size):
    dataset = simulate_study({"A": size, "B": size}, n_features=100)
    projection = audit_dataset(dataset).projection
    pca = PCA(2, svd_solver="full")
    expected = pca.fit_transform(scale(np.log2(dataset.values)))
    assert projection.samples == dataset.samples
    np.testing.assert_allclose(np.abs([projection.x, projection.y]).T, np.abs(expected), atol=2e-3)
    assert projection.explained == pytest.approx(pca.explained_variance_ratio_, rel=1e-4)
