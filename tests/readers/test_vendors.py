"""Each export, on a few rows whose right values can be seen by eye."""

import io

import pandas as pd
import pytest

from panelsift.base.errors import InputError
from tests.readers.files import codes, dropped, same, tabs, workbook

MAXQUANT = tabs("""
    Protein IDs | Gene names | Intensity | Intensity a | Intensity b | iBAQ peptides | iBAQ a | iBAQ b | \
LFQ intensity a | LFQ intensity b | Only identified by site | Reverse | Potential contaminant
    P02741;Q5VVP7 | CRP | 30 | 10 | 20 | 9 | 1 | 2 | 1100 | 0 | | |
    1204;1205;1209
    REV__P01023 | | 2 | 1 | 1 | 9 | 1 | 1 | 1 | 1 | | + |
    P02768;CON__P02768-1 | ALB | 2 | 1 | 1 | 9 | 1 | 1 | 500 | 600 | | | +
    P00738 | HP | 2 | 1 | 1 | 9 | 1 | 1 | 1 | 1 | + | |
    P02647 | APOA1 | 70 | 30 | 40 | 9 | 3 | 4 | NaN | 4400 | | |
""")


@pytest.mark.parametrize("by_r", [False, True])
def test_maxquant(load, by_r):
    dataset = load(MAXQUANT.replace(" ", ".") if by_r else MAXQUANT)
    same(dataset, ["a", "b"], ["P02741;Q5VVP7", "P02647"], [[1100, None], [None, 4400]])
    assert (dataset.format, dataset.logged) == ("maxquant", False)
    assert dataset.feature_info == {"accession": ["P02741;Q5VVP7", "P02647"], "gene": ["CRP", "APOA1"]}
    reasons = ["decoy", "contaminant", "only identified by site", "no protein id and no values"]
    assert dropped(dataset) == dict.fromkeys(reasons, 1)


def test_maxquant_options(load):
    ibaq = load(MAXQUANT, quantity="iBAQ", keep_contaminants=True, feature_id="Gene names", drop_samples=["a"])
    same(ibaq, ["b"], ["CRP", "ALB", "APOA1"], [[2, 1, 4]])
    with pytest.raises(InputError, match="Did you mean 'iBAQ'"):
        load(MAXQUANT, quantity="ibaq")
    with pytest.raises(InputError, match="row 7, column 'LFQ intensity b'"):
        load(MAXQUANT.replace("4400", "44OO"))


def test_totals_and_notes_are_no_proteins(load):
    content = MAXQUANT + "Total\t" + "\t9" * 8 + "\nSearched in May 2020\n"
    assert load(content).features == ["P02741;Q5VVP7", "P02647"]


def test_points_that_may_separate_thousands_are_refused(load):
    with pytest.raises(InputError, match="decimal mark or separate thousands"):
        load(MAXQUANT.replace("1100", "1.100").replace("4400", "4.400"))


def test_an_export_that_was_logged_afterwards_is_not_called_linear(load):
    assert load("Protein IDs\tLFQ intensity a\tLFQ intensity b\nP02741\t23.5\t25.25\n").logged is None


def test_maxquant_channel_totals_are_no_samples(load):
    names = [f"Reporter intensity corrected {end}" for end in ("1", "2", "1 mix", "2 mix")]
    dataset = load("\t".join(["Protein IDs", *names]) + "\nP02741\t100\t200\t300\t400\n")
    same(dataset, ["1 mix", "2 mix"], ["P02741"], [[300], [400]])


def test_diann_matrix(load):
    dataset = load(
        tabs(r"""
        Protein.Group | Protein.Names | Genes | First.Protein.Description | N.Sequences | D:\x\a.wiff.dia | /y/b.mzML
        P02741 | CRP_HUMAN | CRP | C-reactive protein | 7 | 100.5 |
        cRAP-P00761 | TRYP_PIG | | Trypsin | 3 | 1 | 1
    """)
    )
    same(dataset, ["a", "b"], ["P02741"], [[100.5], [None]])
    assert (dataset.format, dropped(dataset)) == ("diann", {"contaminant": 1})


