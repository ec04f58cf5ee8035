"""The exhaustive panel search."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

import numpy as np

from panelsift.audit import admit
from panelsift.audit.choices import choice_of, refuse_chosen_features
from panelsift.base.arrays import Arrays
from panelsift.base.errors import InputError, unknown_name
from panelsift.base.schema import Floats
from panelsift.base.shards import Shard
from panelsift.data.dataset import Dataset
from panelsift.data.fingerprints import all_marks
from panelsift.evaluation.evaluate import HeldOut
from panelsift.evaluation.figures import (
    subgroup_levels,
    subgroups_of,
)
from panelsift.evaluation.permutation import permuted
from panelsift.experiments.comparison import check_magnitudes
from panelsift.experiments.kind import Inputs, Kind, Null, Output, Plan, Wanted
from panelsift.experiments.search import reporting
from panelsift.experiments.search.cohorts import Cohorts, check_cohorts, check_outer_folds, select_cohorts
from panelsift.experiments.search.estimate import Unseen
from panelsift.experiments.search.job import ESTIMATE, Job
from panelsift.experiments.search.resolve import check_classes, count_candidates, resolve_spec
from panelsift.experiments.search.result import PanelSearchResult
from panelsift.experiments.search.spec import PanelSearchSpec
from panelsift.experiments.search.stability import stability_of, tie_warnings
from panelsift.models.locking import lock_model
from panelsift.models.model import Model
from panelsift.models.recipe import Fold, Part
from panelsift.selection.exhaustive.ranking import Ranking, best_of
from panelsift.selection.exhaustive.recipes import choose_size, search_of, search_type
from panelsift.selection.exhaustive.search import Search

_STATISTICS = {"taught": "explained_variance", "separation": "squared_separation"}


def plan(spec: PanelSearchSpec, inputs: Inputs) -> Plan[PanelSearchSpec]:
    cohorts = select_cohorts(spec, inputs.dataset)
    check_magnitudes(cohorts.everyone)
    check_classes(spec, cohorts.everyone)
    grouping = spec.split_column or spec.nested.by
    warnings = admit(spec, cohorts.everyone, development=cohorts.development, cohort_column=grouping)
    check_cohorts(spec, cohorts)
    for column in spec.subgroups:
        subgroup_levels(cohorts.everyone, column)
    spec, resolving = resolve_spec(spec, cohorts)
    job = Job.of(spec, cohorts)
    if not spec.prespecified:
        judged = cohorts.everyone.subset(cohorts.is_test) if cohorts.has_test else cohorts.everyone
        refuse_chosen_features(inputs.earlier_choices, judged, _confined_to(job))
    job = job.with_candidates(count_candidates(spec, job.query, job.main))
    repeats = 1 if spec.nested.by else spec.nested.repeats or job.default_repeats()
    spec = spec.model_copy(update={"nested": spec.nested.model_copy(update={"repeats": repeats})})
    job = replace(job, spec=spec)
    splits = job.evaluations[ESTIMATE].splits
    if not cohorts.has_test:
        check_outer_folds(spec, cohorts, splits)
    job.check_limits(inputs.rates)
    shards = job.shards(inputs.rates)
    # Parts of one ranking must number the same candidates, however another processor would round a close call.
    is_divided = sum("size" in shard for shard in shards) > 1
    return Plan(
        spec=spec,
        shards=shards,
        n_fits=job.n_fits * (1 if cohorts.has_test else 1 + len(splits)),
        cpu_seconds=inputs.rates.seconds(job.work()),
        shared=search_of(job.main, job.query).shortlist._asdict() if is_divided else {},
        warnings=[*warnings, *resolving],
        memory_bytes=job.preprocessor.memory_bytes(),
    )


def run(plan: Plan[PanelSearchSpec], inputs: Inputs, shard: Shard) -> Arrays:
    job = _job(plan, inputs)
    if "size" not in shard:
        return job.evaluations[shard["evaluation"]].run(shard)
    if plan.shared:
        search = job.search(plan.shared)
    else:  # a fold of its own, which takes its large arrays with it
        search = search_of(replace(job.main, training=replace(job.main.training)), job.query)
    size = shard["size"]
    start, stop = Part(shard["part"], shard["parts"]).bounds(search.count(size))
    if start == stop:
        return {}
    ranking = search.best(size, start, stop, reporting.storage_quotas(search)[size])
    ranking = search.with_aucs(size, ranking) if job.measures_in_shards else ranking
    return ranking._asdict() | ({} if plan.shared else search.shortlist._asdict())


def combine(plan: Plan[PanelSearchSpec], inputs: Inputs, outputs: Iterable[Arrays]) -> Output[PanelSearchResult]:
    job, spec = _job(plan, inputs), plan.spec
    cohorts, study = job.cohorts, job.cohorts.everyone
    search, rankings, held = _gather(job, plan, outputs)
    size = choose_size({n: (best.score[0], search.tie_floor(best.score[0])) for n, best in rankings.items()})
    ranking = rankings[size]
    fits = [search.fit(panel) for panel in search.panels(size, ranking.number[: spec.report_top])]

    # Every choice has been made. Only now are the outcomes of unseen samples read.
    unseen = Unseen(job, held, fits[0], size)
    stability = stability_of(search, size, ranking, unseen.fold_panels())
    table = reporting.panel_table(search, rankings, size)
    best = [reporting.reported_panel(cohorts, fit, ranking, place, spec.prevalence) for place, fit in enumerate(fits)]
    by_size = (
        reporting.size_summary(search, rankings[n], n, chosen=n == size, nested=unseen.nested_metric(n))
        for n in spec.sizes
    )
    result = PanelSearchResult(
        outcome=study.outcome.type,
        classes=job.main.classes,
        covariates=spec.covariates,
        samples=study.counts(),
        parts=cohorts.counts(),
        fitted_on=["train", "validation"] if job.query.is_validation[fits[0].training.rows].any() else ["train"],
        shrinkage=None if spec.classifier is None else getattr(search.classifier, "shrinkage", None),
        n_features=search.shortlist.counts[0],
        n_panels=sum(map(search.count, spec.sizes)),
        n_stored=len(table),
        candidates=reporting.candidate_list(search, size, ranking),
        best=best,
        estimate=unseen.estimate,
        baselines=unseen.baselines(),
        subgroups=subgroups_of(unseen.panel, study, spec.subgroups),
        stability=stability,
        by_size=None if isinstance(spec.panel_size, int) else list(by_size),
        size_curve=unseen.size_curve(),
        hazards=reporting.hazards_of(search, fits[0]),
        named_features=[name for name in spec.named if name in inputs.dataset.feature_index],
        test_looks=int(cohorts.has_test),
        warnings=[*unseen.findings(), *tie_warnings(stability)],
    )
    tested, panels = study.rows[cohorts.is_test], [one.features for one in best]
    free = [[name for name in panel if name not in spec.required_features] for panel in panels]
    favoured = [one.feature for one in result.candidates if not one.required]
    return Output(
        result,
        tables={"panels": table, "scores": unseen.scores()},
        models=[lock_model(fit, job.main.training.rows) for fit in fits],
        test_samples=all_marks(inputs.dataset, tested, panels) if cohorts.has_test else [],
        choice=choice_of(cohorts.development, int(search.shortlist.counts[1]), free, favoured),
    )


def null(spec: PanelSearchSpec, dataset: Dataset) -> Null:
    """The best over all sizes of the winner's merit, or minus its held-out log loss, since an AUC stops at 1.

    The test samples take no part.
    """
    cohorts = select_cohorts(spec, dataset)
    job, blocks = Job.of(spec, Cohorts(cohorts.development, cohorts.parts[~cohorts.is_test])), cohorts.blocks(spec)

    def statistics(draw: Callable[[], np.random.Generator] | None) -> Floats:
        fold = job.main
        if draw:
            preprocessor, outcome = permuted(job.preprocessor, blocks, draw())
            training = (
                fold.training if preprocessor is job.preprocessor else preprocessor.training_set(fold.training.rows)
            )
            fold = Fold(training, fold.held_out, outcome)
        search = search_of(fold, job.query)
        return np.array([-min(search.best(size, 0, search.count(size), 1).loss[0] for size in spec.sizes)])

    sized = job.with_candidates(count_candidates(spec, job.query, job.main))
    name = _STATISTICS.get(job.query.rank_by, "negative_log_loss")
    return Null(
        [{"statistic": name}], statistics, sized.n_fits, sized.permuting_work(), job.preprocessor.memory_bytes()
    )


def refit(spec: PanelSearchSpec, result: PanelSearchResult, dataset: Dataset, wanted: Wanted) -> Model:
    """A stored panel that was not reported, or a baseline. Reads no outcome of a test sample."""
    job = Job.of(spec, select_cohorts(spec, dataset))
    if wanted.baseline is not None:
        if wanted.baseline not in job.baselines:
            raise unknown_name("baseline", wanted.baseline, job.baselines, field="baseline")
        fits = job.baselines[wanted.baseline].fit(job.main)
        return lock_model(fits[min(spec.sizes.index(len(result.best[0].features)), len(fits) - 1)])
    if not wanted.features:
        raise InputError("Give the `rank` of a stored panel, or a `baseline`.", field="rank")
    columns = np.array([job.cohorts.everyone.index[name] for name in wanted.features])
    search = search_type(job.query).prepare(job.main, job.query, columns)
    return lock_model(search.fit(np.arange(len(columns))), job.main.training.rows)


def _job(plan: Plan[PanelSearchSpec], inputs: Inputs) -> Job:
    return plan.set_up(lambda: Job.of(plan.spec, select_cohorts(plan.spec, inputs.dataset)))


def _confined_to(job: Job) -> dict[str, Collection[str]]:
    """The lists of features that the spec did not leave to the folds, by the field that gave each."""
    study, query = job.cohorts.everyone, job.query
    lists = {
        "required_features": query.required,
        "candidates.features" if query.is_named else "candidates.among": query.allowed,
    }
    named = {
        field: [study.names[column] for column in columns] for field, columns in lists.items() if columns is not None
    }
    return {**named, "exclude_features": study.features if job.spec.exclude_features else []}


def _gather(
    job: Job, plan: Plan[PanelSearchSpec], outputs: Iterable[Arrays]
) -> tuple[Search, dict[int, Ranking], dict[str, HeldOut]]:
    """The search of all development samples, its ordered ranking of each size, and every recipe's predictions."""
    rankings: dict[int, Ranking] = {}
    by_evaluation: dict[int, list[tuple[Shard, Arrays]]] = defaultdict(list)
    for shard, output in zip(plan.shards, outputs, strict=True):
        if "size" not in shard:
            by_evaluation[shard["evaluation"]].append((shard, output))
        elif output:
            search, size = job.search(plan.shared or output), shard["size"]
            so_far = [rankings[size]] if size in rankings else []
            rankings[size] = best_of(
                [*so_far, Ranking(*map(output.__getitem__, Ranking._fields))], reporting.storage_quotas(search)[size]
            )
    study = job.cohorts.everyone
    held = {
        name: HeldOut(record, study.outcome, study.subjects, evaluation.splits, plan.spec.prevalence)
        for number, evaluation in enumerate(job.evaluations)
        for name, record in evaluation.collect(by_evaluation[number]).items()
    }
    return search, {n: search.with_aucs(n, found.ordered(), job.most_measured) for n, found in rankings.items()}, held


KIND = Kind(PanelSearchSpec, PanelSearchResult, plan, run, combine, null, refit)
