"""A locked model: frozen preprocessing, learners and threshold, as versioned JSON."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from panelsift.base.errors import InputError, quoted
from panelsift.base.schema import Floats, Ints, Schema, StoredFloats, optional
from panelsift.learners import AnyFitted
from panelsift.learners.base import log_odds_of
from panelsift.models.assay import Assay
from panelsift.models.threshold import Expected
from panelsift.outcomes import INCONCLUSIVE, Predicted
from panelsift.preprocessing.chain import AnyStep, Chain, Measurement
from panelsift.preprocessing.impute import Impute
from panelsift.preprocessing.ranks import RankScale
from panelsift.preprocessing.standardize import Standardize
from panelsift.study.design import level_columns
from panelsift.study.study import Variable


class Stage(Schema):
    """One learner. Its class i stands for the model's classes `between[i]`."""

    features: list[str]
    between: list[list[str]]
    classifier: AnyFitted


class Predictor(Schema):
    """Turns preprocessed values into predictions. What is evaluated and what is locked both predict through this."""

    classes: list[str] = Field(description="With two, a higher score means the second. Empty for other outcomes")
    features: list[str]
    stages: list[Stage] = Field(min_length=1)
    recalibration: AnyFitted | None = optional("Turns the stages' log odds, or their score, into the prediction")
    threshold: float | None = Field(description="Where set, a score at or above it is called positive")

    def predict(self, x: Floats) -> Predicted:
        """`x` has a column for each of `features`."""
        if self.recalibration is None:
            values, calls = self._descend(self.stages[0], x)
        else:
            values, calls = self.recalibration.predict(self.linear_scores(x))
        return Predicted(values, calls if self.threshold is None else (values[:, 1] >= self.threshold).astype(np.int64))

    def linear_scores(self, x: Floats) -> Floats:
        """The input of `recalibration`."""
        if self._is_plain(first := self.stages[0]):
            return first.classifier.linear_scores(self._inputs(first, x))
        return log_odds_of(self._descend(first, x).values)

    def _is_plain(self, stage: Stage) -> bool:
        return stage.between == [[name] for name in self.classes]

    def _inputs(self, stage: Stage, x: Floats) -> Floats:
        return x if stage.features == self.features else x[:, _positions(stage.features, self.features)]

    def _descend(self, stage: Stage, x: Floats) -> Predicted:
        shares, choices = predicted = stage.classifier.predict(self._inputs(stage, x))
        if self._is_plain(stage):
            return predicted
        probabilities = np.zeros((len(x), len(self.classes)))
        calls = np.full(len(x), INCONCLUSIVE)
        for branch, group in enumerate(stage.between):
            if len(group) == 1:
                code = self.classes.index(group[0])
                probabilities[:, code] = shares[:, branch]
                calls[choices == branch] = code
                continue
            below = next(other for other in self.stages if sorted(sum(other.between, [])) == sorted(group))  # noqa: RUF017
            inner_probabilities, inner_calls = self._descend(below, x)
            probabilities += shares[:, [branch]] * inner_probabilities
            calls = np.where(choices == branch, inner_calls, calls)
        return Predicted(probabilities, calls)


class FrozenPreprocessing(Measurement):
    """Lists other than `reference` have one entry for each of the model's `features`."""

    n_clinical: int = Field(description="How many of the last `input_features` are clinical variables")
    fill: StoredFloats
    mean: StoredFloats
    scale: StoredFloats
    ranks: RankScale | None
    steps: list[AnyStep] | None = optional("Further steps, in their order")
    # The training range, after transform and normalisation.
    low: StoredFloats
    high: StoredFloats

    @classmethod
    def of(cls, measurement: Measurement, chain: Chain, n_clinical: int, measured: Floats) -> Self:
        impute, standardize, *rest = chain.steps
        ranks = rest.pop(0) if rest and isinstance(rest[0], RankScale) else None
        complete = impute.apply(measured)
        further = {"ranks": ranks, "steps": rest or None, "low": complete.min(axis=0), "high": complete.max(axis=0)}
        own = {name: getattr(measurement, name) for name in Measurement.model_fields}
        return cls.model_validate(own | dict(impute) | dict(standardize) | further | {"n_clinical": n_clinical})

    @cached_property
    def chain(self) -> Chain:
        first = [Impute(fill=self.fill), Standardize(mean=self.mean, scale=self.scale), self.ranks]
        return Chain([*filter(None, first), *(self.steps or [])])


class TestVector(Schema):
    """A made-up sample and the answer that any implementation must give for it."""

    __test__ = False

    values: list[float | str | None] = Field(description="In the order of `input_features`")
    probabilities: list[float] = Field(description="For survival, the risk and the score; for a number, the score")
    call: str | None


