"""Fit the weights of the quote selector's signals."""

import numpy as np
import polars as pl
from scipy.optimize import nnls

from whyrec.explain.quote_selector import DEFAULT_MIX, SIGNALS, Mix, QuoteOptions
from whyrec.stages.evaluate.text_metrics import compute_rouge, contains_feature
from whyrec.util.arrays import Array

_ROUGE_WEIGHT = 3  # relative to a feature match, which has weight 1
_RIDGE_PENALTY = 1.0  # the squared error, summed over all options, that doubling a weight must save
_OPTION_BATCH_SIZE = 50_000


def compute_rewards(options: QuoteOptions, texts: pl.Series, truth: pl.DataFrame) -> Array:
    """Return each option's reward: a match of its pair's `feature`, plus weighted ROUGE-1 against `reference`."""
    truth_per_option = truth[np.repeat(np.arange(len(truth)), np.diff(options.offsets))]
    batch_rewards = [np.zeros(0)]
    for batch in truth_per_option.with_columns(text=texts.gather(options.candidate_rows)).iter_slices(
        _OPTION_BATCH_SIZE
    ):
        overlap = compute_rouge(batch["reference"], batch["text"], 1)["F"] / 100
        batch_rewards.append((contains_feature(batch["text"], batch["feature"]) + _ROUGE_WEIGHT * overlap).to_numpy())
    return np.concatenate(batch_rewards)


def fit_mix(options: QuoteOptions, reward: Array) -> Mix:
    """Fit non-negative weights that predict each option's `reward` relative to the other options of its pair.

    A ridge penalty pulls them to the defaults, so a few validation examples change little, and a constant signal keeps
    its weight.
    """
    prior = np.array(list(DEFAULT_MIX.values()))
    counts = np.diff(options.offsets)
    starts = options.offsets[:-1][counts > 0]
    counts = counts[counts > 0]
    signals = options.signals[options.candidate_rows] * prior
    signals[:, SIGNALS.index("interest")] += options.interest_boosts * DEFAULT_MIX["interest"]
    signals -= (np.add.reduceat(signals, starts) / counts[:, None]).repeat(counts, axis=0)
    penalty = np.eye(len(prior)) * _RIDGE_PENALTY
    factors, _ = nnls(np.vstack([signals, penalty]), np.concatenate([reward, penalty.diagonal()]))
    return dict(zip(SIGNALS, (prior * factors).round(4).tolist(), strict=True))
