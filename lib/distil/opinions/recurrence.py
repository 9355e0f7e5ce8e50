"""A bidirectional GRU layer for training on a CPU, where `torch.nn.GRU` spends most of its time on small operations."""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor, nn

from whyrec.nlp.gru import approximate_tanh
from whyrec.util.arrays import Array


def run_gru(layer: nn.GRU, inputs: Tensor) -> Tensor:
    """Return the states of `layer` for `inputs`, whose axes are sequence, position and feature."""
    if inputs.is_cuda:
        return layer(inputs)[0]
    by_position = inputs.transpose(0, 1).contiguous()
    directions = []
    for is_reversed, (input_weights, state_weights, input_biases, state_biases) in enumerate(layer.all_weights):
        gates = nn.functional.linear(by_position, input_weights, input_biases)
        directions.append(_Recurrence.apply(gates, state_weights, state_biases, bool(is_reversed)))
    return torch.cat(directions, -1).transpose(0, 1)


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, gates: Tensor, weights: Tensor, biases: Tensor, is_reversed: bool) -> Tensor:
        ctx.positions = np.arange(len(gates))[:: -1 if is_reversed else 1].copy()
        ctx.weights = weights.numpy(force=True)
        arguments = (gates.numpy(force=True), ctx.weights.T.copy(), biases.numpy(force=True), ctx.positions)
        states, ctx.previous_states, ctx.activations = _run_forward(*arguments)
        return torch.from_numpy(states)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        arguments = (ctx.previous_states, ctx.activations, ctx.weights, ctx.positions)
        input_gradients, state_gradients = _run_backward(gradients[0].contiguous().numpy(), *arguments)
        gate_gradients = torch.from_numpy(state_gradients).flatten(0, 1)
        weight_gradients = gate_gradients.T @ torch.from_numpy(ctx.previous_states).flatten(0, 1)
        return torch.from_numpy(input_gradients), weight_gradients, gate_gradients.sum(0), None


@numba.njit(fastmath=True, error_model="numpy")
def _run_forward(gates: Array, weights: Array, biases: Array, positions: Array) -> tuple[Array, Array, Array]:
    """Return each position's state, its previous state, and the activations that `_run_backward` needs."""
    length, sequence_count, _ = gates.shape
    width = len(weights)
    states = np.empty((length, sequence_count, width), np.float32)
    previous_states = np.empty_like(states)
    activations = np.empty((length, sequence_count, 4, width), np.float32)
    half = np.float32(0.5)
    previous = np.zeros((sequence_count, width), np.float32)
    for position in positions:
        previous_states[position] = previous
        state_gates = previous @ weights
        for sequence in range(sequence_count):
            from_input = gates[position, sequence]
            from_state = state_gates[sequence]
            saved = activations[position, sequence].ravel()
            for gate in range(2 * width):  # reset, then update
                saved[gate] = (
                    half * approximate_tanh(half * (from_input[gate] + from_state[gate] + biases[gate])) + half
                )
            reset, update, candidate, recurrent = _split_activations(activations[position, sequence])
            new_inputs = from_input[2 * width :]
            new_states = from_state[2 * width :]
            new_biases = biases[2 * width :]
            for cell in range(width):
                recurrent[cell] = new_states[cell] + new_biases[cell]
            for cell in range(width):
                candidate[cell] = approximate_tanh(new_inputs[cell] + reset[cell] * recurrent[cell])
            for cell in range(width):
                change = update[cell] * (previous[sequence, cell] - candidate[cell])
                states[position, sequence, cell] = candidate[cell] + change
        previous = states[position]
    return states, previous_states, activations


@numba.njit(fastmath=True, error_model="numpy")
def _run_backward(
    gradients: Array, previous_states: Array, activations: Array, weights: Array, positions: Array
) -> tuple[Array, Array]:
    """Return the gradients of the gates' terms: those from the input, and those from the previous state."""
    length, sequence_count, width = gradients.shape
    input_gradients = np.empty((length, sequence_count, 3 * width), np.float32)
    state_gradients = np.empty_like(input_gradients)
    carried = np.zeros((sequence_count, width), np.float32)
    one = np.float32(1)
    for position in positions[::-1]:
        for sequence in range(sequence_count):
            reset, update, candidate, recurrent = _split_activations(activations[position, sequence])
            previous = previous_states[position, sequence]
            total = carried[sequence]
            to_input = input_gradients[position, sequence].reshape(3, width)
            to_state = state_gradients[position, sequence].reshape(3, width)
            total += gradients[position, sequence]
            for cell in range(width):
                to_input[2, cell] = total[cell] * (one - update[cell]) * (one - candidate[cell] * candidate[cell])
            for cell in range(width):
                slope = update[cell] * (one - update[cell])
                to_state[1, cell] = total[cell] * (previous[cell] - candidate[cell]) * slope
            for cell in range(width):
                to_state[2, cell] = to_input[2, cell] * reset[cell]
            for cell in range(width):
                to_state[0, cell] = to_state[2, cell] * recurrent[cell] * (one - reset[cell])
            for gate in range(2):
                for cell in range(width):
                    to_input[gate, cell] = to_state[gate, cell]
            for cell in range(width):
                total[cell] *= update[cell]
        carried += state_gradients[position] @ weights
    return input_gradients, state_gradients


@numba.njit(inline="always")
def _split_activations(activations: Array) -> tuple[Array, Array, Array, Array]:
    """Return the reset gate, the update gate, the candidate state, and the previous state's term in the candidate."""
    return activations[0], activations[1], activations[2], activations[3]
