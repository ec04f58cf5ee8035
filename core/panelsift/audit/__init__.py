"""Checks of a study's design. They warn and never refuse: what they find needs the user's judgement."""

from panelsift.audit.checks import Audit, audit_dataset, audit_study, cohort_shift

__all__ = ["Audit", "audit_dataset", "audit_study", "cohort_shift"]
