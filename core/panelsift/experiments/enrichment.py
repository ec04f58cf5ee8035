"""The pathways that a list of features falls in, each tested against the features that could have been listed."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from panelsift.base.arrays import Arrays, json_array, json_value
from panelsift.base.errors import InputError, quoted, unknown_name
from panelsift.base.schema import Finding, Schema
from panelsift.base.work import Work
from panelsift.data.dataset import Dataset
from panelsift.data.gene_sets import GeneSets
from panelsift.experiments.cascade import CascadeResult
from panelsift.experiments.comparison import ComparisonSpec
from panelsift.experiments.cross_validation import CrossValidationResult
from panelsift.experiments.differential import DifferentialResult
from panelsift.experiments.kind import Inputs, Kind, Output, Plan, Result, Spec
from panelsift.experiments.search.cohorts import select_cohorts
from panelsift.experiments.search.job import Job
from panelsift.experiments.search.result import PanelSearchResult
from panelsift.experiments.search.spec import PanelSearchSpec
from panelsift.preprocessing.training import Preprocessor
from panelsift.selection.exhaustive.recipes import search_type
from panelsift.stats.false_discovery import hypergeometric_tail, q_values


class EnrichmentSpec(Spec):
    """Looks up the features that an experiment named, or a list of a dataset's features."""

    kind: Literal["enrichment"] = "enrichment"
    gene_sets_id: str
    experiment_id: str | None = None
    top: int = Field(3, ge=1, le=10, description="How many of a panel search's best panels to join")
    dataset_id: str | None = None
    features: list[str] | None = Field(None, min_length=1, description="Feature names, or their gene symbols")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        by_experiment = self.experiment_id is not None
        if (self.dataset_id is not None) == by_experiment or (self.features is not None) == by_experiment:
            raise ValueError("Give either `experiment_id`, or `dataset_id` with `features`")
        return self


class Pathway(Schema):
    id: str
    name: str
    members: list[str] = Field(description="The query's genes in it")
    overlap: int = Field(description="The query's proteins in it; a protein group counts once")
    size: int = Field(description="The background's proteins in it")
    total_size: int = Field(description="Its genes in the GMT file")
    p_value: float
    q_value: float


class EnrichmentResult(Result):
    kind: Literal["enrichment"] = "enrichment"
    pathways: list[Pathway] = Field(description="Those that hold any of the query, smallest p first")
    genes: dict[str, list[str]] = Field(description="The genes of each feature of the query that could be mapped")
    unmapped: list[str]
    n_query: int = Field(description="Proteins in the query")
    n_background: int = Field(description="Proteins that were measured, and that the experiment could have named")
    n_tested: int = Field(description="Pathways that hold a background protein; q-values adjust for all")


def plan(spec: EnrichmentSpec, inputs: Inputs) -> Plan[EnrichmentSpec]:
    gene_sets = _gene_sets(inputs)
    genes = _measured_genes(inputs.dataset, gene_sets)
    if spec.features is None:
        query = _features_of_parent(inputs.parent_result, spec.top)
    else:
        query = [feature for name in spec.features for feature in _features_called(name, genes)]
    if not query:
        raise InputError(
            "That experiment names no features: no best panels, none that is significant, and none that half of its "
            "training sets chose. Give `dataset_id` with `features` instead."
        )
    if not any(gene.upper() in gene_sets.spellings for found in genes.values() for gene in found):
        raise InputError(
            f"None of the dataset's features ({quoted(genes, 3)}) maps to a gene of these sets "
            f"({quoted(gene_sets.spellings.values(), 3)}). Upload the gene sets again with an `id_map` from "
            "the one kind of name to gene symbols."
        )
    if isinstance(inputs.parent_spec, ComparisonSpec):
        # A feature may pass the filter in most training sets and fail it in the whole study.
        background = _eligible_features(inputs.parent_spec, inputs.parent_result, inputs.dataset) | set(query)
        genes = {feature: found for feature, found in genes.items() if feature in background}
    shared = {"query": json_array(list(dict.fromkeys(query))), "genes": json_array(genes)}
    work = Work(calls=5 * len(genes) + sum(map(len, gene_sets.members)) / 2)
    return Plan(spec, shards=[], n_fits=0, cpu_seconds=inputs.rates.seconds(work), shared=shared)


