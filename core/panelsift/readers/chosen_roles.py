"""The `annotations` and `features` options, for files whose own structure says what the features are."""

from dataclasses import replace

import numpy as np

from panelsift.base.errors import InputError, unknown_name
from panelsift.data.dataset import Column, Dataset
from panelsift.readers.options import UploadOptions


def with_chosen_roles(dataset: Dataset, options: UploadOptions) -> Dataset:
    for name in options.features:
        if name in dataset.annotations:
            raise InputError(
                f"{name!r} describes the samples, and only in a plain wide table can `features` make it a feature. "
                "Leave it out of `features`."
            )
        if name not in dataset.feature_index:
            raise unknown_name("feature", name, dataset.features)
    moved: dict[str, Column] = {}
    for name in options.annotations:
        if name in dataset.feature_index:
            numbers = dataset.values[:, dataset.feature_index[name]].tolist()
            moved[name] = [None if np.isnan(number) else repr(number).removesuffix(".0") for number in numbers]
        elif name not in dataset.annotations:
            raise unknown_name("annotation or feature", name, [*dataset.annotations, *dataset.features])
    if not moved:
        return dataset
    kept = [index for index, name in enumerate(dataset.features) if name not in moved]
    if not kept:
        raise InputError("`annotations` lists every feature. Keep some.")
    return replace(
        dataset,
        values=dataset.values.take(kept, axis=1),
        features=[dataset.features[index] for index in kept],
        feature_info={key: [cells[index] for index in kept] for key, cells in dataset.feature_info.items()},
        annotations=dataset.annotations | moved,
    )
