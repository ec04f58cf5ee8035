"""Products with a table that is too large for the cache, which BLAS would read twice."""

import numpy as np

from panelsift.base.schema import Floats
from panelsift.kernels.jit import kernel


@kernel
def there_and_back(x: Floats, directions: Floats) -> tuple[Floats, Floats]:
    """`scores = directions @ x.T` and `scores @ x`, in one pass over x."""
    n, width = x.shape
    scores, back = np.zeros((len(directions), n + 3), dtype=x.dtype), np.zeros_like(directions)
    zero, nothing = scores[0, 0], np.zeros(width, dtype=x.dtype)
    for i in range(0, n, 4):
        a, b = x[i], x[i + 1] if i + 1 < n else nothing
        c, d = x[i + 2] if i + 2 < n else nothing, x[i + 3] if i + 3 < n else nothing
        for k in range(len(directions)):
            direction, total = directions[k], back[k]
            sa = sb = sc = sd = zero
            for j in range(width):
                sa += a[j] * direction[j]
                sb += b[j] * direction[j]
                sc += c[j] * direction[j]
                sd += d[j] * direction[j]
            scores[k, i], scores[k, i + 1], scores[k, i + 2], scores[k, i + 3] = sa, sb, sc, sd
            for j in range(width):
                total[j] += sa * a[j] + sb * b[j] + sc * c[j] + sd * d[j]
    return scores[:, :n], back
