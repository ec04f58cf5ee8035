"""The figures that cross-validation and the cascade report."""

from typing import Literal

from pydantic import Field

from panelsift.base.schema import Schema, optional
from panelsift.evaluation.figures import HeldOutGroup, Lead
from panelsift.learners import AnyClassifier
from panelsift.stats.intervals import Interval


class Spread(Schema):
    mean: float
    sd: float | None = Field(description="Over repeats, which overlap: it is not a standard error")


class Accuracy(Spread):
    ci: Interval = Field(description="95 percent; allows for the overlap of splits, and counts each subject once")


class ClassRates(Schema):
    sensitivity: float | None
    specificity: float | None
    precision: float | None


class RuledOut(Schema):
    """Inconclusive calls in which one class lost to every other."""

    calls: int
    wrongly: int = Field(description="Those in which it was the sample's true class")


class Performance(Schema):
    """On held-out samples. An inconclusive call counts as an error."""

    classes: list[str]
    accuracy: Accuracy
    accuracy_by_repeat: list[float]
    balanced_accuracy: Spread
    auc: Accuracy | None = Field(description="For two classes; a higher score means the second")
    inconclusive: float = Field(description="Share of all calls")
    ruled_out: RuledOut
    per_class: dict[str, ClassRates]
    confusion: dict[str, dict[str, int]] = Field(description="True class, then called class, summed over repeats")


class Cell(Performance):
    classifier: AnyClassifier
    n_features: int
    added_value: Lead | None = optional("In AUC, over the covariates alone")


class FeatureShare(Schema):
    feature: str
    selected_share: float = Field(description="Share of training sets that chose it, at the largest feature count")
    by_count: dict[str, float] = Field(description="The same at each feature count")
    mean_rank: float = Field(description="From 1, over the training sets that chose it")


class Concordance(Schema):
    """Every classifier fitted on all samples and applied to those same samples: no estimate of accuracy."""

    all_correct: float
    all_agree: float


class AccuracyEstimate(Schema):
    """What to expect of the best cell on new subjects. Over several pairs of classes, the mean of their estimates."""

    accuracy: float
    ci: Interval
    method: Literal["cross_validation", "nested_cv"] = Field(description="Nested wherever there are several cells")
    cell: int | None = Field(description="The position in `cells` of the best; null for a cascade or several pairs")
    chance: float = Field(description="The accuracy of always calling the largest class")
    by_group: list[HeldOutGroup] | None = optional("Of that cell, with `resampling.by`")


class Comparison(Schema):
    """One pair of classes."""

    classes: list[str]
    features: list[FeatureShare]
    concordance: dict[str, Concordance]
    estimate: AccuracyEstimate


class SplitRow(Schema):
    """One held-out set. Every other sample of the study was trained on."""

    repeat: int = Field(description="From 0, as in `accuracy_by_repeat`")
    fold: int
    test: list[str]