DIANN = tabs("""
    File.Name | Run | Protein.Group | Genes | PG.Quantity | PG.MaxLFQ | Precursor.Id | Q.Value | \
Global.PG.Q.Value | Decoy
    x/a.d | a | P02741 | CRP | 1 | 100 | ESDK2 | 0.001 | 0.001 | 0
    x/a.d | a | P02741 | CRP | 1 | 100 | GYSK2 | 0.001 | 0.001 | 0
    x/b.d | b | P02741 | CRP | 1 | 200 | ESDK2 | 0.04 | 0.001 | 0
    x/b.d | b | P02647 | APOA1 | 1 | 300 | DLAK2 | 0.001 | 0.001 | 0
    x/a.d | a | P02647 | APOA1 | 1 | 0 | DLAK2 | 0.001 | 0.001 | 0
    x/a.d | a | P00738 | HP | 1 | 400 | TEGK2 | 0.001 | 0.2 | 0
    x/a.d | a | P01023 | A2M | 1 | 500 | AIGK2 | 0.001 | 0.001 | 1
""")


@pytest.mark.parametrize("as_parquet", [False, True])
def test_diann_report(load, as_parquet):
    dataset = load(pd.read_csv(io.StringIO(DIANN), sep="\t").to_parquet() if as_parquet else DIANN)
    same(dataset, ["a", "b"], ["P02741", "P02647"], [[100, None], [None, 300]])
    assert dataset.feature_info["gene"] == ["CRP", "APOA1"]
    assert dropped(dataset) == {
        "Q.Value above 0.01": 1,
        "Global.PG.Q.Value above 0.01": 1,
        "decoy": 1,
        "no row passes the filters": 2,
    }


def test_runs_of_one_name_in_two_folders_are_never_merged(load):
    content = DIANN.replace("x/b.d\tb", "y/a.d\ta")
    with pytest.raises(InputError, match=r"Different files have the run name 'a'.*Set `sample_id` to 'File\.Name'"):
        load(content)
    assert load(content, sample_id="File.Name").samples == ["x/a.d", "y/a.d"]


FRAGPIPE = tabs("""
    Protein | Protein ID | Entry Name | Gene | Combined Spectral Count | a_1 Spectral Count | a_1 Intensity | \
a_1 Unique Intensity | a_1 MaxLFQ Intensity | a_1 MaxLFQ Total Intensity
    sp|P02741|CRP_HUMAN | P02741 | CRP_HUMAN | CRP | 5 | 0 | 200 | 300 | 400 | 500
    contam_sp|P00761|TRYP_PIG | P00761 | TRYP_PIG | | 1 | 1 | 1 | 1 | 1 | 1
    rev_sp|P02647|APOA1_HUMAN | P02647 | APOA1_HUMAN | | 1 | 1 | 1 | 1 | 1 | 1
""")


@pytest.mark.parametrize(("quantity", "value"), [(None, 400), ("Intensity", 200), ("Spectral Count", 0)])
def test_fragpipe(load, quantity, value):
    dataset = load(FRAGPIPE, quantity=quantity)
    same(dataset, ["a_1"], ["P02741"], [[value]])
    assert (dataset.format, dropped(dataset)) == ("fragpipe", {"decoy": 1, "contaminant": 1})


SPECTRONAUT = tabs("""
    R.Condition | R.FileName | PG.ProteinGroups | PG.Genes | PG.Qvalue | PG.Quantity | EG.IsDecoy | FG.Quantity
    ill | a | P02741 | CRP | 0,001 | 100,5 | False | 4
    ill | a | P02741 | CRP | 0,001 | 100,5 | False | 16
    well | b | P02741 | CRP | 0,001 | Filtered | False | 32
    well | b | P02647 | APOA1 | 0,5 | 7 | False | 2
    well | b | P00738 | HP | 0,001 | 7 | True | 2
""")


def test_spectronaut(load):
    dataset = load(SPECTRONAUT)
    same(dataset, ["a", "b"], ["P02741"], [[100.5], [None]])
    assert (dataset.format, dataset.annotations) == ("spectronaut", {"R.Condition": ["ill", "well"]})
    with pytest.raises(InputError, match=r"which peptide each row is.*EG\.PrecursorId"):
        load(SPECTRONAUT.replace("PG.Quantity", "PG.Cscore"))
    precursors = load(SPECTRONAUT.replace("PG.Quantity", "PG.Cscore"), summary="median")
    assert (precursors.values.tolist(), precursors.logged) == ([[3], [5]], True)
    pivot = "PG.ProteinGroups\t[1] a.raw.PG.Quantity\t[2] b.htrms.PG.Quantity\t[1] a.raw.PG.Qvalue\n"
    pivot += "P02741\t100\tFiltered\t0\n"
    same(load(pivot), ["a", "b"], ["P02741"], [[100], [None]])


