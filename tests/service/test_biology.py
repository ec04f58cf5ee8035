import json

import pytest

import panelsift
from panelsift.simulation import planted_markers, simulate_study
from tests.spectra.simulated import MASSES, as_mzml, simulate, write_zip, zip_spectra

LABEL = {"column": "diagnosis", "positive": "cancer"}


def upload_spectra(stack, path, sheet=None, **options):
    files = {"file": (path.name, path.read_bytes())} | ({"samples": ("sheet.csv", sheet)} if sheet else {})
    answer = stack.http.post("/v1/datasets", files=files, data={"options": json.dumps(options)})
    assert answer.status_code == 202, answer.text
    return stack.http.get(f"/v1/datasets/{answer.json()['id']}", params={"wait": 60}).json()


def test_from_differential_abundance_to_pathways(embedded):
    study = simulate_study({"A": 60}, n_features=40, effect=2)
    spec = {"kind": "differential", "label": LABEL, "max_q": 0.001}
    experiment = embedded.submit(spec | {"dataset_id": embedded.upload(study)})
    assert sorted(embedded.result(experiment)["significant"]) == planted_markers()
    listed = embedded.http.get(f"/v1/experiments/{experiment}/features").json()["items"]
    expected = panelsift.run(spec, study).tables["features"].rows()
    assert [row["p_value"] for row in listed] == pytest.approx([row["p_value"] for row in expected])
    assert listed[0]["variance"] == pytest.approx(expected[0]["variance"])

    id_map = "accession,symbol\n" + "".join(f"MARKER{number},GENE{number}\n" for number in range(1, 5))
    files = {"file": ("sets.gmt", b"Planted\tS1\tGENE1\tGENE2\tOTHER\n"), "id_map": ("map.csv", id_map.encode())}
    gene_sets = embedded.http.post("/v1/gene-sets", files=files).raise_for_status().json()["id"]
    result = embedded.result(
        embedded.submit({"kind": "enrichment", "gene_sets_id": gene_sets, "experiment_id": experiment})
    )
    assert [(pathway["id"], pathway["members"]) for pathway in result["pathways"]] == [("S1", ["GENE1", "GENE2"])]
    assert result["unmapped"] == ["MARKER5"]


def test_a_locked_model_scores_new_spectra(embedded, tmp_path):
    spectra, _ = simulate(1, 24)
    classes = ["healthy", "cancer"]
    sheet = "file,diagnosis\n" + "".join(f"plate/{name}.csv,{classes[row % 2]}\n" for row, name in enumerate(spectra))
    training = upload_spectra(embedded, zip_spectra(tmp_path / "training.zip", spectra), sheet)
    assert (training["status"], training["format"], training["n_features"]) == ("ready", "spectra", len(MASSES))
    search = embedded.submit({"kind": "panel_search", "dataset_id": training["id"], "label": LABEL, "panel_size": 1})
    (marker,) = embedded.result(search)["best"][0]["features"]
    assert float(marker.removeprefix("mz_")) == pytest.approx(MASSES[0], rel=3e-4)
    model = embedded.http.post("/v1/models", json={"experiment_id": search, "rank": 1}).raise_for_status().json()

    files = {f"{name}.mzML": as_mzml(*spectrum) for name, spectrum in simulate(4, 4, drift=0.006)[0].items()}
    new = upload_spectra(embedded, write_zip(tmp_path / "new.zip", files), reference_dataset_id=training["id"])
    answer = embedded.http.post(f"/v1/models/{model['id']}/predictions", json={"dataset_id": new["id"]})
    assert [item["class"] for item in answer.json()["items"]] == classes * 2

    failed = upload_spectra(embedded, write_zip(tmp_path / "bad.zip", files | {"blank.mzML": ""}), format="spectra")
    assert failed["status"] == "failed"
    assert "'blank.mzML' is empty" in json.dumps(failed["error"])
