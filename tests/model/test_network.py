"""The network and its decoding, against the authors' outputs and against torch's own transformer."""

import numpy as np
import polars as pl
import pytest
import torch

from benchmarks import plain_peter
from benchmarks.data import DATA_DIRECTORY
from whyrec.model.decoding import encode_pairs, generate_words, predict_context
from whyrec.model.fast import Dropout
from whyrec.model.forward_pass import PeterConfig
from whyrec.model.network import Batch, Peter
from whyrec.model.ratings import RatingPredictor
from whyrec.model.recipes import sample_vocabulary
from whyrec.model.saved import Model
from whyrec.schema.types import BOS, EOS, PAD, UNK


def create_network(feature=False, user_sees_item=True, published=True, width=16, feed_forward=64):
    torch.manual_seed(0)
    return Peter(PeterConfig(5, 7, 30, 6, width, feed_forward, 2, 2, 0.0, feature, user_sees_item, published)).eval()


@pytest.mark.skipif(not DATA_DIRECTORY.exists(), reason="the real data is absent")
@pytest.mark.parametrize("variant", ["peter", "left_to_right", "peter_plus"])
def test_outputs_and_losses_equal_the_authors(variant):
    reference = {
        name: torch.from_numpy(array) for name, array in np.load(DATA_DIRECTORY / "peter" / "forward.npz").items()
    }
    peter = create_network(variant == "peter_plus", variant != "left_to_right", feed_forward=32)
    renamed = {"_embedding": "_embedding.weight", "output.": "output_", "rating.": "rating_", "layer": "layers."}
    weights = {
        name.removeprefix("weights/"): weight for name, weight in reference.items() if name.startswith("weights/")
    }
    for their_name, our_name in renamed.items():
        weights = {name.replace(their_name, our_name): weight for name, weight in weights.items()}
    assert set(peter.load_state_dict(weights, strict=False).missing_keys) == {"user_bias", "item_bias", "rating_trust"}
    tokens = reference["input/tokens"]
    words = tokens[:, 1:-1].masked_fill(tokens[:, 1:-1] == EOS, PAD)
    batch = Batch(
        reference["input/user"], reference["input/item"], reference["input/feature"], words, reference["input/rating"]
    )
    users, items, states = peter(batch)
    computed = {
        "word_logprob": peter.compute_logits(states[batch.get_targets() != PAD]).log_softmax(-1),
        "context_logprob": peter.compute_logits(items).log_softmax(-1),
        "rating": peter.predict_rating(users, batch.user, batch.item),
        "losses": peter.compute_losses(batch) / batch.count_targets(),
    }
    reference[f"{variant}/word_logprob"] = reference[f"{variant}/word_logprob"][tokens[:, 1:] != PAD]
    for name, actual in computed.items():
        torch.testing.assert_close(actual, reference[f"{variant}/{name}"], atol=1e-4, rtol=0)


def test_losses_equal_those_of_torchs_own_transformer_on_padded_batches():
    peter = create_network()
    words = torch.randint(4, 30, (9, 6)).masked_fill(torch.arange(6) >= torch.randint(1, 7, (9, 1)), PAD)
    batch = Batch(torch.randint(5, (9,)), torch.randint(7, (9,)), words[:, 0], words, torch.rand(9) * 5)
    plain = plain_peter.with_weights_of(peter)
    expected = torch.stack(plain.compute_losses(batch))
    losses = peter.compute_losses(batch) / batch.count_targets()
    torch.testing.assert_close(losses, expected)
    (losses.sum() + expected.sum()).backward()
    torch.testing.assert_close(peter.layers[0].qkv.weight.grad, plain.encoder.layers[0].self_attn.in_proj_weight.grad)


