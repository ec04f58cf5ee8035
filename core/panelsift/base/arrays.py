"""Named arrays: the form in which datasets, plans, shard outputs and tables are stored and passed on."""

import json
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]


def write_arrays(arrays: Arrays, stream: IO[bytes]) -> None:
    np.savez(stream, allow_pickle=False, **arrays)


def read_arrays(stream: IO[bytes]) -> Arrays:
    with np.load(stream, allow_pickle=False) as archive:
        return dict(archive)


def json_array(value: object) -> NDArray[np.uint8]:
    """Text and other small JSON values, in a form that can travel among arrays."""
    return np.frombuffer(json.dumps(value, allow_nan=False).encode(), dtype=np.uint8)


def json_value(array: NDArray[np.uint8]) -> Any:
    return json.loads(array.tobytes())
