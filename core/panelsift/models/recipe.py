"""A recipe is everything between training samples and a model: choosing features, fitting, and fixing a threshold."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from panelsift.base.schema import Floats, Ints
from panelsift.base.work import Work
from panelsift.learners import Fitted
from panelsift.models.model import Predictor, Stage
from panelsift.models.threshold import Expected
from panelsift.outcomes import Outcome, Predicted
from panelsift.preprocessing.training import Memo, Scaled, TrainingSet
from panelsift.study.study import Study


@dataclass(eq=False)
class Fold(Memo):
    """One split as a recipe sees it."""

    training: TrainingSet
    held_out: Ints
    # Of every sample, perhaps permuted. A recipe reads only those of the training samples.
    outcomes: Outcome

    @property
    def study(self) -> Study:
        return self.training.preprocessor.study

    @cached_property
    def outcome(self) -> Outcome:
        return self.outcomes.take(self.training.rows)

    @property
    def classes(self) -> list[str]:
        return self.outcomes.levels if self.outcomes.type == "classes" else []

    def inner(self, training: Ints, held_out: Ints) -> Self:
        """A split of the training samples."""
        return type(self)(TrainingSet(self.training.preprocessor, training, self.training), held_out, self.outcomes)


@dataclass(frozen=True, eq=False)
class Fit:
    """A recipe's model: the columns that it reads with their preprocessing, and what it makes of them."""

    training: TrainingSet
    scaled: Scaled
    predictor: Predictor
    expected: Expected | None = None

    @classmethod
    def of(cls, fold: Fold, scaled: Scaled, fitted: Fitted) -> Self:
        """Of one learner that reads all these columns."""
        features = list(map(fold.study.names.__getitem__, scaled.columns.tolist()))
        between = [[name] for name in fold.classes]
        stage = Stage.model_construct(features=features, between=between, classifier=fitted)  # type: ignore[arg-type]
        return cls(
            fold.training, scaled, Predictor(classes=fold.classes, features=features, stages=[stage], threshold=None)
        )

    def predict(self, rows: Ints) -> Predicted:
        return self.predictor.predict(self.scaled.apply(rows))

    def changed(self, expected: Expected | None = None, **fields: object) -> Self:
        return replace(self, predictor=self.predictor.model_copy(update=fields), expected=expected)


class Record(NamedTuple):
    """What a recipe's variants said of one fold's held-out samples. Each field has a row a variant."""

    values: Floats
    calls: Ints
    # The study's columns that it chose, padded with -1.
    chosen: Ints
    # Where a fold's work is cut into parts, the part whose row here sorts last wins.
    merit: Floats

    @classmethod
    def of(cls, fits: list[Fit], fold: Fold, width: int = 0) -> Self:
        """Keeps the first `width` columns of each fit."""
        values, calls = zip(*(fit.predict(fold.held_out) for fit in fits), strict=True)
        chosen = np.full((len(fits), width), -1)
        for row, fit in zip(chosen, fits, strict=True):
            panel = fit.scaled.columns[~np.isin(fit.scaled.columns, fold.study.covariates)] if width else row
            row[: len(panel)] = panel
        return cls(np.array(values), np.array(calls, dtype=np.int8), chosen, np.empty((len(fits), 0)))


class Part(NamedTuple):
    number: int = 0
    of: int = 1

    def bounds(self, count: int) -> tuple[int, int]:
        """Many parts get smaller towards the end, so that no slot is left alone with a large last one."""
        power = 2 if self.of >= 8 else 1
        start, stop = (count - count * (self.of - n) ** power // self.of**power for n in (self.number, self.number + 1))
        return start, stop


class Recipe(ABC):
    """Only `fit` and `work` are needed. A faster `held_out` must say what the fits would."""

    # How many chosen columns a record keeps.
    @property
    def width(self) -> int:
        return 0

    @abstractmethod
    def fit(self, fold: Fold) -> list[Fit]:
        """A model for each variant, such as each number of features."""

    @abstractmethod
    def work(self, fold: Fold) -> Work:
        """That of `held_out` on such a fold, found without doing it."""

    def divisible_work(self, fold: Fold) -> Work | None:
        """The share of `work` that can be cut into parts, if any."""
        return None

    def held_out(self, fold: Fold, part: Part) -> Record:
        return Record.of(self.fit(fold), fold, self.width)
