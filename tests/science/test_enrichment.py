import gzip
import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from scipy import stats

import panelsift
from panelsift.base.errors import InputError, LimitError
from panelsift.data.dataset import Dataset
from panelsift.data.gene_sets import GeneSets
from panelsift.readers import gene_sets as gene_sets_module
from panelsift.readers.gene_sets import read_gene_sets
from panelsift.simulation import planted_markers, simulate_study

GMT = b"Clotting\tR-1\tFGG\tFGA\tF2\tNEVER\nComplement\tR-2\tC3\tCFI\tFGG\nLipids\tR-3\tAPOA1\nUnseen\tR-4\tNEVER\n"
ID_MAP = b"uniprot,symbol,previous_symbols\nP02679,FGG,\nP02671,FGA,\nP01024,C3,\nP05156,CFI,IF\nA0A024RBG1,NUDT4B,\n"
LABEL = {"column": "diagnosis", "positive": "cancer"}


def measuring(features, **fields):
    return Dataset(np.ones((2, len(features))), ["a", "b"], list(features), **fields)


def enrich(dataset, features, gene_sets):
    return panelsift.run({"kind": "enrichment", "features": features}, dataset, gene_sets=gene_sets).result


def zipped(**files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def test_p_values_are_hypergeometric_against_what_was_measured():
    dataset = measuring(["FGG", "FGA", "F2", "C3", "CFI", "APOA1", "NEVER", *(f"G{n}" for n in range(44))])
    dataset.values[:, 6] = np.nan
    result = enrich(dataset, ["FGG", "FGA", "G1"], read_gene_sets(GMT))
    expected = [stats.hypergeom.sf(1, 50, 3, 3), stats.hypergeom.sf(0, 50, 3, 3)]
    assert [(found.id, found.name, found.members, found.size, found.total_size) for found in result.pathways] == [
        ("R-1", "Clotting", ["FGA", "FGG"], 3, 4),
        ("R-2", "Complement", ["FGG"], 3, 3),
    ]
    assert [found.p_value for found in result.pathways] == pytest.approx(expected, rel=1e-10)
    assert [found.q_value for found in result.pathways] == pytest.approx(
        stats.false_discovery_control([*expected, 1])[:2]
    )
    assert (result.unmapped, result.n_query, result.n_background, result.n_tested) == (["G1"], 3, 50, 3)


@pytest.mark.parametrize(
    ("feature", "genes"),
    [
        ("P02679-2", ["FGG"]),
        ("sp|P01024|CO3_HUMAN", ["C3"]),
        ("CON__P02671;Q99999;P02679;P02679-2", ["FGA", "FGG"]),
        ("A0A024RBG1", ["NUDT4B"]),
        ("Apoa1", ["APOA1"]),
        ("IF", ["CFI"]),
        ("XP02679", []),
        ("mz_7819.75", []),
    ],
)
def test_maps_groups_isoforms_accessions_and_previous_symbols(feature, genes):
    gene_sets = GeneSets.from_arrays(read_gene_sets(GMT, ID_MAP).to_arrays())
    assert gene_sets.genes_of(feature) == genes


def test_uses_the_genes_and_accessions_that_an_export_gives():
    info = {"gene": ["FGG;FGA", "Complement-3", None], "accession": [None, "P01024", None]}
    result = enrich(measuring(["1", "2", "3"], feature_info=info), ["FGA", "2", "3"], read_gene_sets(GMT, ID_MAP))
    assert (result.genes, result.unmapped) == ({"1": ["FGG", "FGA"], "2": ["C3"]}, ["3"])


def test_neither_a_group_nor_isoforms_count_twice():
    dataset = measuring(["P02679;P02671", "P02679-2", "F2", *(f"G{n}" for n in range(8))])
    clotting = enrich(dataset, ["P02679;P02671", "P02679-2"], read_gene_sets(GMT, ID_MAP)).pathways[1]
    assert (clotting.members, clotting.overlap, clotting.size) == (["FGA", "FGG"], 1, 2)
    assert clotting.p_value == pytest.approx(2 / 10)


def test_reads_wikipathways_entrez_ids_through_the_hgnc_table():
    gmt = b"Clotting%WikiPathways_20260810%WP558%Homo sapiens\thttps://example.org/WP558\t2266\t2243\r\n"
    hgnc = b'hgnc_id\tsymbol\tentrez_id\tuniprot_ids\nHGNC:1\tFGG\t2266\t"P02679|Q00001"\nHGNC:2\tFGA\t2243\t\n'
    gene_sets = read_gene_sets(zipped(sets=gmt), gzip.compress(hgnc))
    assert (gene_sets.ids, gene_sets.names, gene_sets.members) == (["WP558"], ["Clotting"], [["FGA", "FGG"]])
    assert gene_sets.genes_of("Q00001") == ["FGG"]


def test_a_description_that_is_no_id_and_a_map_without_a_header():
    gene_sets = read_gene_sets(b"ONE\tna\tFGG,1.0\t\nTWO\tna\tC3\n", b"P02679\tFGG\n")
    assert (gene_sets.ids, gene_sets.members, gene_sets.genes_of("P02679")) == (
        ["ONE", "TWO"],
        [["FGG"], ["C3"]],
        ["FGG"],
    )


@pytest.mark.parametrize(
    ("gmt", "id_map", "message"),
    [
        (b"", None, "no gene set"),
        (GMT + b"a,b,c\n", None, "Line 5"),
        (gzip.compress(GMT)[:-20], None, "cannot be unpacked"),
        (zipped(a=GMT, b=GMT), None, "must hold one text file"),
        (GMT, b"a,b,c\n1,2,3\n", "two columns"),
        (GMT, b"uniprot,symbol\n", "no row"),
    ],
    ids=["empty", "commas", "cut", "two files", "no symbol column", "no rows"],
)
def test_bad_files_are_refused_with_the_cause(gmt, id_map, message):
    with pytest.raises(InputError, match=message):
        read_gene_sets(gmt, id_map)


@pytest.mark.parametrize("pack", [gzip.compress, lambda data: zipped(sets=data)])
def test_unpacking_is_bounded(pack, monkeypatch):
    monkeypatch.setattr(gene_sets_module, "MAX_BYTES", 10_000)
    with pytest.raises(LimitError):
        read_gene_sets(pack(GMT * 1000))


def test_impossible_requests_are_refused():
    gene_sets = read_gene_sets(GMT)
    with pytest.raises(InputError, match="Did you mean 'APOA1'"):
        enrich(measuring(["APOA1", "C3"]), ["APOA2"], gene_sets)
    with pytest.raises(InputError, match="id_map"):
        enrich(measuring(["P02679"]), ["P02679"], gene_sets)
    with pytest.raises(ValidationError, match="either `experiment_id`"):
        enrich(measuring(["C3"]), None, gene_sets)


@pytest.mark.parametrize(
    "spec",
    [
        {"kind": "panel_search", "candidates": {"count": 5}},
        {"kind": "differential", "max_q": 0.001},
        {"kind": "cross_validation", "classifiers": [{"name": "lda"}], "feature_counts": [5]},
    ],
    ids=lambda spec: spec["kind"],
)
def test_takes_the_features_that_an_experiment_named(spec):
    study = simulate_study({"A": 80}, n_features=31, effect=2)
    parent = panelsift.run(spec | {"label": LABEL, "exclude_features": ["PROT0001"]}, study)
    gene_sets = read_gene_sets("\t".join(["Planted", "S1", *planted_markers(), "PROT0002"]).encode())
    (pathway,) = panelsift.run({"kind": "enrichment"}, experiment=parent, gene_sets=gene_sets).result.pathways
    assert pathway.members == planted_markers()
    assert pathway.p_value == pytest.approx(stats.hypergeom.sf(4, 30, 6, 5))


@pytest.mark.parametrize(
    ("spec", "n_background"),
    [
        ({"kind": "panel_search", "candidates": {"count": 5}}, 21),
        ({"kind": "panel_search", "candidates": {"features": [*planted_markers(), "PROT0002"]}, "report_top": 1}, 6),
        ({"kind": "differential", "max_q": 0.001}, 20),
        ({"kind": "cross_validation", "classifiers": [{"name": "lda"}], "feature_counts": [5]}, 21),
        ({"kind": "cascade", "stages": [{"between": [["cancer"], ["healthy"]], "n_features": 5}]}, 21),
    ],
)
def test_the_background_is_what_the_experiment_could_have_named(spec, n_background):
    study = simulate_study({"A": 80}, n_features=60, effect=2)
    study.values[3:, 21:] = np.nan
    study.values[::2, 20] = np.nan  # seen in one class: a classifier may take it, but it has no p-value
    parent = panelsift.run(spec | {"label": LABEL, "preprocessing": {"impute": "median"}}, study)
    gene_sets = read_gene_sets("\t".join(["Planted", "S1", *planted_markers(), "PROT0002", "PROT0050"]).encode())
    result = panelsift.run({"kind": "enrichment"}, experiment=parent, gene_sets=gene_sets).result
    assert (result.n_background, result.pathways[0].size) == (n_background, 6)
    assert result.pathways[0].p_value == pytest.approx(stats.hypergeom.sf(4, n_background, 6, 5))


def test_the_breast_papers_panels_are_in_complement_and_coagulation(reference_data):
    gmt = next((reference_data / "wikipathways").glob("*.gmt")).read_bytes()
    sets = {cells[1]: set(cells[2:]) for cells in (line.split("\t") for line in gmt.decode().splitlines())}
    query = ["C4BPA", "HP", "ORM1", "SAMD9", "SRCRB4D", "STBD1", "DDX24", "GRASP", "CFI", "CNO", "FGG", "SERPING1"]
    measured = {*query, *sorted(set().union(*sets.values()))[::10]}
    result = enrich(measuring(sorted(measured)), query, read_gene_sets(gmt))
    found = {pathway.id: pathway for pathway in result.pathways}
    assert found["WP558"].name == "Complement and coagulation cascades"
    assert set(found) == {key for key, genes in sets.items() if genes & set(query)}
    for key, pathway in found.items():
        assert set(pathway.members) == sets[key] & set(query)
        expected = stats.hypergeom.sf(len(pathway.members) - 1, len(measured), len(sets[key] & measured), 12)
        assert pathway.p_value == pytest.approx(expected, rel=1e-9)


def test_the_alzheimer_studys_best_panels_map_through_hgnc(reference_data):
    dataset = panelsift.read(reference_data / "alzheimer-csf" / "alzheimer.csv.gz")
    column = "_primary biochemical AD classification"
    positive = next(level for level in dataset.annotations[column] if level and "AD" in level)
    search = {"kind": "panel_search", "label": {"column": column, "positive": positive}, "candidates": {"count": 12}}
    parent = panelsift.run(search, dataset)
    id_map = (reference_data / "hgnc-uniprot" / "uniprot_to_symbol.csv").read_bytes()
    gene_sets = read_gene_sets((reference_data / "reactome" / "reactome_2025.gmt").read_bytes(), id_map)
    result = panelsift.run({"kind": "enrichment"}, experiment=parent, gene_sets=gene_sets).result
    table = pd.read_csv(io.BytesIO(id_map))
    for feature in {feature for panel in parent.result.best for feature in panel.features}:
        accessions = [accession.partition("-")[0] for accession in feature.split(";")]
        assert set(result.genes[feature]) == set(table.symbol[table.uniprot.isin(accessions)])
    assert result.pathways
    assert sum(bool(gene_sets.genes_of(feature)) for feature in dataset.features) >= 1487


@pytest.mark.parametrize(
    "outcome", [{"type": "continuous", "column": "days"}, {"type": "survival", "time": "days", "event": "died"}]
)
def test_the_query_may_come_from_any_outcome(outcome):
    dataset, rng = simulate_study({"A": 120}, n_features=40, effect=2), np.random.default_rng(0)
    days = np.where(np.array(dataset.annotations["diagnosis"]) == "cancer", 100, 600) + rng.integers(0, 300, 120)
    dataset.annotations.update(days=list(map(str, days)), died=list(map(str, rng.integers(0, 2, 120))))
    parent = panelsift.run({"kind": "differential", "outcome": outcome, "max_q": 0.001}, dataset)
    sets = read_gene_sets("\t".join(["Planted", "x", *planted_markers()]).encode())
    (found,) = panelsift.run({"kind": "enrichment"}, experiment=parent, gene_sets=sets).result.pathways
    assert (found.overlap, found.p_value) == (5, pytest.approx(stats.hypergeom.sf(4, 40, 5, 5)))


def test_required_features_are_shown_and_are_no_evidence():
    dataset, required = simulate_study({"A": 60}, n_features=30), ["PROT0001", "PROT0002"]
    search = {"kind": "panel_search", "label": LABEL, "panel_size": 3, "required_features": required}
    sets = read_gene_sets("\t".join(["Favourite", "x", *required]).encode())
    result = panelsift.run({"kind": "enrichment"}, experiment=panelsift.run(search, dataset), gene_sets=sets).result
    assert [(found.members, found.overlap, found.p_value) for found in result.pathways] == [(required, 0, 1)]
    assert result.n_background == 28
