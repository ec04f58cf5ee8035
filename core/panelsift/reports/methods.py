"""The sentences that several kinds' methods share. Each says what the stored spec made happen, and nothing else."""

from collections.abc import Sequence

from panelsift.base.wording import by_class, counted, listed, sentences
from panelsift.data.dataset import Dataset
from panelsift.learners import Classifier
from panelsift.preprocessing import Preprocessing
from panelsift.readers.spectra.options import SpectraOptions
from panelsift.reports.page import Experiment
from panelsift.study.design import Design
from panelsift.study.study import SampleCounts

AUC_INTERVAL = (
    "The 95% interval of the AUC is a score interval with Hanley and McNeil's variance, counting each subject once."
)
_TRANSFORMS = {
    "none": "Values were used on the scale on which they were supplied.",
    "log2": "Values were log2-transformed, and zero or negative values were treated as missing.",
    "log1p": "Values were transformed to ln(1 + x).",
}
_NORMALIZATIONS = {
    "median": "Each sample was normalised to the typical median of the {}.",
    "total": "Each sample was scaled to the typical total intensity of the {}.",
    "quantile": "Each sample was quantile-normalised to the mean distribution of the {}.",
}
# The short name, and the description, which is filled in from the classifier's parameters.
_CLASSIFIERS = {
    "lda": ("LDA", "linear discriminant analysis with equal priors"),
    "qda": ("QDA", "quadratic discriminant analysis with equal priors and {ridge:g} added to each class's variances"),
    "kernel": ("Kernel density", "a Gaussian kernel density classifier"),
    "knn": ("kNN", "{k}-nearest neighbours with the {metric} distance"),
    "linear_svm": ("Linear SVM", "a linear support vector machine with C = {c:g}"),
    "neural_net": (
        "Neural network",
        "a feed-forward network with one hidden layer of {hidden} rectified linear units, trained by full-batch "
        "back-propagation with weight decay for {epochs} epochs",
    ),
    "logistic": ("Logistic", "L2-penalised logistic regression with C = {c:g}"),
    "random_forest": ("Random forest", "a random forest of {trees} trees"),
}


def samples_text(experiment: Experiment, design: Design, counts: SampleCounts) -> str:
    label = design.label
    joined = [
        f"{name} comprised {listed(levels)}" for name, levels in (label.classes or {}).items() if levels != [name]
    ]
    filters = [f"\u201c{column}\u201d was {listed(levels, 'or')}" for column, levels in design.where.items()]
    left_out = [f"{counted(counts.unlabelled, 'sample')} without a label"] * bool(counts.unlabelled)
    left_out += [f"{counted(counts.left_out, 'sample')} outside the chosen classes or cohorts"] * bool(counts.left_out)
    if design.subject is not None:
        unit = f"They came from {counted(counts.subjects, 'subject')}, as identified by \u201c{design.subject}\u201d."
    elif design.independent_samples:
        unit = "The samples were declared to be independent, which overruled the check for replicates."
    else:
        unit = "Each sample was taken to come from a different subject."
    return sentences(
        _source_text(experiment.dataset),
        f"We analysed {counted(counts.used, 'sample')} ({by_class(counts.by_class)}), classed by "
        f"\u201c{label.column}\u201d, from a dataset of {counted(len(experiment.dataset.features), 'feature')}.",
        unit,
        f"Class {'; class '.join(joined)}." if joined else None,
        f"Only samples in which {listed(filters)} were used." if filters else None,
        f"We left out {listed(left_out)}." if left_out else None,
        f"{_excluded(design.exclude_features)} excluded beforehand." if design.exclude_features else None,
    )


