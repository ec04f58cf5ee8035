"""What a panel search reports."""

from typing import Literal

from pydantic import Field

from panelsift.base.schema import Schema, optional
from panelsift.evaluation.figures import Estimate, Lead, Metrics, Primary, Subgroup
from panelsift.experiments.kind import Result
from panelsift.learners.cox import Hazards
from panelsift.stats.roc import Roc
from panelsift.study.study import SampleCounts

Part = Literal["train", "validation", "test"]


class Candidate(Schema):
    feature: str
    gene: str | None
    p_value: float | None
    q_value: float | None
    required: bool
    top_share: float = Field(description="Share of the `stability.n_top` best panels that hold it")


class PartMetrics(Schema):
    """Only `test` is unbiased: the other parts helped to choose the panel."""

    train: Metrics
    validation: Metrics | None
    test: Metrics | None


class ReportedPanel(Schema):
    rank: int
    features: list[str]
    score: float = Field(description="A selection score: it chose this panel, so it flatters it")
    cv_auc: float | None
    validation_auc: float | None
    threshold: float | None
    metrics: PartMetrics


class Baseline(Primary, Lead):
    features: list[str] | None = Field(description="Its panel, where there is just one")
    roc: Roc | None


class RandomPanels(Primary, Lead):
    """The figures are means over the panels."""

    aucs: list[float] = Field(description="Each panel's primary metric")
    rocs: list[Roc] = Field(description="The curves of the first five")


class Baselines(Schema):
    """Simpler recipes, measured on the same unseen samples as the estimate."""

    random_panels: RandomPanels
    top_ranked: Baseline
    lasso: Baseline
    all_features: Baseline
    covariates_only: Baseline | None = optional("The lead over it is the panel's added value")
    required_only: Baseline | None = optional()


class SizePoint(Primary):
    size: int


class Substitute(Schema):
    feature: str
    substitute: str | None = Field(description="null for a required feature, or where no candidate is spare")
    score: float | None = Field(description="The panel's selection score after the swap")


class Stability(Schema):
    n_top: int
    n_tied: int = Field(description="Stored panels of the best's size within one standard error of it, itself included")
    n_identical: int = Field(description="Those with exactly the best's score")
    substitutes: list[Substitute]
    nested_share: dict[str, float] | None = Field(description="How often the outer folds chose each feature")


class SizeSummary(Schema):
    size: int
    n_panels: int
    features: list[str]
    score: float
    chosen: bool
    nested_auc: float | None = Field(description="The nested estimate had this size been fixed beforehand")


class PanelSearchResult(Result):
    kind: Literal["panel_search"] = "panel_search"
    outcome: str = Field("classes", description="`classes`, `survival` or `continuous`")
    classes: list[str] = Field(description="With two classes, the second is the positive one. Empty for other outcomes")
    covariates: list[str] = Field(default_factory=list)
    samples: SampleCounts
    parts: dict[Part, dict[str, int]] = Field(description="Samples by part and class")
    fitted_on: list[Part] = Field(description="The parts that the screen and the reported models learned from")
    shrinkage: float | None = Field(description="What `lda` was fitted with")
    n_features: int = Field(description="Features that passed the presence filter")
    n_panels: int
    n_stored: int
    candidates: list[Candidate]
    best: list[ReportedPanel]
    estimate: Estimate
    baselines: Baselines
    subgroups: list[Subgroup] = Field(default_factory=list)
    stability: Stability
    by_size: list[SizeSummary] | None
    size_curve: list[SizePoint] | None = Field(None, description="By cross-validation of the development samples")
    hazards: Hazards | None = optional()
    named_features: list[str] = Field(
        default_factory=list, description="The estimate holds only if these were not chosen on the same samples"
    )
    test_looks: int = Field(description="The project's experiments that have scored any of these test samples")
