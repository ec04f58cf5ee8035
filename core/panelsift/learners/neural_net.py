"""A feed-forward network with one hidden layer of rectified linear units, trained by full-batch back-propagation."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from scipy.special import softmax

from panelsift.base.schema import Floats, Ints, StoredFloats
from panelsift.base.work import Work
from panelsift.learners.base import FittedClassifier, PanelClassifier, is_panel

Singles = NDArray[np.float32]

FIRST_RATE = 1.0  # falls in equal steps towards zero; twice this lets rounding errors grow
MOMENTUM = 0.9
DECAY = 1.5  # against the summed loss, so its pull fades as samples accumulate
MOST_DECAY_A_SAMPLE = 0.05  # or else it would silence the network of a tiny cohort
LONGEST_GRADIENT = 0.15  # of the mean loss; the cap keeps correlated or outlying inputs from making training diverge
DRIFT = -1e-15  # keeps a silent unit's weights from decaying into subnormal numbers, on which many processors crawl
START_LENGTH = 0.5
LARGEST_INPUT = 1e6  # standard deviations; keeps every sum within float32


class FittedNetwork(FittedClassifier):
    """Probabilities: softmax(output_weights @ max(hidden_weights @ x + hidden_biases, 0) + output_biases)."""

    type: Literal["network"] = "network"
    hidden_weights: StoredFloats
    hidden_biases: StoredFloats
    output_weights: StoredFloats
    output_biases: StoredFloats

    def probabilities(self, x: Floats) -> Floats:
        # A matrix product would round a row differently according to the number of rows.
        x = np.ascontiguousarray(_bounded(x))
        sums = np.column_stack([(x * unit).sum(axis=1) for unit in self.hidden_weights])
        activations = np.maximum(sums + self.hidden_biases, 0)
        return softmax((activations[:, None, :] * self.output_weights).sum(axis=2) + self.output_biases, axis=1)


class NeuralNet(PanelClassifier):
    name: Literal["neural_net"] = "neural_net"
    hidden: int = Field(3, ge=1, le=32, description="Units in the hidden layer")
    epochs: int = Field(100, ge=1, le=10_000, description="Passes over the training samples, one step each")

    def fit(self, x: Floats, y: Ints, n_classes: int, seed: int) -> FittedNetwork:
        size = x.shape[1]
        if is_panel(size, n_classes):
            weights = self._train_panels(x, y, x[:0], np.arange(size)[None], seed)[0][:, 0]
        else:
            weights = self._train_alone(x, y, n_classes, seed)
        units, outputs = _layers(weights.astype(np.float64), size, self.hidden)
        if n_classes == 2:
            outputs = np.vstack([np.zeros_like(outputs), outputs])
        return FittedNetwork(
            hidden_weights=units[:, :-1],
            hidden_biases=units[:, -1],
            output_weights=outputs[:, :-1],
            output_biases=outputs[:, -1],
        )

    def panel_logits(self, train: Floats, y: Ints, held_out: Floats, panels: Ints, seed: int) -> Singles:
        return self._train_panels(train, y, held_out, panels, seed)[1]

    def work(self, n_samples: int, n_features: int, n_classes: int) -> Work:
        if is_panel(n_features, n_classes):
            return Work(calls=300) + self.kernel_work(n_samples, n_features) * 8
        passes = Work(
            45, n_samples * (5 * n_classes + 5 + 2 * self.hidden), n_samples * n_features * (10 + self.hidden)
        )
        return passes * self.epochs

    def kernel_work(self, n_samples: int, size: int) -> Work:
        return Work(products=self.epochs * (n_samples + 8) * (6 + self.hidden * (size + 2)))

    def starting_weights(self, size: int, y: Ints, n_classes: int, seed: int) -> Singles:
        """Each hidden unit's input weights and bias, then each output's weights and bias. Two classes need one output.

        Units come in mirrored pairs, so that every sample activates one and a marker can count in both directions.
        Outputs start at zero, with the classes' shares in their biases, so that the markers choose their signs.
        """
        draws = np.random.default_rng(seed).uniform(-0.5, 0.5, (self.hidden, size))
        directions = draws + np.copysign(0.5, draws)  # no input starts out ignored
        directions[1::2] = -directions[:-1:2]
        n_outputs = 1 if n_classes == 2 else n_classes
        weights = np.zeros(self.hidden * (size + 1) + n_outputs * (self.hidden + 1), np.float32)
        units, outputs = _layers(weights, size, self.hidden)
        units[:, :-1] = START_LENGTH * directions / np.linalg.norm(directions, axis=1, keepdims=True)
        counts = np.bincount(y, minlength=n_classes) + 0.5
        outputs[:, -1] = np.log(counts / counts[0])[-n_outputs:]
        return weights

    def _schedule(self, n_samples: int) -> Singles:
        """Each epoch's rate, momentum, decay, longest gradient and drift, for a loss summed over samples."""
        rates = np.linspace(FIRST_RATE / n_samples, 0, self.epochs, endpoint=False)
        decay = min(DECAY, MOST_DECAY_A_SAMPLE * n_samples)
        settings = np.broadcast_arrays(rates, MOMENTUM, decay, LONGEST_GRADIENT * n_samples, DRIFT)
        return np.stack(settings, axis=1, dtype=np.float32)

    def _train_panels(
        self, train: Floats, y: Ints, held_out: Floats, panels: Ints, seed: int
    ) -> tuple[Singles, Singles]:
        from panelsift.kernels.network import train_panels

        return train_panels(
            _bounded(train).astype(np.float32),
            y.astype(np.float32),
            _bounded(held_out).astype(np.float32),
            np.array(panels, np.intp, order="C"),
            self.starting_weights(panels.shape[1], y, 2, seed),
            self._schedule(len(y)),
        )

    def _train_alone(self, x: Floats, y: Ints, n_classes: int, seed: int) -> Singles:
        """The kernel's method in matrix products, for the shapes that no panel has: many inputs or many classes."""
        n_samples, size = x.shape
        weights = self.starting_weights(size, y, n_classes, seed)
        gradient, velocity, decayed = np.zeros_like(weights), np.zeros_like(weights), np.ones_like(weights)
        units, outputs = _layers(weights, size, self.hidden)
        unit_gradient, output_gradient = _layers(gradient, size, self.hidden)
        for layer in _layers(decayed, size, self.hidden):
            layer[:, -1] = 0
        # Samples run along the rows, and a last row of ones carries the biases.
        inputs = np.ones((size + 1, n_samples), np.float32)
        inputs[:-1] = _bounded(x).T
        activations = np.ones((self.hidden + 1, n_samples), np.float32)
        targets = np.eye(n_classes, dtype=np.float32)[-len(outputs) :, y]
        product = np.vecmat if self.hidden <= 4 else np.matmul  # BLAS is twice as fast with so few rows one by one
        for rate, momentum, decay, longest, drift in self._schedule(n_samples):
            np.maximum(product(units, inputs), 0, out=activations[:-1])
            logits = outputs @ activations
            errors = (softmax(logits, axis=0) if n_classes > 2 else 0.5 + 0.5 * np.tanh(0.5 * logits)) - targets
            output_gradient[:] = errors @ activations.T
            unit_gradient[:] = product(np.dot(outputs[:, :-1].T, errors) * (activations[:-1] > 0), inputs.T)
            gradient += decay * decayed * weights
            velocity = momentum * velocity + drift - rate / max(np.linalg.norm(gradient) / longest, 1) * gradient
            weights += velocity
        return weights


def _bounded(x: Floats) -> Floats:
    return np.clip(x, -LARGEST_INPUT, LARGEST_INPUT)


def _layers(weights: NDArray[np.floating], size: int, hidden: int) -> tuple[NDArray[np.floating], ...]:
    """Views of the hidden and the output layer: a row a unit, with the bias last."""
    boundary = hidden * (size + 1)
    return weights[:boundary].reshape(hidden, size + 1), weights[boundary:].reshape(-1, hidden + 1)
