"""PITF (Rendle and Schmidt-Thieme): user x explanation plus item x explanation, trained by BPR."""

import numpy as np
import polars as pl

from whyrec.stages.recommend.list_metrics import RANK_CUTOFF
from whyrec.util.arrays import Array, kernel
from whyrec.util.hashing import HashIndex

_FACTORS = 20
_LEARNING_RATE = 0.03
_WEIGHT_DECAY = 0.01
_EPOCHS = 100
_MAX_STEPS = 20_000_000
_MAX_SCORES_PER_BATCH = 1 << 23


def rank_by_pitf(train: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
    """Return the top explanations of each `pair`, with their `score`. Its user and item must occur in `train`."""
    ids = [column.unique().sort() for column in train.select("user_id", "item_id", "explanation_id")]
    lookups = {column_ids.name: HashIndex(column_ids) for column_ids in ids}
    rng = np.random.default_rng(0)
    users, items, explanations_u, explanations_i = (
        rng.normal(0, 0.1, (len(column_ids), _FACTORS)).astype(np.float32) for column_ids in (*ids, ids[-1])
    )
    triples = np.stack([lookup.find(train[name]) for name, lookup in lookups.items()], 1)
    _run_bpr(triples, users, items, explanations_u, explanations_i, min(_EPOCHS * len(train), _MAX_STEPS), rng)

    user, item = (lookups[name].find(pairs[name]) for name in ("user_id", "item_id"))
    queries = np.hstack([users[user], items[item]])
    explanations = np.hstack([explanations_u, explanations_i])
    top_k = min(RANK_CUTOFF, len(explanations))
    batch_size = max(1, _MAX_SCORES_PER_BATCH // len(explanations))
    frames = []
    for start in range(0, len(pairs), batch_size):
        scores = queries[start : start + batch_size] @ explanations.T
        top_indices = np.argpartition(-scores, top_k - 1)[:, :top_k]
        ranked = {
            "explanation_id": ids[-1].gather(top_indices.ravel()),
            "score": np.take_along_axis(scores, top_indices, 1).ravel(),
        }
        frames.append(
            pl.DataFrame({"pair": pairs["pair"][start : start + batch_size].to_numpy().repeat(top_k), **ranked})
        )
    return pl.concat(frames)


@kernel
def _run_bpr(
    triples: Array,
    users: Array,
    items: Array,
    explanations_u: Array,
    explanations_i: Array,
    steps: int,
    rng: np.random.Generator,
) -> None:
    """Run `steps` BPR updates. A score is `users[u] . explanations_u[e] + items[i] . explanations_i[e]`."""
    for _ in range(steps):
        row = int(rng.random() * len(triples))
        negative = int(rng.random() * len(explanations_u))
        user = triples[row, 0]
        item = triples[row, 1]
        positive = triples[row, 2]
        margin = 0.0
        for factor in range(_FACTORS):
            margin += users[user, factor] * (explanations_u[positive, factor] - explanations_u[negative, factor])
            margin += items[item, factor] * (explanations_i[positive, factor] - explanations_i[negative, factor])
        step_size = _LEARNING_RATE / (1 + np.exp(margin))
        _update_factors(users[user], explanations_u[positive], explanations_u[negative], step_size)
        _update_factors(items[item], explanations_i[positive], explanations_i[negative], step_size)


@kernel
def _update_factors(query: Array, positive: Array, negative: Array, step_size: float) -> None:
    decay_factor = 1 - _LEARNING_RATE * _WEIGHT_DECAY
    for factor in range(_FACTORS):
        previous = query[factor]
        query[factor] = decay_factor * previous + step_size * (positive[factor] - negative[factor])
        positive[factor] = decay_factor * positive[factor] + step_size * previous
        negative[factor] = decay_factor * negative[factor] - step_size * previous
