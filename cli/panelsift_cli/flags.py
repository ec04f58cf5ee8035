"""Each flag, and the field that it sets. This one table builds the parser and the spec, and words the errors."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Callable, Iterable
from typing import Any

from panelsift_cli.values import by_name, names_file, number, pair, threshold

READING = "reading a file, where it is not recognised"


class Flag:
    """`field` is dotted, and starts with `options.` for an upload option. `gather` shapes what was parsed.

    A `takes` that ends in dots takes several values, and none makes a switch.
    """

    def __init__(
        self,
        name: str,
        field: str,
        takes: str | None,
        help: str,
        gather: Callable[[Any], Any] = lambda parsed: parsed,
        **parsing: Any,
    ) -> None:
        self.name, self.field, self.gather = name, field, gather
        if takes is None:
            parsing["action"] = "store_true"
        elif takes.endswith("..."):
            parsing |= {"metavar": takes.removesuffix("..."), "nargs": "+", "action": "extend"}
        else:
            parsing["metavar"] = takes
        self._parsing = {"dest": field, "default": SUPPRESS, "help": help, **parsing}

    def add_to(self, parser: ArgumentParser | Any) -> None:
        parser.add_argument(self.name, **self._parsing)


def _one_or_all(several: list[Any]) -> Any:
    return several[0] if len(several) == 1 else several


def _parts(shares: list[float]) -> dict[str, float]:
    return dict(zip(("train", "validation", "test"), shares, strict=True))


_TABLE = {
    "naming": [
        Flag("--name", "name", "TEXT", "later commands take this in place of the id"),
    ],
    "experiment": [
        Flag("--kind", "kind", "KIND", "such as differential or permutation_test (default: panel_search)"),
        Flag("--seed", "seed", "N", "the same seed gives the same result", type=int),
    ],
    "outcome": [
        Flag("--label", "label.column", "COLUMN", "the column that holds the classes"),
        Flag("--positive", "label.positive", "CLASS", "the class that a higher score means"),
        Flag("--classes", "label.classes", "CLASS=VALUE...", "join values into classes", by_name, type=pair),
        Flag("--time", "outcome.time", "COLUMN", "for survival: the time to the event, or to the last visit"),
        Flag("--event", "outcome.event", "COLUMN", "whether the event happened"),
        Flag("--event-value", "outcome.event_value", "VALUE...", "means an event, if not 1 or yes", _one_or_all),
        Flag("--censored", "outcome.censored_values", "VALUE...", "the values that mean no event, if several"),
        Flag("--horizon", "outcome.horizon", "TIME", "risk is given by this time", type=number),
        Flag("--number", "outcome.column", "COLUMN", "a number to predict"),
    ],
    "study design": [
        Flag("--subject", "subject", "COLUMN", "the column that marks replicates of one person"),
        Flag("--independent-samples", "independent_samples", None, "overrule the replicate guard"),
        Flag("--batch", "batch", "COLUMN", "the column of plates, run days or sites"),
        Flag("--where", "where", "COLUMN=VALUE...", "use only these samples", by_name, type=pair),
        Flag("--exclude", "exclude_features", "FEATURE...", "leave these features out"),
        Flag("--subgroups", "subgroups", "COLUMN...", "also give the result within each value of these"),
        Flag("--prevalence", "prevalence", "SHARE", "of the disease where the test will be used", type=number),
    ],
    "held-out samples": [
        Flag("--hold-out", "nested.by", "COLUMN", "hold out each value in turn: sites, or your own folds"),
        Flag("--folds", "nested.folds", "N", "or else hold out so many random folds", type=int),
        Flag("--repeats", "nested.repeats", "N", "how often the folds are drawn anew", type=int),
    ],
    "cohorts": [
        Flag("--split", "split.column", "COLUMN", "the column that holds the cohorts"),
        Flag("--train", "split.train", "COHORT...", "to learn from"),
        Flag("--validation", "split.validation", "COHORT...", "to choose the panel on"),
        Flag("--test", "split.test", "COHORT...", "sealed until the panel is chosen"),
        Flag("--fractions", "split.fractions", "SHARE", "or three random parts", _parts, type=number, nargs=3),
    ],
    "panel search": [
        Flag("--covariates", "covariates", "COLUMN...", "known anyway, such as age; the result says what markers add"),
        Flag("--panel-size", "panel_size", "N...", "several sizes are compared", _one_or_all, type=int),
        Flag("--candidates", "candidates.count", "N", "how many features enter the search", type=int),
        Flag("--max-p", "candidates.max_p", "P", "only features with a smaller p-value enter", type=number),
        Flag("--among", "candidates.among", "FEATURE...", "choose only among these ids, genes or accessions"),
        Flag("--among-file", "candidates.among", "FILE", "or a name a line", type=names_file, action="extend"),
        Flag("--exactly", "candidates.features", "FEATURE...", "search just these, with no screen"),
        Flag("--require", "required_features", "FEATURE...", "put these in every panel"),
        Flag("--prespecified", "prespecified", None, "the named features were fixed before anyone saw these samples"),
        Flag("--classifier", "classifier.name", "NAME", "such as lda or neural_net"),
        Flag("--rank-by", "rank_by", "SCORE", "such as cv_auc or validation_auc"),
        Flag("--ranking-folds", "folds", "N", "the folds by which panels are ranked", type=int),
    ],
    "cut-off": [
        Flag("--threshold", "threshold", "RULE", "youden, sensitivity=0.9, specificity=0.9, fixed=0.5", type=threshold),
    ],
    "preprocessing": [
        Flag("--transform", "preprocessing.transform", "NAME", "such as log2 or none"),
        Flag("--normalize", "preprocessing.normalize", "NAME", "median, total, quantile or none"),
        Flag("--min-present", "preprocessing.min_present", "SHARE", "drop rarer features", type=number),
        Flag("--impute", "preprocessing.impute", "NAME", "fill missing values: low, minimum or median"),
    ],
    "other kinds": [
        Flag("--experiment", "experiment_id", "ID", "what a permutation test or an enrichment is of"),
        Flag("--permutations", "permutations", "N", "how many shuffles (default: 1000)", type=int),
        Flag("--query", "features", "FEATURE...", "for an enrichment: the features to look up"),
        Flag("--test-fraction", "resampling.test_fraction", "SHARE", "of a cross-validation", type=number),
    ],
    "update": [
        Flag("--refit", "update", "WHAT", "threshold, calibration or weights", required=True),
        Flag("--rename", "rename", "INPUT=COLUMN...", "the model's inputs, and their names in FILE", dict, type=pair),
    ],
    "audit": [
        Flag("--cohort", "cohort", "COLUMN", "the column of cohorts, which should share no person"),
    ],
    "what to lock": [
        Flag("--rank", "rank", "N", "any stored panel of a search (default: 1)", type=int),
        Flag("--baseline", "baseline", "NAME", "or one of its baselines, such as lasso or covariates_only"),
        Flag("--cell", "cell", "N", "a cell of a cross-validation, from 0", type=int),
    ],
    READING: [
        Flag("--format", "options.format", "NAME", "the program that wrote it, such as diann, or table"),
        Flag("--layout", "options.layout", "NAME", "samples_in_rows, samples_in_columns or long"),
        Flag("--sheet", "options.sheet", "NAME", "the worksheet, or the file in a zip archive"),
        Flag("--header-row", "options.header_row", "N", "the row of column names", type=int),
        Flag("--sample-id", "options.sample_id", "COLUMN", "the column of sample ids"),
        Flag("--feature-id", "options.feature_id", "COLUMN", "the column of feature names"),
        Flag("--quantity", "options.quantity", "NAME", "the column or the kind of values, such as iBAQ"),
        Flag("--summary", "options.summary", "NAME", "how peptides become a protein: median_polish or median"),
        Flag("--annotations", "options.annotations", "COLUMN...", "these describe the samples"),
        Flag("--features", "options.features", "COLUMN...", "these are measurements, whatever their names"),
        Flag("--drop-samples", "options.drop_samples", "SAMPLE...", "such as blanks and pools"),
        Flag("--subject-pattern", "options.subject_pattern", "PATTERN", "the person in a sample id: '{subject}_*'"),
        Flag("--sample-worksheet", "options.sample_worksheet", "NAME", "the worksheet that is the sample sheet"),
        Flag("--sample-sheet-id", "options.sample_sheet_id", "COLUMN", "the sample sheet's id column"),
        Flag("--sample-sheet-pattern", "options.sample_sheet_pattern", "PATTERN", "that id in a name: '{id}_*'"),
        Flag("--missing-values", "options.missing_values", "TEXT...", "more texts that mean missing, such as '<LOD'"),
        Flag("--separator", "options.separator", "MARK", "between columns"),
        Flag("--decimal", "options.decimal", "MARK", "a point or a comma"),
        Flag("--encoding", "options.encoding", "NAME", "such as cp1250"),
        Flag("--logged", "options.logged", "BOOL", "true for logarithms", "true".__eq__, choices=("true", "false")),
        Flag("--keep-contaminants", "options.keep_contaminants", None, "keep what the export marks as such"),
        Flag("--reference-dataset-id", "options.reference_dataset_id", "ID", "spectra are aligned onto its peaks"),
    ],
}
FLAGS = {flag.name: flag for group in _TABLE.values() for flag in group}


def add_flags(parser: ArgumentParser, *wanted: str) -> None:
    """`wanted` are titles of groups, or single flags."""
    for title, flags in _TABLE.items():
        if chosen := [flag for flag in flags if title in wanted or flag.name in wanted]:
            group = parser.add_argument_group(title)
            for flag in chosen:
                flag.add_to(group)


def given_fields(arguments: Namespace) -> dict[str, Any]:
    """The value of each field that a flag has set, by its dotted name."""
    parsed = vars(arguments)
    return {flag.field: flag.gather(parsed[flag.field]) for flag in FLAGS.values() if flag.field in parsed}


def with_fields(start: dict[str, Any], fields: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """A copy of `start` in which these dotted fields are set."""
    filled = dict(start)
    for field, value in fields:
        outer, _, inner = field.partition(".")
        if inner:
            value = {**filled[outer], inner: value} if isinstance(filled.get(outer), dict) else {inner: value}
        filled[outer] = value
    return filled
