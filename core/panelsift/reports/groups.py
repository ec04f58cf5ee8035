"""How an estimate holds up in each held-out group and each subgroup."""

from collections.abc import Sequence

from panelsift.base.wording import counted, label, listed, sentences
from panelsift.evaluation.figures import GroupFigures, HeldOutGroup, Subgroup
from panelsift.outcomes import Outcome
from panelsift.reports.charts.performance import Comparison, Point
from panelsift.reports.outcomes.classes import share
from panelsift.reports.page import Column, Entry, Figure, Section, Tabulation

_MOST_DRAWN = 40


def groups_section(
    outcome: type[Outcome],
    overall: Point | None,
    by: str | None,
    held_out: Sequence[HeldOutGroup] | None,
    subgroups: Sequence[Subgroup],
) -> Section:
    """`overall` is the primary metric of all the samples, and `by` the column whose values were held out."""
    groups: list[tuple[str, str, GroupFigures]] = [(f"{by}, held out", one.group, one) for one in held_out or ()]
    groups += [(one.column, one.level, one) for one in subgroups]
    title = " and ".join(name for name, shown in (("held-out group", held_out), ("subgroup", subgroups)) if shown)
    return Section(f"By {title}", [_forest(outcome, overall, groups), _rates(groups)] if groups else [])


def groups_text(subgroups: Sequence[Subgroup]) -> str | None:
    columns = listed(dict.fromkeys(f"\u201c{one.column}\u201d" for one in subgroups))
    return f"The same predictions were broken down by {columns}, with nothing refitted." if subgroups else None


def _forest(
    outcome: type[Outcome], overall: Point | None, groups: list[tuple[str, str, GroupFigures]]
) -> Figure | None:
    if overall is None:
        return None
    points = [
        Point(name=f"{label(level, 18)} ({one.n:,})", heading=column, value=one.primary, interval=one.ci)
        for column, level, one in groups[:_MOST_DRAWN]
    ]
    caption = sentences(
        "With 95% intervals, and the number of samples in brackets. The band is the interval of all samples. Among "
        "many small groups, some will stand out by chance.",
        "A group in which all have the same outcome has no figure." if any(p.value is None for p in points) else None,
        f"The result's JSON has all {counted(len(groups), 'group')}." if len(groups) > _MOST_DRAWN else None,
    )
    chart = Comparison(points=[overall, *points], metric=outcome.metric_name, chance=outcome.chance)
    return Figure("groups", "Forest plot", caption, chart)


def _rates(groups: list[tuple[str, str, GroupFigures]]) -> Tabulation | None:
    if all(one.accuracy is None for *_, one in groups):
        return None
    has_two = any(one.sensitivity is not None or one.specificity is not None for *_, one in groups)
    names = ["sensitivity", "specificity"] if has_two else ["accuracy"]
    rows: list[list[str | Entry]] = [
        [Entry(level, column), *(share(getattr(one, name), getattr(one, f"{name}_ci")) for name in names)]
        for column, level, one in groups[:_MOST_DRAWN]
    ]
    caption = "With 95% intervals. Scores can rank well within a group, and still be shifted against the threshold."
    return Tabulation("Calls", caption, [Column("Group", "text"), *(Column(name.capitalize()) for name in names)], rows)
