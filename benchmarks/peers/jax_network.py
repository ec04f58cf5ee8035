"""The network search's training alone, in JAX. Prints the wall seconds that the whole search would take here.

Every panel of 5 from 32 gets a 5-3-2 network, fitted once for each of five folds and once on all 80 samples. Each
weight is an array over panels, so that XLA vectorises across networks. The default activation is the faster one in JAX.

Usage: python benchmarks/peers/jax_network.py [--activation relu] [--panels 8192]
"""

import argparse
import math
import time
from functools import partial
from itertools import combinations, islice

import jax
import jax.numpy as jnp
import numpy as np

N_SAMPLES, N_CANDIDATES, SIZE, HIDDEN, N_FOLDS, EPOCHS = 80, 32, 5, 3, 5, 100
PANELS_A_CALL = 1024
ACTIVATIONS = {"tanh": jnp.tanh, "relu": jax.nn.relu}


def unit(weights, inputs):
    *slopes, bias = weights
    return sum(slope * value for slope, value in zip(slopes, inputs, strict=True)) + bias


def cross_entropy(network, inputs, is_case, activation):
    hidden = [activation(unit(weights, inputs)) for weights in network["hidden"]]
    # The softmax of two outputs depends only on their difference.
    log_odds = unit([case - control for control, case in zip(*network["output"], strict=True)], hidden)
    return jnp.mean(jnp.logaddexp(log_odds, 0) - is_case * log_odds, axis=0).sum()


@partial(jax.jit, static_argnames="activation")
def fit_panels(first_network, x, y, panels, activation):
    inputs = [x[:, columns] for columns in panels.T]

    def descend(_, state):
        network, velocity = state
        slope = jax.grad(cross_entropy)(network, inputs, y[:, None], activation)
        velocity = jax.tree.map(lambda old, new: 0.9 * old - 0.5 * new, velocity, slope)
        return jax.tree.map(jnp.add, network, velocity), velocity

    network = jax.tree.map(partial(jnp.full, len(panels)), first_network)
    return jax.lax.fori_loop(0, EPOCHS, descend, (network, jax.tree.map(jnp.zeros_like, network)))[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--activation", choices=ACTIVATIONS, default="tanh")
    parser.add_argument("--panels", type=int, default=8 * PANELS_A_CALL, help=f"a multiple of {PANELS_A_CALL} to time")
    options = parser.parse_args()

    rng = np.random.default_rng(0)
    y = np.repeat(np.float32([0, 1]), N_SAMPLES // 2)
    x = rng.standard_normal((N_SAMPLES, N_CANDIDATES), np.float32) + 0.6 * y[:, None]
    shapes = {"hidden": (HIDDEN, SIZE + 1), "output": (2, HIDDEN + 1)}
    network = {name: list(map(list, 0.3 * rng.standard_normal(shape, np.float32))) for name, shape in shapes.items()}
    kept = [np.arange(N_SAMPLES) % N_FOLDS != fold for fold in range(N_FOLDS)]
    training_sets = [(x[rows], y[rows]) for rows in kept] + [(x, y)]
    panels = np.array(list(islice(combinations(range(N_CANDIDATES), SIZE), options.panels)))
    batches = panels.reshape(-1, PANELS_A_CALL, SIZE)

    def search(batch):
        for samples in training_sets:
            jax.block_until_ready(fit_panels(network, *samples, batch, ACTIVATIONS[options.activation]))

    search(batches[0])  # compilation is not timed
    started = time.perf_counter()
    for batch in batches:
        search(batch)
    print(f"{(time.perf_counter() - started) * math.comb(N_CANDIDATES, SIZE) / len(panels):.1f}")


if __name__ == "__main__":
    main()