def test_proteome_discoverer(load):
    dataset = load(
        tabs("""
        Master | Accession | Contaminant | Gene Symbol | Abundance Ratio: (ill) / (well) | \
Abundance: F1: 126, Sample, ill | \
Abundances (Normalized): F1: 126, Sample, ill | Abundances (Normalized): F12: 127N, Control, well
        IsMasterProtein | P02741 | FALSE | CRP | 2 | 1 | 100 | 200
        IsMasterProteinCandidate | Q5VVP7 | FALSE | CRP | 2 | 1 | 1 | 1
        Master Protein | P00761 | TRUE | | 2 | 1 | 1 | 1
    """)
    )
    same(dataset, ["F1: 126", "F12: 127N"], ["P02741"], [[100], [200]])
    assert (dataset.format, dataset.annotations["description"]) == (
        "proteome_discoverer",
        ["Sample, ill", "Control, well"],
    )


def test_olink_long_and_wide_agree(load):
    long = load("""SampleID;SampleType;OlinkID;UniProt;Assay;AssayType;PlateID;LOD;NPX
        a;SAMPLE;OID1;P05231;IL6;assay;p1;1;0
        a;SAMPLE;OID2;P05231;IL6;assay;p2;2;-1.5
        a;SAMPLE;OID3;P02741;CRP;assay;p2;3;NA
        a;SAMPLE;OID4;EXT1;Extension control 1;ext_ctrl;p2;4;9
        Control_1;SAMPLE;OID3;P02741;CRP;assay;p1;3;2.5
        pool;PLATE_CONTROL;OID1;P05231;IL6;assay;p1;1;1
        pool;PLATE_CONTROL;OID1;P05231;IL6;assay;p2;1;2""")
    rows = [
        ["Project", "Olink NPX Signature"],
        ["NPX data"],
        ["Panel", "One", "Two", "Two", "Two", "One"],
        ["Assay", "IL6", "IL6", "CRP", "Inc Ctrl 1", "Plate ID"],
        ["Uniprot ID", "P05231", "P05231", "P02741"],
        ["OlinkID", "OID1", "OID2", "OID3", "OID4"],
        [],
        ["a", 0, -1.5, "No Data", 9, "p1"],
        ["CONTROL_SAMPLE_AS 1", 1, 1, 1, 1, "p1"],
        ["Control_1", None, None, 2.5, 9, "p1"],
        [],
        ["LOD", 1, 2, 3, 4],
        ["Missing Data freq.", "0%", "50%", "50%"],
        ["Normalization", "Intensity", "Intensity", "Intensity"],
    ]
    wide = load(workbook(NPX=rows))
    for dataset in (long, wide):
        same(dataset, ["a", "Control_1"], ["IL6_OID1", "IL6_OID2", "CRP"], [[0, -1.5, None], [None, None, 2.5]])
        assert (dataset.format, dataset.logged, dataset.feature_info["gene"]) == ("olink", True, ["IL6", "IL6", "CRP"])
        assert dropped(dataset) == {"control assay": 1, "control sample": 1}
    assert (long.annotations["PlateID"], wide.annotations["Plate ID"]) == (["p1;p2", "p1"], ["p1", "p1"])
    assert load(workbook(NPX=[rows[0], ["Quantified data"], *rows[2:]])).logged is False


ADAT = tabs("""
    !Checksum | 0
    ^HEADER
    !Title | Sera, 2 plates; "pilot
    ^TABLE_BEGIN
    | | | SeqId | 4337-49 | 2182-54 | 2171-12
    | | | UniProt | P02741 | P0C0L4 P0C0L5 |
    | | | EntrezGeneSymbol | CRP | C4A C4B |
    | | | Type | Protein | Protein | Hybridization Control Elution
    SampleId | SampleType | Age
    007 | Sample | 61 | | 100.5 | 200.5 | 1
    170261 | Calibrator | | | 1 | 1 | 1
    170261 | Calibrator | | | 1 | 1 | 1
""")


