"""The science of panelsift, usable as a plain library: `read` a file, then `run` a spec on it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from panelsift.base.errors import InputError
    from panelsift.data.dataset import Dataset
    from panelsift.library import run
    from panelsift.models.model import Model
    from panelsift.readers import read

__all__ = ["Dataset", "InputError", "Model", "read", "run"]

_HOMES = {
    "Dataset": "data.dataset",
    "InputError": "base.errors",
    "Model": "models.model",
    "read": "readers",
    "run": "library",
}


def __getattr__(name: str) -> Any:
    """Loaded on first use, so that importing one small module does not import them all."""
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(import_module(f"panelsift.{_HOMES[name]}"), name)
