"""A map of the samples, on which batches, outliers and replicates can be seen."""

import numpy as np
from pydantic import Field

from panelsift.audit.profiles import Profiles
from panelsift.base.groups import evenly_spaced
from panelsift.base.schema import Schema
from panelsift.study.study import Study

_MOST_SAMPLES = 2000


class Projection(Schema):
    """The first two principal components of the standardised log values."""

    samples: list[str] = Field(description=f"At most {_MOST_SAMPLES}, at even steps in the order of their ids")
    x: list[float]
    y: list[float]
    explained: tuple[float, float] = Field(description="Each component's share of the variance")


def project(study: Study, profiles: Profiles) -> Projection | None:
    from scipy.linalg import eigh

    shown = evenly_spaced(len(study.rows), _MOST_SAMPLES)
    z = profiles.standardized[shown].astype(np.float64)
    z -= z.mean(axis=0)
    if len(z) < 3 or z.shape[1] < 2 or not z.any():
        return None
    is_wide = len(z) < z.shape[1]
    gram = z @ z.T if is_wide else z.T @ z
    squares, vectors = eigh(gram, subset_by_index=[len(gram) - 2, len(gram) - 1])
    squares = np.maximum(squares, 0)
    scores = vectors * np.sqrt(squares) if is_wide else z @ vectors
    # A component's sign is arbitrary, and would otherwise differ between machines.
    scores *= np.sign(scores[np.abs(scores).argmax(axis=0), [0, 1]])
    y, x = scores.round(4).T.tolist()
    second, first = squares / np.trace(gram)
    return Projection(
        samples=[study.dataset.samples[row] for row in study.rows[shown]], x=x, y=y, explained=(first, second)
    )
