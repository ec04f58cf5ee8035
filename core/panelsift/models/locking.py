"""Turns a fit into a locked model."""

import numpy as np

from panelsift.base.randomness import stream
from panelsift.base.schema import Floats, Ints, defined
from panelsift.data.fingerprints import development_marks
from panelsift.data.levels import kept_offsets
from panelsift.models.assay import describe_assay
from panelsift.models.model import FrozenPreprocessing, Model, TestVector
from panelsift.models.recipe import Fit
from panelsift.preprocessing.spec import inspected, looks_linear
from panelsift.preprocessing.transforms import detected
from panelsift.study.study import Study

# Samples like the training ones go without a call about this often.
_NO_CALL_RATE = 0.005


def lock_model(fit: Fit, development: Ints | None = None) -> Model:
    """`development` are the rows that helped to choose it, where those are more than it was fitted on."""
    training, columns, predictor = fit.training, fit.scaled.columns, fit.predictor
    everyone = training.preprocessor.study
    study, n_features, variables = everyone.subset(training.rows), len(everyone.features), [*everyone.clinical]
    markers = np.sort(columns[columns < n_features]) if training.measurement.normalize == "none" else range(n_features)
    clinical = [variables[column - n_features] for column in np.sort(columns[columns >= n_features])]
    sources = list(dict.fromkeys(variable.source for variable in clinical))
    categories: dict[str, set[str]] = {}
    for source, level in clinical:
        if level is not None:
            categories.setdefault(source, set(filter(None, study.column(source)))).add(level)
    measured = fit.scaled.measured[training.rows].take(fit.scaled.places, axis=1).astype(np.float64, copy=False)
    is_covariate = np.isin(columns, study.covariates)
    is_marker, chain = (columns < n_features) & ~is_covariate, fit.scaled.chain
    positive = getattr(study.outcome, "positive", None)
    model = Model(
        **dict(predictor),
        format_version=2,
        outcome=study.outcome.type,
        positive=positive if predictor.classes[1:] == [positive] else None,
        input_features=[*(study.features[column] for column in markers), *sources],
        covariates=[study.names[column] for column in columns[is_covariate]] or None,
        categories={source: sorted(levels) for source, levels in categories.items()} or None,
        preprocessing=FrozenPreprocessing.of(training.measurement, chain, len(sources), measured),
        zeros_missing=study.dataset.zeros_missing,
        summary=study.dataset.summary,
        peptide_offsets=kept_offsets(
            study.dataset, [study.features[column] for column in markers] + sources, predictor.features
        ),
        most_missing=most_missing(measured[:, ~is_covariate]),
        expected=fit.expected,
        assay=describe_assay(
            study,
            predictor.features,
            measured,
            is_marker,
            log2_unit(study, training.measurement.transform),
            lambda values: predictor.predict(chain.apply(values)),
        ),
        development_samples=development_marks(
            study.dataset, study.rows if development is None else everyone.rows[development], predictor.features
        ),
        subject_column=study.subject_column,
    )
    return with_test_vectors(model, study)


def adjusted_model(model: Model, fit: Fit, study: Study) -> Model:
    """The model with the units, recalibration and threshold of a fit to these samples, which now describe it."""
    predictor, chain, measured = fit.predictor, fit.scaled.chain, fit.scaled.measured
    is_panel = ~np.isin(model.features, model.covariates or [])
    is_marker = is_panel & (model.positions < model.n_measured) & np.isin(model.features, study.dataset.features)
    unit = log2_unit(study, model.preprocessing.transform)
    return model.changed(
        format_version=2,
        recalibration=predictor.recalibration,
        threshold=predictor.threshold,
        expected=fit.expected,
        preprocessing=FrozenPreprocessing.of(model.preprocessing, chain, model.preprocessing.n_clinical, measured),
        zeros_missing=study.dataset.zeros_missing if model.zeros_missing is None else model.zeros_missing,
        summary=model.summary or study.dataset.summary,
        peptide_offsets=model.peptide_offsets or kept_offsets(study.dataset, model.input_features, model.features),
        most_missing=most_missing(measured[:, is_panel]),
        assay=describe_assay(
            study, model.features, measured, is_marker, unit, lambda x: predictor.predict(chain.apply(x))
        ),
        development_samples=development_marks(study.dataset, study.rows, model.features),
    )


def log2_unit(study: Study, transform: str) -> float | None:
    """What a doubling adds to the measured values, or None where they are linear. Logarithms are taken for base 2."""
    if transform != "none":
        return 1.0 if transform == "log2" else float(np.log(2))
    return None if not study.dataset.logged and looks_linear(inspected(study, 20_000)) else 1.0


def most_missing(measured: Floats) -> int:
    """As many markers as training samples lack, or would lack if their gaps met by chance.

    One more than was seen is no surprise, as long as most of the panel is there.
    """
    missing = np.isnan(measured)
    chances = np.ones(1)
    for rate in missing.mean(axis=0):
        chances = np.convolve(chances, [1 - rate, rate])
    by_chance = np.searchsorted(chances.cumsum(), 1 - _NO_CALL_RATE)
    # A single failed run must not license blank samples.
    seen = np.sort(missing.sum(axis=1))[-1 - max(1, int(_NO_CALL_RATE * len(missing)))]
    return int(max(by_chance, seen, min(seen + 1, (missing.shape[1] - 1) // 2)))


def with_test_vectors(model: Model, training: Study) -> Model:
    """Each value comes from a different random sample, so that no person's profile leaves with the export."""
    rng, inputs = stream(0, "test vectors"), list[list[float | str | None]]()
    for name in model.input_features:
        if levels := (model.categories or {}).get(name):
            inputs.append(rng.choice(levels, 3).tolist())
            continue
        numbers = training.dataset.numbers(name)[training.rows]
        # Gaps could add up to a sample that gets no call.
        present = numbers[detected(numbers)]
        inputs.append([defined(value) for value in rng.choice(present if len(present) else numbers, 3)])
    vectors = [list(values) for values in zip(*inputs, strict=True)]
    if model.most_missing:  # one vector checks imputation
        vectors[-1][model.input_features.index(model.columns[model.positions[0]].source)] = None
    values, calls = model.classify(model.encode(vectors))
    made = [
        TestVector(values=vector, probabilities=shares.tolist(), call=model.classes[call] if call >= 0 else None)
        for vector, shares, call in zip(vectors, values, calls, strict=True)
    ]
    return model.changed(test_vectors=made)
