"""The exhaustive panel search."""

from collections import defaultdict
from collections.abc import Iterable
from weakref import WeakKeyDictionary

import numpy as np

from panelsift.audit import admit
from panelsift.base.arrays import Arrays, json_value
from panelsift.base.shards import Shard
from panelsift.experiments.kind import Inputs, Kind, Outcome, Permutable, Plan
from panelsift.search import summary
from panelsift.search.cohorts import check_cohorts, select_cohorts
from panelsift.search.cost import MAIN, Cost
from panelsift.search.estimate import Verdict, baselines_from, estimate_from, estimate_warnings, mean_auc
from panelsift.search.null import null_statistics, plan_null
from panelsift.search.procedure import Search
from panelsift.search.ranking import Ranking, best_of
from panelsift.search.resolve import check_classes, resolve_spec
from panelsift.search.result import PanelSearchResult, SizeSummary
from panelsift.search.runs import Runs
from panelsift.search.screen import check_screen
from panelsift.search.spec import PanelSearchSpec
from panelsift.search.stability import choose_size, stability_of, tie_floor, tie_warnings
from panelsift.search.tasks import BASELINES, cut_into_shards

# Spares a process the screen for each further shard of a plan that it still holds.
_PREPARED: WeakKeyDictionary[Plan[PanelSearchSpec], Runs] = WeakKeyDictionary()


def plan(spec: PanelSearchSpec, inputs: Inputs) -> Plan[PanelSearchSpec]:
    cohorts = select_cohorts(spec, inputs.dataset)
    development = cohorts.development
    check_classes(spec, cohorts.everyone)
    warnings = admit(spec, cohorts.everyone, development=development.study, cohort_column=spec.split_column)
    check_cohorts(spec, cohorts)
    spec, resolving = resolve_spec(spec, cohorts)
    search = Search.prepare(spec, development)
    check_screen(spec, search.study, search.learned, search.screen)

    n_outer = 0 if cohorts.test else spec.nested.folds * spec.nested.repeats
    cost, n_candidates = Cost(spec, development, n_outer), len(search.candidates)
    cost.check(n_candidates)
    tasks, shards = cut_into_shards(cost, n_candidates)

    return Plan(
        spec=spec,
        shards=shards,
        n_fits=cost.n_fits(n_candidates) * (1 + n_outer),
        cpu_seconds=cost.total(n_candidates),
        shared={"tasks": np.array(tasks), "candidates": search.candidates},
        warnings=[*warnings, *resolving],
    )


def run(plan: Plan[PanelSearchSpec], inputs: Inputs, shard: Shard) -> Arrays:
    return _runs(plan, inputs).compute(shard)


def combine(plan: Plan[PanelSearchSpec], inputs: Inputs, outputs: Iterable[Arrays]) -> Outcome[PanelSearchResult]:
    runs, spec = _runs(plan, inputs), plan.spec
    search, cohorts = runs.main, runs.cohorts
    rankings, winners, rivals = _gather(runs, outputs)
    size = choose_size({n: (best.score[0], tie_floor(search, best.score[0])) for n, best in rankings.items()})
    ranking = rankings[size]
    fits = [search.fit(panel) for panel in search.panels(size, ranking.number[: spec.report_top])]

    # Every choice has been made. Only now are the labels of unseen samples read.
    nested_aucs: dict[int, float] = {}
    if test := cohorts.test:
        verdicts = [Verdict(test.strata, fits[0].features, *fits[0].classify(test), rivals[MAIN])]
        estimate = estimate_from(verdicts, test, None, spec.prevalence)
    else:
        verdicts = [_outer_verdict(runs, fold, by_size, rivals[fold]) for fold, by_size in winners.items()]
        estimate = estimate_from(verdicts, search.study, spec.nested.folds, spec.prevalence)
        labels = [verdict.y for verdict in verdicts]
        nested_aucs = {n: mean_auc([fold[n]["probabilities"] for fold in winners.values()], labels) for n in rankings}
    baselines = baselines_from(verdicts, search.study.names)
    stability = stability_of(search, size, ranking, None if test else [verdict.features for verdict in verdicts])
    table = summary.panel_table(search, rankings, size)
    by_size = [
        SizeSummary(
            size=n,
            n_panels=search.count(n),
            features=[search.names[member] for member in search.panels(n, best.number[:1])[0]],
            score=best.score[0],
            chosen=n == size,
            nested_auc=nested_aucs.get(n),
        )
        for n, best in rankings.items()
    ]
    result = PanelSearchResult(
        classes=search.study.outcome.levels,
        samples=cohorts.everyone.counts(),
        parts=cohorts.counts(),
        fitted_on=["train", "validation"] if len(search.learned.rows) > len(search.development.training) else ["train"],
        shrinkage=getattr(search.classifier, "shrinkage", None),
        n_features=len(search.learned.steps.kept),
        n_panels=sum(map(search.count, spec.sizes)),
        n_stored=len(table),
        candidates=summary.candidate_list(search, size, ranking),
        best=summary.reported_panels(cohorts, fits, ranking, spec.prevalence),
        estimate=estimate,
        baselines=baselines,
        stability=stability,
        by_size=None if isinstance(spec.panel_size, int) else by_size,
        test_looks=int(test is not None),
        warnings=[*estimate_warnings(estimate, baselines), *tie_warnings(stability)],
    )
    return Outcome(result, {"panels": table}, summary.locked_models(search, fits), test.marks if test else [])


def _runs(plan: Plan[PanelSearchSpec], inputs: Inputs) -> Runs:
    if plan not in _PREPARED:
        _PREPARED.clear()  # one at a time, since each holds a copy of its data
        _PREPARED[plan] = Runs(plan.spec, inputs.dataset, plan.shared)
    return _PREPARED[plan]


def _gather(
    runs: Runs, outputs: Iterable[Arrays]
) -> tuple[dict[int, Ranking], dict[int, dict[int, Arrays]], dict[int, Arrays]]:
    """The ordered ranking of each size, each outer fold's winner of each size, and each run's baselines."""
    quotas = summary.storage_quotas(runs.main)
    rankings: dict[int, Ranking] = {}
    winners: dict[int, dict[int, Arrays]] = defaultdict(dict)
    rivals: dict[int, Arrays] = {}
    for task, arrays in runs.unpack(outputs):
        if task.size == BASELINES:
            rivals[task.run] = arrays
        elif task.run == MAIN:
            so_far = [rankings[task.size]] if task.size in rankings else []
            rankings[task.size] = best_of([*so_far, Ranking(**arrays)], quotas[task.size])
        else:
            contenders = arrays, winners[task.run].get(task.size, arrays)
            winners[task.run][task.size] = min(contenders, key=lambda winner: winner["order"].tolist())
    return {size: runs.main.with_aucs(size, rankings[size]).ordered() for size in runs.spec.sizes}, winners, rivals


def _outer_verdict(runs: Runs, fold: int, by_size: dict[int, Arrays], rivals: Arrays) -> Verdict:
    winner = by_size[choose_size({size: winner["score_and_floor"].tolist() for size, winner in by_size.items()})]
    development = runs.cohorts.development
    y = development.study.strata[development.is_unseen(runs.spec, fold)]
    return Verdict(y, json_value(winner["features"]), winner["probabilities"], winner["calls"], rivals)


KIND = Kind(PanelSearchSpec, PanelSearchResult, plan, run, combine, Permutable(plan_null, null_statistics))
