"""The paper's filter: a sentence with a main aspect, the right sentiment, over five tokens and no first person."""

from collections import Counter

import polars as pl

from whyrec.config.sections import Exclude
from whyrec.exclusions.matching import is_excluded
from whyrec.moderation.classifier import remove_harmful
from whyrec.nlp.lexicon import FIRST_PERSON, build_word_regex
from whyrec.schema.drop_reasons import DropUnit, SentenceDropReason
from whyrec.stages.justify.partition_tables import PartitionTables
from whyrec.util.filters import apply_filters

_MIN_TOKENS = 6


def find_quotes(partition: PartitionTables, exclude: Exclude) -> tuple[pl.DataFrame, Counter[str]]:
    """Return the sentences of `partition` that pass the filter, and the drop counts by reason."""
    opinionated = partition.sentences.filter(pl.col("polarity") != "neutral")
    role = pl.when(polarity="positive").then(pl.lit("praise")).otherwise(pl.lit("complaint"))
    main_mentions = (
        partition.mentions.select("sentence_id", "item_id", "aspect", "topic")
        .join(opinionated.select("sentence_id", role=role), on="sentence_id", maintain_order="left")
        .join(partition.item_aspects.drop("topic"), on=["item_id", "aspect", "role"], maintain_order="left")
        .with_columns(weight=pl.col("score").abs())
        .sort(-pl.col("weight"), "aspect")
    )
    list_columns = {f"{name}s": pl.col(name).unique(maintain_order=True) for name in ("aspect", "topic")}
    sentence_aspects = main_mentions.group_by("sentence_id").agg(pl.first("aspect", "topic", "weight"), **list_columns)
    reject_rules: dict[str, pl.Expr] = {
        SentenceDropReason.NO_MAIN_ASPECT: pl.col("aspect").is_null(),
        SentenceDropReason.TOO_SHORT: pl.col("tags").str.len_bytes() < _MIN_TOKENS,
        SentenceDropReason.FIRST_PERSON: pl.col("text").str.contains(build_word_regex(FIRST_PERSON)),
        SentenceDropReason.EXCLUDED: is_excluded(exclude),
    }
    quotes, dropped = apply_filters(
        opinionated.join(sentence_aspects, on="sentence_id", how="left", maintain_order="left"),
        DropUnit.SENTENCES,
        reject_rules,
    )
    quotes, harm_counts = remove_harmful(quotes, "text", DropUnit.SENTENCES)  # its release can be served like any other
    dropped.update(harm_counts)
    dropped[SentenceDropReason.NO_OPINION.label] = len(partition.sentences) - len(opinionated)
    word_count = pl.col("text").str.count_matches(r"\S+")
    return quotes.with_columns(
        words=word_count,
        rough=False,
        fitness=1.0,
        appeal=pl.col("sentiment").abs(),
        specificity=None,
        key_point_id=None,
        was_published=pl.col("sentence_id").is_in(partition.published["sentence_id"].implode()),
    ), dropped
