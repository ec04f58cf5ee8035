"""The console's words for the API's names. A field that is not listed shows its own name and description."""

from typing import Any, NamedTuple


class Words(NamedTuple):
    title: str
    help: str = ""


KINDS = {
    "panel_search": Words(
        "Panel search", "Find the few markers that together predict an outcome best, and how well they will do."
    ),
    "differential": Words("Differential abundance", "Test each feature on its own for a difference between groups."),
    "cross_validation": Words("Cross-validation", "Compare classifiers, and numbers of features, on held-out samples."),
    "cascade": Words("Cascade", "Tell three or more classes apart in stages, each with its own markers."),
    "permutation_test": Words(
        "Permutation test", "Repeat an experiment with shuffled outcomes, to see whether chance could do as well."
    ),
    "enrichment": Words("Pathways", "Look up the pathways of the features that an experiment found, or of a list."),
    "model_evaluation": Words("Model evaluation", "Measure a locked model on new samples whose outcome is known."),
    "model_update": Words("Model update", "Fit a locked panel to new samples or a new assay, keeping its markers."),
}

SPEC_FIELDS = {
    "name": Words("Name", "To find it by later."),
    "external_id": Words("Your own id", "Such as a LIMS number."),
    "seed": Words("Random seed", "The same seed gives the same result."),
    "outcome.type": Words("Kind of outcome"),
    "label.column": Words("Outcome", "The column that says which class each sample is in."),
    "label.positive": Words("Class to detect", "Usually the disease. A higher score will mean this class."),
    "label.classes": Words(
        "Join or leave out classes", "Give values one name to join them. Clear a name to leave its samples out."
    ),
    "outcome.time": Words("Follow-up time", "The time to the event, or to the last visit."),
    "outcome.event": Words("Event", "The column that says whether the event happened."),
    "outcome.event_value": Words("Values that mean an event", "Not needed where the column holds 1 and 0."),
    "outcome.censored_values": Words("Values that mean no event", "Needed only where there are several."),
    "outcome.horizon": Words("Horizon", "The time at which risk is given. By default, the median follow-up."),
    "outcome.column": Words("Outcome", "The column with the number to predict."),
    "subject": Words("Subject", "If a person gave several samples, the column that names the person."),
    "independent_samples": Words("Samples are independent", "Say yes only if look-alikes are truly different people."),
    "batch": Words("Batch", "The plate, run day or site at which a sample was measured."),
    "nested.by": Words("Site", "Each site is held out in turn, to show whether the panel travels."),
    "resampling.by": Words("Site", "Each site is held out in turn, to show whether the model travels."),
    "covariates": Words("Covariates", "What is known anyway, such as age. The result shows what the markers add."),
    "subgroups": Words("Subgroups", "The result is also given within each level of these."),
    "where": Words("Use only some samples", "Tick the values to keep. A column with no tick keeps every sample."),
    "exclude_features": Words("Features to leave out", "Such as spiked standards."),
    "panel_size": Words("Markers in the panel", "Or several sizes to compare: 3, 4, 5."),
    "required_features": Words("Markers in every panel", "These count towards its size."),
    "prespecified": Words("Named markers were fixed beforehand", "Say yes only if these samples had no part in it."),
    "candidates": Words("Candidates", "The markers that are combined into panels."),
    "candidates.among": Words("Choose only among", "What you can assay. Paste ids, gene symbols or accessions."),
    "candidates.count": Words("Number of candidates"),
    "candidates.max_p": Words("Largest p-value"),
    "candidates.features": Words("Search exactly these", "No screen is run."),
    "split": Words("Hold back a test set", "By cohort or at random. Otherwise every sample is held out in turn."),
    "split.column": Words("Cohort column"),
    "split.train": Words("Train on"),
    "split.validation": Words("Choose the panel on"),
    "split.test": Words("Test on"),
    "split.fractions.train": Words("Or at random: share to train on", "Such as 0.7."),
    "split.fractions.validation": Words("Share to choose the panel on"),
    "split.fractions.test": Words("Share to test on"),
    "nested": Words("Held-out estimate", "The whole search is repeated without each fold, and tested on that fold."),
    "folds": Words("Folds for ranking"),
    "report_top": Words("Panels in the report"),
    "prevalence": Words("Prevalence", "The share of patients with the disease, such as 0.05. Gives predictive values."),
    "threshold": Words("Cut-off"),
    "classifier.name": Words("Classifier"),
    "classifiers": Words("Classifiers", "Tick none for the usual five."),
    "feature_counts": Words("Numbers of features", "Such as 5, 10, 20."),
    "stages": Words("Stages", "Every sample enters the first. A later stage divides a side that has several classes."),
    "n_features": Words("Number of features"),
    "max_q": Words("False discovery rate"),
    "experiment_id": Words("Experiment"),
    "model_id": Words("Locked model"),
    "gene_sets_id": Words("Gene sets"),
    "threshold.rule": Words("Rule", "Youden's gives sensitivity and specificity equal weight."),
    "features": Words("Or these features", "Names or gene symbols."),
    "update": Words("What to fit anew", "The more is fitted, the more samples it needs."),
    "rename": Words("Names in the new file", "Fill in the markers that have another name here."),
    "preprocessing.min_present": Words("Least share detected", "A feature seen in fewer samples is left out."),
    "preprocessing.impute": Words("Fill missing values with"),
    "scale": Words("Scale the markers by"),
    "rank_by": Words("Rank panels by"),
}

