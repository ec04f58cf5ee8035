"""The network as a textbook has it, in float64, with every constant spelled out."""

import numpy as np
from scipy.special import softmax


def layers_from(weights, size, hidden):
    """Hidden weights, hidden biases, output weights and output biases."""
    weights = np.array(weights, dtype=np.float64)
    units = weights[: hidden * (size + 1)].reshape(hidden, size + 1)
    outputs = weights[hidden * (size + 1) :].reshape(-1, hidden + 1)
    return [units[:, :-1], units[:, -1], outputs[:, :-1], outputs[:, -1]]


def probabilities(layers, x):
    w, b, v, c = layers
    logits = np.maximum(x @ w.T + b, 0) @ v.T + c
    if len(c) == 1:
        logits = np.column_stack([np.zeros(len(x)), logits])
    return softmax(logits, axis=1)


def loss(layers, x, y):
    w, _, v, _ = layers
    decay = min(1.5 / len(y), 0.05)
    return -np.log(probabilities(layers, x)[np.arange(len(y)), y]).mean() + decay / 2 * ((w**2).sum() + (v**2).sum())


def gradients(layers, x, y):
    w, b, v, c = layers
    decay = min(1.5 / len(y), 0.05)
    activations = np.maximum(x @ w.T + b, 0)
    errors = probabilities(layers, x)
    errors[np.arange(len(y)), y] -= 1
    errors = errors[:, -len(c) :] / len(y)
    hidden_errors = errors @ v * (activations > 0)
    return [hidden_errors.T @ x + decay * w, hidden_errors.sum(0), errors.T @ activations + decay * v, errors.sum(0)]


def train(layers, x, y, epochs):
    velocities = [0, 0, 0, 0]
    for epoch in range(epochs):
        slopes = gradients(layers, x, y)
        length = np.sqrt(sum((slope**2).sum() for slope in slopes))
        rate = (1 - epoch / epochs) * 0.15 / max(length, 0.15)
        velocities = [0.9 * velocity - rate * slope for velocity, slope in zip(velocities, slopes, strict=True)]
        layers = [layer + velocity for layer, velocity in zip(layers, velocities, strict=True)]
    return layers
