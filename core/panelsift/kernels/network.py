"""Trains many small two-class networks at once, one in each vector lane.

A network is too small to vectorise by itself. Lanes never meet, so a panel's result does not depend on its neighbours.
The machine code is specialised on the panel size and the hidden size.

A network's weights are one vector: for each hidden unit its input weights and its bias, then the same for the output.
"""

import math
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from panelsift.kernels import network_lanes
from panelsift.kernels.jit import machine_kernel
from panelsift.kernels.network_lanes import LANES, REGISTERS, Memory, loop, tiles

Singles = NDArray[np.float32]

L1_BYTES = 24 * 1024  # what a tile of samples may fill of the smallest common level-one cache
SUMS = REGISTERS * 3 // 4  # the registers that hold running sums; the others hold operands
SETTINGS = 5  # in a row of the schedule
MOST_ABREAST = 4  # samples in one step of a loop; buffers have this many spare rows


def train_panels(
    train: Singles, y: Singles, held_out: Singles, panels: NDArray[np.intp], start: Singles, schedule: Singles
) -> tuple[Singles, Singles]:
    """Train one network a panel from the weights `start`: their weights and held-out logits, one column a panel.

    `schedule` has one row an epoch: the rate, the momentum, the weight decay, the longest gradient allowed, and a
    drift that is added to every velocity.
    """
    n_panels, size = panels.shape
    if n_panels and not 0 <= panels.min() <= panels.max() < train.shape[1]:
        raise IndexError("A panel names a column that the table does not have.")
    if len(y) != len(train):
        raise ValueError("Each training sample needs one label.")
    columns = np.ascontiguousarray(np.concatenate([train, held_out]).T)
    weights = np.empty((len(start), n_panels), np.float32)
    logits = np.empty((len(held_out), n_panels), np.float32)
    padded = columns.shape[1] + MOST_ABREAST
    scratch = _aligned(padded * size), _aligned(len(start)), _aligned(len(held_out) + MOST_ABREAST)
    hidden = (len(start) - 1) // (size + 2)
    _compiled(size, hidden)(columns, y, panels, start, schedule, *scratch, weights, logits)
    return weights, logits


def _aligned(count: int) -> Singles:
    """Zeroed vectors, none of which straddles two cache lines."""
    memory = np.zeros((count + 1) * LANES, np.float32)
    first = -memory.ctypes.data // memory.itemsize % LANES
    return memory[first : first + count * LANES].reshape(count, LANES)


@cache
def _compiled(size: int, hidden: int) -> Callable[..., None]:
    def train(  # type: ignore[no-untyped-def]
        columns, y, panels, start, schedule, lane_inputs, lane_weights, lane_logits, weights, logits
    ):
        for first in range(0, len(panels), LANES):
            used = min(LANES, len(panels) - first)
            for lane in range(LANES):
                panel = first + min(lane, used - 1)
                for k in range(size):
                    # Neighbouring panels share most of their columns.
                    if first == 0 or panels[panel, k] != panels[first - LANES + lane, k]:
                        column = panels[panel, k]
                        for sample in range(columns.shape[1]):
                            lane_inputs[sample * size + k, lane] = columns[column, sample]
                for i in range(len(start)):
                    lane_weights[i, lane] = start[i]
            _train_lanes(size, hidden, lane_inputs, y, schedule, lane_weights, lane_logits, len(logits))
            for i in range(len(weights)):
                for lane in range(used):
                    weights[i, first + lane] = lane_weights[i, lane]
            for sample in range(len(logits)):
                for lane in range(used):
                    logits[sample, first + lane] = lane_logits[sample, lane]

    # numba files machine code under the function's name, and watches only this file for edits.
    lanes_version = zlib.crc32(Path(network_lanes.__file__).read_bytes())
    train.__name__ = train.__qualname__ = f"train_{size}_{hidden}_{lanes_version:x}"
    return machine_kernel(train)


