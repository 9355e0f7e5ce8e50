"""GRU and linear layers in 16-bit fixed point.

Integer sums are exact, so a sequence's result does not depend on its batch. They also go through the CPU's vector
units twice as fast as floats do.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from whyrec.nlp.block_product import BLOCK_ROW_COUNT, FRACTION_BITS, MAX_VALUE, TILE_WIDTH, multiply_block
from whyrec.util.arrays import Array, kernel

ONE = 1 << FRACTION_BITS


def to_fixed_point(values: Array) -> Array:
    """Round `values` to multiples of 1 / `ONE`, saturating at the range of 16 bits."""
    return (values * ONE).round().clip(-MAX_VALUE, MAX_VALUE).astype(np.int16)


@dataclass(frozen=True)
class Linear:
    weights: Array  # (tile, pair of inputs, output of the tile, input of the pair)
    biases: Array

    @classmethod
    def from_weights(cls, weights: Array, biases: Array) -> Self:
        """Convert PyTorch's layout. The outputs are padded to complete tiles."""
        padding = -len(biases) % TILE_WIDTH
        padded_weights = to_fixed_point(np.pad(weights, ((0, padding), (0, 0))))
        tiles = padded_weights.reshape(-1, TILE_WIDTH, weights.shape[1] // 2, 2).transpose(0, 2, 1, 3)
        return cls(np.ascontiguousarray(tiles), to_fixed_point(np.pad(biases, (0, padding))))

    def __call__(self, inputs: Array) -> Array:
        return _apply_linear(inputs, self.weights, self.biases)


@dataclass(frozen=True)
class BidirectionalGru:
    input_layers: tuple[Linear, ...]  # forward, and backward
    state_layers: tuple[Linear, ...]

    @classmethod
    def from_weights(cls, weights: dict[str, Array], prefix: str) -> Self:
        """Convert the entries of `weights` under `prefix`, which are the state of a `torch.nn.GRU`."""

        def convert_layers(kind: str) -> tuple[Linear, ...]:
            names = (f"{kind}_l0", f"{kind}_l0_reverse")
            return tuple(
                Linear.from_weights(weights[f"{prefix}weight_{name}"], weights[f"{prefix}bias_{name}"])
                for name in names
            )

        return cls(convert_layers("ih"), convert_layers("hh"))

    def compute_gates(self, inputs: Array) -> list[Array]:
        """Return what each input adds to the gates. This needs no state, so it is computed once for a word type."""
        return [layer(inputs) for layer in self.input_layers]

    def compute_states(self, gates: list[Array], rows: Array, offsets: Array) -> Array:
        """Return each token's states. Token i has the gates `rows[i]`, and sequence j starts at token `offsets[j]`."""
        width = 2 * self.state_layers[0].weights.shape[1]
        states = np.empty((len(rows), 2 * width), np.int16)
        for direction, layer in enumerate(self.state_layers):
            _run_recurrence(gates[direction], rows, offsets, layer.weights, layer.biases, direction, states)
        return states


@kernel
def _apply_linear(inputs: Array, weights: Array, biases: Array) -> Array:
    """Apply the layer to blocks of rows. The last block is padded with zeros."""
    row_count = len(inputs)
    outputs = np.empty((row_count + BLOCK_ROW_COUNT, len(biases)), np.int16)
    complete_count = row_count - row_count % BLOCK_ROW_COUNT
    for row in range(0, complete_count, BLOCK_ROW_COUNT):
        multiply_block(inputs, row, weights, biases, outputs, row)
    last_block = np.zeros((BLOCK_ROW_COUNT, inputs.shape[1]), np.int16)
    for row in range(complete_count, row_count):  # Numba takes seconds to compile a slice assignment
        for column in range(inputs.shape[1]):
            last_block[row - complete_count, column] = inputs[row, column]
    multiply_block(last_block, 0, weights, biases, outputs, complete_count)
    return outputs[:row_count]


@kernel
def approximate_tanh(value: np.float32) -> np.float32:
    """Return a Padé approximant, exact to a thousandth. A call of the C library would prevent vectorisation."""
    square = value * value
    numerator = (square + np.float32(105)) * square + np.float32(945)
    denominator = (square * np.float32(15) + np.float32(420)) * square + np.float32(945)
    return min(max(value * numerator / denominator, np.float32(-1)), np.float32(1))


@kernel
def _update_state(input_gates: Array, state_gates: Array, activations: Array, state: Array, output: Array) -> None:
    """Take one GRU step, and write the new state to `state` and `output`. `activations` is scratch space."""
    width = np.uint64(len(state))
    half = np.float32(0.5)
    unit = np.float32(1 / ONE)
    for gate in range(width + width):  # reset, then update
        total = np.float32(input_gates[gate]) + np.float32(state_gates[gate])
        activations[gate] = half * approximate_tanh(total * (half * unit)) + half
    for cell in range(width):
        new_gate = width + width + cell
        total = np.float32(input_gates[new_gate]) + activations[cell] * np.float32(state_gates[new_gate])
        candidate = approximate_tanh(total * unit) * np.float32(ONE)
        mixed = candidate + activations[width + cell] * (np.float32(state[cell]) - candidate)
        state[cell] = output[cell] = np.int16(np.int32(np.rint(mixed)))


@kernel
def _run_recurrence(
    gates: Array, rows: Array, offsets: Array, weights: Array, biases: Array, direction: int, states: Array
) -> None:
    """Advance a block of sequences in lockstep. A lane whose sequence ends takes the next one."""
    width = states.shape[1] // 2
    lane_states = np.zeros((BLOCK_ROW_COUNT, width), np.int16)
    state_gates = np.empty((BLOCK_ROW_COUNT, len(biases)), np.int16)
    activations = np.empty(2 * width, np.float32)
    token_indices = np.zeros(BLOCK_ROW_COUNT, np.int64)
    remaining_counts = np.zeros(BLOCK_ROW_COUNT, np.int64)
    next_sequence = 0
    while True:
        for lane in range(BLOCK_ROW_COUNT):
            while remaining_counts[lane] == 0 and next_sequence < len(offsets) - 1:
                remaining_counts[lane] = offsets[next_sequence + 1] - offsets[next_sequence]
                token_indices[lane] = offsets[next_sequence + 1] - 1 if direction else offsets[next_sequence]
                lane_states[lane] = 0
                next_sequence += 1
        if not remaining_counts.any():
            return
        multiply_block(lane_states, 0, weights, biases, state_gates, 0)
        for lane in range(BLOCK_ROW_COUNT):
            if remaining_counts[lane]:
                token = token_indices[lane]
                output = states[token, direction * width :]
                _update_state(gates[rows[token]], state_gates[lane], activations, lane_states[lane], output)
                token_indices[lane] += -1 if direction else 1
                remaining_counts[lane] -= 1
