"""Turns fitted parts into a locked model."""

from collections.abc import Sequence

import numpy as np

from panelsift.base.randomness import stream
from panelsift.base.schema import Floats, defined
from panelsift.data.fingerprints import development_marks
from panelsift.models.model import FrozenPreprocessing, Model, Stage, TestVector
from panelsift.preprocessing import FittedPreprocessing
from panelsift.study.study import Study


def lock_model(
    training: Study,
    steps: FittedPreprocessing,
    stages: Sequence[Stage],
    *,
    threshold: float | None = None,
    development: Study | None = None,
) -> Model:
    """`steps` were fitted on `training`; `development` also holds the samples that only helped to choose."""
    used = {name for stage in stages for name in stage.features}
    steps = steps.narrowed(np.flatnonzero([training.names[column] in used for column in steps.kept]))
    features = [training.names[column] for column in steps.kept]
    first_clinical = len(training.names) - len(training.clinical)
    inputs = np.sort(steps.kept) if steps.normalize == "none" else np.union1d(np.arange(first_clinical), steps.kept)
    measured = steps.measure(training.values)
    complete = np.where(np.isnan(measured), steps.fill, measured)
    model = Model(
        classes=training.outcome.levels,
        positive=training.outcome.positive if training.outcome.levels[1:] == [training.outcome.positive] else None,
        features=features,
        input_features=[training.names[column] for column in inputs],
        preprocessing=FrozenPreprocessing(
            transform=steps.transform,
            normalize=steps.normalize,
            logged=steps.logged,
            reference=steps.reference,
            n_clinical=int((inputs >= first_clinical).sum()),
            fill=steps.fill,
            mean=steps.mean,
            scale=steps.scale,
            ranks=steps.ranks,
            low=complete.min(axis=0),
            high=complete.max(axis=0),
        ),
        stages=list(stages),
        threshold=threshold,
        development_samples=development_marks(training.dataset, (development or training).rows, features),
        subject_column=training.subject_column,
    )
    return model.model_copy(update={"test_vectors": _test_vectors(model, training.values[:, inputs])})


def _test_vectors(model: Model, training: Floats) -> list[TestVector]:
    """Each value comes from a different random sample, so that no person's profile leaves with the export."""
    donors = stream(0, "test vectors").integers(len(training), size=(3, training.shape[1]))
    values = np.take_along_axis(training, donors, axis=0)
    values[-1, model.steps.kept[0]] = np.nan  # one vector checks imputation
    probabilities, calls = model.classify(values)
    return [
        TestVector(
            values=[defined(value) for value in row],
            probabilities=shares.tolist(),
            call=model.classes[call] if call >= 0 else None,
        )
        for row, shares, call in zip(values, probabilities, calls, strict=True)
    ]