def _source_text(dataset: Dataset) -> str | None:
    """What was done to make the dataset, before any experiment."""
    details = dataset.details
    if "spectra" in details:
        options = SpectraOptions(**details["spectra"]["options"])
        steps = [
            *["square-root transformed"] * (options.transform == "sqrt"),
            *["smoothed (Savitzky-Golay)"] * bool(options.smoothing_half_window),
            *["baseline-corrected (SNIP)"] * bool(options.baseline_half_window),
            *["normalised to total ion current"] * (options.normalize == "tic"),
        ]
        return sentences(
            f"Spectra were {listed(steps)}." if steps else None,
            f"Peaks were detected at a signal-to-noise ratio of {options.snr:g}, and matched between spectra within "
            f"{100 * options.tolerance:g}% of their mass. No label was used in this.",
        )
    if "overlap" in details:
        cohorts, common = details["overlap"]["n_features"], counted(details["overlap"]["common"], "feature")
        return f"Cohorts {listed(cohorts)} were merged on the {common} that they have in common."
    summary = details.get("columns", {}).get("summary")
    dropped = [f"{item['count']:,} {item['what']} ({item['reason']})" for item in details.get("dropped", [])]
    return sentences(
        f"Each protein's value in a sample was the {summary}." if summary else None,
        f"On reading the file, we dropped {listed(dropped)}." if dropped else None,
    )


def _excluded(features: list[str]) -> str:
    return (
        f"{len(features):,} features were"
        if len(features) > 5
        else f"{listed(features)} {'were' if features[1:] else 'was'}"
    )


def scale_text(transform: str, normalize: str, source: str) -> str:
    """Median and total normalisation come before the transform, and quantile normalisation after it."""
    steps = [_NORMALIZATIONS.get(normalize, "").format(source), _TRANSFORMS[transform]]
    return sentences(*(reversed(steps) if normalize == "quantile" else steps))


def filter_text(preprocessing: Preprocessing, source: str) -> str:
    if not preprocessing.min_present:
        return f"Features that were never detected in the {source} were dropped."
    share = f"{100 * preprocessing.min_present:.4g}%"
    return f"Features detected (neither missing nor zero) in under {share} of the {source} were dropped."


def preprocessing_text(preprocessing: Preprocessing, ranked: bool = False) -> str:
    source = "training samples"
    scaled = "mapped onto its ranks in those samples and standardised" if ranked else "standardised"
    return sentences(
        scale_text(preprocessing.transform, preprocessing.normalize, source),
        filter_text(preprocessing, source),
        f"Any missing value was replaced by the feature's {preprocessing.impute} in the {source}, and each feature "
        f"was {scaled}. These steps were learned from training samples alone, and applied unchanged to held-out "
        "ones. No batch correction was made.",
    )


def classifier_text(classifier: Classifier) -> str:
    parameters = classifier.model_dump()
    text = _CLASSIFIERS.get(classifier.name, ("", classifier.name))[1].format(**parameters)
    if shrinkage := parameters.get("shrinkage"):
        amount = "a share tuned on the training samples" if shrinkage == "auto" else f"a share of {shrinkage:g}"
        text += f" and correlations shrunk towards zero by {amount}"
    if bandwidth := parameters.get("bandwidth"):
        text += f" of bandwidth {bandwidth:g}"
    return text.replace("mahalanobis", "Mahalanobis").replace("euclidean", "Euclidean")


def classifier_name(classifier: Classifier, among: Sequence[Classifier] = ()) -> str:
    """The short name, with the parameters that set it apart from namesakes `among` the others."""
    namesakes = [other for other in among if other.name == classifier.name]
    differing = [f"{key} {value}" for key, value in classifier if any(getattr(one, key) != value for one in namesakes)]
    name = _CLASSIFIERS.get(classifier.name, (classifier.name, ""))[0]
    return f"{name} ({', '.join(differing)})" if differing else name


def software_text(experiment: Experiment) -> str:
    provenance = experiment.result.provenance
    version = f" {provenance.versions['panelsift']}" if provenance else ""
    return f"The analysis was run in panelsift{version} with random seed {experiment.spec.seed}."
