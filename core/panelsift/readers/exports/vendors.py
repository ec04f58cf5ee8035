"""Every export of a search engine that is recognised, as data. The first description that fits a file is used."""

from dataclasses import replace

from panelsift.readers.exports import olink
from panelsift.readers.exports.description import CONTAMINANT, EXCLUDED, Drop, LongExport, WideExport

TRUE, FALSE = r"(?:\+|1|true|x|yes)$", r"(?:0|false|no)$"
# The tags that search engines and FASTA tools put before an accession. A group goes by its leading protein.
TAGS = (
    Drop("decoy", None, r"(?:rev_|reverse_|decoy_|xxx_)"),
    Drop(CONTAMINANT, None, r"(?:(?:sp|tr)\|)?(?:con__|cont_|contam_|contaminant_|crap[-_0-9])"),
)

_CHANNEL = r"(?P<sample>\d+[ ._](?P<plex>.+)|.+)"
MAXQUANT = WideExport(
    format="maxquant",
    title="a MaxQuant proteinGroups table",
    feature_id=("Protein IDs", "Majority protein IDs"),
    accession=("Majority protein IDs", "Protein IDs"),
    gene=("Gene names",),
    quantities={
        # With isobaric labels, the other quantities have one column for a whole plex.
        "Reporter intensity corrected": r"Reporter[ ._]?intensity[ ._]?corrected[ ._]" + _CHANNEL,
        "Reporter intensity": r"Reporter[ ._]?intensity[ ._](?=\d)" + _CHANNEL,
        "LFQ intensity": r"LFQ[ ._]?intensity[ ._](?P<sample>.+)",
        "Intensity": r"Intensity[ ._](?P<sample>.+)",
        "iBAQ": r"iBAQ[ ._](?!peptides$)(?P<sample>.+)",
        "Top3": r"Top3[ ._](?P<sample>.+)",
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
    at_most={"PG.Q.Value": 0.05}
    | dict.fromkeys(("Q.Value", "Global.Q.Value", "Global.PG.Q.Value", "Lib.Q.Value", "Lib.PG.Q.Value"), 0.01),
    # Match-between-runs searches with a library made from the runs, whose q-values then count.
    instead={"Global.Q.Value": "Lib.Q.Value", "Global.PG.Q.Value": "Lib.PG.Q.Value"},
    rows="copies",
    drops=(Drop("decoy", "Decoy", TRUE, "rows"), *TAGS),
)

DIANN_PRECURSORS = replace(
    DIANN_REPORT,
    quantities=("Precursor.Normalised", "Precursor.Quantity"),
    peptide=(("Precursor.Id", "Modified.Sequence"), ("Precursor.Charge",)),
    rows="peptides",
    logged=True,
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
        "MaxLFQ Intensity": r"(?P<sample>.+)[ ._]MaxLFQ[ ._]Intensity",
        "Razor Intensity": r"(?P<sample>.+)[ ._]Razor[ ._]Intensity",
        "Intensity": r"(?P<sample>.+)(?<!MaxLFQ)(?<!Unique)(?<!Total)(?<!Razor)[ ._]Intensity",
        "Unique Intensity": r"(?P<sample>.+)(?<!MaxLFQ)[ ._]Unique[ ._]Intensity",
        "Total Intensity": r"(?P<sample>.+)(?<!MaxLFQ)[ ._]Total[ ._]Intensity",
        "Spectral Count": r"(?P<sample>.+)(?<!Unique)(?<!Total)[ ._]Spectral[ ._]Count",
    },
    not_samples=r"(?:Combined|Summarized)[ ._].*|(?:Total|Unique|Razor)[ ._](?:Intensity|Spectral[ ._]Count)",
    drops=tuple(replace(tag, column="Protein") for tag in TAGS),
)

FRAGPIPE_PLEX = replace(
    FRAGPIPE,
    title="a FragPipe protein table of one plex",
    signature=("Protein", "Entry Name", "Razor Intensity"),
    after="Indistinguishable Proteins",
    quantities={"Reporter intensity": r"(?:Intensity[ ._])?(?P<sample>.+)"},
)

TMT_INTEGRATOR = WideExport(
    format="fragpipe",
    title="a TMT-Integrator report",
    signature=("NumberPSM", "MaxPepProb"),
    feature_id=("Index",),
    accession=("Protein ID", "Proteins"),
    gene=("Gene", "Index"),
    quantities={"Abundance": r"(?P<sample>.+)"},
    not_samples=r"RefD?Int_.*|Index|Number.?PSM|Gene|Max.?Pep.?Prob|Proteins?(?:.?ID|.?Description)?|Entry.?Name|Organism"
    r"|Indistinguishable.?Proteins|Reference.?Intensity",
    logged_if_small=True,
    drops=(*TAGS, *FRAGPIPE.drops, *(replace(tag, column="Protein ID") for tag in TAGS)),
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
    at_most={"PG.Qvalue": 0.01, "PG.QValue (Run-Wise)": 0.05},
    rows="copies",
    drops=(Drop("decoy", "EG.IsDecoy", TRUE, "rows"), *TAGS),
)

