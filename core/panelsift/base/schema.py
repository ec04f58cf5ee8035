"""The base of every spec and result. The API uses these same models as its schema."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, PlainValidator, WithJsonSchema

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

# Arrays that a model stores as nested JSON lists.
_AS_LISTS = PlainSerializer(lambda array: array.tolist())
_NESTED = WithJsonSchema({"type": "array", "items": {}})
StoredFloats = Annotated[Floats, PlainValidator(lambda value: np.asarray(value, np.float64)), _AS_LISTS, _NESTED]
StoredInts = Annotated[Ints, PlainValidator(lambda value: np.asarray(value, np.int64)), _AS_LISTS, _NESTED]


class Schema(BaseModel):
    """Refuses unknown fields, NaN and infinity: an undefined number is None."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)


class Finding(Schema):
    """Something that needs the user's judgement."""

    code: str
    message: str


def defined(value: Any) -> float | None:
    """The number, or None where it is NaN or infinite."""
    return float(value) if np.isfinite(value) else None


def optional(description: str | None = None) -> Any:
    """A field that is left out of the JSON where it does not apply, so that stored documents keep their form."""
    return Field(None, description=description, exclude_if=lambda value: value is None)
