"""Word2Vec (Mikolov et al. 2013): continuous bag of words with negative sampling.

Training uses one thread and a fixed seed, so equal input gives equal vectors.
"""

import math

import numpy as np

from whyrec.util.arrays import Array, kernel
from whyrec.util.hashing import GOLDEN_RATIO, finalize_hash

DIMENSIONS = 100  # a multiple of 4, for `_compute_dot_product`
# Musto et al. give no hyperparameters, so these are the usual defaults.
_EPOCHS = 5
_MAX_WINDOW = 5  # words on each side
_NEGATIVE_SAMPLES = 5
_NOISE_EXPONENT = 0.75
_SUBSAMPLING_THRESHOLD = 1e-3  # as a fraction of all tokens
_INITIAL_LEARNING_RATE = 0.025
_FINAL_LEARNING_RATE = 0.0001
_MAX_LOGIT = 6  # beyond it the sigmoid is saturated, and the update is skipped
_NOISE_TABLE_SIZE = 1 << 20
_SEED = 1


def train_word2vec(word_ids: Array, offsets: Array) -> Array:
    """Return one vector per word id. Sentence `i` is `word_ids[offsets[i]:offsets[i + 1]]`.

    Every id from 0 to `word_ids.max()` must occur.
    """
    word_counts = np.bincount(word_ids)
    relative_frequency = word_counts / (_SUBSAMPLING_THRESHOLD * len(word_ids))
    keep_probabilities = (np.sqrt(relative_frequency) + 1) / relative_frequency
    uniform = np.random.default_rng(_SEED).random((len(word_counts), DIMENSIONS), np.float32)
    vectors = (2 * uniform - 1) / DIMENSIONS
    _run_epochs(word_ids, offsets, keep_probabilities, _build_noise_table(word_counts), vectors)
    return vectors


def _build_noise_table(word_counts: Array) -> Array:
    """Return word ids, each repeated in proportion to its probability as a negative sample."""
    cumulative_weights = np.cumsum(word_counts**_NOISE_EXPONENT)
    quantiles = np.linspace(0, cumulative_weights[-1], _NOISE_TABLE_SIZE, endpoint=False)
    return cumulative_weights.searchsorted(quantiles, "right").astype(np.int32)


@kernel
def _draw_uniform(random_state: Array) -> float:
    """Advance the counter `random_state[0]`, and return its hash as a number in [0, 1)."""
    random_state[0] += GOLDEN_RATIO
    return np.int64(finalize_hash(random_state[0]) >> np.uint64(11)) * 2.0**-53


@kernel
def _compute_dot_product(left: Array, right: Array) -> float:
    """Return the dot product. Four partial sums run in parallel in the CPU; unlike in BLAS, their order is fixed."""
    sum_0 = sum_1 = sum_2 = sum_3 = np.float32(0)
    for index in range(0, DIMENSIONS, 4):
        sum_0 += left[index] * right[index]
        sum_1 += left[index + 1] * right[index + 1]
        sum_2 += left[index + 2] * right[index + 2]
        sum_3 += left[index + 3] * right[index + 3]
    return float(sum_0 + sum_1 + sum_2 + sum_3)


@kernel
def _add_scaled(target: Array, source: Array, factor: float) -> None:
    scale = np.float32(factor)
    for index in range(len(target)):
        target[index] += scale * source[index]


@kernel
def _run_epochs(word_ids: Array, offsets: Array, keep_probabilities: Array, noise_table: Array, vectors: Array) -> None:
    """Train `vectors` in place by stochastic gradient descent, with a linearly decaying learning rate."""
    output_vectors = np.zeros(vectors.shape, np.float32)
    context_mean = np.empty(DIMENSIONS, np.float32)
    context_update = np.empty(DIMENSIONS, np.float32)
    sampled_words = np.empty(len(word_ids), np.int64)
    random_state = np.full(1, _SEED, np.uint64)
    sentence_count = len(offsets) - 1
    step_count = _EPOCHS * sentence_count
    for step in range(step_count):
        sentence = step % sentence_count
        learning_rate = _INITIAL_LEARNING_RATE + (_FINAL_LEARNING_RATE - _INITIAL_LEARNING_RATE) * step / step_count
        length = 0
        for word in word_ids[offsets[sentence] : offsets[sentence + 1]]:
            sampled_words[length] = word
            length += _draw_uniform(random_state) < keep_probabilities[word]
        if length < 2:  # no word has a context
            continue

        for center in range(length):
            window = 1 + int(_draw_uniform(random_state) * _MAX_WINDOW)
            context = range(max(0, center - window), min(length, center + window + 1))
            context_mean[:] = 0
            for position in context:
                if position != center:
                    _add_scaled(context_mean, vectors[sampled_words[position]], 1 / (len(context) - 1))

            context_update[:] = 0
            for sample in range(1 + _NEGATIVE_SAMPLES):
                is_positive = sample == 0
                target = sampled_words[center]
                if not is_positive:
                    target = noise_table[int(_draw_uniform(random_state) * len(noise_table))]
                    if target == sampled_words[center]:
                        continue
                logit = _compute_dot_product(context_mean, output_vectors[target])
                if abs(logit) < _MAX_LOGIT:
                    step_size = learning_rate * (is_positive - 1 / (1 + math.exp(-logit)))
                    _add_scaled(context_update, output_vectors[target], step_size)
                    _add_scaled(output_vectors[target], context_mean, step_size)

            for position in context:
                if position != center:
                    _add_scaled(vectors[sampled_words[position]], context_update, 1.0)
