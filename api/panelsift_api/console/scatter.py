"""The picture of a dataset's samples: where each is drawn, and its colour by each annotation."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from panelsift_api.console.fields import Json
from panelsift_api.console.wording import number

WIDTH, HEIGHT = 640, 420
_MARGIN = 16
# The stylesheet has a class for each: `hue0` to `hue7` for categories, and `shade0` to `shade4` for numbers.
_HUES, _SHADES = 8, 5


@dataclass(frozen=True)
class Colouring:
    # The class and the title of each colour.
    legend: list[tuple[str, str]]
    # For each sample, its position in the legend.
    positions: list[int]


def positions(projection: Json) -> list[tuple[float, float]]:
    def stretched(values: list[float], length: int) -> list[float]:
        least, span = min(values), max(values) - min(values)
        shares = [(value - least) / span for value in values] if span else [0.5] * len(values)
        return [round(_MARGIN + share * (length - 2 * _MARGIN), 1) for share in shares]

    upwards = [-value for value in projection["y"]]
    return list(zip(stretched(projection["x"], WIDTH), stretched(upwards, HEIGHT), strict=True))


def colouring(cells: list[str | None], is_number: bool) -> Colouring:
    present = [cell for cell in cells if cell is not None]
    if is_number and present:
        edges = np.unique(np.quantile(np.array(present, dtype=float), np.linspace(0, 1, _SHADES + 1)))
        bands = list(pairwise(edges)) or [(edges[0], edges[0])]
        legend = [(f"shade{band}", f"{number(low)} to {number(high)}") for band, (low, high) in enumerate(bands)]
        place = {cell: int(np.searchsorted(edges[1:-1], float(cell))) for cell in present}
    else:
        commonest = sorted(Counter(present).most_common(_HUES))
        legend = [(f"hue{hue}", f"{level} ({count:,})") for hue, (level, count) in enumerate(commonest)]
        place = {level: hue for hue, (level, _) in enumerate(commonest)}
    found = [len(legend) if cell is None else place.get(cell, len(legend)) for cell in cells]
    if n_left := found.count(len(legend)):
        legend.append(("plain", f"{'Empty' if len(place) == len(set(present)) else 'Other'} ({n_left:,})"))
    return Colouring(legend, found)