def test_somascan(load):
    dataset = load(ADAT)
    same(dataset, ["007"], ["4337-49", "2182-54"], [[100.5, 200.5]])
    assert (dataset.format, dataset.annotations["Age"]) == ("somascan", ["61"])
    assert dataset.feature_info == {"accession": ["P02741", "P0C0L4;P0C0L5"], "gene": ["CRP", "C4A;C4B"]}


MZTAB = tabs("""
    MTD | mzTab-version | 1.0.0
    MTD | ms_run[1]-location | file:///data/a.mzML
    MTD | ms_run[2]-location | file:///data/b.mzML
    MTD | assay[1]-ms_run_ref | ms_run[2]
    MTD | assay[2]-ms_run_ref | ms_run[1]
    MTD | study_variable[1]-assay_refs | assay[2]
    MTD | study_variable[1]-description | ill

    PRH | accession | protein_abundance_assay[1] | protein_abundance_assay[2] | opt_global_cv_PRIDE:0000303_decoy_hit
    PRT | P02741 | 100.5 | null | 0
    COM | a comment
    PRT | P02647 | 1 | 2 | 1
    PSH | sequence
    PSM | ESDK
""")


def test_mztab(load):
    dataset = load(MZTAB)
    same(dataset, ["b", "a"], ["P02741"], [[100.5], [None]])
    assert (dataset.format, dataset.annotations) == ("mztab", {"study_variable": [None, "ill"]})
    with pytest.raises(InputError, match="no protein abundances"):
        load(MZTAB.replace("protein_abundance_assay", "num_psms_ms_run"))


MSSTATS = """ProteinName,PeptideSequence,FragmentIon,IsotopeLabelType,Condition,BioReplicate,Run,Intensity
CRP,ESDK,y3,L,ill,p1,7,8
CRP,ESDK,y4,L,ill,p1,7,64
CRP,GYSK,y3,L,ill,p1,7,1024
CRP,GYSK,y4,L,ill,p1,7,2
CRP,ESDK,y3,L,well,p2,8,0
HP,TEGK,y3,L,well,p2,8,32
"""


def test_msstats_without_standards_takes_the_median_log_intensity(load):
    dataset = load(MSSTATS)
    same(dataset, ["7", "8"], ["CRP", "HP"], [[4.5, None], [None, 5]])
    assert (dataset.format, dataset.logged, dataset.subject) == ("msstats", True, "BioReplicate")
    assert dataset.annotations == {"Condition": ["ill", "well"], "BioReplicate": ["p1", "p2"]}
    assert load(MSSTATS.replace("BioReplicate", "Bio Replicate")).subject == "Bio Replicate"
    with pytest.raises(InputError, match="Sample '7' has several values in column 'Condition'"):
        load(MSSTATS.replace("ill", "well", 1))


def test_msstats_pairs_each_transition_with_its_own_standard(load):
    heavy = [("ESDK,y4", 16), ("GYSK,y4", "NA"), ("GYSK,y3", 2), ("ESDK,y3", 4)]
    dataset = load(MSSTATS + "".join(f"CRP,{ion},H,ill,p1,7,{area}\n" for ion, area in heavy))
    same(dataset, ["7", "8"], ["CRP", "HP"], [[2, None], [None, 5]])
    assert codes(dataset) == ["no_heavy_standard"]


def test_each_channel_of_a_run_is_a_sample(load):
    content = "ProteinName,PeptideSequence,Run,Channel,Intensity\nCRP,ESDK,a.raw,126,8\nCRP,ESDK,a.raw,127N,16\n"
    same(load(content), ["a_126", "a_127N"], ["CRP"], [[3], [4]])


@pytest.mark.parametrize(
    ("header", "advice"),
    [
        ("Sequence|Proteins|PEP|Intensity a", "proteinGroups.txt"),
        ("Protein IDs|Peptide counts (all)|Intensity", "no abundances.*LFQ"),
        ("Protein.Group|Protein.Names|Genes|Precursor.Id|a.raw", "pg_matrix"),
        ("Spectrum|Peptide|Protein ID|Intensity", "combined_protein.tsv"),
        ("Peptide Sequence|Protein|Protein ID|Entry Name|a Intensity", "combined_protein.tsv"),
        ("Annotated Sequence|Spectrum File|First Scan|Intensity", "spectrum matches.*Proteins table"),
        ("Accession|# PSMs|# AAs", "no abundances.*Proteins table"),
    ],
)
def test_other_tables_of_these_programs_get_advice(load, header, advice):
    with pytest.raises(InputError, match=advice):
        load(header.replace("|", "\t") + "\n" + "\t".join(["x"] + ["1"] * header.count("|")) + "\n")


