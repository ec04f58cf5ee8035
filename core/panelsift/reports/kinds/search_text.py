"""What the report of a panel search says in words."""

from panelsift.base.wording import by_class, counted, cutoff, decimal, decimal_range, listed, sentences
from panelsift.experiments.search.result import PanelSearchResult
from panelsift.experiments.search.spec import PanelSearchSpec
from panelsift.learners.lda import Lda
from panelsift.models.threshold import Threshold
from panelsift.reports.blocks import looks_text
from panelsift.reports.methods import (
    AUC_INTERVAL,
    classifier_text,
    preprocessing_text,
    samples_text,
    software_text,
)
from panelsift.reports.page import Experiment

_RANKINGS = {
    "taught": "the share of the outcome that they should explain",
    "separation": "the Mahalanobis distance between the classes on all development samples, put on the scale of an AUC",
    "pooled_auc": "the mean of the cross-validated and validation AUCs, weighted by sample count",
    "validation_auc": "AUC on the validation samples",
    "cv_auc": "cross-validated AUC on the training samples",
}
_PARTS = {"train": "training", "validation": "validation", "test": "test"}


def summary(result: PanelSearchResult) -> list[str]:
    estimate, tied = result.estimate, result.stability.n_tied
    figure = f"{decimal(estimate.auc)} (95% interval {decimal_range(estimate.ci)}; 0.5 is chance and 1 is perfect)"
    if estimate.method == "test_set":
        measured = f"On {counted(estimate.n, 'test sample')} that took no part in any choice, its AUC was {figure}."
    else:
        measured = (
            "There was no test set, so the whole search was repeated on parts of the data, and each winner was judged "
            f"on the samples left out. Panels chosen in this way reached an AUC of {figure}."
        )
    return [
        sentences(
            f"This is the best of {result.n_panels:,} panels made from {len(result.candidates):,} candidates."
            if result.n_panels > 1
            else "This was the only panel to be tried.",
            measured,
            looks_text(result.test_looks),
        ),
        sentences(
            _against_baselines(result),
            f"{'At least ' * (tied == result.n_stored < result.n_panels)}{counted(tied - 1, 'other panel')} scored "
            "within one standard error of the best, so the data do not single it out."
            if tied > 1
            else None,
        ),
    ]


def _against_baselines(result: PanelSearchResult) -> str:
    baselines, auc = result.baselines, result.estimate.auc
    rival = max(baselines.lasso.auc, baselines.top_ranked.auc, baselines.random_panels.auc)
    if rival >= auc:
        verdict = "The search did no better than a simpler recipe."
    elif rival >= result.estimate.ci[0]:
        verdict = "The search is ahead of the simpler panels, but by less than its uncertainty."
    else:
        verdict = "The search's whole interval is above the simpler panels."
    return (
        f"On the same samples, the lasso reached {decimal(baselines.lasso.auc)}, the top-ranked features "
        f"{decimal(baselines.top_ranked.auc)} and random panels {decimal(baselines.random_panels.auc)}; "
        f"a model of all {result.n_features:,} features reached {decimal(baselines.all_features.auc)}. {verdict}"
    )


def methods(experiment: Experiment) -> list[str]:
    spec: PanelSearchSpec = experiment.spec
    result: PanelSearchResult = experiment.result
    return [
        sentences(
            samples_text(experiment, spec, result.samples),
            _split(spec, result),
            preprocessing_text(spec.preprocessing, ranked=spec.scale == "rank"),
        ),
        sentences(_screen(spec, result), _ranking(spec, result), _threshold(spec.threshold, result.best[0].threshold)),
        sentences(_estimate(spec, result), software_text(experiment)),
    ]


def _split(spec: PanelSearchSpec, result: PanelSearchResult) -> str:
    split = spec.split
    if split is None:
        return "All samples were used for training."
    parts = []
    for part, counts in result.parts.items():
        cohorts = f"{listed(getattr(split, part))}: " if split.column else ""
        parts.append(f"a {_PARTS[part]} set ({cohorts}{by_class(counts)})")
    how = f"by \u201c{split.column}\u201d" if split.column else "at random within each class, subject by subject,"
    joined = "The validation samples were then pooled with the training samples." * ("validation" in result.fitted_on)
    return sentences(f"The samples were divided {how} into {listed(parts)}.", joined)


def _screen(spec: PanelSearchSpec, result: PanelSearchResult) -> str:
    candidates = counted(len(result.candidates), "candidate")
    required = f"Every panel had to hold {listed(spec.required_features)}." if spec.required_features else None
    if spec.candidates.features:
        return sentences(f"The search was limited to {candidates}, given as a list.", required)
    test = "one-way analysis of variance"
    if result.samples.subjects < result.samples.used:
        test = "a linear mixed model with a random intercept for each subject"
    limit = f" with p < {spec.candidates.max_p:g}" if spec.candidates.max_p else ""
    return sentences(
        f"The {counted(result.n_features, 'remaining feature')} were ranked on the training samples by {test}, and the "
        f"strongest{limit} were kept, giving {candidates}.",
        required,
    )


def ranked_by(spec: PanelSearchSpec, result: PanelSearchResult) -> str:
    nothing_to_pool = spec.rank_by == "pooled_auc" and "validation" not in result.parts
    return _RANKINGS["cv_auc" if nothing_to_pool else str(spec.rank_by)]


def _ranking(spec: PanelSearchSpec, result: PanelSearchResult) -> str:
    ties = "" if spec.rank_by == "separation" else ", with ties broken by held-out log loss"
    return sentences(
        f"Every panel of {listed(map(str, spec.sizes), 'or')} of them ({result.n_panels:,} in all) was scored with "
        f"{classifier_text(spec.classifier or Lda())}, and ranked by {ranked_by(spec, result)}{ties}.",
        f"The shrinkage came to {result.shrinkage:g}."
        if getattr(spec.classifier, "shrinkage", None) == "auto"
        else None,
        f"Cross-validation used {spec.folds} stratified folds of the training subjects.",
        "The smallest size that scored within one standard error of the best was chosen." * (len(spec.sizes) > 1),
        "With more than two classes, the AUC is the mean of each class's against the rest." * (len(result.classes) > 2),
    )


def _threshold(rule: Threshold, value: float | None) -> str | None:
    if value is None:
        return None
    if rule.rule == "fixed":
        return f"The threshold was fixed beforehand at {value}."
    aim = "maximise Youden's index" if rule.target is None else f"reach a {rule.rule} of {100 * rule.target:g}%"
    return f"The threshold ({cutoff(value)}) was set on held-out scores of development samples, to {aim}."


def _estimate(spec: PanelSearchSpec, result: PanelSearchResult) -> str:
    if result.estimate.method == "test_set":
        reported = counted(len(result.best), "reported panel")
        how = f"Test labels were used only after the ranking was fixed, to score the {reported} and the baselines."
        widened = ""
    else:
        repeats = f", repeated {spec.nested.repeats} times" * (spec.nested.repeats > 1)
        how = (
            f"Performance was estimated by nested cross-validation with {spec.nested.folds} outer folds{repeats}, in "
            "each of which preprocessing, screening, the search and every choice were made anew. The reported panel "
            "is that of the search on all development samples."
        )
        widened = " It was widened to allow for the overlap of the folds' training sets, and for their smaller size."
    return (
        f"{how} {AUC_INTERVAL}{widened} The baselines were logistic regression on as many features, taken from the "
        f"lasso path or from the top of the univariate ranking; {len(result.baselines.random_panels.aucs)} random "
        "panels of the candidates with the same classifier; and ridge regression on all features."
    )
