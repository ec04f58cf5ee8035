"""The methods of a panel search, in words."""

from panelsift.base.wording import by_class, counted, listed, sentences
from panelsift.experiments.search.result import PanelSearchResult
from panelsift.experiments.search.spec import PanelSearchSpec
from panelsift.reports.groups import groups_text
from panelsift.reports.methods import (
    OVERLAP,
    PAIRED,
    SUBJECTS_ONCE,
    classifier_text,
    covariates_text,
    preprocessing_text,
    prevalence_text,
    regression_text,
    samples_text,
    software_text,
    threshold_rule_text,
)
from panelsift.reports.outcomes import OUTCOME_REPORTS
from panelsift.reports.page import Experiment

PARTS = {"train": "training", "validation": "validation", "test": "test"}
_RANKINGS = {
    "taught": "the share of the outcome that they should explain, put on the scale of the estimate",
    "separation": "the Mahalanobis distance between the classes on all development samples, put on the scale of an AUC",
    "pooled_auc": "the mean of the cross-validated and validation AUCs, weighted by sample count",
    "validation_auc": "AUC on the validation samples",
    "cv_auc": "cross-validated AUC on the training samples",
}
_TARGETS = {
    "classes": "the class",
    "continuous": "the outcome",
    "survival": "the deviance residual of a Cox (1972) model without markers",
}
_TAUGHT = (
    "Each feature's covariance with {target} was steadied before the search. The part that it shares with other "
    "features was estimated from the leading principal components and, unless the study was very large, from the "
    "leave-one-out predictions of a ridge regression on all features; the rest was shrunk by empirical Bayes. The "
    "features' covariance matrix was shrunk towards those components and towards its diagonal. A panel's merit was "
    "l'S⁻¹l, where l holds its steadied covariances and S is its part of that matrix, and S⁻¹l were its weights."
)


def methods(experiment: Experiment) -> list[str]:
    spec: PanelSearchSpec = experiment.spec
    result: PanelSearchResult = experiment.result
    report = OUTCOME_REPORTS[result.outcome](result.estimate, result.classes, "")
    is_taught = spec.rank_by == "taught"
    return [
        sentences(
            samples_text(experiment, spec, result.samples),
            _split(spec, result),
            preprocessing_text(spec.preprocessing, spec.scale),
            covariates_text(spec.covariates),
        ),
        sentences(
            _TAUGHT.format(target=_TARGETS[result.outcome]) if is_taught else None,
            _candidates(spec, result),
            f"Every panel had to hold {listed(spec.required_features)}." if spec.required_features else None,
            _ranking(spec, result),
            _calibration(experiment),
            threshold_rule_text(spec.threshold, result.best[0].threshold),
        ),
        sentences(_estimate(spec, result), report.methods(), groups_text(result.subgroups)),
        sentences(_baselines(spec, result), software_text(experiment)),
    ]


def _split(spec: PanelSearchSpec, result: PanelSearchResult) -> str | None:
    if (split := spec.split) is None:
        return None
    parts = []
    for part, counts in result.parts.items():
        cohorts = f"{listed(getattr(split, part))}: " if split.column else ""
        sizes = counted(sum(counts.values()), "sample") if result.outcome == "continuous" else by_class(counts)
        parts.append(f"a {PARTS[part]} set ({cohorts}{sizes})")
    how = f"by \u201c{split.column}\u201d" if split.column else "at random, by subject and stratified by outcome,"
    return sentences(
        f"The samples were divided {how} into {listed(parts)}.",
        "The validation samples were then pooled with the training samples."
        if "validation" in result.fitted_on
        else None,
    )


def _candidates(spec: PanelSearchSpec, result: PanelSearchResult) -> str:
    candidates, given = counted(len(result.candidates), "candidate"), spec.candidates
    if given.features:
        return f"The search was limited to {candidates}, given as a list."
    features = f"the {counted(result.n_features, 'remaining feature')}"
    if given.among:
        features = f"the features that matched an allow-list of {counted(len(given.among), 'name')}"
    limit = f" with p < {given.max_p:g}" if given.max_p else ""
    if spec.rank_by == "taught":
        return f"A search by swaps over {features}{limit} gave its winners and their best substitutes as {candidates}."
    test = "one-way analysis of variance"
    if result.samples.subjects < result.samples.used:
        test = "a test that counts each subject once"
    return f"We ranked {features} on the training samples by {test}, and kept the strongest{limit}: {candidates}."


