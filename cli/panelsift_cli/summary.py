"""A result in a few lines: its own headline, then its held-out figures. Selection scores are called so.

Results that an earlier release stored lack the newer fields, the headline among them.
"""

from collections.abc import Callable, Iterable, Sequence

from panelsift.base.wording import by_class, probability
from panelsift_cli.messages import in_flags
from panelsift_cli.terminal import figure, say, show_table
from panelsift_client import Finding, Json

_MOST_ROWS = 8
_PRIMARY = {"auc": "AUC", "c_index": "C-index", "r2": "R²"}
_FIGURES = {
    "accuracy": "accuracy",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "auc_at_horizon": "AUC at the horizon",
    "mae": "mean absolute error",
}
_BASELINES = {
    "covariates_only": "covariates alone",
    "required_only": "required markers alone",
    "random_panels": "random panels",
    "top_ranked": "best single features",
    "lasso": "lasso",
    "all_features": "all features",
}


def show_result(result: Json, planted: Sequence[str] = ()) -> None:
    """`planted` are the true markers, where the data are simulated."""
    if result.get("headline"):
        say()
        say(result["headline"], style="bold")
    if show := _BY_KIND.get(result["kind"]):
        show(result)
    if planted:
        found = set(planted) & set(result["best"][0]["features"])
        say()
        say(f"Planted markers: {', '.join(planted)}. The best panel holds {len(found)} of them.")
    if result["warnings"]:
        say()
        show_warnings(result["warnings"])


def show_warnings(warnings: Iterable[Finding], *, aside: bool = False, reading: bool = False) -> None:
    """Those from `reading` a file speak of upload options."""
    for warning in warnings:
        say(f"Warning: {in_flags(warning['message'], 'options' if reading else '')}", style="yellow", aside=aside)


def show_audit(audit: Json) -> None:
    classes = by_class(audit["by_class"] or {})
    say(
        f"{audit['n_samples']:,} samples of {audit['n_subjects']:,} subjects{classes and f': {classes}'}.", style="bold"
    )
    if columns := [*audit["confounding"], *audit["annotations"][:_MOST_ROWS]]:
        metric = _metric(columns[0])
        _section(
            ("column", f"its {_PRIMARY[metric]} for the outcome", "p"),
            ((column["column"], column[metric], probability(column["p_value"])) for column in columns),
        )
    say()
    show_warnings(audit["warnings"])
    if not audit["warnings"]:
        say("No fault was found.")
    elif any(in_flags(warning["message"]) != warning["message"] for warning in audit["warnings"]):
        say("The flags named above are for `panelsift run`.")


def _section(header: Sequence[str], rows: Iterable[Sequence[object]], caption: str | None = None) -> None:
    """A table after an empty line, without the columns that are empty throughout."""
    columns = [column for column in zip(header, *rows, strict=True) if any(cell is not None for cell in column[1:])]
    if columns:
        say()
        if caption:
            say(caption)
        names, *cells = zip(*columns, strict=True)
        show_table(names, cells)


def _metric(figures: Json) -> str:
    return next((name for name in _PRIMARY if figures.get(name) is not None), "auc")


def _with_interval(value: float | None, interval: Sequence[float] | None) -> str | None:
    if value is None:
        return None
    return f"{figure(value)} ({' to '.join(map(figure, interval))})" if interval else figure(value)


def _figures(what: str, rows: Sequence[tuple[str, Json]], metric: str) -> None:
    """A row for each set of samples, with whichever figures its outcome has."""
    _section(
        (what, "n", f"{_PRIMARY[metric]} (95% CI)", *_FIGURES.values()),
        (
            [name, row["n"], _with_interval(row.get(metric), row.get("ci") or row.get("auc_ci"))]
            + [_secondary(row, key) for key in _FIGURES]
            for name, row in rows
        ),
    )


def _secondary(row: Json, key: str) -> str | None:
    """Accuracy is shown only where there are too many classes for a sensitivity."""
    if key == "accuracy" and (row.get("sensitivity"), row.get("specificity")) != (None, None):
        return None
    return _with_interval(row.get(key), row.get(f"{key}_ci"))


def _breakdown(result: Json, estimate: Json) -> list[tuple[str, Json]]:
    groups = [(group["group"], group) for group in estimate.get("by_group") or ()]
    return groups + [(f"{part['column']}: {part['level']}", part) for part in result.get("subgroups", ())]