class Model(Predictor):
    """Fields that came after format 1 are left out where they are null, so a stored document keeps its hash."""

    format: Literal["panelsift-model"] = "panelsift-model"
    format_version: Literal[1, 2]
    outcome: str | None = optional("`classes`, `survival` or `continuous`")
    positive: str | None = Field(description="The second of two classes, if `label.positive` named it")
    input_features: list[str] = Field(description="What a sample must supply: every feature, if it is normalised")
    covariates: list[str] | None = optional("Those of `features` that are no part of the panel")
    categories: dict[str, list[str]] | None = optional("The levels of each input that is text; see `features`")
    preprocessing: FrozenPreprocessing
    zeros_missing: bool | None = optional("Whether a marker's zero is read as not detected")
    summary: str | None = optional("How peptides were summarised to proteins in the training data")
    peptide_offsets: dict[str, dict[str, float]] | None = optional(
        "By input, each peptide's log2 intensity less its protein's. They put another file on the training level"
    )
    most_missing: int | None = optional("A sample that lacks more of the markers gets no call")
    expected: Expected | None = optional()
    assay: Assay | None = optional()
    parent_sha256: str | None = optional("The model that this one was updated from")
    development_samples: list[str] = Field(description="Hashes of the samples that the model was chosen or fitted on")
    subject_column: str | None = Field(description="The column that said who each of those samples was from")
    test_vectors: list[TestVector] = Field(default_factory=list)

    @cached_property
    def sha256(self) -> str:
        canonical = json.dumps(self.model_dump(mode="json"), sort_keys=True, separators=(",", ":"))
        return hashlib.sha256(canonical.encode()).hexdigest()

    @property
    def markers(self) -> list[str]:
        """The panel: the features without the covariates."""
        return [name for name in self.features if name not in (self.covariates or ())]

    @property
    def horizon(self) -> float | None:
        """The time that a survival model's risks refer to."""
        return getattr(self.recalibration or self.stages[0].classifier, "horizon", None)

    @cached_property
    def columns(self) -> list[Variable]:
        """The inputs as numbers. A category is a column of 1 and 0 for each of its levels."""
        levels = self.categories or {}
        return [Variable(name, level) for name in self.input_features for level in levels.get(name, [None])]

    @property
    def n_measured(self) -> int:
        """How many of the first inputs are not clinical."""
        return len(self.input_features) - self.preprocessing.n_clinical

    @cached_property
    def positions(self) -> Ints:
        """Where `features` are among `columns`."""
        return _positions(self.features, [column.name for column in self.columns])

    def encode(self, samples: Sequence[Sequence[float | str | None]]) -> Floats:
        """From each sample's `input_features` to its `columns`. A level that training did not have is refused."""
        inputs = np.array(samples, dtype=object).reshape(-1, len(self.input_features))
        if not self.categories:
            return inputs.astype(np.float64)
        columns = []
        for name, column in zip(self.input_features, inputs.T, strict=True):
            columns += self.levels_as_columns(name, column) if name in self.categories else [column.astype(np.float64)]
        return np.column_stack(columns)

    def levels_as_columns(self, name: str, values: NDArray[np.object_]) -> list[Floats]:
        levels = (self.categories or {})[name]
        # Letter case matters only where it tells two levels apart.
        known = {level.casefold(): level for level in levels} | {level: level for level in levels}
        if unknown := sorted(
            {text for text in values if text is not None and text not in known and text.casefold() not in known}
        ):
            message = f"{name!r} has {quoted(unknown)}, which the model has never seen. It knows {quoted(levels)}."
            raise InputError(message, code="unknown_level", field="samples")
        return [
            *level_columns(
                name, [text and (known.get(text) or known[text.casefold()]) for text in values], levels
            ).values()
        ]

    def changed(self, **fields: Any) -> Self:
        """A new model, with a hash of its own."""
        return self.model_validate({name: getattr(self, name) for name in type(self).model_fields} | fields)

    def renamed(self, names: Mapping[str, str]) -> Self:
        """With other names for some inputs."""
        new = {
            column.name: column._replace(source=names.get(column.source, column.source)).name for column in self.columns
        }
        return self.changed(
            input_features=[names.get(name, name) for name in self.input_features],
            features=[new[name] for name in self.features],
            covariates=self.covariates and [new[name] for name in self.covariates],
            categories=self.categories and {names.get(name, name): levels for name, levels in self.categories.items()},
            peptide_offsets=self.peptide_offsets
            and {names.get(name, name): own for name, own in self.peptide_offsets.items()},
            stages=[
                stage.model_copy(update={"features": [new[name] for name in stage.features]}) for stage in self.stages
            ],
            assay=self.assay
            and self.assay.model_copy(
                update={"markers": [one.model_copy(update={"feature": new[one.feature]}) for one in self.assay.markers]}
            ),
        )

    def measure(self, values: Floats) -> Floats:
        """From raw values of `columns` to transformed and normalised ones of `features`, NaN where missing."""
        if self.zeros_missing:
            values = np.where((values == 0) & (np.arange(values.shape[1]) < self.n_measured), np.nan, values)
        return self.preprocessing.apply(values, self.n_measured, self.positions)

    def classify(self, values: Floats) -> Predicted:
        """Each class's probability and the call, for rows of raw values of `columns`."""
        return self.predict(self.preprocessing.chain.apply(self.measure(values)))


def _positions(names: Sequence[str], among: Sequence[str]) -> Ints:
    position = {name: index for index, name in enumerate(among)}
    return np.array([position[name] for name in names], dtype=np.int64)
