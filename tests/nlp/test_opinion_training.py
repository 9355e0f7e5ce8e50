"""The parts of the opinion model's training that need no pretrained encoder."""

import polars as pl
import pytest
import torch

from distil.opinions.datasets import sample_reviews
from distil.opinions.recurrence import run_gru


@pytest.mark.slow
def test_the_training_gru_has_the_states_and_gradients_of_torch():
    torch.manual_seed(0)
    layer = torch.nn.GRU(6, 8, batch_first=True, bidirectional=True)
    inputs = torch.randn(3, 5, 6, requires_grad=True)
    output_gradients = torch.randn(3, 5, 16)

    def compute_gradients(states):
        return states, *torch.autograd.grad(states, [inputs, *layer.parameters()], output_gradients)

    expected = compute_gradients(layer(inputs)[0])
    torch.testing.assert_close(compute_gradients(run_gru(layer, inputs)), expected, atol=2e-3, rtol=2e-3)


def test_a_sample_has_complete_reviews_and_favours_small_domains():
    review = pl.int_range(10_000) // 2
    sentences = pl.select(review=review, domain=pl.when(review < 500).then(pl.lit("small")).otherwise(pl.lit("large")))
    sample = sample_reviews(sentences, 400)
    assert set(sample["review"].value_counts()["count"]) == {2}
    assert dict(sample["domain"].value_counts().rows()) == pytest.approx({"small": 100, "large": 300}, abs=2)