UPLOAD_FIELDS = {
    "name": Words("Name", "By default, the file's."),
    "external_id": SPEC_FIELDS["external_id"],
    "format": Words("Program that wrote it"),
    "sample_id": Words("Column of sample ids"),
    "feature_id": Words("Column of feature names", "Where features are in rows."),
    "annotations": Words("Not features", "Columns that describe the samples, such as an outcome coded 0 and 1."),
    "features": Words("Features after all", "Columns that were taken to describe the samples, but are measurements."),
    "subject": SPEC_FIELDS["subject"],
    "sample_sheet_id": Words("Id column of the sample sheet"),
    "subject_pattern": Words("Subject within the sample's name", "{subject}_* finds P12 in P12_visit2."),
    "sample_sheet_pattern": Words("Sheet's id within the sample's name", "{id}_Slot* finds 62 in 62_Slot1-54."),
    "sheet": Words("Worksheet", "Or the file to read, in a zip archive."),
    "sample_worksheet": Words("Worksheet of the sample sheet"),
    "header_row": Words("Row of the column names", "Recognised if left empty."),
    "summary": Words("Peptides to proteins by", "Where the file has no protein quantities."),
    "separator": Words("Column separator"),
    "decimal": Words("Decimal mark"),
    "missing_values": Words("Texts that mean missing", "Besides the usual ones. Such as <LOD."),
    "drop_samples": Words("Samples to leave out", "Such as blanks and pools."),
    "logged": Words("Values are logarithms", "Most exports say so themselves."),
    "reference_dataset_id": Words("Align spectra onto", "An earlier dataset of spectra, whose peaks these take."),
}

AUDIT_FIELDS = {
    "type": "Kind of outcome",
    "label": "Outcome",
    "number": "Outcome",
    "time": "Follow-up time",
    "event": "Event",
    "event_value": "Value for an event",
    "subject": "Subject",
    "batch": "Batch",
    "cohort": "Site or cohort",
}

# The lists of a result, as the last part of their address.
RESULT_LISTS = {
    "panels": "The ranked panels",
    "candidates": "The candidates",
    "scores": "Each sample's held-out score",
    "cells": "Each classifier at each number of features",
    "splits": "The samples that each repeat held out",
    "features": "The features",
    "pathways": "The pathways",
}

_NAMES = {
    "auto": "Automatic",
    "lda": "Linear discriminant",
    "qda": "Quadratic discriminant",
    "kernel": "Kernel density",
    "knn": "Nearest neighbours",
    "linear_svm": "Linear SVM",
    "neural_net": "Neural network",
    "logistic": "Logistic regression",
    "anova": "ANOVA",
    "survival": "Time to an event",
    "continuous": "A number",
    "auc": "AUC",
    "c_index": "C-index",
    "r2": "R²",
    "cv_auc": "Cross-validated AUC",
    "maxquant": "MaxQuant",
    "diann": "DIA-NN",
    "fragpipe": "FragPipe",
    "proteome_discoverer": "Proteome Discoverer",
    "somascan": "SomaScan",
    "mztab": "mzTab",
    "msstats": "MSstats",
    "youden": "Youden's index",
    "threshold": "Cut-off",
    "calibration": "Calibration and cut-off",
    "weights": "Everything but the markers",
    "top_ranked": "Top-ranked markers",
    "covariates_only": "Covariates alone",
    "snr": "Signal to noise",
    "tic": "Total ion current",
    "succeeded": "Finished",
    "processing": "Being read",
    ",": "Comma",
    ".": "Point",
    ";": "Semicolon",
    "\t": "Tab",
    " ": "Space",
    "|": "Bar",
}


def words(name: Any) -> str:
    """One of the API's names or fixed values, for people. Never for a name from a user's file."""
    if isinstance(name, bool):
        return "Yes" if name else "No"
    return _NAMES.get(str(name)) or str(name).replace("_", " ").capitalize().replace(" auc", " AUC")


def number(value: float | None, decimals: int | None = None) -> str:
    """With so many decimals, or else in full from 1,000 up and to four figures below."""
    if value is None:
        return "\N{EN DASH}"
    if decimals is not None:
        return f"{value:.{decimals}f}"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
