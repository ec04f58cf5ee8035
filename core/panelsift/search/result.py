"""What a panel search reports."""

from typing import Literal

from pydantic import Field

from panelsift.base.schema import Schema
from panelsift.experiments.kind import Result
from panelsift.outcomes.calibration import Calibration
from panelsift.outcomes.metrics import Interval, Metrics, PredictiveValues, Roc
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
    cv_auc: float
    validation_auc: float | None
    threshold: float | None
    metrics: PartMetrics


class Estimate(Schema):
    """Measured on samples that took no part in any choice."""

    auc: float
    ci: Interval
    method: Literal["test_set", "nested_cv"]
    n: int
    accuracy: float
    sensitivity: float | None
    specificity: float | None
    predictive_values: PredictiveValues | None
    roc: Roc | None = Field(description="In nested cross-validation, the mean of the folds' curves")
    auc_by_fold: list[float]
    calibration: Calibration


class Baseline(Schema):
    auc: float
    features: list[str] | None = Field(description="Its panel, where there is just one")
    roc: Roc | None


class RandomPanels(Schema):
    auc: float = Field(description="The mean over the panels")
    aucs: list[float]
    rocs: list[Roc] = Field(description="The curves of the first five")


class Baselines(Schema):
    """Simpler recipes, measured on the same unseen samples as the estimate."""

    random_panels: RandomPanels
    top_ranked: Baseline
    lasso: Baseline
    all_features: Baseline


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
    classes: list[str] = Field(description="With two classes, the second is the positive one")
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
    stability: Stability
    by_size: list[SizeSummary] | None
    test_looks: int = Field(description="The project's experiments that have scored any of these test samples")
