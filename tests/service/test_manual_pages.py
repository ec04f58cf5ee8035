"""The reference's examples that need a service."""

import json

from tests.service.helpers import Project, as_csv, documented_code, run_documented_shell
from tests.spectra.simulated import simulate, zip_spectra


def test_spectra_are_uploaded_and_new_ones_take_their_peaks(embedded, tmp_path):
    project, (spectra, _) = Project(embedded), simulate(0, 6)
    zip_spectra(tmp_path / "spectra.zip", spectra)
    zip_spectra(tmp_path / "new.zip", simulate(1, 2)[0])
    sheet = [["sample", "patient"], *([name, f"P{number // 2}"] for number, name in enumerate(spectra))]
    (tmp_path / "samples.csv").write_bytes(as_csv(sheet))
    run_documented_shell("reference/spectra.md", tmp_path, project.environment)
    new, training = project.client.datasets()
    assert (training["subject"], training["n_samples"], new["n_samples"]) == ("patient", 6, 2)
    peaks = [project.get(f"/v1/datasets/{dataset['id']}/features")["items"] for dataset in (new, training)]
    assert peaks[0] == peaks[1] != []


def test_gene_sets_are_uploaded_with_an_id_map(embedded, tmp_path):
    project = Project(embedded)
    (tmp_path / "wikipathways.gmt").write_text("Made up\tnone\t101\t102\n")
    (tmp_path / "hgnc_complete_set.txt").write_text("symbol\tentrez_id\nMARKER1\t101\nMARKER2\t102\n")
    answer = json.loads(run_documented_shell("reference/pathways.md", tmp_path, project.environment))
    assert project.get("/v1/gene-sets")["items"] == [answer] and answer["n_genes"] == 2


def test_the_refusal_shown_is_the_one_given(embedded):
    spec = {"kind": "panel_search", "dataset_id": "ds_any", "label": {"column": "diagnosis"}}
    answer = Project(embedded).http.post(
        "/v1/experiments", json=spec | {"classifier": {"name": "neural_net", "epoch": 5}}
    )
    assert answer.json() == json.loads(documented_code("reference/api.md", "json"))
