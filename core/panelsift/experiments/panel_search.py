"""The exhaustive panel search."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

import numpy as np

from panelsift.audit import admit
from panelsift.audit.choices import choice_of, refuse_chosen_features
from panelsift.base.arrays import Arrays
from panelsift.base.errors import InputError, unknown_name
from panelsift.base.schema import Floats, Ints
from panelsift.base.shards import Shard
from panelsift.data.dataset import Dataset
from panelsift.data.fingerprints import all_marks
from panelsift.evaluation.evaluate import HeldOut, scored_by
from panelsift.evaluation.figures import (
    Method,
    by_group,
    estimate_of,
    primary_of,
    scores_table,
    subgroup_levels,
    subgroups_of,
)
from panelsift.evaluation.permutation import permuted
from panelsift.evaluation.thresholds import threshold_findings
from panelsift.experiments.comparison import check_magnitudes
from panelsift.experiments.kind import Inputs, Kind, Null, Output, Plan, Wanted
from panelsift.experiments.search import reporting
from panelsift.experiments.search.cohorts import Cohorts, check_cohorts, check_outer_folds, select_cohorts
from panelsift.experiments.search.job import ESTIMATE, Job
from panelsift.experiments.search.resolve import check_classes, count_candidates, resolve_spec
from panelsift.experiments.search.result import Baselines, PanelSearchResult, SizePoint, SizeSummary
from panelsift.experiments.search.spec import PanelSearchSpec
from panelsift.experiments.search.stability import stability_of, tie_warnings
from panelsift.learners.cox import hazard_ratios
from panelsift.models.locking import lock_model
from panelsift.models.model import Model
from panelsift.models.recipe import Fold, Part
from panelsift.outcomes import Scored
from panelsift.outcomes.survival import Survival
from panelsift.selection.exhaustive.ranking import Ranking, best_of
from panelsift.selection.exhaustive.recipes import PanelSearch, choose_size, search_of, search_type
from panelsift.selection.exhaustive.search import Search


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
    cohorts, study, sizes = job.cohorts, job.cohorts.everyone, spec.sizes
    search, rankings, held = _gather(job, plan, outputs)
    size = choose_size({n: (best.score[0], search.tie_floor(best.score[0])) for n, best in rankings.items()})
    ranking = rankings[size]
    fits = [search.fit(panel) for panel in search.panels(size, ranking.number[: spec.report_top])]

    # Every choice has been made. Only now are the outcomes of unseen samples read.
    splits, fold_panels = job.evaluations[ESTIMATE].splits, None
    if cohorts.has_test:
        variants, panel = np.array([sizes.index(size)]), scored_by(fits[0], job.main.held_out, spec.prevalence)
    else:
        variants = _sizes_chosen(sizes, held["search"].record.merit)
        panel = held["search"].scored(variants)
        fold_panels = [
            _names(job, columns) for columns in held["search"].record.chosen[variants, np.arange(len(splits))]
        ]
    method: Method = "test_set" if cohorts.has_test else "leave_one_group_out" if spec.nested.by else "nested_cv"
    estimate = estimate_of(panel, method, by_group(panel, study, spec.nested.by))
    rivals = {name: held[name].scored(variants if recipe.width else 0) for name, recipe in job.baselines.items()}
    rivals |= {name: rivals[name].without_luck() for name in ("covariates_only", "required_only") if name in rivals}
    baselines = {
        name: reporting.baseline_of(
            panel,
            rival,
            _names(job, held[name].record.chosen[variants[0], 0])
            if cohorts.has_test and job.baselines[name].width
            else None,
        )
        for name, rival in rivals.items()
    }
    stability, table = stability_of(search, size, ranking, fold_panels), reporting.panel_table(search, rankings, size)
    by_size = [
        SizeSummary(
            size=n,
            n_panels=search.count(n),
            features=[search.names[member] for member in search.panels(n, rankings[n].number[:1])[0]],
            score=rankings[n].score[0],
            chosen=n == size,
            nested_auc=None if cohorts.has_test else held["search"].scored(variant).primary,
        )
        for variant, n in enumerate(sizes)
    ]
    best = [reporting.reported_panel(cohorts, fit, ranking, place, spec.prevalence) for place, fit in enumerate(fits)]
    first, outcome = fits[0], search.learning.outcome
    result = PanelSearchResult(
        outcome=study.outcome.type,
        classes=job.main.classes,
        covariates=spec.covariates,
        samples=study.counts(),
        parts=cohorts.counts(),
        fitted_on=["train", "validation"] if job.query.is_validation[first.training.rows].any() else ["train"],
        shrinkage=None if spec.classifier is None else getattr(search.classifier, "shrinkage", None),
        n_features=search.shortlist.counts[0],
        n_panels=sum(map(search.count, sizes)),
        n_stored=len(table),
        candidates=reporting.candidate_list(search, size, ranking),
        best=best,
        estimate=estimate,
        baselines=Baselines(
            **baselines, random_panels=reporting.random_panels_of(panel, held["random_panels"], variants)
        ),
        subgroups=subgroups_of(panel, study, spec.subgroups),
        stability=stability,
        by_size=None if isinstance(spec.panel_size, int) else by_size,
        size_curve=_size_curve(job, held),
        hazards=hazard_ratios(first.scaled.x, outcome, study.subjects[first.training.rows], first.predictor.features)
        if isinstance(outcome, Survival)
        else None,
        named_features=[name for name in spec.named if name in inputs.dataset.feature_index],
        test_looks=int(cohorts.has_test),
        warnings=[
            *reporting.findings_of(estimate, cohorts, len(first.scaled.columns)),
            *(
                threshold_findings(estimate, first.expected, only_target=method == "nested_cv")
                if first.expected
                else []
            ),
            *tie_warnings(stability),
        ],
    )
    tables = {"panels": table, "scores": scores_table(panel, study, splits, rivals)}
    tested = (
        all_marks(inputs.dataset, study.rows[cohorts.is_test], [one.features for one in best])
        if cohorts.has_test
        else []
    )
    free = [[name for name in one.features if name not in spec.required_features] for one in best]
    favoured = [one.feature for one in result.candidates if not one.required]
    choice = choice_of(cohorts.development, int(search.shortlist.counts[1]), free, favoured)
    return Output(result, tables, [lock_model(fit, job.main.training.rows) for fit in fits], tested, choice)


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
    recipe = PanelSearch(sized.query)
    work = (
        recipe.work(job.main)
        if job.ranks_by_fits
        else recipe.divisible_work(job.main) + recipe.preparing_work(job.main)
    )
    name = {"taught": "explained_variance", "separation": "squared_separation"}.get(
        job.query.rank_by, "negative_log_loss"
    )
    work += job.preprocessor.work() * (2 if spec.covariates else 0)
    return Null([{"statistic": name}], statistics, sized.n_fits, work, job.preprocessor.memory_bytes())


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


def _sizes_chosen(sizes: list[int], merits: Floats) -> Ints:
    """Each fold chooses its size as the main search does."""
    by_split = merits.swapaxes(0, 1)[:, :, [0, -1]].tolist()
    return np.array([sizes.index(choose_size(dict(zip(sizes, winners, strict=True)))) for winners in by_split])


def _size_curve(job: Job, held: dict[str, HeldOut]) -> list[SizePoint] | None:
    if job.curve is None or "size_curve" not in held:
        return None
    points: dict[int, Scored] = {size: held["size_curve"].scored(n) for n, size in enumerate(job.curve.sizes)}
    if "search" in held:  # where the search itself tried a size, the curve agrees with it
        points |= {size: held["search"].scored(n) for n, size in enumerate(job.spec.sizes) if size in points}
    return [SizePoint(size=size, **primary_of(scored)) for size, scored in points.items()]


def _names(job: Job, columns: Ints) -> list[str]:
    return [job.cohorts.everyone.names[column] for column in columns if column >= 0]


KIND = Kind(PanelSearchSpec, PanelSearchResult, plan, run, combine, null, refit)
