"""Every export that is recognised, as data. The first description that fits a file is used."""

from dataclasses import replace

from panelsift.readers.exports.description import CONTAMINANT, Drop, Export, LongExport, WideExport

TRUE = r"(?:\+|1|true|x|yes)$"
# The tags that search engines and FASTA tools put before an accession. A group goes by its leading protein.
TAGS = (
    Drop("decoy", None, r"(?:rev_|reverse_|decoy_|xxx_)"),
    Drop(CONTAMINANT, None, r"(?:(?:sp|tr)\|)?(?:con__|cont_|contam_|contaminant_|crap[-_0-9])"),
)

MAXQUANT = WideExport(
    format="maxquant",
    title="a MaxQuant proteinGroups table",
    feature_id=("Protein IDs", "Majority protein IDs"),
    accession=("Majority protein IDs", "Protein IDs"),
    gene=("Gene names",),
    quantities={
        "LFQ intensity": r"LFQ[ ._]intensity[ ._](?P<sample>.+)",
        "Reporter intensity corrected": r"Reporter[ ._]intensity[ ._]corrected[ ._](?P<sample>.+)",
        "Reporter intensity": r"Reporter[ ._]intensity[ ._](?P<sample>\d.*)",
        "Intensity": r"Intensity[ ._](?P<sample>.+)",
        "iBAQ": r"iBAQ[ ._](?!peptides$)(?P<sample>.+)",
    },
    drops=(
        Drop("decoy", "Reverse", TRUE),
        Drop("decoy", "Decoy", TRUE),
        Drop(CONTAMINANT, "Potential contaminant", TRUE),
        Drop(CONTAMINANT, "Contaminant", TRUE),
        Drop("only identified by site", "Only identified by site", TRUE),
        *TAGS,
    ),
)

DIANN_REPORT = LongExport(
    format="diann",
    title="a DIA-NN report",
    sample_id=("Run", "File.Name"),
    channel=("Channel",),
    feature_id=("Protein.Group",),
    accession=("Protein.Group",),
    gene=("Genes",),
    quantities=("PG.MaxLFQ", "PG.Normalised", "PG.Quantity", "PG.TopN"),
    annotations=r"File\.Name",
    # The filters with which DIA-NN makes its own protein matrix.
    at_most={"Q.Value": 0.01, "Global.Q.Value": 0.01, "Global.PG.Q.Value": 0.01, "PG.Q.Value": 0.05},
    decoy=("Decoy",),
    rows="copies",
    drops=TAGS,
)

DIANN_MATRIX = WideExport(
    format="diann",
    title="a DIA-NN protein matrix",
    signature=("Protein.Names", "Genes"),
    feature_id=("Protein.Group",),
    accession=("Protein.Group",),
    gene=("Genes",),
    quantities={"PG.MaxLFQ": r"(?P<sample>.+)"},
    not_samples=r"Protein\.(?:Group|Ids|Names)|Genes|First\.Protein\.Description|N\.(?:Proteotypic\.)?Sequences",
    drops=TAGS,
)

FRAGPIPE = WideExport(
    format="fragpipe",
    title="a FragPipe combined_protein table",
    signature=("Protein", "Entry Name"),
    feature_id=("Protein ID",),
    second_id=("Protein",),
    accession=("Protein ID",),
    gene=("Gene", "Gene Names"),
    quantities={
        "MaxLFQ Intensity": r"(?P<sample>.+)[ .]MaxLFQ[ .]Intensity",
        "Razor Intensity": r"(?P<sample>.+)[ .]Razor[ .]Intensity",
        "Intensity": r"(?P<sample>.+)(?<!MaxLFQ)(?<!Unique)(?<!Total)(?<!Razor)[ .]Intensity",
        "Unique Intensity": r"(?P<sample>.+)(?<!MaxLFQ)[ .]Unique[ .]Intensity",
        "Total Intensity": r"(?P<sample>.+)(?<!MaxLFQ)[ .]Total[ .]Intensity",
        "Spectral Count": r"(?P<sample>.+)(?<!Unique)(?<!Total)[ .]Spectral[ .]Count",
    },
    not_samples=r"(?:Combined|Summarized)[ .].*",
    drops=tuple(replace(tag, column="Protein") for tag in TAGS),
)

SPECTRONAUT_REPORT = LongExport(
    format="spectronaut",
    title="a Spectronaut report",
    sample_id=("R.FileName", "R.Raw File Name", "R.Label"),
    feature_id=("PG.ProteinGroups", "PG.ProteinAccessions"),
    accession=("PG.UniProtIds", "PG.ProteinAccessions", "PG.ProteinGroups"),
    gene=("PG.Genes",),
    quantities=("PG.Quantity", "PG.MS2Quantity", "PG.MS1Quantity"),
    annotations=r"R\..*",
    constant=("R.Condition",),
    at_most={"PG.Qvalue": 0.01},
    decoy=("EG.IsDecoy",),
    rows="copies",
    drops=TAGS,
)