_SEQUENCE = ("EG.ModifiedSequence", "EG.ModifiedPeptide", "PEP.StrippedSequence", "EG.StrippedSequence")
SPECTRONAUT_PRECURSORS = replace(
    SPECTRONAUT_REPORT,
    title="a Spectronaut report without protein quantities",
    quantities=("FG.Quantity", "EG.TotalQuantity (Settings)"),
    at_most={**SPECTRONAUT_REPORT.at_most, "EG.Qvalue": 0.01},
    rows="peptides",
    peptide=(("EG.PrecursorId", *_SEQUENCE, "FG.Id"), ("FG.Charge",)),
    specimen=("R.Replicate", "R.Condition"),
    fraction=("R.Fraction",),
    logged=True,
)
SPECTRONAUT_PEPTIDES = replace(
    SPECTRONAUT_PRECURSORS,
    quantities=("PEP.Quantity",),
    peptide=(("PEP.GroupingKey", "PEP.StrippedSequence", *_SEQUENCE, "EG.PrecursorId"),),
)
SPECTRONAUT_FRAGMENTS = replace(
    SPECTRONAUT_PRECURSORS,
    quantities=("F.NormalizedPeakArea", "F.PeakArea"),
    peptide=(*SPECTRONAUT_PRECURSORS.peptide, ("F.FrgIon", "F.FrgMz"), ("F.Charge", "F.FrgZ"), ("F.FrgLossType",)),
    drops=(Drop(EXCLUDED, "F.ExcludedFromQuantification", TRUE, "rows"), *SPECTRONAUT_REPORT.drops),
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
_FILE = (
    r":?[ ._]+(?P<sample>F\d+(?::? (?:\d{3}[NCD]{0,2}|Light|Medium|Heavy)\b)?(?=[:, ]|$)|.+)[:, ]*(?P<description>.*)"
)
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
    signature=(("PeptideSequence", "PeptideModifiedSequence"),),
    sample_id=("Run",),
    feature_id=("ProteinName",),
    quantities=("Intensity",),
    annotations="Condition|BioReplicate|Fraction|Mixture|TechRep.*",
    constant=("Condition", "BioReplicate"),
    subject=("BioReplicate",),
    rows="peptides",
    isotope=("IsotopeLabelType",),
    peptide=(
        ("PeptideSequence",),
        ("PeptideModifiedSequence",),
        ("PrecursorCharge", "Charge"),
        ("FragmentIon",),
        ("ProductCharge",),
    ),
    specimen=("BioReplicate", "Condition", "TechReplicate"),
    fraction=("Fraction",),
    logged=True,
    drops=(
        Drop(EXCLUDED, "F.ExcludedFromQuantification", TRUE, "rows"),
        Drop(EXCLUDED, "ExcludedFromQuantification", TRUE, "rows"),
        Drop(EXCLUDED, "Truncated", TRUE, "rows"),
        Drop(EXCLUDED, "StandardType", "iRT$", "rows"),
        *TAGS,
    ),
)

MSSTATS_TMT = replace(
    MSSTATS,
    signature=(*MSSTATS.signature, "Channel"),
    channel=("Channel",),
    specimen=("Mixture", "TechRepMixture"),
    reference="norm",
    drops=(Drop("a reference or empty channel", "Condition", "(?:norm|empty)$", "samples"), *MSSTATS.drops),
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

_PEPTIDE = ("Peptide Modified Sequence", "Peptide Sequence", "Peptide", "Modified Sequence")
SKYLINE = LongExport(
    format="skyline",
    title="a Skyline report",
    signature=(_PEPTIDE,),
    sample_id=("Replicate Name", "Replicate", "File Name"),
    feature_id=("Protein Name", "Protein", "Protein Accession"),
    accession=("Protein Accession",),
    gene=("Protein Gene",),
    quantities=("Area",),
    annotations="Condition|BioReplicate|Fraction|File.?Name|Sample.?Type|Batch.?Name|Acquired.?Time",
    constant=("Condition", "BioReplicate"),
    subject=("BioReplicate",),
    at_most={"Detection Q Value": 0.01},
    rows="peptides",
    isotope=("Isotope Label Type",),
    peptide=(_PEPTIDE, ("Precursor Charge",), ("Fragment Ion", "Transition", "Product Mz"), ("Product Charge",)),
    specimen=("BioReplicate", "Condition"),
    fraction=("Fraction",),
    logged=True,
    drops=(
        Drop(EXCLUDED, "Quantitative", FALSE, "rows"),
        Drop("decoy", "Is Decoy", TRUE, "rows"),
        Drop("decoy", None, "decoys$"),
        Drop("a blank, standard or QC", "Sample Type", "(?:double )?blank$|solvent$|standard$|quality", "samples"),
        *MSSTATS.drops,
    ),
)
SKYLINE_PRECURSORS = replace(
    SKYLINE, quantities=("Total Area Fragment", "Total Area", "Total Area MS1"), peptide=SKYLINE.peptide[:2]
)
SKYLINE_PEPTIDES = replace(
    SKYLINE, quantities=("Normalized Area", "Ratio To Standard"), peptide=SKYLINE.peptide[:1], isotope=()
)
SKYLINE_PROTEINS = replace(
    SKYLINE_PEPTIDES,
    signature=(("Replicate Name", "Replicate"),),
    quantities=("Protein Abundance",),
    rows="copies",
    specimen=(),
    logged=False,
)

EXPORTS: tuple[LongExport | WideExport, ...] = (
    DIANN_REPORT,
    DIANN_PRECURSORS,
    SPECTRONAUT_REPORT,
    SPECTRONAUT_PRECURSORS,
    SPECTRONAUT_PEPTIDES,
    SPECTRONAUT_FRAGMENTS,
    MSSTATS_TMT,
    MSSTATS,
    MSSTATS_PROTEINS,
    SKYLINE_PROTEINS,
    SKYLINE,
    SKYLINE_PRECURSORS,
    SKYLINE_PEPTIDES,
    olink.NPX,
    olink.QUANTIFIED,
    MAXQUANT,
    DIANN_MATRIX,
    TMT_INTEGRATOR,
    FRAGPIPE_PLEX,
    FRAGPIPE,
    SPECTRONAUT_PIVOT,
    PROTEOME_DISCOVERER,
)