@pytest.mark.parametrize(
    "format",
    ["maxquant", "diann", "fragpipe", "spectronaut", "proteome_discoverer", "olink", "somascan", "mztab", "msstats"],
)
def test_a_named_format_that_does_not_fit_is_refused(load, format):
    with pytest.raises(InputError, match=r"Upload|Export|needs"):
        load("sample,A\nS1,1.5\n", format=format)


def one_protein(first, names):
    return "\t".join([first, *names]) + "\nP02741" + "\t100" * len(names) + "\n"


def test_silac_sums_are_no_samples(load):
    dataset = load(one_protein("Protein IDs", [f"Intensity {end}" for end in ("L", "H", "a", "L a", "H a")]))
    assert (dataset.samples, dropped(dataset)) == (["L a", "H a"], {"a sum of other columns": 3})


@pytest.mark.parametrize("samples", [["1", "2", "1 rerun", "2 rerun"], ["H", "H rerun", "rerun"]])
def test_a_rerun_does_not_make_a_sample_a_sum(load, samples):
    assert load(one_protein("Protein IDs", [f"LFQ intensity {name}" for name in samples])).samples == samples


def test_centred_logarithms_in_an_export_keep_their_zeros(load):
    wide = load("Protein IDs\tLFQ intensity a\tLFQ intensity b\nP02741\t-1.5\t0\n")
    long = load("Run\tProtein.Group\tPG.MaxLFQ\na\tP02741\t-1.5\nb\tP02741\t0\n")
    for dataset in (wide, long):
        assert (dataset.values.tolist(), dataset.logged) == ([[-1.5], [0]], None)


def test_statistics_added_to_a_diann_matrix_are_no_samples(load):
    header = "Protein.Group\tProtein.Names\tGenes\ta\tmean_b.raw\tMean_Control\tlogFC\n"
    dataset = load(header + "P02741\tCRP_HUMAN\tCRP\t100\t200\t150\t1\n")
    same(dataset, ["a", "mean_b"], ["P02741"], [[100], [200]])


def test_grouped_abundances_come_without_their_ratios_and_spreads(load):
    names = [f"Abundances (Grouped){end}" for end in (": A", ": B", " CV [%]: A", " Count: A")]
    dataset = load(one_protein("Accession", [*names, "Abundance Ratio: (A) / (B)"]))
    assert (dataset.samples, codes(dataset)) == (["A", "B"], ["summary_values"])


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig"])
def test_formats_with_sections_are_recognised_in_any_encoding(load, encoding):
    for content in (ADAT, MZTAB):
        assert load(content.replace("\n", "\r").encode(encoding)).sha256 == load(content).sha256


def test_annotations_and_features_apply_to_exports(load):
    dataset = load(MAXQUANT, "id,group\na,x\nb,y\n", annotations=["P02647", "group"], features=["P02741;Q5VVP7"])
    assert (dataset.features, dataset.annotations["P02647"]) == (["P02741;Q5VVP7"], [None, "4400"])
    assert dataset.feature_info["gene"] == ["CRP"]
    with pytest.raises(InputError, match="'Age' describes the samples"):
        load(ADAT, features=["Age"])


@pytest.mark.parametrize("content", [MAXQUANT, DIANN, ADAT, MZTAB], ids=["maxquant", "diann", "adat", "mztab"])
@pytest.mark.parametrize("option", ["annotations", "features"])
def test_unknown_names_are_refused_in_exports(load, content, option):
    with pytest.raises(InputError, match=r"There is no .* 'nope'"):
        load(content, **{option: ["nope"]})


def test_surplus_cells_are_found_when_only_some_columns_are_read(load):
    with pytest.raises(InputError, match="Row 7 of upload has more cells"):
        load(MAXQUANT.removesuffix("\n") + "\t\t7\n")
    with pytest.raises(InputError, match="Row 8 of upload has more cells"):
        load(DIANN.removesuffix("\n") + "\t\t7\n")