SPECTRONAUT_FRAGMENTS = replace(
    SPECTRONAUT_REPORT,
    title="a Spectronaut report without protein quantities",
    quantities=("FG.Quantity", "EG.TotalQuantity (Settings)", "PEP.Quantity", "F.NormalizedPeakArea", "F.PeakArea"),
    at_most={"PG.Qvalue": 0.01, "EG.Qvalue": 0.01},
    rows="peptides",
    logged=True,
)

SPECTRONAUT_PIVOT = WideExport(
    format="spectronaut",
    title="a Spectronaut protein pivot report",
    feature_id=SPECTRONAUT_REPORT.feature_id,
    accession=SPECTRONAUT_REPORT.accession,
    gene=SPECTRONAUT_REPORT.gene,
    quantities={name: rf"(?:\[\d+\] )?(?P<sample>.+)\.{name}" for name in (*SPECTRONAUT_REPORT.quantities, "PG.IBAQ")},
    drops=TAGS,
)

# `F3: 127N, Sample, Treated` is file 3, its channel, and the study factors.
_FILE = r":?[ ._]+(?P<sample>F\d+(?::? \d{3}[NCD]{0,2}\b)?(?=[:, ]|$)|.+)[:, ]*(?P<description>.*)"
PROTEOME_DISCOVERER = WideExport(
    format="proteome_discoverer",
    title="a Proteome Discoverer protein table",
    feature_id=("Accession",),
    accession=("Accession",),
    gene=("Gene Symbol", "Gene"),
    quantities={
        "Abundances (Normalized)": r"Abundances[ ._]+\(?Normalized\)?" + _FILE,
        "Abundance": r"Abundance(?![ ._]Ratio)" + _FILE,
        "Abundances (Scaled)": r"Abundances[ ._]+\(?Scaled\)?" + _FILE,
        "Abundances (Grouped)": r"Abundances[ ._]+\(?Grouped\)?:?[ ._]+(?P<sample>.+)",
    },
    not_samples=r"Abundances[ ._]+\(?Grouped\)?[ ._]+(?:CV|Count|Standard[ ._]Error)(?:[ ._:].*)",
    averages=("Abundances (Grouped)",),
    drops=(
        Drop(CONTAMINANT, "Contaminant", TRUE),
        Drop("not a master protein", "Master", r"(?!(?:is ?)?master ?protein$)"),
        Drop("low or medium confidence", "Protein FDR Confidence: Combined", "low|medium"),
        *TAGS,
    ),
)

OLINK_LONG = LongExport(
    format="olink",
    title="an Olink NPX table",
    sample_id=("SampleID",),
    feature_id=("Assay", "OlinkID"),
    second_id=("OlinkID", "Panel"),
    accession=("UniProt", "Uniprot ID"),
    gene=("GeneID", "Assay"),
    quantities=("NPX",),
    joined=("PlateID", "QC_Warning", "SampleQC"),
    zero_is_missing=False,
    logged=True,
    drops=(
        Drop("control assay", "AssayType", r".*_ctrl$"),
        Drop("control assay", None, r"(?:inc|det|ext|amp)(?:ubation|ection|ension|lification)? (?:ctrl|control)"),
        Drop("control sample", "SampleType", r".*control$", "samples"),
        # Only the vendor's own names: `Control_1` may well be a healthy volunteer.
        Drop("control sample", None, r"control_sample|(?:neg|plate)_ctrl|(?:sample|negative|plate)_control", "samples"),
    ),
)

OLINK_WIDE = Export(
    format="olink",
    title="an Olink NPX workbook",
    feature_id=("Assay",),
    second_id=("OlinkID",),
    accession=("Uniprot ID",),
    gene=("Assay",),
    zero_is_missing=False,
    logged=True,
    drops=OLINK_LONG.drops,
)
# Rows of the workbook that describe the assays, though they lie among the samples.
OLINK_ASSAY_ROWS = (
    r"(?:max |plate |plate)?(?:lod|lql|lloq|uloq)|missing data freq\.?|normali[sz]ation|assay warning|unit"
)

SOMASCAN = Export(
    format="somascan",
    title="a SomaScan ADAT file",
    feature_id=("SeqId",),
    accession=("UniProt",),
    gene=("EntrezGeneSymbol",),
    drops=(
        Drop("control reagent", "Type", r"(?!protein$)"),
        Drop("calibrator, buffer or QC well", "SampleType", r"(?!sample$)", "samples"),
    ),
)

