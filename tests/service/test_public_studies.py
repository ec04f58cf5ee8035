"""Real files, untouched, through HTTP."""

import pytest

from panelsift_client import ApiError
from tests.service.helpers import Project

ALZHEIMER = {
    "kind": "panel_search",
    "label": {"column": "_primary biochemical AD classification", "positive": "biochemical AD"},
    "split": {"column": "_collection site", "train": ["Berlin"], "validation": ["Magdeburg"], "test": ["Sweden"]},
    "preprocessing": {"transform": "log2", "normalize": "quantile"},
    "classifier": {"name": "neural_net"},
    "rank_by": "validation_auc",
}


def test_both_stacks_rank_the_alzheimer_panels_alike(embedded, production, reference_data):
    rankings = []
    for project in (Project(embedded), Project(production)):
        dataset = project.client.upload(reference_data / "alzheimer-csf/Alzheimer.xlsx")
        experiment = project.finish(ALZHEIMER | {"dataset_id": dataset["id"]})
        result = project.client.result(experiment)
        assert dataset["n_features"] == 1542
        assert not any(candidate["feature"].startswith("_") for candidate in result["candidates"])
        assert result["best"][0]["metrics"]["test"]["n"] == 60
        assert 0.7 < result["estimate"]["auc"] < result["best"][0]["score"]
        panels = project.http.get(f"/v1/experiments/{experiment}/panels", params={"format": "csv"})
        rankings.append(panels.text.splitlines())
    assert len(rankings[0]) == 1 + 201_376
    assert rankings[0] == rankings[1]


def test_subjects_in_both_mesothelioma_cohorts_are_refused(embedded, reference_data):
    client = Project(embedded).client
    files = {name: reference_data / f"mpm-srm/SRM_mpm_{name}.csv.gz" for name in ("training", "validation")}
    merged = client.merge({name: client.upload(file)["id"] for name, file in files.items()})
    split = {"column": "cohort", "train": ["training"], "test": ["validation"]}
    spec = {"kind": "panel_search", "dataset_id": merged["id"], "label": {"column": "Condition"}, "split": split}
    with pytest.raises(ApiError, match="7 subjects are in more than one"):
        client.submit(spec | {"subject": "BioReplicate"})