@pytest.mark.parametrize("trust", [0, 0.7])
@pytest.mark.parametrize("variant", [{}, {"published": False, "feature": True}, {"user_sees_item": False}])
def test_numpy_ratings_equal_torch_ratings(variant, trust, tmp_path):
    peter = create_network(**variant)
    users = pl.Series("user_id", [*"abcd"])
    items = pl.Series("item_id", [*"uvwxyz"])
    for name, weight in peter.state_dict().items():
        weight.fill_(trust) if name == "rating_trust" else weight.normal_(0, 0.4)
    Model(peter, pl.DataFrame({"word": ["a"]}), users, items, (-9, 9)).save(tmp_path)
    user, item = torch.cartesian_prod(torch.arange(5), torch.arange(7)).T
    ratings = RatingPredictor(tmp_path).predict_ratings(
        pl.Series([None, *users])[user.numpy()], pl.Series(["new", *items])[item.numpy()]
    )
    expected = encode_pairs(peter, user, item).rating.where(item > 0, torch.nan)
    np.testing.assert_allclose(ratings, expected.numpy(), atol=1e-5)


def test_sampled_softmax_approximates_the_full_softmax_losses():
    torch.manual_seed(0)
    peter = Peter(PeterConfig(5, 7, 20_000, 6, 16, 64, 2, 2, 0.0, False, True, False))
    peter.output_bias.data = -torch.arange(1, 20_001).log()  # Zipf's law
    words = torch.randint(4, 20_000, (9, 6)).masked_fill(torch.arange(6) >= torch.randint(1, 7, (9, 1)), PAD)
    batch = Batch(torch.randint(5, (9,)), torch.randint(7, (9,)), words[:, 0], words, torch.rand(9) * 5)
    sampled_words = sample_vocabulary(batch, peter.config)
    assert len(sampled_words.words) < 3000
    torch.testing.assert_close(
        peter.compute_losses(batch, sampled_words), peter.compute_losses(batch), rtol=0.005, atol=0
    )


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = Dropout(0.2)(torch.ones(999, 501))
    assert dropped.unique().tolist() == [0, 1.25]
    assert (dropped == 0).float().mean() == pytest.approx(0.2, abs=0.003)


PAIRS = torch.cartesian_prod(torch.arange(5), torch.arange(7)).T


@torch.no_grad()
def create_noisy_network(**shape):
    """Create a network whose random weights are large enough for sentences to differ in words and length."""
    peter = create_network(**shape)
    for weight in peter.parameters():
        weight.add_(torch.randn_like(weight) * 0.4)
    peter.output_bias[EOS] += 1.5
    peter.output_bias[PAD] = -100
    return peter


def test_cached_decoding_equals_uncached_decoding():
    peter = create_noisy_network()
    plain = plain_peter.with_weights_of(peter)
    words = generate_words(peter, *PAIRS, PAIRS[0], guarded=False)
    assert len((words != PAD).sum(1).unique()) > 2
    assert words.equal(plain_peter.decode(plain, plain.output, *PAIRS, 6))


@pytest.mark.parametrize("feature", [False, True])
def test_encode_pairs_equals_the_full_forward_pass(feature):
    peter = create_noisy_network(feature=feature, published=False)
    users, items, _ = peter(Batch(*PAIRS, PAIRS[1] + 4, torch.randint(4, 30, (35, 6)), torch.zeros(35)))
    expected = encode_pairs(peter, *PAIRS)
    torch.testing.assert_close(expected.rating, peter.predict_rating(users, *PAIRS), atol=1e-4, rtol=0)
    torch.testing.assert_close(
        predict_context(peter, expected.state), peter.compute_logits(items).log_softmax(-1), atol=1e-4, rtol=0
    )


@torch.no_grad()
def test_guarded_decoding_blocks_repetition_and_special_tokens():
    peter = create_network(published=False)
    peter.output_bias[[UNK, BOS, 7, 8]] = torch.tensor([30.0, 30, 20, 15])
    assert generate_words(peter, *PAIRS, PAIRS[0], guarded=False).max() <= UNK
    for sentence in generate_words(peter, *PAIRS, PAIRS[0], guarded=True).tolist():
        words = [word for word in sentence if word != PAD]
        assert words[:3] == [7, 8, 7]
        assert min(words) > UNK
        assert len(set(zip(words, words[1:], strict=False))) == len(words) - 1  # noqa: RUF007
