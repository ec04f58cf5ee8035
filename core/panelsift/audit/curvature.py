"""A covariate enters a model as a straight line. Where its effect bends, a protein can be credited with the bend."""

import numpy as np
from scipy.special import ndtr

from panelsift.base.groups import subject_cells
from panelsift.base.schema import Finding, Floats
from panelsift.learners.regression import regress
from panelsift.outcomes import Classes, Outcome
from panelsift.outcomes.survival import Survival
from panelsift.stats.time_to_event import CoxFit
from panelsift.study.study import Study

_SIGNIFICANT = 0.001
# In a large study a bend can be certain, and still too slight to matter.
_LEAST_CORRELATION = 0.1


def curvature_warnings(study: Study) -> list[Finding]:
    """By a score test of each clinical covariate's square, on one sample of each subject."""
    is_clinical = study.covariates >= len(study.features)
    if not is_clinical.any():
        return []
    first = subject_cells(study.outcome.distinct(), study.subjects)[0]
    values = study.covariate_values()[np.ix_(first, is_clinical)]
    values = (values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-12)
    residuals, known = _residuals(values, study.outcome.take(first)), np.column_stack([np.ones(len(first)), values])
    squares = values**2 - known @ np.linalg.lstsq(known, values**2)[0]
    found = []
    for column, square in zip(study.covariates[is_clinical], squares.T, strict=True):
        terms = residuals * square[:, None]
        z = np.abs(terms.sum(axis=0)) / np.sqrt((terms**2).sum(axis=0) + 1e-9)
        is_slight = z.max() < _LEAST_CORRELATION * np.sqrt(len(first))
        if square.std() > 1e-6 and 2 * ndtr(-z.max()) * len(z) < _SIGNIFICANT and not is_slight:
            message = (
                f"The effect of {study.names[column]!r} is no straight line, so markers may be credited with its bend. "
                "Add a column with its square, or with groups of it, to the covariates."
            )
            found.append(Finding(code="covariate_not_linear", message=message))
    return found


def _residuals(values: Floats, outcome: Outcome) -> Floats:
    if isinstance(outcome, Survival):
        return CoxFit(values, outcome.time, outcome.event, penalty=0.1).martingale_residuals[:, None]
    predicted = regress(values, outcome).predict(values).values
    if isinstance(outcome, Classes):
        predicted = predicted[:, list(outcome.scored_classes)]
    return outcome.target() - (predicted - predicted.mean(axis=0))
