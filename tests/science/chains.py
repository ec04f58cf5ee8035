"""Preprocessing fitted to a bare matrix, and applied as a locked model applies it."""

import numpy as np

from panelsift.data.dataset import Dataset
from panelsift.outcomes import Classes
from panelsift.preprocessing.training import Preprocessor
from panelsift.study.study import Study


class FittedChain:
    def __init__(self, spec, values, scale="standard"):
        rows = np.arange(len(values))
        dataset = Dataset(values, [str(row) for row in rows], [str(column) for column in range(values.shape[1])])
        study = Study(dataset, rows, dataset.features, Classes(rows % 2, ["a", "b"]), rows)
        self.training = Preprocessor(study, spec, scale).training_set(rows)
        self.kept, self.chain = self.training.everything.columns, self.training.everything.chain

    def measure(self, values):
        return self.training.measurement.apply(values, values.shape[1], self.kept)

    def apply(self, values):
        return self.chain.apply(self.measure(values))
