"""What a study predicts, and how a prediction of it is measured. A new outcome is one module, listed here."""

from typing import Annotated

from pydantic import Field

from panelsift.base.schema import optional
from panelsift.outcomes.base import INCONCLUSIVE, Level, Outcome, OutcomeSpec, Predicted, Scored
from panelsift.outcomes.calls import CallFigures
from panelsift.outcomes.classes import Classes, Label
from panelsift.outcomes.continuous import Continuous, ContinuousSpec, NumberFigures
from panelsift.outcomes.survival import Survival, SurvivalFigures, SurvivalSpec
from panelsift.stats.calibration import Calibration, DecisionCurve

OUTCOMES: dict[str, type[Outcome]] = {kind.type: kind for kind in (Classes, Survival, Continuous)}
AnyOutcomeSpec = Annotated[SurvivalSpec | ContinuousSpec, Field(discriminator="type")]


class Figures(NumberFigures, SurvivalFigures, CallFigures):
    """Each outcome fills in its own. Its primary metric is `auc`, `c_index` or `r2`."""

    calibration: Calibration | None = optional()
    decision_curve: DecisionCurve | None = optional()

    @property
    def primary(self) -> float | None:
        return next((value for value in (self.auc, self.c_index, self.r2) if value is not None), None)


__all__ = [
    "INCONCLUSIVE",
    "OUTCOMES",
    "AnyOutcomeSpec",
    "Classes",
    "Figures",
    "Label",
    "Level",
    "Outcome",
    "OutcomeSpec",
    "Predicted",
    "Scored",
]
