"""What each vendor's own software does by default, and its less common tables."""

import pytest

from panelsift.base.errors import InputError
from panelsift.readers.gene_sets import read_gene_sets
from tests.readers.files import codes, dropped, same, tabs, text, workbook
from tests.readers.test_saved_files import zipped
from tests.readers.test_vendors import MSSTATS, MZTAB, one_protein


@pytest.mark.parametrize(("library", "passing"), [((0.001, 0.2), "P02741"), ((0, 0), "P02647")], ids=["mbr", "no mbr"])
def test_diann_is_filtered_on_the_library_where_there_is_one(load, library, passing):
    rows = [["a", "P02741", 0.03, library[0], 100], ["a", "P02647", 0.001, library[1], 200]]
    dataset = load(text([["Run", "Protein.Group", "Global.PG.Q.Value", "Lib.PG.Q.Value", "PG.MaxLFQ"], *rows]))
    assert dataset.features == [passing]


def test_spectronauts_run_wise_q_value_has_its_own_cutoff(load):
    header = ["R.FileName", "PG.ProteinGroups", "PG.QValue (Run-Wise)", "PG.Quantity"]
    same(
        load(text([header, ["a", "P02741", 0.04, 100], ["b", "P02741", 0.3, 200]])),
        ["a", "b"],
        ["P02741"],
        [[100], [None]],
    )


def test_maxquant_prefers_reporter_channels_and_names_the_rest(load):
    dataset = load(
        one_protein("Protein IDs", ["LFQ intensity x", *(f"Reporter intensity corrected {at} x" for at in "12")])
    )
    assert (dataset.samples, dataset.annotations) == (["1 x", "2 x"], {"plex": ["x", "x"]})
    assert dataset.details["columns"]["other_quantities"] == ["LFQ intensity"]
    assert load(one_protein("Protein.IDs", ["iBAQ.a", "LFQIntensity.b"])).samples == ["b"]


def test_silac_channels_of_proteome_discoverer(load):
    names = [f"Abundance: F1: {label}, Sample" for label in ("Light", "Heavy")]
    assert load(one_protein("Accession", names)).samples == ["F1: Light", "F1: Heavy"]


def test_mztab_locations_are_urls(load):
    assert load(MZTAB.replace("a.mzML", "my%20run.mzML")).samples == ["b", "my run"]


def test_fragpipes_table_of_one_plex(load):
    header = ["Protein", "Protein ID", "Entry Name", "Razor Intensity", "Indistinguishable Proteins"]
    row = ["sp|P02741|CRP_HUMAN", "P02741", "CRP_HUMAN", 900, None]
    same(load(text([[*header, "a", "b"], [*row, 100, 200]], "\t")), ["a", "b"], ["P02741"], [[100], [200]])
    with pytest.raises(InputError, match="no abundances for each sample"):
        load(text([["Protein Probability", *header], [1, *row]], "\t"))


def test_tmt_integrator(load):
    proteins = tabs("""
        Index | NumberPSM | Gene | MaxPepProb | Protein | Organism | ReferenceIntensity | a | b | RefInt_p
        P02741 | 3 | CRP | 1 | sp|P02741|CRP_HUMAN | | 20.5 | -0.5 | 0 | 20.1
        P00761 | 3 | | 1 | contam_sp|P00761|TRYP_PIG | | 20.5 | 1.5 | 1.5 | 20.1
    """)
    same(load(proteins), ["a", "b"], ["P02741"], [[-0.5], [0]])
    genes = load("Index,NumberPSM,ProteinID,MaxPepProb,ReferenceIntensity,a\nCRP,3,P02741,1,20.5,21.5\n")
    for dataset in (load(proteins), genes):
        assert (dataset.feature_info, dataset.logged) == ({"accession": ["P02741"], "gene": ["CRP"]}, True)


def test_somascan_keeps_human_reagents_and_names_flagged_samples(load):
    content = tabs("""
        ^HEADER
        ^TABLE_BEGIN
        | | SeqId | 1-1 | 2-1 | 3-1
        | | TargetFullName | CRP | Fc | Internal Use Only 7
        | | Organism | Human | Mouse | Human
        | | ColCheck | FLAG | PASS | PASS
        SampleId | RowCheck
        a | PASS | | 100.5 | 1 | 1
        b | FLAG | | 200.5 | 1 | 1
    """)
    dataset = load(content)
    same(dataset, ["a", "b"], ["1-1"], [[100.5], [200.5]])
    assert ("'b'" in dataset.warnings[0].message, dataset.details["columns"]["flagged_features"]) == (True, ["1-1"])
    assert codes(load(content, drop_samples=["b"])) == []


