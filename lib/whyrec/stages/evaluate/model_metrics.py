"""Score a model on held-out examples, beside the baselines."""

import math
from dataclasses import replace

import polars as pl

from whyrec.config.sections import Evaluate
from whyrec.explain.quote_selector import Mix
from whyrec.model.data import Dataset
from whyrec.model.ranks import Ranks
from whyrec.model.rating_metrics import compute_rating_metrics, fit_biases
from whyrec.model.saved import Model
from whyrec.model.training import VALIDATION_ROWS, compute_mean_losses
from whyrec.schema.model_tables import PREDICTIONS
from whyrec.schema.types import PAD, SPECIAL_TOKENS, UNK
from whyrec.stages.evaluate.gains import compute_paired_gains
from whyrec.stages.evaluate.selector_metrics import Corpus, predict_quotes, sample_per_item
from whyrec.stages.evaluate.text_metrics import compute_text_metrics
from whyrec.store.results import filter_by_keys
from whyrec.util.hashing import compute_content_id

Scores = dict[tuple[str, str], dict[str, float]]  # by system and split
_RANDOM_POOL_SIZE = 200  # sentences per item from which the random baseline samples


def truncate_sentence(words: int) -> pl.Expr:
    return pl.col("sentence").str.extract_all(r"\S+").list.head(words).list.join(" ")


def score_on(model: Model, examples: pl.DataFrame, words: int) -> dict[str, float]:
    """Compute the text and rating metrics only, which are comparable between models with different vocabularies."""
    if examples.is_empty():
        return {}
    rows = examples.with_columns(reference=truncate_sentence(words)).hstack(
        model.predict(examples.select("user_id", "item_id"))
    )
    return compute_text_metrics(rows) | compute_rating_metrics(rows)


def evaluate(model: Model, data: Dataset, corpus: Corpus, settings: Evaluate) -> tuple[pl.DataFrame, Scores, Mix]:
    """Return the `predictions` table, the metrics, and the quote selector's fitted weights."""
    encoded = data.sample_rows("test", settings.max_rows)
    words = truncate_sentence(model.network.config.words)
    all_examples = corpus.examples.with_columns(reference=words)
    test = (
        filter_by_keys(all_examples, "example_id", encoded["example_id"]).sort("example_id").collect(engine="streaming")
    )
    if settings.mask_unknown:
        test = test.with_columns(reference=model.decode_words(data.to_batch(encoded).words))

    guarded = settings.decoding == "guarded"
    pairs = test.select("user_id", "item_id")
    outputs = {"peter": model.predict(pairs, guarded)}
    if model.network.config.feature:
        outputs["peter_oracle"] = model.predict(pairs.with_columns(test["feature"]), guarded)
    quoted, mix = predict_quotes(replace(corpus, examples=all_examples), test)
    outputs |= quoted
    outputs["random_sentence"] = _sample_sentences(all_examples, test).select(generated=words)
    outputs |= _predict_baseline_ratings(model, data, encoded)

    features = all_examples.select(pl.col("feature").unique()).collect().to_series()
    scores: Scores = {}
    for system, output in outputs.items():
        rows = test.hstack(output)
        scores[system, "test"] = compute_text_metrics(rows, features) if "generated" in output.columns else {}
        scores[system, "test"] |= compute_rating_metrics(rows) if "predicted_rating" in output.columns else {}
    for system, gains in compute_paired_gains(test, outputs).items():
        scores[system, "test"] |= gains
    # The likelihood of PETER+ is conditioned on the true feature, so it is reported for the oracle.
    config = model.network.config
    likelihood_system = "peter_oracle" if config.feature and not config.optional_feature else "peter"
    for split, rows in {"validation": data.sample_rows("validation", VALIDATION_ROWS), "test": encoded}.items():
        batch = data.to_batch(rows).mask_feature() if config.optional_feature else data.to_batch(rows)
        nll = compute_mean_losses(model.network, batch, Ranks(model.network.mask.device), "fp32")[0]
        unknown_share = (batch.words == UNK).sum() / (batch.words != PAD).sum()
        scores.setdefault((likelihood_system, split), {}).update(
            {"perplexity": math.exp(nll), f"{SPECIAL_TOKENS[UNK]} share": float(unknown_share)}
        )

    predictions = (test.hstack(output).with_columns(system=pl.lit(system)) for system, output in outputs.items())
    return pl.concat([PREDICTIONS.empty, *predictions], how="diagonal_relaxed"), scores, mix


def _sample_sentences(all_examples: pl.LazyFrame, test: pl.DataFrame) -> pl.DataFrame:
    """Sample a training sentence of each `test` row's item, or an empty string if the item has none."""
    pools = sample_per_item(all_examples.filter(split="train"), test["item_id"], _RANDOM_POOL_SIZE)
    sizes = (
        test["item_id"]
        .to_frame()
        .join(pools["item_id"].value_counts(), on="item_id", how="left", maintain_order="left")
    )
    draws = sizes.select("item_id", draw=compute_content_id(test["example_id"]) % pl.col("count"))
    indexed_pools = pools.with_columns(draw=pl.int_range(pl.len()).over("item_id"))
    sampled_ids = draws.join(indexed_pools, on=["item_id", "draw"], how="left", maintain_order="left")["example_id"]
    sentences = (
        filter_by_keys(all_examples, "example_id", sampled_ids)
        .select("example_id", "sentence")
        .collect(engine="streaming")
    )
    return sampled_ids.replace_strict(*sentences, default="", return_dtype=pl.String).fill_null("").to_frame("sentence")


def _predict_baseline_ratings(model: Model, data: Dataset, encoded: pl.DataFrame) -> dict[str, pl.DataFrame]:
    if model.rating_range is None:
        return {}
    biases = fit_biases(data.iter_ratings, model.network.config.users, model.network.config.items)
    with_biases = biases.predict(encoded["user"].to_numpy(), encoded["item"].to_numpy()).clip(*model.rating_range)
    ratings = {"mean": [biases.mean] * len(encoded), "bias": with_biases}
    return {system: pl.DataFrame({"predicted_rating": predicted}) for system, predicted in ratings.items()}
