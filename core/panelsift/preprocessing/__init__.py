"""Steps that are fitted on training samples, then applied unchanged to any sample."""

from panelsift.preprocessing.fitted import FittedPreprocessing, fit_preprocessing
from panelsift.preprocessing.spec import Preprocessing, resolve_preprocessing

__all__ = ["FittedPreprocessing", "Preprocessing", "fit_preprocessing", "resolve_preprocessing"]