VERDICTS = {"a": ("Pass", "Pass"), "b": ("FAIL", "FAIL"), "c": ("Pass", "FAIL"), "d": ("Warning", "Pass")}
OLINK = text(
    [["SampleID", "OlinkID", "UniProt", "Assay", "QC_Warning", "LOD", "NPX"]]
    + [
        [sample, *assay, verdict, lod, 1.5]
        for sample, verdicts in VERDICTS.items()
        for assay, verdict, lod in zip(
            (["OID1", "P13726", "TF"], ["OID2", "P13500", "MCP-1"]), verdicts, (1, 2), strict=True
        )
    ]
)


def olink_workbook(kind, *rows):
    head = [
        ["Panel", "One", "Two", "One", "Two"],
        ["Assay", "TF", "MCP-1", "QC Warning", "QC Warning"],
        ["Uniprot ID", "P13726", "P13500"],
        ["OlinkID", "OID1", "OID2"],
    ]
    return workbook(Data=[["Study"], [kind], *head, [], *rows])


@pytest.mark.parametrize(
    "content",
    [
        OLINK,
        OLINK.replace("QC_Warning", "SampleQC"),
        zipped(**{"npx.csv": OLINK, "checksum_sha256.txt": "0" * 64}),
        olink_workbook("NPX data", *([name, 1.5, 1.5, *both] for name, both in VERDICTS.items()), [], ["LOD", 1, 2]),
    ],
    ids=["target", "explore", "delivery", "workbook"],
)
def test_olink_qc_and_values_below_the_lod(load, content):
    dataset = load(content, "SampleID,group\na,x\nb,x\nc,y\nd,y\n")
    same(dataset, ["a", "c", "d"], ["TF", "MCP-1"], [[1.5, 1.5], [1.5, None], [1.5, 1.5]])
    assert [warning.message[:10] for warning in dataset.warnings] == ["'b' failed", "'c' failed", "'d' have a"]
    assert dataset.details["columns"]["mostly_below_lod"] == ["MCP-1"]


def test_olink_concentrations_and_their_limits(load):
    footer = [["Assay warning", "Pass", "Pass"], ["Lowest quantifiable level", 0.1, 0.1], ["ULOQ", 900, 800]]
    wide = olink_workbook("Quantified data", ["a", "< LLOQ", "> ULOQ"], ["b", 5.5, 6.5], [], *footer)
    long = "SampleID;Assay;ULOQ;Quantified_value\na;TF;900;< LOD\na;MCP-1;800;> ULOQ\nb;TF;900;5,5\nb;MCP-1;800;6,5\n"
    for dataset in (load(wide), load(long)):
        same(dataset, ["a", "b"], ["TF", "MCP-1"], [[None, 800], [5.5, 6.5]])
        assert (dataset.logged, dataset.below_limit, codes(dataset)) == (False, True, ["above_range"])
    without = long.replace(";ULOQ;", ";Index;")
    with pytest.raises(InputError, match="`missing_values`"):
        load(without)
    assert not load(without, missing_values=["> ULOQ"]).below_limit


@pytest.mark.parametrize("content", [OLINK.replace("NPX", "Ct"), olink_workbook("Ct data", ["a", 20.5, 21.5])])
def test_olink_ct_values_are_refused(load, content):
    with pytest.raises(InputError, match=r"Ct values.*Export NPX"):
        load(content)


def test_an_assays_name_is_not_taken_for_a_gene(load):
    dataset, gmt = load(OLINK), b"iron\t\tTF\nclotting\t\tF3\nchemokines\t\tCCL2\n"
    described = list(
        zip(dataset.features, dataset.feature_info["gene"], dataset.feature_info["accession"], strict=True)
    )
    assert [read_gene_sets(gmt).genes_of(*item) for item in described] == [["F3"], []]
    assert read_gene_sets(gmt, b"P13500,CCL2\nP02787,TF\n").genes_of(*described[1]) == ["CCL2"]


PERSEUS = {
    "type row": """
        a | b | Reverse | Intensity | Protein IDs | Gene names
        #!{Type}E | E | C | N | T | T
        #!{N:Weight}70.5 | 80 | | | |
        #!{C:Group}ill | well | | | |
        25.5 | NaN | | 9000 | P02741 | CRP
        21.5 | 22.5 | + | 9000 | P02647 | APOA1
    """,
    "prefixes": """
        LFQ intensity a | LFQ intensity b | C: Reverse | N: Intensity a | T: Protein IDs | T: Gene names
        ill | well | | | |
        25.5 | NaN | | 9000 | P02741 | CRP
        21.5 | 22.5 | + | 9000 | P02647 | APOA1
    """,
}


