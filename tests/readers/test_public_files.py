"""Real exports, untouched, against an independent reading with pandas."""

import gzip
import re

import numpy as np
import pandas as pd
import pytest

from panelsift.base.errors import InputError
from panelsift.data.vocabulary import describes_samples
from panelsift.readers import read

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:openpyxl")


def table(path, sep="\t", **options):
    return pd.read_csv(path, sep=sep, low_memory=False, **options)


def plain(index, prefix="", drop=(), **options):
    def reading(path):
        frame = pd.read_excel(path) if path.suffix == ".xlsx" else table(path, **{"sep": ","} | options)
        frame = frame.set_index(index or frame.index + 1).drop(columns=list(drop))
        return frame.select_dtypes("number").filter(regex=f"^(?!_){prefix}")

    return reading


def protein_rows(index, pattern, keep=lambda frame: frame):
    def reading(path):
        frame = keep(table(path)).set_index(index).filter(regex=pattern)
        return frame.rename(columns=lambda name: re.search(pattern, name)[1]).replace(0, np.nan).T

    return reading


def maxquant(frame):
    flags = frame[["Reverse", "Potential contaminant", "Only identified by site"]]
    return frame[flags.isna().all(axis=1) & frame.filter(like="LFQ").notna().any(axis=1)]


def long(sample, feature, value, sep=",", keep=lambda frame: frame):
    def reading(path):
        frame = pd.read_parquet(path) if path.suffix == ".parquet" else table(path, sep)
        return keep(frame).groupby([sample, feature])[value].median().unstack()

    return reading


def msstats(path):
    frame = table(path, ",").fillna({"PrecursorCharge": 0, "ProductCharge": 0, "FragmentIon": 0})
    frame = frame[~frame.ProteinName.str.startswith("contam_")]
    keys = ["Run", "ProteinName", "PeptideSequence", "PrecursorCharge", "FragmentIon", "ProductCharge"]
    logs = np.log2(frame.set_index([*keys, "IsotopeLabelType"]).Intensity.replace(0, np.nan).unstack())
    return (logs.L - logs.get("H", 0)).groupby(keys[:2]).median().unstack()


def olink_workbook(path):
    frame = pd.read_excel(path, header=3, index_col=0).iloc[3:163, :184]
    return frame[~frame.index.str.startswith("CONTROL")].astype(float)


def somascan(path):
    lines = gzip.decompress(path.read_bytes()).decode().splitlines()
    start = lines.index("^TABLE_BEGIN") + 1
    cells = pd.DataFrame([line.split("\t") for line in lines[start:]], dtype=object).to_numpy()
    about = {row[34]: row for row in cells if not row[0]}
    wells, proteins = cells[cells[:, 7] == "Sample"], (about["Type"] == "Protein") & (about["Organism"] == "Human")
    proteins &= [not str(name).startswith("Internal Use Only") for name in about["TargetFullName"]]
    return pd.DataFrame(wells[:, proteins].astype(float), wells[:, 6], about["SeqId"][proteins])


def mztab(kind, name):
    def reading(path):
        header, *rows = (line.split("\t") for line in path.read_text().splitlines() if line.startswith("PR"))
        frame = pd.DataFrame(rows, columns=header).set_index("accession").filter(like=f"protein_abundance_{kind}")
        return frame.astype(float).T.set_axis([name.format(number + 1) for number in range(frame.shape[1])])

    return reading


def without_controls(frame):
    return frame[~frame.SampleID.str.startswith("CONTROL")]


def fragpipe(pattern):
    return protein_rows("Protein ID", pattern, lambda frame: frame[~frame.Protein.str.startswith("contam_")])


