"""EXTRA's ranking task, with its split and baselines: rank all explanations for a held-out user and item."""

import numpy as np
import polars as pl

from whyrec.explain import evidence
from whyrec.explain.profiles import Profiles
from whyrec.explain.quote_selector import QuoteOptions, QuoteSelector
from whyrec.stages.evaluate.fitting import fit_mix
from whyrec.stages.evaluate.pitf import rank_by_pitf
from whyrec.stages.recommend.list_metrics import RANK_CUTOFF, compute_list_metrics
from whyrec.util.hashing import compute_content_id

TRIPLE_COLUMNS = ["user_id", "item_id", "explanation_id"]
_MAX_TRIPLES = 1_000_000
_MAX_VALIDATION_PAIRS = 5000


def get_test_mask(triples: pl.DataFrame, seed: int) -> pl.Series:
    """Return a mask of the test rows: 30% of pairs, except those that keep every id of a triple in training."""
    pair = compute_content_id(triples["user_id"], triples["item_id"], pl.repeat(seed, len(triples), eager=True))
    rows = triples.with_columns(pair=pair, test=pair % 10 >= 7)
    for column in TRIPLE_COLUMNS:
        is_required = pl.col("test").all().over(column) & (pl.col("pair") == pl.min("pair").over(column))
        rows = rows.with_columns(needed=is_required).with_columns(
            test=pl.col("test") & ~pl.col("needed").any().over("pair")
        )
    return rows["test"]


def compute_ranking_metrics(
    members: pl.LazyFrame, explanations: pl.LazyFrame, max_pairs: int
) -> dict[str, dict[str, float]]:
    """Return each system's metrics, in per cent. Users are sampled to give about `_MAX_TRIPLES` triples."""
    all_triples = members.select(TRIPLE_COLUMNS).drop_nulls()
    sample_fraction = _MAX_TRIPLES / max(1, all_triples.select(pl.len()).collect().item())
    user = pl.col("user_id").map_batches(compute_content_id, pl.Int64, is_elementwise=True)
    triples = (
        all_triples.filter(user % 10_000 < sample_fraction * 10_000)
        .unique()
        .sort(TRIPLE_COLUMNS)
        .collect(engine="streaming")
    )
    train, test = _split_triples(triples, 1, max_pairs)
    if test.is_empty():
        return {}
    pairs = _get_distinct_pairs(test)
    popularity = train.group_by("explanation_id").agg(score=-1 / pl.len() - 1e6)  # below any other score
    popular = pairs.join(popularity.sort(-pl.col("score"), "explanation_id").head(RANK_CUTOFF), how="cross")
    popular = popular.select("pair", "explanation_id", "score")
    scored = {
        "popularity": popular.clear(),
        "item_popularity": pairs.join(_find_top_explanations_per_item(train, RANK_CUTOFF), on="item_id"),
        "pitf": rank_by_pitf(train, pairs),
        "quote": _score_with_selector(train, explanations, pairs),
    }
    return {system: _compute_list_metrics(_rank_explanations(rows, popular), test) for system, rows in scored.items()}


def _split_triples(triples: pl.DataFrame, seed: int, max_pairs: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    is_test = get_test_mask(triples, seed)
    test = triples.with_columns(pair=compute_content_id(triples["user_id"], triples["item_id"])).filter(is_test)
    return triples.filter(~is_test), test.filter(pl.col("pair").rank("dense") <= max_pairs)


def _get_distinct_pairs(test: pl.DataFrame) -> pl.DataFrame:
    return test.unique("pair").sort("pair").drop("explanation_id")


def _find_top_explanations_per_item(train: pl.DataFrame, count: int) -> pl.DataFrame:
    counts = train.group_by("item_id", "explanation_id").agg(item_uses=pl.len())
    scored = counts.with_columns(uses=pl.sum("item_uses").over("explanation_id")).with_columns(
        score=pl.col("item_uses") - 1 / pl.col("uses")
    )
    return scored.sort(-pl.col("score"), "explanation_id").filter(pl.int_range(pl.len()).over("item_id") < count)


def _rank_explanations(scored: pl.DataFrame, fallback: pl.DataFrame) -> pl.DataFrame:
    rows = pl.concat([scored.select(fallback.columns), fallback], how="vertical_relaxed")
    best_first = rows.sort(-pl.col("score"), "explanation_id").unique(
        ["pair", "explanation_id"], keep="first", maintain_order=True
    )
    return best_first.with_columns(rank=pl.int_range(1, pl.len() + 1).over("pair"))


def _compute_list_metrics(ranked: pl.DataFrame, test: pl.DataFrame) -> dict[str, float]:
    means = (compute_list_metrics(ranked, test, "pair", "explanation_id").mean() * 100).row(0, named=True)
    means["F1"] = 2 * means["precision"] * means["recall"] / (means["precision"] + means["recall"] or 1)
    return {f"explanation {name}@{RANK_CUTOFF}": value for name, value in means.items()}


def _score_with_selector(train: pl.DataFrame, explanations: pl.LazyFrame, pairs: pl.DataFrame) -> pl.DataFrame:
    """Score with the quote selector. Its weights are refitted, because the usual fit includes these test pairs."""
    inner_train, validation = _split_triples(train, 2, _MAX_VALIDATION_PAIRS)
    options, option_rows = _build_options(inner_train, explanations, _get_distinct_pairs(validation))
    hits = option_rows.join(validation, on=["pair", "explanation_id"], how="left", maintain_order="left")["user_id"]
    mix = fit_mix(options, hits.is_not_null().cast(pl.Float64).to_numpy())
    options, option_rows = _build_options(train, explanations, pairs)
    return option_rows.with_columns(score=options.compute_scores(mix))


def _build_options(
    train: pl.DataFrame, explanations: pl.LazyFrame, pairs: pl.DataFrame
) -> tuple[QuoteOptions, pl.DataFrame]:
    """Build the selector's options. Each explanation is its own topic, and its appeal grows with its use count."""
    topic = pl.col("explanation_id").cast(pl.String)
    common = _find_top_explanations_per_item(train, 5 * RANK_CUTOFF).lazy()
    texts = explanations.select("explanation_id", "text").join(common, on="explanation_id").collect()
    sentences = texts.with_columns(sentence_id="explanation_id", author=-1, topics=pl.concat_list(topic), aspect=topic)
    votes = train.group_by("item_id", topic=topic).agg(support=pl.len())
    user_topics = train.select("user_id", topic=topic, negative=False)
    candidates = evidence.add_candidate_signals(sentences, evidence.weight_by_support(votes, user_topics), None)
    candidates = candidates.with_columns(echo=pl.col("item_uses").log(), appeal=pl.col("uses").log() / 30)
    selector = QuoteSelector(candidates, Profiles.from_tastes(evidence.build_user_profiles(user_topics)))
    options = selector.list_options(pairs["user_id"], pairs["item_id"])
    return options, pl.DataFrame(
        {
            "pair": np.repeat(pairs["pair"].to_numpy(), np.diff(options.offsets)),
            "explanation_id": selector.candidates["explanation_id"].gather(options.candidate_rows),
        }
    )
