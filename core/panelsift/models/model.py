"""A locked model: frozen preprocessing, classifiers and threshold, as versioned JSON."""

import hashlib
import json
from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import Field

from panelsift.base.schema import Floats, Ints, Schema, StoredFloats
from panelsift.learners import INCONCLUSIVE, AnyFitted
from panelsift.preprocessing import FittedPreprocessing
from panelsift.preprocessing.ranks import RankScale
from panelsift.preprocessing.transforms import Normalization, Transform


class Stage(Schema):
    """One classifier. Its class i stands for the model's classes `between[i]`."""

    features: list[str]
    between: list[list[str]]
    classifier: AnyFitted


class FrozenPreprocessing(Schema):
    """Lists other than `reference` have one entry for each of the model's `features`."""

    transform: Transform
    normalize: Normalization
    logged: bool
    reference: StoredFloats
    n_clinical: int = Field(description="How many of the last `input_features` are clinical variables")
    fill: StoredFloats
    mean: StoredFloats
    scale: StoredFloats
    ranks: RankScale | None
    # The training range, after transform and normalisation.
    low: StoredFloats
    high: StoredFloats


class TestVector(Schema):
    """A made-up sample and the answer that any implementation must give for it."""

    __test__ = False

    values: list[float | None] = Field(description="In the order of `input_features`")
    probabilities: list[float]
    call: str | None


class Model(Schema):
    format: Literal["panelsift-model"] = "panelsift-model"
    format_version: Literal[1] = 1
    classes: list[str] = Field(description="With two classes, a higher score means the second")
    positive: str | None = Field(description="The second of two classes, if `label.positive` named it")
    features: list[str]
    input_features: list[str] = Field(description="What a sample must supply: every feature, if it is normalised")
    preprocessing: FrozenPreprocessing
    stages: list[Stage] = Field(min_length=1)
    threshold: float | None = Field(description="Where set, a score at or above it is called positive")
    development_samples: list[str] = Field(description="Hashes of the samples that the model was chosen or fitted on")
    subject_column: str | None = Field(description="The column that said who each of those samples was from")
    test_vectors: list[TestVector] = Field(default_factory=list)

    @cached_property
    def sha256(self) -> str:
        canonical = json.dumps(self.model_dump(mode="json"), sort_keys=True, separators=(",", ":"))
        return hashlib.sha256(canonical.encode()).hexdigest()

    @cached_property
    def steps(self) -> FittedPreprocessing:
        frozen = self.preprocessing
        return FittedPreprocessing(
            **{name: value for name, value in frozen if name not in ("low", "high")},
            kept=_positions(self.features, self.input_features),
        )

    def classify(self, values: Floats) -> tuple[Floats, Ints]:
        """Each class's probability and the call, for rows of raw values in the order of `input_features`."""
        x = self.steps.apply(values)
        probabilities, calls = self._descend(self.stages[0], x)
        if self.threshold is not None:
            calls = (probabilities[:, 1] >= self.threshold).astype(np.int64)
        return probabilities, calls

    def _descend(self, stage: Stage, x: Floats) -> tuple[Floats, Ints]:
        inputs = x[:, _positions(stage.features, self.features)]
        shares, choices = stage.classifier.probabilities(inputs), stage.classifier.predict(inputs)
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
        return probabilities, calls


def _positions(names: Sequence[str], among: Sequence[str]) -> Ints:
    position = {name: index for index, name in enumerate(among)}
    return np.array([position[name] for name in names], dtype=np.int64)
