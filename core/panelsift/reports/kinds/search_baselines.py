"""A search beside simpler recipes, and beside itself at other sizes."""

from panelsift.base.wording import decimal, signed, signed_range
from panelsift.experiments.search.result import Baseline, PanelSearchResult, RandomPanels
from panelsift.outcomes import OUTCOMES
from panelsift.reports.charts.performance import Comparison, Curve, Point, SizeCurve
from panelsift.reports.page import Column, Entry, Figure, Section, Tabulation

_TITLES = {
    "covariates_only": "Covariates alone",
    "required_only": "Required alone",
    "lasso": "Lasso",
    "top_ranked": "Top-ranked",
    "random_panels": "Random panels",
    "all_features": "All features",
}
_STANDINGS = {"ahead": "ahead", "as_good": "as good", "behind": "behind"}
_MOST_CURVES = 5


def section(result: PanelSearchResult) -> Section:
    baselines = {title: one for key, title in _TITLES.items() if (one := getattr(result.baselines, key))}
    return Section("Against simpler recipes", [_figure(result, baselines), _leads(baselines), _size_curve(result)])


def baseline_curves(result: PanelSearchResult) -> list[Curve]:
    """The ROC curves of the covariates alone, of the next panels on a test set, and of random panels."""
    alone = result.baselines.covariates_only or result.baselines.required_only
    named = [(f"Panel {panel.rank}", panel.metrics.test) for panel in result.best[1:_MOST_CURVES]]
    simpler = [(_TITLES["covariates_only" if result.covariates else "required_only"], alone), *named]
    curves = [
        Curve(name=f"{name} ({decimal(one.auc)})", x=one.roc.fpr, y=one.roc.tpr)
        for name, one in simpler
        if one and one.roc
    ]
    random = result.baselines.random_panels.rocs
    return curves + [Curve(name="Random panels", x=roc.fpr, y=roc.tpr, role="random") for roc in random]


def _figure(result: PanelSearchResult, baselines: dict[str, Baseline | RandomPanels]) -> Figure:
    outcome = OUTCOMES[result.outcome]
    points = [
        Point(name="The search", value=result.estimate.primary, interval=result.estimate.ci),
        *(
            Point(name=name, value=one.primary, interval=one.ci, members=getattr(one, "aucs", []))
            for name, one in baselines.items()
        ),
    ]
    caption = (
        "All on the same unseen samples, with 95% intervals. Ticks are the single random panels of the candidates, and "
        "the dashed line is chance. All features together show what the data hold."
    )
    chart = Comparison(points=points, metric=outcome.metric_name, chance=outcome.chance)
    return Figure("baselines", "Baselines", caption, chart)


def _leads(baselines: dict[str, Baseline | RandomPanels]) -> Tabulation | None:
    rows: list[list[str | Entry]] = [
        [name, signed(one.lead, 3), signed_range(one.lead_ci, 3), _STANDINGS[one.panel_is]]
        for name, one in baselines.items()
        if one.panel_is
    ]
    caption = (
        "Paired on the same samples, so sharper than the figure's intervals. \u201cAs good\u201d means that the "
        "interval holds zero, and not that the two are shown to be equal."
    )
    columns = [Column("Over", "text"), Column("Lead"), Column("95% interval"), Column("Panel is")]
    return Tabulation("The search's lead", caption, columns, rows) if rows else None


def _size_curve(result: PanelSearchResult) -> Figure | None:
    points = [(one.size, one.primary, one.ci) for one in result.size_curve or () if one.primary is not None and one.ci]
    if len(points) < 2:
        return None
    sizes, values, intervals = map(list, zip(*points, strict=True))
    caption = (
        "The same recipe at other sizes, by cross-validation of the development samples, with 95% intervals. If you "
        "choose a size by it, expect a little less than its figure."
    )
    chart = SizeCurve(metric=OUTCOMES[result.outcome].metric_name, sizes=sizes, values=values, intervals=intervals)
    return Figure("sizes", "What more markers would buy", caption, chart)