def _panel_search(result: Json) -> None:
    estimate, metric = result["estimate"], _metric(result["estimate"])
    _figures("held-out samples", [("all", estimate), *_breakdown(result, estimate)], metric)
    baselines = ((name, result["baselines"].get(key)) for key, name in _BASELINES.items())
    _section(
        ("on the same samples", _PRIMARY[metric], "the panel's lead (95% CI)", "the panel is"),
        (
            (name, row.get(metric), _with_interval(row.get("lead"), row.get("lead_ci")), _spaced(row.get("panel_is")))
            for name, row in baselines
            if row
        ),
    )
    genes = {
        one["feature"]: f"{one['gene']} ({one['feature']})"
        for one in result["candidates"]
        if one["gene"] not in (None, one["feature"])
    }
    _section(
        ("rank", "panel", "selection score", f"test {_PRIMARY[metric]}"),
        (
            (
                panel["rank"],
                ", ".join(genes.get(name, name) for name in panel["features"]),
                panel["score"],
                (panel["metrics"]["test"] or {}).get(metric),
            )
            for panel in result["best"]
        ),
        f"The best of {result['n_panels']:,} panels. A selection score flatters the panel that it chose.",
    )


def _spaced(name: str | None) -> str | None:
    return name and name.replace("_", " ")


def _accuracies(result: Json) -> None:
    """A row for each pair of classes, or one for all."""
    pairs = result["comparisons"] if len(result.get("comparisons", ())) > 1 else [result]
    estimates = ((" | ".join(pair.get("classes", ())) or None, pair["estimate"]) for pair in pairs)
    _section(
        ("classes", "held-out accuracy (95% CI)", "by chance", "best cell"),
        ((name, _with_interval(one["accuracy"], one["ci"]), one["chance"], one["cell"]) for name, one in estimates),
    )
    _figures("held-out samples", _breakdown(result, result["estimate"]), "auc")


def _cross_validation(result: Json) -> None:
    _accuracies(result)
    if len(result["comparisons"]) > 1:
        return
    cells = sorted(enumerate(result["cells"]), key=lambda numbered: -numbered[1]["accuracy"]["mean"])
    caption = f"The best of {len(cells)} cells. Picking one by its accuracy flatters it; the estimate allows for that."
    _section(
        ("cell", "classifier", "features", "accuracy", "AUC added to the covariates (95% CI)"),
        (
            (
                number,
                cell["classifier"]["name"],
                cell["n_features"],
                cell["accuracy"]["mean"],
                (added := cell.get("added_value")) and _with_interval(added["lead"], added["lead_ci"]),
            )
            for number, cell in cells[:_MOST_ROWS]
        ),
        caption if len(cells) > 1 else None,
    )


def _cascade(result: Json) -> None:
    _accuracies(result)
    _section(
        ("stage", "features", "accuracy"),
        (
            (" | ".join(map(", ".join, stage["between"])), stage["n_features"], stage["accuracy"]["mean"])
            for stage in result["stages"]
        ),
    )


def _permutation_test(result: Json) -> None:
    tests = sorted(enumerate(result["tests"]), key=lambda numbered: -numbered[1]["observed"])
    # The easiest pair of classes would fill the table, so each pair gets a row for its best test.
    winners = {tuple(test["classes"] or ()): number for number, test in reversed(tests)}
    paired = len(winners) > 1
    shown = [(number, test) for number, test in tests if number in winners.values()] if paired else tests[:_MOST_ROWS]
    _section(
        ("test", "statistic", "observed", "null median", "adjusted p", *["classes"] * paired),
        (
            [number, test["statistic"], test["observed"], test["null"]["median"], probability(test["adjusted_p_value"])]
            + ([" | ".join(test["classes"])] if paired else [])
            for number, test in shown
        ),
    )


def _differential(result: Json) -> None:
    effects = {
        "log2_fold_change": "log2 fold change",
        "hazard_ratio": "hazard ratio (95% CI)",
        "slope": "slope (95% CI)",
    }

    def effect(row: Json, name: str) -> str | None:
        return _with_interval(row.get(name), None if row.get("ci_low") is None else (row["ci_low"], row["ci_high"]))

    _section(
        ("feature", "gene", *effects.values(), "p", "q"),
        (
            (
                row["feature"],
                row.get("gene"),
                *(effect(row, name) for name in effects),
                probability(row["p_value"]),
                probability(row["q_value"]),
            )
            for row in result["top"][:_MOST_ROWS]
        ),
    )


def _enrichment(result: Json) -> None:
    _section(
        ("pathway", "members", "q"),
        (
            (row["name"], ", ".join(row["members"]), probability(row["q_value"]))
            for row in result["pathways"][:_MOST_ROWS]
        ),
    )


def _model_evaluation(result: Json) -> None:
    metrics = result["metrics"]
    _figures("new samples", [("all", metrics), *_breakdown(result, metrics)], _metric(metrics))


def _model_update(result: Json) -> None:
    estimate = result["estimate"]
    before = [("all, before the update", result["before"])] if result["before"] else []
    _figures("held-out samples", [*before, ("all", estimate), *_breakdown(result, estimate)], _metric(estimate))


_BY_KIND: dict[str, Callable[[Json], None]] = {
    "panel_search": _panel_search,
    "cross_validation": _cross_validation,
    "cascade": _cascade,
    "permutation_test": _permutation_test,
    "differential": _differential,
    "enrichment": _enrichment,
    "model_evaluation": _model_evaluation,
    "model_update": _model_update,
}
