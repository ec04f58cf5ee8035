"""What a computation costs: counts of work, and the rates at which one machine does them."""

from collections.abc import Callable
from dataclasses import dataclass
from time import thread_time
from typing import Self

import numpy as np

from panelsift.base.schema import Schema


@dataclass(frozen=True)
class Work:
    # Calls from Python into NumPy or a kernel, whatever their size.
    calls: float = 0
    # Numbers that pass through an element-wise operation or a scalar loop.
    values: float = 0
    # Multiply-adds in a matrix product or a vectorised kernel.
    products: float = 0

    def __add__(self, other: "Work") -> "Work":
        return Work(self.calls + other.calls, self.values + other.values, self.products + other.products)

    def __mul__(self, times: float) -> "Work":
        return Work(self.calls * times, self.values * times, self.products * times)


class Rates(Schema):
    """Seconds for one unit of each kind of work, on one core. The defaults are those of a recent server."""

    call: float = 1e-6
    value: float = 1e-9
    product: float = 4e-11

    def seconds(self, work: Work) -> float:
        return work.calls * self.call + work.values * self.value + work.products * self.product

    @classmethod
    def measure(cls) -> Self:
        """Times this machine, in about 20 ms. BLAS must be held to one thread, as it is in a worker."""
        small, large, square = np.ones(8), np.linspace(1, 2, 100_000), np.ones((256, 256))
        return cls(
            call=_least_seconds(lambda: [small.sum() for _ in range(200)]) / 200,
            value=_least_seconds(lambda: np.where(large > 1.5, np.sqrt(large), large)) / len(large),
            product=_least_seconds(lambda: square @ square) / 256**3,
        )


def _least_seconds(action: Callable[[], object]) -> float:
    """By the thread's own clock, which other busy processes do not move."""
    times = []
    for _ in range(15):
        began = thread_time()
        action()
        times.append(thread_time() - began)
    return min(times)
