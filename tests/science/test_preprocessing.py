import numpy as np
import pytest
from scipy.stats import rankdata
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from panelsift.base.errors import InputError
from panelsift.preprocessing import Preprocessing, resolve_preprocessing
from panelsift.preprocessing.spec import looks_linear
from tests.science.chains import FittedChain

NAN = np.nan


def fitted(training, **options):
    spec = Preprocessing(**{"transform": "none", "impute": "median"} | options)
    steps = FittedChain(spec, np.array(training, dtype=float))
    return steps, steps.measure(np.array(training, dtype=float))


def intensities(n=60, p=50):
    rng = np.random.default_rng(0)
    return np.exp2(rng.uniform(16, 26, p) + rng.normal(size=(n, p)))


def test_the_chain_equals_scikit_learn():
    values = intensities()
    values[np.random.default_rng(1).random(values.shape) < 0.2] = NAN
    oracle = make_pipeline(SimpleImputer(strategy="median"), StandardScaler()).fit(np.log2(values[:40]))
    steps, _ = fitted(values[:40], transform="log2")
    np.testing.assert_allclose(steps.apply(values[40:]), oracle.transform(np.log2(values[40:])), atol=1e-10)


def test_zero_negative_and_infinite_values_are_missing_under_a_logarithm():
    steps, measured = fitted([[0], [-1], [np.inf], [4], [16]], transform="log2", impute="minimum")
    np.testing.assert_array_equal(measured[:, 0], [NAN, NAN, NAN, 2, 4])
    assert steps.chain.steps[0].fill == [2]


def test_presence_counts_neither_missing_nor_zero():
    training = [[1, 0, NAN, 1], [2, 0, NAN, 0], [3, 5, NAN, 2], [4, NAN, NAN, 0]]
    assert fitted(training, min_present=0.5)[0].kept.tolist() == [0, 3]
    assert fitted(training, min_present=0)[0].kept.tolist() == [0, 1, 3]


def test_quantile_normalisation_maps_onto_the_frozen_reference():
    steps, measured = fitted([[1, 2, 6], [10, 3, 4]], normalize="quantile")
    assert measured.tolist() == [[2, 3, 8], [8, 2, 3]]
    new = np.array([[900, 100, 500], [7, NAN, 5], [1, 1, 9]])
    np.testing.assert_array_equal(steps.measure(new), [[8, 2, 3], [8, NAN, 2], [2.5, 2.5, 8]])


@pytest.mark.parametrize(
    ("normalize", "transform", "logged"),
    [("median", "log2", False), ("median", "none", False), ("median", "none", True), ("total", "log2", False)],
)
def test_normalisation_removes_a_sample_s_loading(normalize, transform, logged):
    values, scale = intensities(), np.log2 if logged else np.array
    steps, _ = fitted(scale(values), normalize=normalize, transform=transform)
    np.testing.assert_allclose(steps.apply(scale(3 * values)), steps.apply(scale(values)), atol=1e-9)


@pytest.mark.parametrize("normalize", ["median", "total", "quantile"])
def test_an_empty_sample_divides_by_nothing(normalize):
    values = intensities()
    values[0], values[1] = 0, NAN
    steps, _ = fitted(values, normalize=normalize, transform="log1p")
    assert np.isfinite(steps.apply(values)).all()


@pytest.mark.parametrize(
    ("values", "logged", "expected"),
    [
        (intensities(), None, "log2"),
        (intensities() / intensities().mean(axis=0), None, "log2"),
        (
            np.geomspace(0.1, 5, 50) * (np.log2(intensities()) - np.log2(intensities()).mean(axis=0) + 6) / 6,
            None,
            "log2",
        ),
        (np.log2(intensities()), None, "none"),
        (np.log2(intensities()) - 13, None, "none"),
        (np.log10(intensities()), None, "none"),
        (np.log2(intensities()) - 21, None, "none"),
        (np.c_[np.log2(intensities()), intensities()[:, 0]], None, "none"),
        (intensities(), True, "none"),
    ],
)
def test_auto_logs_intensities_and_never_logarithms(values, logged, expected):
    assert resolve_preprocessing(Preprocessing(), values, logged)[0].transform == expected


def test_a_logged_format_is_not_logged_again_even_if_asked():
    spec, warnings = resolve_preprocessing(Preprocessing(transform="log2"), np.log2(intensities()), True)
    assert (spec.transform, warnings[0].code) == ("none", "already_logged")
    with pytest.raises(InputError, match="needs intensities"):
        resolve_preprocessing(Preprocessing(normalize="total"), np.log2(intensities()), None)


def test_auto_fills_low_unless_the_gaps_fall_at_random():
    values = intensities(n=200)
    at_random = np.where(np.random.default_rng(1).random(values.shape) < 0.2, NAN, values)
    censored = np.where(values < np.quantile(values, 0.2, axis=0), NAN, values)

    def share_filled_low(table):
        steps, measured = fitted(table, transform="log2", impute="auto")
        return (steps.chain.steps[0].fill < np.nanmin(measured, axis=0)).mean()

    assert share_filled_low(at_random) == 0
    assert share_filled_low(np.where(values < 2**18, NAN, values)) == 1
    assert share_filled_low(censored) == share_filled_low(np.nan_to_num(at_random)) == 1
    assert share_filled_low(at_random[:, :5]) == 1


def test_the_soft_clip_bounds_an_outlier_and_keeps_order():
    training = np.log2(intensities())
    steps = FittedChain(Preprocessing(transform="none"), training, "soft_clip")
    z = StandardScaler().fit_transform(training)
    expected = StandardScaler().fit_transform(np.tanh((z - np.median(z, axis=0)) / 1.5))
    np.testing.assert_allclose(steps.apply(training), expected, atol=1e-9)
    assert np.abs(steps.apply(training + 1e6)).max() < 3


def test_the_rank_scale_gives_standardised_ranks_and_keeps_order_beyond_the_training_range():
    training = intensities(n=21, p=3)
    training[:8, 1], training[:, 2] = training[:, 1].min(), 5.0
    steps = FittedChain(Preprocessing(transform="none", impute="median"), training, "rank")
    np.testing.assert_allclose(
        steps.apply(training), StandardScaler().fit_transform(rankdata(training, axis=0)), atol=1e-9
    )
    beyond = steps.apply(training.max(axis=0) + np.outer([0, 1, 3], training.std(axis=0)))
    assert np.diff(beyond[:, 0]) == pytest.approx([1, 2])


def test_skewed_logarithms_are_not_logged_again():
    skewed = np.random.default_rng(0).gamma(2, 0.3, (60, 50))
    assert not looks_linear(10 + skewed) and looks_linear(skewed)
