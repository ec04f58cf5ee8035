"""A study in which the markers say nothing of the outcome, and all else is as it was."""

from dataclasses import replace

import numpy as np

from panelsift.base.groups import codes
from panelsift.base.schema import Ints
from panelsift.outcomes import Outcome
from panelsift.preprocessing.training import Preprocessor
from panelsift.study.resampling.dealing import permuted_labels


def permuted(preprocessor: Preprocessor, blocks: Ints | None, rng: np.random.Generator) -> tuple[Preprocessor, Outcome]:
    """Outcomes are exchanged between the subjects of a block.

    Covariates must keep their own link to the outcome, so with them it is the markers' residuals that are exchanged.
    """
    study = preprocessor.study
    if len(study.covariates):
        return replace(preprocessor, donors=_donors(preprocessor, blocks, rng)), study.outcome
    distinct, examples = preprocessor.once(_distinct_outcomes)
    return preprocessor, study.outcome.take(examples[permuted_labels(distinct, study.subjects, blocks, rng)])


def _distinct_outcomes(preprocessor: Preprocessor) -> tuple[Ints, Ints]:
    """Each sample's outcome as a number from 0, and a sample with each."""
    _, examples, distinct = np.unique(preprocessor.study.outcome.distinct(), return_index=True, return_inverse=True)
    return distinct, examples


def _donors(preprocessor: Preprocessor, blocks: Ints | None, rng: np.random.Generator) -> Ints:
    """For each sample, another. Units change places whole, with those of the same size and block."""
    (first, unit_of), subjects = preprocessor.units, preprocessor.study.subjects
    owner, sizes = subjects[first], np.bincount(unit_of)
    block = np.zeros(len(first), dtype=np.int64) if blocks is None else blocks[first]
    # A subject with several outcomes is its own block.
    block = codes(
        list(zip(np.where(np.bincount(owner)[owner] > 1, -1 - owner, block).tolist(), sizes.tolist(), strict=True))
    )
    donors = np.empty(len(unit_of), dtype=np.int64)
    donors[np.lexsort((unit_of, block[unit_of]))] = np.lexsort((rng.random(len(first))[unit_of], block[unit_of]))
    return donors
