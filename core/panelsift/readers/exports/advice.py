"""What to upload instead of a program's other tables."""

EXPORT_INSTEAD = {
    "maxquant": "Upload MaxQuant's proteinGroups.txt, from a search with LFQ or another quantification turned on.",
    "diann": "Upload DIA-NN's report.pg_matrix.tsv, or its main report with the PG.MaxLFQ column.",
    "fragpipe": "Upload FragPipe's combined_protein.tsv, its MSstats.csv, or a TMT report of proteins or genes.",
    "spectronaut": "Export a Spectronaut report with R.FileName, PG.ProteinGroups and PG.Quantity.",
    "proteome_discoverer": "Export Proteome Discoverer's Proteins table, with its Accession and Abundance columns.",
    "olink": "Export NPX values with SampleID, Assay and NPX columns, or as the wide workbook.",
    "somascan": "Upload the ADAT file as it was delivered.",
    "mztab": "Export an mzTab of type Quantification, or upload the search engine's own protein table.",
    "msstats": "An MSstats table needs ProteinName, PeptideSequence, Run and Intensity columns.",
    "perseus": "Export the matrix from Perseus with Generic matrix export.",
    "skyline": "Export a Skyline report with Protein, Peptide, Replicate and Area or Total Area columns.",
}

# Tables from the same programs that hold no protein quantities: the format, what it is, and its telltale columns.
NOT_PROTEINS = (
    ("maxquant", "peptides or spectrum matches", ("Sequence", "Proteins", "PEP")),
    ("maxquant", "modification sites", ("Localization prob", "Proteins")),
    ("diann", "precursors", ("Protein.Group", "Precursor.Id")),
    ("olink", "Ct values, which fall as a protein rises", ("SampleID", "OlinkID", "Ct")),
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
