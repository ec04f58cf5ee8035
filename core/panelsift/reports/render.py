"""Turns an experiment's page into HTML, or one of its figures into SVG."""

import json
import re
from base64 import b64encode
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any

from panelsift.base.errors import unknown_name
from panelsift.base.schema import Finding
from panelsift.base.text import visible
from panelsift.data.gene_sets import GeneSets
from panelsift.experiments.headlines import headline_of
from panelsift.experiments.kind import Inputs
from panelsift.models.model import Model
from panelsift.reports.assay import sheet
from panelsift.reports.kinds import PAGES
from panelsift.reports.page import Experiment, Figure, Page

if TYPE_CHECKING:
    from jinja2 import Template


def render_report(experiment: Experiment) -> str:
    """The report, as one HTML page that opens with no network."""
    page = _page(experiment)
    return _html(experiment, page, {name: _svg(figure) for name, figure in page.figures.items()})


def render_everything(experiment: Experiment) -> dict[str, Any]:
    """What the other functions give, drawn once: `report`, `figures`, and each figure's `NAME.svg` and `NAME.json`."""
    page = _page(experiment)
    svgs = {name: _svg(figure) for name, figure in page.figures.items()}
    parts: dict[str, Any] = {"report": _html(experiment, page, svgs), "figures": list(svgs)}
    for name, figure in page.figures.items():
        parts |= {f"{name}.svg": svgs[name], f"{name}.json": _data(figure)}
    return parts


def render_assay_sheet(model: Model, name: str | None = None, gene_sets: GeneSets | None = None) -> str:
    """One HTML page from which a lab can take the model over: its markers, formula, cut-off and lineage.

    `name` titles it, and the id map of `gene_sets` names the genes that the model does not know.
    """
    return _document(
        sheet.page(model, gene_sets),
        masthead=["Assay sheet", name],
        title=name or sheet.title(model),
        headline=[sheet.title(model)],
        warnings=[],
        svgs={},
        provenance=sheet.lineage(model),
    )


def _html(experiment: Experiment, page: Page, svgs: dict[str, str]) -> str:
    spec, provenance = experiment.spec, experiment.result.provenance
    finding_and_conditions = re.split(r"(?<=\.) (?=[A-Z\d])", headline(experiment), maxsplit=1)
    kind = spec.kind.replace("_", "-" if spec.kind == "cross_validation" else " ").capitalize()
    return _document(
        page,
        masthead=[kind, spec.name, experiment.dataset_name],
        title=spec.name or finding_and_conditions[0],
        headline=finding_and_conditions,
        warnings=_warnings(experiment),
        svgs=svgs,
        provenance={
            "Experiment": experiment.id,
            "External id": spec.external_id,
            "Dataset SHA-256": provenance and provenance.dataset_sha256,
            "Software": provenance and ", ".join(map(" ".join, provenance.versions.items())),
            "Spec, as run": json.dumps(spec.model_dump(mode="json"), ensure_ascii=False),
        },
    )


def _document(page: Page, **frame: Any) -> str:
    return visible(_template().render(page=page, **frame))


def headline(experiment: Experiment) -> str:
    """A result that release 0.1.0 stored has none, and is worded now."""
    result, parent = experiment.result, experiment.parent
    inputs = Inputs(experiment.dataset, parent.spec, parent.result) if parent else Inputs(experiment.dataset)
    return result.headline or headline_of(result, experiment.spec, inputs) or ""


def figure_names(experiment: Experiment) -> list[str]:
    """The names that `render_figure` and `figure_data` take, in the order of the page."""
    return list(_page(experiment).figures)


def render_figure(experiment: Experiment, name: str) -> str:
    """One figure as SVG. Raises `InputError` for a name that the report does not have."""
    return _svg(_figure(experiment, name))


def figure_data(experiment: Experiment, name: str) -> dict[str, Any]:
    """The numbers that the figure is drawn from."""
    return _data(_figure(experiment, name))


def _data(figure: Figure) -> dict[str, Any]:
    return {
        "name": figure.name,
        "title": figure.title,
        "caption": figure.caption,
        "data": figure.chart.model_dump(mode="json"),
    }


def _page(experiment: Experiment) -> Page:
    return PAGES[experiment.spec.kind](_with_genes(experiment))


def _with_genes(experiment: Experiment) -> Experiment:
    dataset, gene_sets = experiment.dataset, experiment.gene_sets
    if gene_sets is None or "gene" in dataset.feature_info:
        return experiment
    accessions = dataset.feature_info.get("accession", [None] * len(dataset.features))
    found = (gene_sets.genes_of(name, None, own) for name, own in zip(dataset.features, accessions, strict=True))
    feature_info = dataset.feature_info | {"gene": [";".join(genes) or None for genes in found]}
    return replace(experiment, dataset=replace(dataset, feature_info=feature_info))


def _warnings(experiment: Experiment) -> list[Finding]:
    """Its own, then those of all that it builds on, each once."""
    inherited = _warnings(experiment.parent) if experiment.parent else []
    every = [*experiment.result.warnings, *inherited, *experiment.dataset.warnings]
    return list({(warning.code, warning.message): warning for warning in every}.values())


def _figure(experiment: Experiment, name: str) -> Figure:
    figures = _page(experiment).figures
    if name not in figures:
        raise unknown_name("figure", name, figures)
    return figures[name]


def _svg(figure: Figure) -> str:
    from panelsift.reports.charts.svg import to_svg

    return visible(to_svg(figure.chart, figure.name))


@cache
def _template() -> "Template":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("panelsift.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda content: b64encode(content).decode()
    environment.tests["figure"] = lambda block: isinstance(block, Figure)
    return environment.get_template("report.html")
