import itertools

import numpy as np
import pytest
from pydantic import ValidationError
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from benchmarks.network_quality import REFERENCES, compare, reference_tasks
from panelsift.learners.neural_net import FittedNetwork, NeuralNet
from tests.naive import network as twin

WHOLE_PANEL = np.arange(5)[None]


def cohort(n_samples, n_features, n_classes=2, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(n_samples) % n_classes
    return rng.normal(size=(n_samples, n_features)) + 0.5 * rng.normal(size=(n_classes, n_features))[y], y


def trained_twin(network, x, y, n_classes, seed):
    start = network.starting_weights(x.shape[1], y, n_classes, seed)
    return twin.train(twin.layers_from(start, x.shape[1], network.hidden), x, y, network.epochs)


@pytest.mark.parametrize(("n_classes", "n_outputs"), [(2, 1), (3, 3)])
def test_the_twin_follows_the_slope_of_its_loss(n_classes, n_outputs):
    x, y = cohort(40, 4, n_classes)
    weights = np.random.default_rng(1).normal(size=3 * 5 + n_outputs * 4)
    slopes = twin.gradients(twin.layers_from(weights, 4, 3), x, y)
    measured = [
        (
            twin.loss(twin.layers_from(weights + nudge, 4, 3), x, y)
            - twin.loss(twin.layers_from(weights - nudge, 4, 3), x, y)
        )
        / 2e-6
        for nudge in 1e-6 * np.eye(len(weights))
    ]
    for slope, expected in zip(slopes, twin.layers_from(measured, 4, 3), strict=True):
        np.testing.assert_allclose(slope, expected, atol=1e-7)


@pytest.mark.parametrize(
    ("size", "hidden", "n_samples"),
    [(5, 3, 7), (5, 3, 80), (5, 3, 1001), (1, 3, 31), (2, 1, 50), (10, 2, 201), (3, 13, 65)],
)
def test_panels_agree_with_the_twin(size, hidden, n_samples):
    x, y = cohort(n_samples + 130, 12)
    train, y, held_out = x[:n_samples], y[:n_samples], x[n_samples:]
    panels = np.array(list(itertools.islice(itertools.combinations(range(12), size), 19)))
    network = NeuralNet(hidden=hidden)
    logits = network.panel_logits(train, y, held_out, panels, 3)
    assert logits.dtype == np.float32
    expected = [twin.probabilities(trained_twin(network, train[:, p], y, 2, 3), held_out[:, p])[:, 1] for p in panels]
    errors = np.abs(expit(logits.T) - expected).max(axis=1)
    # Now and then rounding puts a sample on the other side of a unit's kink for one epoch.
    assert np.quantile(errors, 0.8) < 1e-5
    assert errors.max() < 0.05


@pytest.mark.parametrize(
    ("size", "n_classes", "epochs"), [(5, 2, 1), (5, 2, 300), (11, 2, 100), (300, 2, 100), (4, 5, 100)]
)
def test_fit_agrees_with_the_twin(size, n_classes, epochs):
    x, y = cohort(90, size, n_classes)
    network = NeuralNet(epochs=epochs)
    expected = twin.probabilities(trained_twin(network, x[:60], y[:60], n_classes, 4), x[60:])
    np.testing.assert_allclose(network.fit(x[:60], y[:60], n_classes, 4).probabilities(x[60:]), expected, atol=1e-3)


def test_a_panel_scores_the_same_in_any_company_and_alone():
    x, y = cohort(100, 9)
    panels = np.array(list(itertools.combinations(range(9), 5)))
    network = NeuralNet()
    together = network.panel_logits(x[:70], y[:70], x[70:], panels, 0)
    order = np.random.default_rng(0).permutation(len(panels))[:37]
    np.testing.assert_array_equal(network.panel_logits(x[:70], y[:70], x[70:], panels[order], 0), together[:, order])
    for number in order[:5]:
        alone = x[:, panels[number]]
        logits = network.panel_logits(alone[:70], y[:70], alone[70:], WHOLE_PANEL, 0)
        np.testing.assert_array_equal(logits[:, 0], together[:, number])
        probabilities = network.fit(alone[:70], y[:70], 2, 0).probabilities(alone[70:])
        np.testing.assert_allclose(probabilities[:, 1], expit(together[:, number]), atol=1e-6)


def test_held_out_samples_do_not_touch_training_or_each_other():
    x, y = cohort(200, 5)
    wild = np.vstack([np.full((4, 5), 1e5), x[71:]])
    logits = NeuralNet().panel_logits(x[:71], y[:71], x[71:], WHOLE_PANEL, 0)
    np.testing.assert_array_equal(NeuralNet().panel_logits(x[:71], y[:71], wild, WHOLE_PANEL, 0)[4:], logits)


@pytest.mark.parametrize(("size", "least"), [(1, 0.9), (5, 0.85)])
@pytest.mark.parametrize("one_in", [2, 3])
def test_it_finds_a_marker_that_is_abnormal_in_both_directions(size, least, one_in):
    aucs = []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        abnormal = np.arange(300) % one_in == 0
        x = rng.normal(size=(300, size))
        x[:, seed % size] += abnormal * rng.choice([-3, 3], size=300)
        x = (x - x[:80].mean(axis=0)) / x[:80].std(axis=0)
        y = (abnormal == seed % 2).astype(int)
        aucs.append(roc_auc_score(y[80:], NeuralNet().fit(x[:80], y[:80], 2, seed).probabilities(x[80:])[:, 1]))
    assert np.quantile(aucs, 0.05) > least


def test_a_tiny_cohort_is_still_learned():
    x, y = np.array([[-1.0], [-1.0], [1.0], [1.0]]), np.array([0, 0, 1, 1])
    assert NeuralNet().fit(x, y, 2, 0).probabilities(x)[np.arange(4), y].min() > 0.75


def test_it_keeps_up_with_scikit_learn_on_simulated_panels():
    aucs = compare(*cohort(300, 40), draws=1, n_panels=8)
    assert all(aucs["panelsift"] > aucs[name] - 0.005 for name in REFERENCES)


def test_it_keeps_up_with_scikit_learn_on_real_panels(reference_data):
    results = [compare(x, y, draws=3, n_panels=3) for x, y in reference_tasks(reference_data).values()]
    for name in REFERENCES:
        assert np.mean([aucs["panelsift"] - aucs[name] for aucs in results]) > -0.005


@pytest.mark.parametrize(("size", "n_classes"), [(5, 2), (200, 2), (5, 3)])
@pytest.mark.parametrize("kind", ["constant", "identical", "outlier", "huge", "one class"])
def test_awkward_inputs_give_probabilities(kind, size, n_classes):
    x, y = cohort(30, size, n_classes)
    if kind == "constant":
        x[:] = 0
    elif kind == "identical":
        x[:] = x[:, :1]
    elif kind == "outlier":
        x[0] = 1e4
    elif kind == "huge":
        x *= 1e300
    else:
        y[:] = 0
    new = np.vstack([x, np.full((1, size), 1e308), np.full((1, size), -1e308)])
    np.testing.assert_allclose(NeuralNet().fit(x, y, n_classes, 0).probabilities(new).sum(axis=1), 1)
    assert np.isfinite(NeuralNet().panel_logits(x, y % 2, new, WHOLE_PANEL, 0)).all()


@pytest.mark.parametrize("size", [5, 11])
def test_long_training_leaves_no_subnormal_weight(size):
    x, y = cohort(20, size)
    fitted = NeuralNet(epochs=4000).fit(x / 100, y, 2, 0)
    assert 1e-30 < np.abs(fitted.hidden_weights).min() < 1e-6


def test_the_seed_sets_the_starting_weights():
    y = np.array([0, 0, 0, 1])
    start = NeuralNet(hidden=2).starting_weights(2, y, 2, 0)
    np.testing.assert_allclose(start, [0.3287, -0.3768, 0, -0.3287, 0.3768, 0, 0, 0, -0.8473], atol=1e-4)
    assert not np.allclose(NeuralNet(hidden=2).starting_weights(2, y, 2, 1), start)


@pytest.mark.parametrize(("size", "n_classes"), [(5, 2), (40, 4)])
def test_a_stored_network_scores_a_row_alone_as_in_a_batch(size, n_classes):
    x, y = cohort(50, size, n_classes)
    fitted = NeuralNet().fit(x, y, n_classes, 0)
    stored = FittedNetwork.model_validate_json(fitted.model_dump_json())
    np.testing.assert_array_equal(np.vstack([stored.probabilities(row[None]) for row in x]), fitted.probabilities(x))


def test_no_panels_or_no_held_out_samples_give_an_empty_table():
    x, y = cohort(20, 5)
    assert NeuralNet().panel_logits(x, y, x, WHOLE_PANEL[:0], 0).shape == (20, 0)
    assert NeuralNet().panel_logits(x, y, x[:0], WHOLE_PANEL, 0).shape == (0, 1)


def test_mistakes_are_refused_before_the_kernel_reads_memory():
    x, y = cohort(20, 5)
    with pytest.raises(IndexError):
        NeuralNet().panel_logits(x, y, x, WHOLE_PANEL + 1, 0)
    with pytest.raises(ValueError, match="one label"):
        NeuralNet().panel_logits(x[:10], y, x, WHOLE_PANEL, 0)


@pytest.mark.parametrize("settings", [{"hidden": 0}, {"hidden": 33}, {"epochs": 0}])
def test_settings_are_bounded(settings):
    with pytest.raises(ValidationError):
        NeuralNet(**settings)
