"""A result in a few lines. The honest estimate comes first, and selection scores are called so."""

from collections.abc import Callable, Iterable, Sequence

from panelsift_cli.terminal import figure, say, show_table
from panelsift_client import Finding, Json

_MOST_ROWS = 8
_BASELINES = {
    "random_panels": "random panels",
    "top_ranked": "best single features",
    "lasso": "lasso",
    "all_features": "all features",
}


def show_result(result: Json, planted: Sequence[str] = ()) -> None:
    """`planted` are the true markers, where the data are simulated."""
    say()
    if show := _BY_KIND.get(result["kind"]):
        show(result)
    if planted:
        found = set(planted) & set(result["best"][0]["features"])
        say()
        say(f"Planted markers: {', '.join(planted)}. The best panel holds {len(found)} of them.")
    if result["warnings"]:
        say()
        show_warnings(result["warnings"])


def show_warnings(warnings: Iterable[Finding], *, aside: bool = False) -> None:
    for warning in warnings:
        say(f"Warning: {warning['message']}", style="yellow", aside=aside)


def _headline(what: str, value: float, interval: Sequence[float] | None, where: str) -> None:
    ci = f" (95% CI {_range(interval)})" if interval else ""
    say(f"{what} {figure(value)}{ci} {where}.", style="bold")


def _range(interval: Sequence[float]) -> str:
    return " to ".join(map(figure, interval))


def _panel_search(result: Json) -> None:
    estimate, best = result["estimate"], result["best"]
    tested = estimate["method"] == "test_set"
    where = f"on {estimate['n']} unseen test samples" if tested else "by nested cross-validation of the whole search"
    _headline("Honest estimate: AUC", estimate["auc"], estimate["ci"], where)
    others = (f"{name} {figure(result['baselines'][key]['auc'])}" for key, name in _BASELINES.items())
    say(f"Measured the same way: {', '.join(others)}.")
    say()
    say(f"The best of {result['n_panels']:,} panels. A selection score flatters the panel that it chose.")
    show_table(
        ("rank", "panel", "selection score", *["test AUC"] * tested),
        (
            [panel["rank"], ", ".join(panel["features"]), panel["score"]]
            + ([panel["metrics"]["test"]["auc"]] if tested else [])
            for panel in best
        ),
    )


def _accuracy(result: Json) -> None:
    estimate = result["estimate"]
    _headline(
        "Honest estimate: accuracy",
        estimate["accuracy"],
        estimate["ci"],
        f"against {figure(estimate['chance'])} by chance",
    )


def _pairs(comparisons: Sequence[Json]) -> None:
    say("Honest estimates, one for each pair of classes.", style="bold")
    estimates = ((" | ".join(pair["classes"]), pair["estimate"]) for pair in comparisons)
    show_table(
        ("classes", "accuracy", "95% CI", "chance", "best cell"),
        ((classes, one["accuracy"], _range(one["ci"]), one["chance"], one["cell"]) for classes, one in estimates),
    )


def _cross_validation(result: Json) -> None:
    if len(result["comparisons"]) > 1:
        _pairs(result["comparisons"])
        return
    _accuracy(result)
    cells = sorted(enumerate(result["cells"]), key=lambda numbered: -numbered[1]["accuracy"]["mean"])
    if len(cells) > 1:
        say()
        say(f"The best of {len(cells)} cells. Picking one by its accuracy flatters it; the estimate allows for that.")
    show_table(
        ("cell", "classifier", "features", "accuracy", "classes"),
        (
            (
                number,
                cell["classifier"]["name"],
                cell["n_features"],
                cell["accuracy"]["mean"],
                ", ".join(cell["classes"]),
            )
            for number, cell in cells[:_MOST_ROWS]
        ),
    )


def _cascade(result: Json) -> None:
    _accuracy(result)
    show_table(
        ("stage", "features", "accuracy"),
        (
            (" | ".join(map(", ".join, stage["between"])), stage["n_features"], stage["accuracy"]["mean"])
            for stage in result["stages"]
        ),
    )


def _permutation_test(result: Json) -> None:
    say(f"The whole procedure was repeated on {result['permutations']:,} permutations of the labels.", style="bold")
    tests = sorted(enumerate(result["tests"]), key=lambda numbered: -numbered[1]["observed"])
    # The easiest pair of classes would fill the table, so each pair gets a row for its best test.
    winners = {tuple(test["classes"] or ()): number for number, test in reversed(tests)}
    paired = len(winners) > 1
    shown = [(number, test) for number, test in tests if number in winners.values()] if paired else tests[:_MOST_ROWS]
    show_table(
        ("test", "statistic", "observed", "null median", "adjusted p", *["classes"] * paired),
        (
            [number, test["statistic"], test["observed"], test["null"]["median"], _p(test["adjusted_p_value"])]
            + ([" | ".join(test["classes"])] if paired else [])
            for number, test in shown
        ),
    )


def _differential(result: Json) -> None:
    say(f"{len(result['significant']):,} of {result['n_tested']:,} tested features are significant.", style="bold")
    show_table(
        ("feature", "log2 fold change", "p", "q"),
        (
            (row["feature"], row["log2_fold_change"], _p(row["p_value"]), _p(row["q_value"]))
            for row in result["top"][:_MOST_ROWS]
        ),
    )


def _enrichment(result: Json) -> None:
    say(f"{len(result['pathways']):,} pathways hold one of the {result['n_query']:,} proteins.", style="bold")
    show_table(
        ("pathway", "members", "q"),
        ((row["name"], ", ".join(row["members"]), _p(row["q_value"])) for row in result["pathways"][:_MOST_ROWS]),
    )


def _model_evaluation(result: Json) -> None:
    metrics = result["metrics"]
    _headline("AUC", metrics["auc"], metrics["auc_ci"], f"on {metrics['n']} unseen samples")
    rates = ("accuracy", "sensitivity", "specificity")
    show_table(rates, [[metrics[name] for name in rates]])


def _p(value: float | None) -> str | None:
    return None if value is None else f"{value:.2g}"


_BY_KIND: dict[str, Callable[[Json], None]] = {
    "panel_search": _panel_search,
    "cross_validation": _cross_validation,
    "cascade": _cascade,
    "permutation_test": _permutation_test,
    "differential": _differential,
    "enrichment": _enrichment,
    "model_evaluation": _model_evaluation,
}
