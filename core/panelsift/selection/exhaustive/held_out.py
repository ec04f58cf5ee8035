"""Many panels' scores for the same held-out samples."""

from typing import NamedTuple

import numpy as np

from panelsift.base.schema import Floats, Ints
from panelsift.learners.base import LogOdds


class PanelScores(NamedTuple):
    log_odds: LogOdds
    y: Ints

    def aucs(self) -> Floats:
        """With more than two classes, the mean of each against the rest."""
        from panelsift.kernels.auc import panel_aucs

        scored = [1] if len(self.log_odds) == 1 else range(len(self.log_odds))
        return np.mean([panel_aucs(odds, self.y == code) for odds, code in zip(self.log_odds, scored, strict=True)], 0)

    def losses(self, panels: Ints | slice) -> Floats:
        """The log loss of these panels, summed over the samples."""
        log_odds = self.log_odds[:, panels]
        if len(log_odds) == 1:
            against = [log_odds[0] * np.where(self.y == 1, np.float32(-1), np.float32(1))]
        else:
            against = [-odds[:, self.y == code] for code, odds in enumerate(log_odds)]
        softplus = (np.maximum(wrong, 0) + np.log(1 + np.exp(-np.abs(wrong))) for wrong in against)
        return np.sum([terms.sum(axis=1, dtype=np.float64) for terms in softplus], axis=0)