def combine(plan: Plan[EnrichmentSpec], inputs: Inputs, outputs: Iterable[Arrays]) -> Output[EnrichmentResult]:
    gene_sets = _gene_sets(inputs)
    query: list[str] = json_value(plan.shared["query"])
    genes: dict[str, list[str]] = json_value(plan.shared["genes"])
    # What is counted is a protein, named by its leading gene: neither a group nor its isoforms may count twice.
    protein = {feature: found[0].upper() if found else f" {feature}" for feature, found in genes.items()}
    measured = _proteins_by_gene(genes, protein)
    mapped = {feature: genes[feature] for feature in query if genes.get(feature)}
    drawn = {protein[feature] for feature in query if feature in protein}
    shown = {gene.upper() for feature in genes if protein[feature] in drawn for gene in genes[feature]}
    # Nothing drew the features that a search was told to include, so they are shown and not counted.
    required = getattr(inputs.parent_spec, "required_features", [])
    given = {protein[feature] for feature in required if feature in protein}
    n_background, n_drawn = len(set(protein.values()) - given), len(drawn - given)

    held = [{name for gene in members for name in measured.get(gene.upper(), ())} for members in gene_sets.members]
    tested = [index for index, proteins in enumerate(held) if proteins]
    counts = [(len(held[index] & drawn - given), len(held[index] - given)) for index in tested]
    p = np.array([hypergeometric_tail(overlap, size, n_drawn, n_background) for overlap, size in counts])
    pathways = [
        Pathway(
            id=gene_sets.ids[index],
            name=gene_sets.names[index],
            members=[gene for gene in gene_sets.members[index] if gene.upper() in shown],
            overlap=overlap,
            size=size,
            total_size=len(gene_sets.members[index]),
            p_value=p_value,
            q_value=q_value,
        )
        for index, (overlap, size), p_value, q_value in zip(tested, counts, p, q_values(p), strict=True)
        if held[index] & drawn
    ]
    unmapped = [feature for feature in query if feature not in mapped]
    message = (
        f"{len(unmapped)} of the {len(query)} features match no gene of the sets or the id map, and so are in no "
        f"pathway: {quoted(unmapped)}."
    )
    result = EnrichmentResult(
        pathways=sorted(pathways, key=lambda pathway: (pathway.p_value, pathway.name, pathway.id)),
        genes=mapped,
        unmapped=unmapped,
        n_query=n_drawn,
        n_background=n_background,
        n_tested=len(tested),
        warnings=[Finding(code="unmapped_features", message=message)] if unmapped else [],
    )
    return Output(result)


def _gene_sets(inputs: Inputs) -> GeneSets:
    if inputs.gene_sets is None:
        raise InputError("An enrichment needs gene sets. Read them with panelsift.readers.gene_sets.read_gene_sets.")
    return inputs.gene_sets


def _eligible_features(spec: ComparisonSpec, result: Result | None, dataset: Dataset) -> set[str]:
    """What the experiment chose among. Any other feature would make the pathways of abundant proteins look enriched."""
    if isinstance(spec, PanelSearchSpec):
        if spec.candidates.features:
            return set(spec.candidates.features)
        job = Job.of(spec, select_cohorts(spec, dataset))
        study, allowed = job.cohorts.everyone, job.query.allowed
        columns = search_type(job.query).learning_fold(job.main, job.query).training.detected()
        columns = columns if allowed is None else np.intersect1d(columns, allowed)
    else:
        study = spec.study(dataset)
        columns = Preprocessor(study, spec.preprocessing).training_set(np.arange(len(study))).detected()
    present = {study.features[column] for column in columns} - {*spec.covariates}
    return present - set(result.untested) if isinstance(result, DifferentialResult) else present


def _measured_genes(dataset: Dataset, gene_sets: GeneSets) -> dict[str, list[str]]:
    """The genes of each feature that has any value."""
    symbols, accessions = (
        dataset.feature_info.get(key, [None] * len(dataset.features)) for key in ("gene", "accession")
    )
    detected = ~np.isnan(np.fmax.reduce(dataset.values, axis=0))
    return {
        feature: gene_sets.genes_of(feature, symbol, accession)
        for feature, symbol, accession, used in zip(dataset.features, symbols, accessions, detected, strict=True)
        if used
    }


def _features_called(name: str, genes: dict[str, list[str]]) -> list[str]:
    if name in genes:
        return [name]
    if features := [feature for feature, found in genes.items() if name in found]:
        return features
    raise unknown_name("measured feature", name, genes)


def _features_of_parent(result: Result | None, top: int) -> list[str]:
    match result:
        case PanelSearchResult():
            return [feature for panel in result.best[:top] for feature in panel.features]
        case DifferentialResult():
            return result.significant
        case CrossValidationResult():
            shares = result.features
        case CascadeResult():
            shares = [share for stage in result.stages for share in stage.features]
        case _:
            return []
    return [share.feature for share in shares if share.selected_share >= 0.5]


def _proteins_by_gene(genes: dict[str, list[str]], protein: dict[str, str]) -> dict[str, set[str]]:
    proteins = defaultdict(set)
    for feature, found in genes.items():
        for gene in found:
            proteins[gene.upper()].add(protein[feature])
    return proteins


KIND = Kind(EnrichmentSpec, EnrichmentResult, plan, None, combine)