# File: its format, and how pandas reads it.
EXPORTS = {
    "alzheimer-csf/Alzheimer.xlsx": ("table", plain(None)),
    "alzheimer-csf/alzheimer.csv.gz": ("table", plain(None)),
    "arcene/arcene.csv.gz": ("table", plain("sample_id", "f")),
    "cachexia/human_cachexia.csv": ("table", plain("Patient ID")),
    "srbct/srbct.csv.gz": ("table", plain("sample_id")),
    "evms-prostate/peaks_all_spectra.csv.gz": ("table", plain("spectrum_id", "mz_")),
    "evms-prostate/peaks_first_spectrum.csv.gz": ("table", plain("spectrum_id", "mz_")),
    "mice-protein/Data_Cortex_Nuclear.csv.gz": ("table", plain("MouseID")),
    "mice-protein/european_semicolon_decimal_comma.csv.gz": ("table", plain("MouseID", sep=";", decimal=",")),
    "crc-srm/derived_protein_log2ratio.csv": ("table", plain("BioReplicate", drop=["Run"])),
    "mpm-srm/derived_protein_log2ratio.csv": ("table", plain(None)),
    "crc-srm/SRM_crc_training.csv.gz": ("msstats", msstats),
    "crc-srm/SRM_crc_validation.csv.gz": ("msstats", msstats),
    "mpm-srm/SRM_mpm_training.csv.gz": ("msstats", msstats),
    "mpm-srm/SRM_mpm_validation.csv.gz": ("msstats", msstats),
    "vendor-fragpipe/fragpipe_input.csv": ("msstats", msstats),
    "maxquant-nafld/proteinGroups.txt.gz": ("maxquant", protein_rows("Protein IDs", "^LFQ intensity (.+)", maxquant)),
    "vendor-maxquant/proteinGroups.txt": ("maxquant", protein_rows("Protein IDs", "^LFQ intensity (.+)", maxquant)),
    "diann-plaques/report.pg_matrix.tsv.gz": ("diann", protein_rows("Protein.Group", r"([^\\]+)\.d$")),
    "vendor-diann/report_final.pg_matrix.tsv": ("diann", protein_rows("Protein.Group", r"^(S\d+)$")),
    "vendor-diann/diann_input.tsv": ("diann", long("Run", "Protein.Group", "PG.Normalised")),
    "vendor-fragpipe/combined_protein.tsv": ("fragpipe", fragpipe("(.+) Intensity")),
    "vendor-fragpipe/tinyFragpipe1.tsv.gz": ("fragpipe", fragpipe("(.+) Intensity")),
    "vendor-fragpipe/combined_proteins_old_layout.tsv": ("fragpipe", fragpipe("(.+) Razor Intensity")),
    "vendor-pd/tinyPD_allProteins.txt.gz": ("proteome_discoverer", protein_rows("Accession", "Abundance (.+)")),
    "vendor-spectronaut/spectronaut_input.csv": ("spectronaut", long("R.FileName", "PG.ProteinGroups", "PG.Quantity")),
    "vendor-spectronaut/results_non_european_comma.tsv": (
        "spectronaut",
        long("R.FileName", "PG.ProteinGroups", "PG.Quantity", "\t"),
    ),
    "covid-olink-gisby/serum_npx_level.csv.gz": ("olink", long("SampleID", "Assay", "NPX")),
    "vendor-olink/npx_data1_long.csv.gz": ("olink", long("SampleID", "Assay", "NPX", keep=without_controls)),
    "vendor-olink/npx_data_ext.parquet": ("olink", long("SampleID", "Assay", "NPX")),
    "vendor-olink/npx_data1.xlsx": ("olink", olink_workbook),
    "vendor-somascan/example_data.adat.gz": ("somascan", somascan),
    "vendor-somascan/example_data10.adat.gz": ("somascan", somascan),
    "vendor-mztab/labelfree_CQI.mzTab": ("mztab", mztab("assay", "file{}")),
    "vendor-mztab/labelfree_SQI.mzTab": ("mztab", mztab("study_variable", "study_variable[{}]")),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_values_equal_a_reading_with_pandas(reference_data, name):
    format, reading = EXPORTS[name]
    dataset, expected = read(reference_data / name, summary="median"), reading(reference_data / name).rename(index=str)
    assert dataset.format == format
    assert (sorted(dataset.samples), sorted(dataset.features)) == (sorted(expected.index), sorted(expected.columns))
    found = expected.loc[dataset.samples, dataset.features].to_numpy(float)
    np.testing.assert_allclose(dataset.values, found, rtol=1e-14, atol=1e-13 if format == "msstats" else 0)


@pytest.mark.parametrize(
    ("name", "sheet", "id_column", "label"),
    [
        ("maxquant-nafld/proteinGroups.txt.gz", "metadata.xlsx", "sample", "disease"),
        ("covid-olink-gisby/serum_npx_level.csv.gz", "serum_sample_level.csv", "SampleID", "Case_Control"),
        ("vendor-diann/diann_input.tsv", "diann_input_annotation.csv", "Run", "Condition"),
        (
            "vendor-diann/report_final.pg_matrix.tsv",
            "pg_matrix_metadata.xlsx",
            "analytical_sample external_id",
            "grouping1",
        ),
        (
            "vendor-fragpipe/combined_proteins_old_layout.tsv",
            "old_layout_metadata.xlsx",
            "analytical_sample external_id",
            "grouping1",
        ),
        ("vendor-olink/npx_data1.xlsx", "npx_data1_meta.csv", "SampleID", "Treatment"),
    ],
)
def test_each_sample_gets_its_own_label(reference_data, name, sheet, id_column, label):
    sheet = (reference_data / name).with_name(sheet)
    frame = pd.read_excel(sheet) if sheet.suffix == ".xlsx" else pd.read_csv(sheet, sep=None, engine="python")
    dataset = read(reference_data / name, sheet)
    assert dataset.annotations[label] == frame.set_index(id_column).loc[dataset.samples, label].tolist()


@pytest.mark.parametrize("study", ["PXD002137", "PXD004684", "PXD008934"])
def test_real_sdrf_sheets_join(reference_data, load, study):
    sheet = reference_data / "vendor-sdrf" / f"{study}.sdrf.tsv"
    frame = table(sheet)[::-1]
    data = ",".join(["protein", *frame["comment[data file]"]]) + "\nP02741" + ",1.5" * len(frame)
    dataset = load(data, sheet.read_bytes())
    assert dataset.annotations["characteristics[disease]"] == frame["characteristics[disease]"].tolist()
    assert dataset.subject in ("characteristics[individual]", "source name")


@pytest.mark.parametrize(
    ("name", "sheet", "message"),
    [
        ("vendor-mztab/maxquant.mztab", None, "no protein abundances.*Export an mzTab of type Quantification"),
        ("vendor-pd/pd_input.csv", "vendor-pd/annot_pd.csv", "spectrum matches.*Proteins table"),
        ("diann-plaques/report.pg_matrix.tsv.gz", "diann-plaques/sample_info.xlsx", "'62_Slot1-54_1_2674'.*'62_1'"),
    ],
)
def test_what_cannot_be_used_gets_advice(reference_data, name, sheet, message):
    with pytest.raises(InputError, match=message):
        read(reference_data / name, sheet and reference_data / sheet)


def test_no_human_gene_symbol_is_taken_to_describe_samples(reference_data):
    genes = pd.read_csv(reference_data / "hgnc-uniprot" / "uniprot_to_symbol.csv", keep_default_na=False)
    assert [name for name in {*genes.symbol, *genes.uniprot} if describes_samples(name)] == []
