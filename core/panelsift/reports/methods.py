"""The sentences that several kinds' methods share. Each says what the stored spec made happen, and nothing else."""

from collections.abc import Sequence

from panelsift.base.wording import by_class, counted, cutoff, listed, sentences
from panelsift.data.dataset import Dataset
from panelsift.experiments.validation.resampling import Resampling
from panelsift.learners import Classifier
from panelsift.models.threshold import Threshold
from panelsift.preprocessing import Preprocessing
from panelsift.readers.spectra.options import SpectraOptions
from panelsift.reports.page import Experiment
from panelsift.study.design import Design
from panelsift.study.study import SampleCounts

SUBJECTS_ONCE = "Intervals are at 95%, and count each subject once."
OVERLAP = (
    "They were widened for the overlap of the training sets, by a more cautious form of Nadeau and Bengio's (2003) "
    "correction, and reach further upwards since a model of all samples has more to learn from."
)
PAIRED = "The interval of a lead is paired, from each subject's influence on the difference."
_REGRESSIONS = {
    "classes": "lightly penalised logistic regression",
    "continuous": "lightly penalised least squares",
    "survival": "lightly penalised Cox regression with Efron's rule for ties",
}
_LOW = "a low value (half its lowest intensity, or on another scale than log2, a standard deviation under its lowest)"
_FILLS = {
    "auto": f"A feature's missing values were replaced by {_LOW}, or by its median where the training samples showed "
    "that gaps fall at random.",
    "low": f"A feature's missing values were replaced by {_LOW}.",
    "minimum": "Any missing value was replaced by the feature's minimum in the training samples.",
    "median": "Any missing value was replaced by the feature's median in the training samples.",
}
_SCALES = {
    "standard": "Each feature was standardised.",
    "rank": "Each feature was mapped onto its training ranks, and standardised.",
    "soft_clip": "Each standardised feature z was soft-clipped to tanh((z \N{MINUS SIGN} median) / 1.5), which limits "
    "the pull of outliers, and standardised again.",
}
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
    classes = design.label.classes if design.label else None
    joined = [f"{name} comprised {listed(levels)}" for name, levels in (classes or {}).items() if levels != [name]]
    filters = [f"\u201c{column}\u201d was {listed(levels, 'or')}" for column, levels in design.where.items()]
    reasons = {
        f"without {'a label' if design.label else 'an outcome'}": counts.unlabelled,
        "outside the chosen classes or cohorts": counts.left_out,
    }
    left_out = [f"{counted(count, 'sample')} {reason}" for reason, count in reasons.items() if count]
    if design.subject is not None:
        unit = f"They came from {counted(counts.subjects, 'subject')}, as identified by \u201c{design.subject}\u201d."
    elif design.independent_samples:
        unit = "The samples were declared to be independent, which overruled the check for replicates."
    else:
        unit = "Each sample was taken to come from a different subject."
    return sentences(
        _source_text(experiment.dataset),
        f"We analysed {counted(counts.used, 'sample')}{_outcome_text(design, counts)}, from a dataset of "
        f"{counted(len(experiment.dataset.features), 'feature')}.",
        unit,
        f"Class {'; class '.join(joined)}." if joined else None,
        f"Only samples in which {listed(filters)} were used." if filters else None,
        f"We left out {listed(left_out)}." if left_out else None,
        f"{_excluded(design.exclude_features)} excluded beforehand." if design.exclude_features else None,
    )


def _outcome_text(design: Design, counts: SampleCounts) -> str:
    columns = [f"\u201c{column}\u201d" for column in design.question.columns]
    if design.outcome is None:
        return f" ({by_class(counts.by_class)}), classed by {columns[0]}"
    if design.outcome.type == "survival":
        return f" ({counts.by_class['event']:,} with an event), with times in {columns[0]} and events in {columns[1]}"
    return f", with {columns[0]} as the outcome"


def _source_text(dataset: Dataset) -> str | None:
    """What was done to make the dataset, before any experiment."""
    details = dataset.details
    if "spectra" in details:
        options = SpectraOptions(**details["spectra"]["options"])
        asked = {
            "square-root transformed": options.transform == "sqrt",
            "smoothed (Savitzky-Golay)": options.smoothing_half_window,
            "baseline-corrected (SNIP)": options.baseline_half_window,
            "normalised to total ion current": options.normalize == "tic",
        }
        steps = [step for step, was_done in asked.items() if was_done]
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


def impute_text(preprocessing: Preprocessing) -> str:
    return _FILLS[preprocessing.impute]


def preprocessing_text(preprocessing: Preprocessing, scale: str | None = None) -> str:
    source = "training samples"
    return sentences(
        scale_text(preprocessing.transform, preprocessing.normalize, source),
        filter_text(preprocessing, source),
        impute_text(preprocessing),
        _SCALES[scale or "standard"],
        "These steps were learned from training samples alone, and applied unchanged to held-out ones. No batch "
        "correction was made.",
    )


def covariates_text(covariates: list[str]) -> str | None:
    if not covariates:
        return None
    return (
        f"Every model held {listed(covariates)}, with a category as indicators and the training median for a missing "
        "clinical value. In each training set, markers were chosen by what was left of them and of the outcome once "
        "these covariates were regressed out."
    )


def regression_text(outcome: str, classes: list[str]) -> str:
    return "linear discriminant analysis" if len(classes) > 2 else _REGRESSIONS[outcome]


def prevalence_text(prevalence: float | None) -> str | None:
    return None if prevalence is None else f"Probabilities were shifted to a prevalence of {100 * prevalence:g}%."


def threshold_rule_text(rule: Threshold, value: float | None) -> str | None:
    if value is None:
        return None
    if rule.rule == "fixed":
        return f"The threshold was fixed beforehand at {value}."
    aim = "maximise Youden's index" if rule.target is None else f"reach a {rule.rule} of {100 * rule.target:g}%"
    return f"The threshold ({cutoff(value)}) was set on the samples that the model learned from, to {aim}."


def splits_text(resampling: Resampling) -> str:
    if resampling.by:
        return f"splits that held out each value of \u201c{resampling.by}\u201d in turn"
    if resampling.folds:
        return f"{counted(resampling.repeats, 'repeat')} of stratified {resampling.folds}-fold cross-validation"
    held_out = f"{100 * (resampling.test_fraction or 0):.3g}%"
    return f"{counted(resampling.repeats, 'stratified random split')}, each holding out {held_out} of the subjects"


def looks_text(test_looks: int) -> str | None:
    if test_looks <= 1:
        return None
    return (
        f"{test_looks} experiments, this one included, have scored some of these test samples. If this result was "
        "picked from among them, it is too good, and needs new samples."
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
