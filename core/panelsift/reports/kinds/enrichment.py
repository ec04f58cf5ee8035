"""The report of a pathway enrichment."""

import math

from panelsift.base.wording import counted, listed, probability, sentences
from panelsift.experiments.enrichment import EnrichmentResult, EnrichmentSpec
from panelsift.experiments.headlines import SIGNIFICANT
from panelsift.reports.charts.features import Bars
from panelsift.reports.methods import software_text
from panelsift.reports.page import Column, Entry, Experiment, Figure, Page, Section, Stat, Tabulation

_MOST_BARS = 12
_MOST_ROWS = 40
_MOST_GENES = 10


def page(experiment: Experiment) -> Page:
    result: EnrichmentResult = experiment.result
    found = sum(pathway.q_value <= SIGNIFICANT for pathway in result.pathways)
    query = counted(result.n_query, "protein")
    genes = list(dict.fromkeys(genes[0] for genes in result.genes.values()))
    eligible = " and that the experiment could have named" if experiment.parent else ""
    f"{counted(found, 'pathway is', 'pathways are')}" if found else "No pathway is"
    return Page(
        markers=[Entry(name) for name in _first(genes)],
        stats=[
            Stat("Over-represented", f"{found:,}", f"q \u2264 {SIGNIFICANT}, of {result.n_tested:,} tested"),
            Stat("Pathways met", f"{len(result.pathways):,}", "hold at least one of the proteins"),
            Stat("Proteins", f"{result.n_query:,}", f"{counted(len(result.unmapped), 'feature')} matched no gene"),
            Stat("Background", f"{result.n_background:,}", "eligible proteins" if eligible else "proteins measured"),
        ],
        summary=[
            sentences(
                f"We looked up {_source(experiment)}.",
                *(
                    f"The pathway with the smallest p is {best.name}, which holds {best.overlap} of them "
                    f"(p = {probability(best.p_value)}, q = {probability(best.q_value)})."
                    for best in result.pathways[:1]
                ),
            ),
            f"Pathways are tested against the proteins that were measured{eligible}, not the genome. Membership alone "
            "is weak evidence: most proteins are in many pathways, and pathways overlap.",
        ],
        sections=[Section("Pathways", [_bars(result), _table(result)] if result.pathways else [])],
        methods=[
            sentences(
                f"We mapped {_source(experiment)} to gene symbols. A protein group counted once, by its first gene.",
                f"Each of the {counted(result.n_tested, 'gene set')} that held a background protein was tested for "
                f"over-representation of the {query} by a one-sided hypergeometric test, with the "
                f"{result.n_background:,} proteins that were measured{eligible} as the background. P-values were "
                "adjusted across those sets by the Benjamini-Hochberg procedure.",
                software_text(experiment),
            )
        ],
    )


def _source(experiment: Experiment) -> str:
    spec: EnrichmentSpec = experiment.spec
    parent = experiment.parent
    if parent is None:
        return "a list of features"
    if parent.spec.kind == "panel_search":
        return f"the markers of a search's best {counted(min(spec.top, len(parent.result.best)), 'panel')}"
    return f"the features named by a {parent.spec.kind.replace('_', ' ')} experiment"


def _first(genes: list[str]) -> list[str]:
    return [*genes[:_MOST_GENES], f"{len(genes) - _MOST_GENES:,} more"] if len(genes) > _MOST_GENES else genes


def _bars(result: EnrichmentResult) -> Figure:
    shown = result.pathways[:_MOST_BARS]
    return Figure(
        "pathways",
        "The strongest pathways",
        f"Dark bars have q \u2264 {SIGNIFICANT}. The table has the full names.",
        Bars(
            x_label="\N{MINUS SIGN}log10 p",
            names=[pathway.name for pathway in shown],
            values=[-math.log10(max(pathway.p_value, 1e-300)) for pathway in shown],
            highlighted=[pathway.q_value <= SIGNIFICANT for pathway in shown],
            as_percent=False,
        ),
    )


def _table(result: EnrichmentResult) -> Tabulation:
    rows: list[list[str | Entry]] = [
        [
            Entry(
                pathway.name, "" if pathway.id == pathway.name else pathway.id, strong=pathway.q_value <= SIGNIFICANT
            ),
            f"{pathway.overlap:,} of {pathway.size:,}",
            probability(pathway.p_value),
            probability(pathway.q_value),
            listed(_first(pathway.members)),
        ]
        for pathway in result.pathways[:_MOST_ROWS]
    ]
    caption = sentences(
        "Smallest p first. The overlap is out of the pathway's proteins in the background.",
        f"The result's JSON has all {len(result.pathways):,}." if len(rows) < len(result.pathways) else None,
    )
    columns = [Column("Pathway", "text"), Column("Overlap"), Column("p"), Column("q"), Column("Genes", "text")]
    return Tabulation("Pathways and their members", caption, columns, rows)