MZTAB = WideExport(
    format="mztab",
    title="an mzTab file",
    feature_id=("accession",),
    accession=("accession",),
    quantities={
        "assay": r"protein_abundance_(?P<sample>assay\[\d+\])",
        "study_variable": r"protein_abundance_(?P<sample>study_variable\[\d+\])",
    },
    drops=(
        Drop("decoy", "opt_global_cv_PRIDE:0000303_decoy_hit", TRUE),
        Drop("a member of a group that has its own row", "opt_global_result_type", "protein_details"),
        *TAGS,
    ),
    logged=None,
)

MSSTATS = LongExport(
    format="msstats",
    title="an MSstats table",
    signature=("PeptideSequence",),
    sample_id=("Run",),
    channel=("Channel",),
    feature_id=("ProteinName",),
    quantities=("Intensity",),
    annotations="Condition|BioReplicate|Fraction|Mixture|TechRep.*",
    constant=("Condition", "BioReplicate"),
    subject=("BioReplicate",),
    rows="peptides",
    isotope=("IsotopeLabelType",),
    transition=("PeptideSequence", "PeptideModifiedSequence", "PrecursorCharge", "FragmentIon", "ProductCharge"),
    logged=True,
    drops=TAGS,
)

MSSTATS_PROTEINS = LongExport(
    format="msstats",
    title="MSstats' protein-level data",
    sample_id=("originalRUN", "RUN"),
    feature_id=("Protein",),
    quantities=("LogIntensities",),
    annotations="GROUP|SUBJECT",
    subject=("SUBJECT",),
    zero_is_missing=False,
    logged=True,
    drops=TAGS,
)

EXPORTS: tuple[LongExport | WideExport, ...] = (
    DIANN_REPORT,
    SPECTRONAUT_REPORT,
    SPECTRONAUT_FRAGMENTS,
    MSSTATS,
    replace(MSSTATS, signature=("PeptideModifiedSequence",)),
    MSSTATS_PROTEINS,
    OLINK_LONG,
    MAXQUANT,
    DIANN_MATRIX,
    FRAGPIPE,
    SPECTRONAUT_PIVOT,
    PROTEOME_DISCOVERER,
)

EXPORT_INSTEAD = {
    "maxquant": "Upload MaxQuant's proteinGroups.txt, from a search with LFQ or another quantification turned on.",
    "diann": "Upload DIA-NN's report.pg_matrix.tsv, or its main report with the PG.MaxLFQ column.",
    "fragpipe": "Upload FragPipe's combined_protein.tsv, or its MSstats.csv.",
    "spectronaut": "Export a Spectronaut report with R.FileName, PG.ProteinGroups and PG.Quantity.",
    "proteome_discoverer": "Export Proteome Discoverer's Proteins table, with its Accession and Abundance columns.",
    "olink": "Export NPX values with SampleID, Assay and NPX columns, or as the wide workbook.",
    "somascan": "Upload the ADAT file as it was delivered.",
    "mztab": "Export an mzTab of type Quantification, or upload the search engine's own protein table.",
    "msstats": "An MSstats table needs ProteinName, PeptideSequence, Run and Intensity columns.",
}

# Tables from the same programs that hold no protein quantities: the format, what it is, and its telltale columns.
NOT_PROTEINS = (
    ("maxquant", "peptides or spectrum matches", ("Sequence", "Proteins", "PEP")),
    ("maxquant", "modification sites", ("Localization prob", "Proteins")),
    ("diann", "precursors", ("Protein.Group", "Precursor.Id")),
    ("fragpipe", "spectrum matches", ("Spectrum", "Peptide", "Protein ID")),
    ("fragpipe", "peptides", ("Peptide Sequence", "Protein ID", "Entry Name")),
    ("fragpipe", "peptides", ("Peptide", "Protein ID", "Entry Name")),
    ("spectronaut", "precursors", ("PG.ProteinGroups", "EG.PrecursorId")),
    ("proteome_discoverer", "spectrum matches", ("Spectrum File", "First Scan")),
    ("proteome_discoverer", "peptides", ("Annotated Sequence", "Master Protein Accessions")),
)
# Protein tables that were exported without their quantities.
NO_QUANTITIES = (
    ("maxquant", ("Protein IDs", "Peptide counts (all)")),
    ("fragpipe", ("Protein ID", "Entry Name", "Protein Probability")),
    ("spectronaut", ("R.FileName", "PG.ProteinGroups")),
    ("proteome_discoverer", ("Accession", "# PSMs", "# AAs")),
)
