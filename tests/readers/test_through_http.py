"""Real studies, from the files as they were published to a result."""

import io
import json
import re

import pandas as pd
import pytest

from tests.harness.stack import running_stack
from tests.readers.files import text
from tests.readers.test_zeros import LOG2, ZEROS, with_zeros

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:openpyxl")


@pytest.fixture(scope="module")
def service(reference_data):
    with running_stack("embedded", 1) as stack:
        yield stack


def upload(service, file, samples=None, **options):
    files = {name: (path.name, path.read_bytes()) for name, path in {"file": file, "samples": samples}.items() if path}
    return service.http.post("/v1/datasets", files=files, data={"options": json.dumps(options)})


def cross_validation(dataset, label):
    return {
        "kind": "cross_validation",
        "dataset_id": dataset["id"],
        "label": {"column": label},
        "classifiers": [{"name": "lda"}],
        "feature_counts": [5],
        "resampling": {"repeats": 2, "folds": 4},
    }


def test_a_maxquant_study_and_its_workbook_run_five_classes(service, reference_data):
    folder = reference_data / "maxquant-nafld"
    dataset = upload(service, folder / "proteinGroups.txt.gz", folder / "metadata.xlsx").raise_for_status().json()
    assert (dataset["format"], dataset["n_samples"]) == ("maxquant", 48)
    result = service.result(service.submit(cross_validation(dataset, "disease")))
    assert len(result["cells"][0]["classes"]) == 5


def test_a_diann_study_runs_by_donor_with_the_pattern_that_its_refusal_suggests(service, reference_data):
    matrix = reference_data / "diann-plaques" / "report.pg_matrix.tsv.gz"
    refusal = upload(service, matrix, matrix.with_name("sample_info.xlsx"))
    assert refusal.status_code == 422
    assert "'62_Slot1-54_1_2674'" in refusal.json()["detail"] and "'62_1'" in refusal.json()["detail"]

    advice = dict(re.findall(r'`(\w+)` to "(.*?)"', refusal.json()["detail"]))
    sheet = matrix.with_name("sample_info.xlsx")
    dataset = upload(service, matrix, sheet, subject="Donor", **advice).raise_for_status().json()
    service.result(experiment := service.submit(cross_validation(dataset, "Group")))
    donor_of = pd.read_excel(sheet).groupby("Replicate").Donor.first()
    runs = pd.read_csv(matrix, sep="\t", nrows=0).columns[5:].str.extract(r"([^\\]+)\.d")[0]
    donors = {run: donor_of[int(run.split("_")[0])] for run in runs}
    splits = service.http.get(f"/v1/experiments/{experiment}/splits").json()["items"]
    assert splits
    for split in splits:
        held_out = {donors[sample] for sample in split["test"]}
        assert sorted(split["test"]) == sorted(sample for sample, donor in donors.items() if donor in held_out)


def test_two_msstats_cohorts_merge_and_the_search_warns_of_their_shift(service, reference_data):
    cohorts = {
        name: upload(service, reference_data / "crc-srm" / f"SRM_crc_{name}.csv.gz").raise_for_status().json()["id"]
        for name in ("training", "validation")
    }
    merged = service.http.post("/v1/datasets/merge", json={"cohorts": cohorts}).raise_for_status().json()
    classes = {"CRC": ["CRC"], "control": ["Healthy", "Control"]}
    experiment = service.submit(
        {
            "kind": "panel_search",
            "dataset_id": merged["id"],
            "label": {"column": "Condition", "positive": "CRC", "classes": classes},
            "split": {"column": "cohort", "train": ["training"], "test": ["validation"]},
            "exclude_features": ["AIAG-Bovine", "FETUA-Bovine"],
            "candidates": {"count": 8},
            "panel_size": 3,
            "classifier": {"name": "lda"},
        }
    )
    result = service.result(experiment)
    assert result["best"][0]["metrics"]["test"]["n"] == 269
    assert "cohort_shift" in {warning["code"] for warning in result["warnings"] + service.wait(experiment)["warnings"]}


def test_zeros_that_mean_not_detected_are_exported_as_missing(service, tmp_path):
    (path := tmp_path / "logs.csv").write_text(text(with_zeros(LOG2)[1]))
    dataset = upload(service, path).raise_for_status().json()
    matrix = pd.read_csv(io.BytesIO(service.http.get(f"/v1/datasets/{dataset['id']}/matrix").content), index_col=0)
    assert (matrix.isna().to_numpy() == ZEROS).all() and dataset["missing_fraction"] == ZEROS.mean()
