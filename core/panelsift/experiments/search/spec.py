"""What a user asks of a panel search."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from panelsift.base.schema import Schema
from panelsift.data.dataset import Dataset
from panelsift.experiments.comparison import ComparisonSpec, Prespecified, Prevalence, Subgroups
from panelsift.learners import AnyClassifier
from panelsift.learners.base import LARGEST_PANEL
from panelsift.models.threshold import Threshold
from panelsift.outcomes import Level
from panelsift.preprocessing.chain import Scale
from panelsift.selection.query import RankBy
from panelsift.study.resampling.schemes import SchemeFields

MAX_CANDIDATES = 2000

PanelSize = Annotated[int, Field(ge=1, le=LARGEST_PANEL)]


class Fractions(Schema):
    train: float = Field(gt=0, le=1)
    validation: float = Field(0, ge=0, lt=1)
    test: float = Field(0, ge=0, lt=1)

    @model_validator(mode="after")
    def _at_most_everything(self) -> Self:
        if (total := self.train + self.validation + self.test) > 1 + 1e-6:
            raise ValueError(f"The fractions add up to {total:g}; make them add up to 1 at most")
        return self


class Split(Schema):
    """Either a `column` with its values for each part, or `fractions`."""

    column: str | None = None
    train: list[Level] = Field(default_factory=list)
    validation: list[Level] = Field(default_factory=list)
    test: list[Level] = Field(default_factory=list)
    fractions: Fractions | None = None

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        by_column = self.column is not None or self.train or self.validation or self.test
        if self.fractions and by_column:
            raise ValueError("Give either `fractions`, or `column` with `train`, not both")
        if not self.fractions and not (self.column is not None and self.train):
            raise ValueError("Give `column` with the values that make up `train`, or give `fractions`")
        named = [level for part in (self.train, self.validation, self.test) for level in dict.fromkeys(part)]
        if repeated := [level for level in named if named.count(level) > 1]:
            raise ValueError(
                f"Cohort {repeated[0]!r} is in more than one of train, validation and test; keep it in one"
            )
        return self


class Candidates(Schema):
    count: int = Field(32, ge=1, le=MAX_CANDIDATES, description="The most to keep, required features included")
    max_p: float | None = Field(None, gt=0, le=1, description="Keep only features whose p-value is below this")
    features: list[str] | None = Field(
        None, min_length=1, max_length=MAX_CANDIDATES, description="Search exactly these, with no screen"
    )
    among: list[str] | None = Field(
        None, min_length=1, max_length=100_000, description="Screen only these: ids, gene symbols or accessions"
    )

    @model_validator(mode="after")
    def _screen_or_list(self) -> Self:
        if self.features and (self.max_p or self.among):
            raise ValueError("`max_p` and `among` belong to the screen, so they cannot be given with `features`")
        return self


class Nested(SchemeFields):
    folds: int = Field(5, ge=2, le=20)
    repeats: int | None = Field(None, ge=1, le=100, description="Default: from 1 to 20, the more the smaller the study")


class PanelSearchSpec(ComparisonSpec):
    """Tries every panel of the candidates, and estimates how the winner will do on unseen samples."""

    kind: Literal["panel_search"] = "panel_search"
    split: Split | None = None
    candidates: Candidates = Candidates()
    required_features: list[str] = Field(
        default_factory=list, max_length=10, description="In every panel. Numeric annotations such as age may be named"
    )
    panel_size: PanelSize | Annotated[list[PanelSize], Field(min_length=1, max_length=10)] = 5
    folds: int = Field(5, ge=2, le=20)
    classifier: AnyClassifier | None = Field(
        None, description="Naming one leaves the default recipe. Default then: `lda`"
    )
    scale: Scale | None = Field(
        None,
        description="Default: `soft_clip` for `taught`, `rank` for `separation` with `auto`, else `standard`",
    )
    rank_by: RankBy | None = Field(
        None,
        description="Default: `taught`. With a `classifier` or another `scale`, it is `separation` for "
        "two-class `lda`, else `pooled_auc`",
    )
    report_top: int = Field(3, ge=1, le=10)
    nested: Nested = Nested()
    threshold: Threshold = Threshold()
    prevalence: Prevalence = None
    subgroups: Subgroups = Field(default_factory=list)
    prespecified: Prespecified = False

    @property
    def named(self) -> list[str]:
        return list(dict.fromkeys([*self.required_features, *(self.candidates.features or [])]))

    def spelled_as_in(self, dataset: Dataset) -> Self:
        def ids(names: list[str], field: str) -> list[str]:
            return list(dict.fromkeys(dataset.resolve(name, field=field) for name in names))

        features = self.candidates.features and ids(self.candidates.features, "candidates.features")
        resolved = {
            "required_features": ids(self.required_features, "required_features"),
            "candidates": self.candidates.model_copy(update={"features": features}),
        }
        return super().spelled_as_in(dataset).model_copy(update=resolved)

    @property
    def sizes(self) -> list[int]:
        return [self.panel_size] if isinstance(self.panel_size, int) else sorted(set(self.panel_size))

    @property
    def split_column(self) -> str | None:
        return self.split.column if self.split else None
