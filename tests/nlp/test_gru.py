"""The fixed-point layers against exact arithmetic and PyTorch."""

import numpy as np
import pytest
import torch

from whyrec.nlp.gru import ONE, BidirectionalGru, Linear, to_fixed_point


@pytest.mark.parametrize(("input_count", "output_count"), [(2, 1), (64, 48), (30, 100)])
def test_a_linear_layer_is_exact_and_saturates(input_count, output_count):
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(output_count, input_count))
    biases = rng.normal(size=output_count)
    inputs = to_fixed_point(rng.normal(size=(9, input_count)) * 3)
    products = inputs.astype(np.int64) @ to_fixed_point(weights).T.astype(np.int64)
    expected = (products + ONE // 2) // ONE + to_fixed_point(biases)
    actual = Linear.from_weights(weights, biases)(inputs)[:, :output_count]
    assert (actual == expected.clip(-(2**15), 2**15 - 1)).all()


@pytest.mark.parametrize("width", [6, 48])
def test_a_gru_gives_pytorchs_states_for_sequences_of_any_length(width):
    torch.manual_seed(0)
    reference = torch.nn.GRU(8, width, bidirectional=True)
    sequences = [torch.randn(length, 8) for length in (1, 40, 3)]
    offsets = np.array([0, 1, 1, 41, 44])  # with an empty sequence
    gru = BidirectionalGru.from_weights({name: value.numpy() for name, value in reference.state_dict().items()}, "")
    gates = gru.compute_gates(to_fixed_point(torch.cat(sequences).numpy()))
    states = gru.compute_states(gates, np.arange(offsets[-1], dtype=np.int32), offsets)
    expected = torch.cat([reference(sequence)[0] for sequence in sequences]).detach().numpy()
    assert np.abs(states / ONE - expected).max() < 0.01
