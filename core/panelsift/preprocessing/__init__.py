"""Steps that are fitted on training samples, then applied unchanged to any sample."""

from panelsift.preprocessing.spec import Preprocessing, resolve_preprocessing

__all__ = ["Preprocessing", "resolve_preprocessing"]