def ranked_by(spec: PanelSearchSpec, result: PanelSearchResult) -> str:
    nothing_to_pool = spec.rank_by == "pooled_auc" and "validation" not in result.parts
    return _RANKINGS["cv_auc" if nothing_to_pool else str(spec.rank_by)]


def _ranking(spec: PanelSearchSpec, result: PanelSearchResult) -> str:
    panels = f"Every panel of {listed(map(str, spec.sizes), 'or')} of the candidates ({result.n_panels:,} in all)"
    size = "The smallest size that scored within one standard error of the best was chosen." if spec.sizes[1:] else None
    if spec.classifier is None:
        return sentences(f"{panels} was ranked by its merit.", size)
    ties = "" if spec.rank_by == "separation" else ", with ties broken by held-out log loss"
    is_tuned = getattr(spec.classifier, "shrinkage", None) == "auto"
    return sentences(
        f"{panels} was scored with {classifier_text(spec.classifier)}, and ranked by {ranked_by(spec, result)}{ties}.",
        f"The shrinkage came to {result.shrinkage:g}." if is_tuned else None,
        f"Cross-validation used {spec.folds} stratified folds of the training subjects.",
        size,
    )


def _calibration(experiment: Experiment) -> str | None:
    """Release 0.1.0, whose results have no paired leads, did not calibrate."""
    spec, result = experiment.spec, experiment.result
    if result.baselines.lasso.lead is None:
        return None
    score = "the panel's cross-validated score" if spec.classifier else "the panel's weighted sum"
    if spec.covariates and not spec.classifier:
        score += " and the covariates"
    regression = regression_text(result.outcome, result.classes)
    return sentences(
        f"For calibration, the outcome was fitted to {score} by {regression}, after "
        "taking from that score as much of its link to the outcome as a choice among so many gives by chance.",
        prevalence_text(spec.prevalence),
    )


def _estimate(spec: PanelSearchSpec, result: PanelSearchResult) -> str:
    if result.estimate.method == "test_set":
        reported = counted(len(result.best), "reported panel")
        return f"Test outcomes were read last, to score the {reported} and the baselines. {SUBJECTS_ONCE}"
    scheme = f"by holding out each value of \u201c{spec.nested.by}\u201d in turn"
    if not spec.nested.by:
        repeats = f", repeated {spec.nested.repeats} times" if (spec.nested.repeats or 1) > 1 else ""
        scheme = f"by nested cross-validation with {spec.nested.folds} outer folds{repeats}"
    return sentences(
        f"Performance was estimated {scheme}. Preprocessing, the search and every choice were made anew in each "
        "training set, so the estimate is that of the procedure; the reported panel is its result on all samples.",
        None if result.outcome == "continuous" else "Discrimination was measured within each fold, and averaged.",
        SUBJECTS_ONCE,
        OVERLAP,
    )


def _baselines(spec: PanelSearchSpec, result: PanelSearchResult) -> str:
    baselines, regression = result.baselines, regression_text(result.outcome, result.classes)
    alone = [
        name
        for name, one in (("covariates", baselines.covariates_only), ("required features", baselines.required_only))
        if one
    ]
    return sentences(
        "The baselines were as many features from the lasso path (Tibshirani 1996) and from the top of the univariate "
        f"ranking, each weighted by {regression}; {len(baselines.random_panels.aucs)} random panels "
        "of the candidates, fitted as the winner was; and ridge regression on all features.",
        f"The {listed(alone, 'and the')} were also fitted alone." if alone else None,
        None if baselines.lasso.lead is None else f"All had the search's samples and preprocessing. {PAIRED}",
        "That is the method of DeLong et al. (1988)."
        if baselines.lasso.lead is not None and result.classes and result.estimate.method == "test_set"
        else None,
    )
