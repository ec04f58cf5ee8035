"""What a feature is called where a person reads of it."""

import re
from collections import Counter
from collections.abc import Iterable

from panelsift.base.wording import label
from panelsift.data.dataset import Dataset

_LONGEST_NAME = 26
_LONGEST_GROUP = 12
_GROUP = re.compile(r"[\w.|:-]+(; ?[\w.|:-]+)+")


def short_names(dataset: Dataset, features: Iterable[str]) -> dict[str, str]:
    """A distinct short name for each feature: its gene if known, and of a long protein group the first member."""
    genes = dataset.feature_info.get("gene")
    names, taken = {}, Counter[str]()
    for feature in dict.fromkeys(features):
        gene = genes[dataset.feature_index[feature]] if genes and feature in dataset.feature_index else None
        name = gene or feature
        if len(name) > _LONGEST_GROUP and _GROUP.fullmatch(name):
            first, *others = name.split(";")
            name = f"{first} +{len(others)}"
        name = label(name, _LONGEST_NAME)
        taken[name] += 1
        names[feature] = name if taken[name] == 1 else f"{name} ({taken[name]})"
    return names
