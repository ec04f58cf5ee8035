"""One block of the report for each outcome."""

from panelsift.reports.outcomes.base import OutcomeReport
from panelsift.reports.outcomes.classes import ClassesReport
from panelsift.reports.outcomes.continuous import NumberReport
from panelsift.reports.outcomes.survival import SurvivalReport

__all__ = ["OUTCOME_REPORTS", "OutcomeReport"]

OUTCOME_REPORTS: dict[str, type[OutcomeReport]] = {
    "classes": ClassesReport,
    "continuous": NumberReport,
    "survival": SurvivalReport,
}