@pytest.mark.parametrize("form", PERSEUS)
@pytest.mark.parametrize(
    "save", [str, lambda content: workbook(Data=[line.split("\t") for line in content.split("\n")])]
)
def test_perseus(load, form, save):
    dataset = load(save(tabs(PERSEUS[form])))
    same(dataset, ["a", "b"], ["P02741"], [[25.5], [None]])
    assert (dataset.format, dataset.annotations["Group"], dataset.feature_info["gene"]) == (
        "perseus",
        ["ill", "well"],
        ["CRP"],
    )
    assert dataset.annotations.get("Weight") == (["70.5", "80"] if form == "type row" else None)


def test_a_perseus_matrix_with_its_own_ids(load):
    same(
        load("MW,Score,T: Kind,T: Name\n1.5,2.5,x,CRP\n3.5,4.5,x,HP\n"),
        ["MW", "Score"],
        ["CRP", "HP"],
        [[1.5, 3.5], [2.5, 4.5]],
    )


SKYLINE = {
    "transitions": """Peptide,Protein,Replicate,Product Mz,Fragment Ion,Area,Truncated,Standard Type
        AK,P02741,a,520.3,y4,1024,False,
        AK,P02741,a,619.3,y5,256,False,
        AK,P02741,b,520.3,y4,7,True,
        AK,P02741,b,619.3,y5,128,False,
        LGGK,standards,b,619.3,y5,128,False,iRT""",
    "standards": """Protein Name,Peptide Modified Sequence,Isotope Label Type,File Name,Total Area
        P02741,AK,light,a.raw,1024
        P02741,AK,heavy,a.raw,2
        P02741,AK,light,b.raw,1024
        P02741,AK,heavy,b.raw,4""",
    "pivoted": """Protein,Peptide,a Total Area,a Best Retention Time,b Total Area,b Best Retention Time
        P02741,AK,1024,11.5,#N/A,11.5
        P02741,CK,256,12.5,128,12.5""",
}


@pytest.mark.parametrize("form", SKYLINE)
def test_skyline(load, form):
    dataset = load(SKYLINE[form])
    assert (dataset.format, dataset.samples, dataset.features) == ("skyline", ["a", "b"], ["P02741"])
    assert dataset.values[:, 0] == pytest.approx([9, 8], abs=1e-3)


def test_skylines_own_protein_abundances_are_kept(load):
    dataset = load("Protein,Replicate,Sample Type,Protein Abundance\nP02741,a,Unknown,900\nP02741,b,Blank,3\n")
    assert (dataset.values.tolist(), dataset.summary, dropped(dataset)) == (
        [[900]],
        None,
        {"a blank, standard or QC": 1},
    )


def test_a_long_exports_feature_can_become_an_annotation(load):
    assert load(MSSTATS, annotations=["HP"]).annotations["HP"] == [None, "5"]


def test_what_people_add_to_an_export_changes_nothing(load):
    assert load(MSSTATS + "Total,,,,,,,1130\nChecked in May\n").sha256 == load(MSSTATS).sha256
    assert load("Protein.Group,Protein.Names,Genes,a,Remarks\nP02741,CRP_HUMAN,CRP,100,checked\n").samples == ["a"]
    assert load(olink_workbook("NPX data", ["a", 1.5, 2.5, "Pass"], [], ["Checked in May"])).samples == ["a"]
    rows = [line.split("\t") for line in tabs(PERSEUS["type row"]).splitlines()]
    moved = [row[2:] + row[:2] for row in rows]
    assert load(text([*moved[:2], [], *moved[2:]])).sha256 == load(text(rows)).sha256


def test_fragpipe_is_read_with_underscores_for_its_spaces(load):
    header = "Protein,Protein_ID,Entry_Name,a_1_Intensity,b_1_Intensity,a_1_MaxLFQ_Intensity,b_1_MaxLFQ_Intensity"
    dataset = load(f"{header}\nsp|P02768|ALBU_HUMAN,P02768,ALBU_HUMAN,100,200,300,400\n")
    assert (dataset.samples, dataset.values.ravel().tolist()) == (["a_1", "b_1"], [300, 400])
