"""Checks of a study's design. They refuse what would make any result wrong, and warn of what needs judgement."""

from panelsift.audit.checks import Audit, admit, audit_dataset

__all__ = ["Audit", "admit", "audit_dataset"]
