"""Piecewise linear maps, one for each feature."""

import numpy as np

from panelsift.base.schema import Floats
from panelsift.kernels.jit import kernel


@kernel
def interpolate_rows(values: Floats, knots: Floats, levels: Floats) -> Floats:
    """Map each row of `values` through its own ascending `knots`, with a slope of one beyond both ends."""
    mapped = np.empty_like(values)
    n_knots = knots.shape[1]
    for row in range(len(values)):
        inputs, outputs = knots[row], levels[row]
        for column in range(values.shape[1]):
            value = values[row, column]
            passed = 0
            for knot in range(n_knots):
                passed += inputs[knot] <= value
            below = max(passed - 1, 0)
            slope = 1.0
            if 0 < passed < n_knots:
                slope = (outputs[passed] - outputs[below]) / (inputs[passed] - inputs[below])
            mapped[row, column] = outputs[below] + slope * (value - inputs[below])
    return mapped