@intrinsic(prefer_literal=True)
def _train_lanes(  # type: ignore[no-untyped-def]
    _typing, size, hidden, inputs, y, schedule, weights, logits, n_held_out
):
    """Train the networks whose inputs and starting weights fill the lanes, and score the samples that follow `y`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        x, labels, steps, trained, scores = (
            context.make_array(signature.args[i])(context, builder, values[i]) for i in range(2, 7)
        )
        network = _Network(builder, size.literal_value, hidden.literal_value, trained.data)
        samples = Memory.of_vectors(builder, x.data, network.size)
        with loop(builder, builder.extract_value(steps.shape, 0)) as epoch:
            with tiles(builder, labels.nitems, network.tile) as (first, count):
                network.forward(samples.row(first), count, network.outputs, math.log2(math.e))
                network.squash(count)
                network.backward(samples.row(first), Memory(builder, labels.data).row(first), count)
            network.descend(Memory(builder, steps.data, SETTINGS).row(epoch))
        with tiles(builder, values[7], network.tile) as (first, count):
            held_out = samples.row(labels.nitems).row(first)
            network.forward(held_out, count, Memory.of_vectors(builder, scores.data).row(first), 1)

    return types.void(size, hidden, inputs, y, schedule, weights, logits, n_held_out), emit


class _Network:
    """Emits the steps of back-propagation, each a pass over a tile of samples that stays in the level-one cache."""

    def __init__(self, builder: Any, size: int, hidden: int, weights: Any) -> None:
        self.builder, self.size, self.hidden = builder, size, hidden
        self.output_at = hidden * (size + 1)
        self.n_weights = self.output_at + hidden + 1
        # Samples go forward side by side, so that one load of a weight serves several.
        self.abreast = max(1, min(MOST_ABREAST, (REGISTERS - 1) // (hidden + 2)))
        fitting = L1_BYTES // (4 * LANES * (size + hidden + 1))
        self.tile = max(fitting, 16) // self.abreast * self.abreast
        self.weights = Memory.of_vectors(builder, weights)
        self.units = Memory.local(builder, self.tile, hidden)
        self.outputs = Memory.local(builder, self.tile + MOST_ABREAST)
        self.gradient = Memory.local(builder, self.n_weights)
        self.velocity = Memory.local(builder, self.n_weights)
        for i in range(self.n_weights):
            self.gradient[i] = self.velocity[i] = 0
        self.velocity.pin()

    def forward(self, x: Memory, count: Any, outputs: Memory, scale: float) -> None:
        """Store each sample's hidden activations in `units`, and its logit times `scale` in `outputs`."""
        output_weights = Memory.local(self.builder, self.hidden + 1)
        for j in range(self.hidden + 1):
            output_weights[j] = self.weights[self.output_at + j] * scale
        side_by_side = range(self.abreast)
        with loop(self.builder, count, self.abreast) as sample:
            self.weights.pin()  # too many for the registers, so loading them early only copies them to the stack
            logits = [output_weights[self.hidden]] * self.abreast
            for block in _blocks(self.hidden, SUMS // self.abreast):
                sums = {j: [self.weights[j * (self.size + 1) + self.size]] * self.abreast for j in block}
                for k in range(self.size):
                    inputs = [x.row(sample).row(s)[k] for s in side_by_side]
                    for j in block:
                        weight = self.weights[j * (self.size + 1) + k]
                        sums[j] = [sums[j][s].plus_product(weight, inputs[s]) for s in side_by_side]
                for j in block:
                    for s in side_by_side:
                        self.units.row(sample).row(s)[j] = activation = sums[j][s].rectified()
                        logits[s] = logits[s].plus_product(output_weights[j], activation)
            for s in side_by_side:
                outputs.row(sample)[s] = logits[s]

    def squash(self, count: Any) -> None:
        """Turn the logits into probabilities. The chain is long, so it runs faster in a pass of its own."""
        with loop(self.builder, count, MOST_ABREAST) as sample:
            outputs = self.outputs.row(sample)
            for s, probability in enumerate([outputs[s].logistic_base_two() for s in range(MOST_ABREAST)]):
                outputs[s] = probability

    def backward(self, x: Memory, y: Memory, count: Any) -> None:
        """For each unit, sum error times input over the samples that activate it; as many units at a time as fit."""
        most = max(1, SUMS // (self.size + 1))
        blocks = _blocks(self.hidden, most)
        if len(blocks[0]) * (self.size + 1) == SUMS:  # the first block also needs a register for the output's bias
            blocks = [range(1), *(range(block.start + 1, block.stop + 1) for block in _blocks(self.hidden - 1, most))]
        for block in blocks:
            with loop(self.builder, count) as sample:
                error = self.outputs.row(sample)[0]
                if block.start == 0:
                    self.outputs.row(sample)[0] = error = error - y.row(sample)[0]
                    self.gradient[self.n_weights - 1] += error
                passed = {j * (self.size + 1): error.where_positive(self.units.row(sample)[j]) for j in block}
                for first, share in passed.items():
                    self.gradient[first + self.size] += share
                for k in range(self.size):
                    for first, share in passed.items():
                        self.gradient[first + k] = self.gradient[first + k].plus_product(share, x.row(sample)[k])

    def descend(self, step: Memory) -> None:
        """Finish the chain rule, and take one step."""
        rate, momentum, decay, longest, drift = (step[i] for i in range(SETTINGS))
        weights, gradient = self.weights, self.gradient
        squares = gradient[self.n_weights - 1] * gradient[self.n_weights - 1]
        for j in range(self.hidden):
            first, output = j * (self.size + 1), self.output_at + j
            # An active unit is linear, so its sums also give the gradient of its output weight.
            gradient[output] = weights[output] * decay
            unit_squares = rate.constant(0)
            for i in range(first, first + self.size + 1):
                gradient[output] = gradient[output].plus_product(weights[i], gradient[i])
                gradient[i] *= weights[output]
                if i < first + self.size:
                    gradient[i] = gradient[i].plus_product(weights[i], decay)
                unit_squares = unit_squares.plus_product(gradient[i], gradient[i])
            squares += unit_squares.plus_product(gradient[output], gradient[output])
        downhill = rate * longest * -1 / squares.sqrt().at_least(longest)
        for i in range(self.n_weights):
            self.velocity[i] = drift.plus_product(self.velocity[i], momentum).plus_product(gradient[i], downhill)
            weights[i] += self.velocity[i]
            gradient[i] = 0


def _blocks(count: int, most: int) -> list[range]:
    """Cut range(count) into the fewest, most even pieces of at most `most`."""
    pieces = -(-count // most)
    return [range(count * piece // pieces, count * (piece + 1) // pieces) for piece in range(pieces)]
