"""The `shop` filter: find the sentences and clauses that can be quoted for or against an item.

The steps run from the cheapest to the most expensive, and each one counts the sentences that it drops.
"""

from collections import Counter
from collections.abc import Mapping

import polars as pl

from whyrec.config.sections import Exclude, Justify
from whyrec.exclusions.matching import is_excluded
from whyrec.moderation.classifier import Harm, classify_harm
from whyrec.moderation.truncation import detect_truncation
from whyrec.nlp import unfit
from whyrec.nlp.emoticons import strip_final_emoticons
from whyrec.nlp.headings import strip_headings
from whyrec.nlp.incentives import detect_incentives
from whyrec.nlp.opinion_labels import HAS_UNRANKED_TOPIC, OVERALL
from whyrec.nlp.quote_grades import (
    FITNESS,
    MAX_TOKENS,
    MIN_FITNESS,
    TEXT_RULES,
    TOKEN_COUNT,
    WORD_COUNT,
    score_isolated_texts,
)
from whyrec.schema.drop_reasons import DropUnit, SentenceDropReason
from whyrec.schema.types import IS_VARIANT
from whyrec.stages.justify.excerpts import extract_opinion_clauses
from whyrec.stages.justify.near_copies import detect_near_copies
from whyrec.stages.justify.partition_tables import SIDE_KEY, PartitionTables
from whyrec.stages.justify.scores import score_appeal, score_opinion
from whyrec.store.results import filter_by_keys
from whyrec.util.filters import apply_filters

_MAX_TOKENS_TO_SHORTEN = 60
_MIN_PRAISE_SENTIMENT = -0.1  # a third of the praise that the sentence sentiment model reads as negative is wrong
_SMALL_ITEM_MAX_REVIEWS = 30  # such an item may need a quote about the item as a whole
# An opinion needs sqrt(reviews / _REVIEWS_PER_LONE_OPINION) agreeing reviewers, up to _MAX_REQUIRED_REVIEWERS.
_REVIEWS_PER_LONE_OPINION = 60
_MAX_REQUIRED_REVIEWERS = 4
# Of n agreeing opinions, each is read with probability max(_MIN_SAMPLE_SIZE, _SAMPLE_SCALE * its score) / n.
_MIN_SAMPLE_SIZE = 4
_SAMPLE_SCALE = 120
# With `aspects.sentiment = "sentence"`, mentions have no grades.
_DEFAULT_GRADES = {"confidence": 0.9, "topic_confidence": 1.0, "clarity": 0.9, "specificity": 0.5}
_IS_PINNED = pl.col("is_pinned")
_IS_PRAISE = pl.col("polarity") == "positive"

_Rules = Mapping[str, pl.Expr]
_REVIEW_RULES: _Rules = {
    SentenceDropReason.INCENTIVIZED: pl.col("has_incentive"),
    SentenceDropReason.PASTED: pl.col("is_pasted"),
    SentenceDropReason.RETRACTED: _IS_PRAISE & pl.col("precedes_retraction"),
    SentenceDropReason.TOO_LONG: TOKEN_COUNT > _MAX_TOKENS_TO_SHORTEN,
}
_SUBORDINATE_OPENING = "^(?:while|whilst|whereas|even|when|since|as|once|after)"  # its main clause was cut off
_CLAUSE_RULES: _Rules = {
    SentenceDropReason.MIXED_OPINION: pl.col("is_mixed"),
    SentenceDropReason.CONTEXT_DEPENDENT: pl.col("rest").is_not_null() & unfit.contains_any(_SUBORDINATE_OPENING),
    SentenceDropReason.RETRACTED: _IS_PRAISE
    & unfit.starts_with_retraction(pl.col("rest"))
    & ~pl.col("opposes_another_target"),
}


def find_quotes(partition: PartitionTables, settings: Justify, exclude: Exclude) -> tuple[pl.DataFrame, Counter[str]]:
    """Return the quotes of `partition`, and the numbers of dropped sentences by reason."""
    opinions = _select_opinions(partition, settings)
    without_opinion_count = len(partition.sentences) - opinions["sentence_id"].n_unique()
    drop_counts = Counter({SentenceDropReason.NO_CONFIDENT_OPINION.label: without_opinion_count})

    def apply_rules(rows: pl.DataFrame, rules: _Rules, unless: pl.Expr | None = _IS_PINNED) -> pl.DataFrame:
        conditions = rules if unless is None else {reason: condition & ~unless for reason, condition in rules.items()}
        rows, counts = apply_filters(rows, DropUnit.SENTENCES, conditions, "sentence_id")
        drop_counts.update(counts)
        return rows

    is_always_sampled = _IS_PINNED | pl.col("was_published") | pl.col("sentence_id").is_in(settings.approved)
    opinions = apply_rules(opinions, _build_sampling_rules(settings), unless=is_always_sampled)
    opinions = _add_sentence_columns(_mark_mixed_sentences(opinions, partition.mentions), partition)
    withheld_rules: _Rules = {
        SentenceDropReason.EXCLUDED: is_excluded(exclude),
        SentenceDropReason.HIDDEN: pl.col("is_hidden"),
        SentenceDropReason.TRUNCATED: pl.col("is_truncated"),
    }
    opinions = apply_rules(opinions, withheld_rules, unless=None)  # no pin overrides these rules, or moderation
    opinions = apply_rules(opinions, _REVIEW_RULES)

    quotes = _extract_clauses(strip_final_emoticons(strip_headings(opinions)))
    quotes = _score_clauses(apply_rules(apply_rules(quotes, _CLAUSE_RULES), TEXT_RULES))
    is_disputed_praise = _IS_PRAISE & (pl.col("sentiment") < _MIN_PRAISE_SENTIMENT)
    is_unfit = (pl.col("fitness") < MIN_FITNESS) | is_disputed_praise
    quotes = apply_rules(quotes, {SentenceDropReason.LOW_FITNESS: is_unfit})
    quotes = quotes.with_columns(is_near_copy=detect_near_copies(quotes, partition.pulled))
    quotes = apply_rules(quotes, {SentenceDropReason.NEAR_COPY: pl.col("is_near_copy")})

    quotes = quotes.with_columns(harm=classify_harm(quotes["text"], quotes["polarity"] == "negative"))
    quotes = apply_rules(quotes, {harm.value: pl.col("harm") == harm.value for harm in Harm}, unless=None)
    quotes = quotes.with_columns(rough=unfit.IS_POORLY_FORMATTED, words=WORD_COUNT)
    return _select_best_per_sentence(quotes.with_columns(appeal=score_appeal(settings))), drop_counts


def _select_opinions(partition: PartitionTables, settings: Justify) -> pl.DataFrame:
    """Return the opinions that the text expresses without its rating, and the pinned ones.

    `agreeing_count` estimates the item's reviewers with the same key point, or else the same topic and polarity.
    """
    opinions = partition.mentions.remove(polarity="neutral").with_columns(
        is_pinned=pl.col("sentence_id").is_in(settings.pinned)
    )
    opinions = opinions.filter((pl.col("text_polarity") != "neutral") | _IS_PINNED).with_columns(
        pl.col(name).fill_null(grade) for name, grade in _DEFAULT_GRADES.items()
    )
    published = partition.published.rename({"topic": "published_topic"}).with_columns(was_published=True)
    opinions = (
        opinions.join(partition.items, on="item_id")
        .join(partition.item_aspects.drop("role", "topic"), on=["item_id", "aspect"], how="left")
        .join(partition.side_sizes, on=SIDE_KEY, how="left")
        .join(_list_members(partition), on=["sentence_id", "topic", "polarity"], how="left")
        .join(published, on="sentence_id", how="left")
    )
    heading = pl.when(~HAS_UNRANKED_TOPIC).then("topic")
    aspect_size = pl.when(_IS_PRAISE).then("positive").otherwise("negative")
    return opinions.with_columns(
        pl.col("was_published").fill_null(False) & heading.eq_missing(pl.col("published_topic")),
        fitness=pl.when(_IS_PINNED).then(1.0).otherwise(FITNESS),
        weight=pl.col("score").abs().fill_null(0),
        side_size=pl.max_horizontal("side_size", "key_point_size", aspect_size, 1),
    ).with_columns(agreeing_count=pl.coalesce("key_point_size", "side_size"))


def _list_members(partition: PartitionTables) -> pl.DataFrame:
    """Return the first key point of each sentence, topic and polarity."""
    key_points = partition.key_points.select(
        "topic", "polarity", "key_point_id", key_point_size="review_count", sentence_id="sentence_ids"
    )
    members = key_points.explode("sentence_id", empty_as_null=False).lazy()
    members = filter_by_keys(members, "sentence_id", partition.sentences["sentence_id"])
    return members.unique(["sentence_id", "topic", "polarity"], keep="first").collect()


def _build_sampling_rules(settings: Justify) -> _Rules:
    """Skip the opinions that a page will not need. An id is a hash, so the sample does not depend on partitioning."""
    review_count = pl.col("reviews")
    min_side_size = (review_count / _REVIEWS_PER_LONE_OPINION).sqrt().clip(0, _MAX_REQUIRED_REVIEWERS).floor()
    sample_size = (_SAMPLE_SCALE * score_opinion(settings)).clip(_MIN_SAMPLE_SIZE)
    quotable_share = (1 - pl.col("reviews_incentivized") / review_count).fill_null(1).clip(0)
    quotable_count = pl.col("agreeing_count") * quotable_share
    return {
        SentenceDropReason.OVERALL_OPINION: HAS_UNRANKED_TOPIC & (review_count > _SMALL_ITEM_MAX_REVIEWS),
        SentenceDropReason.RARE_ASPECT: pl.col("side_size") < min_side_size,
        SentenceDropReason.NOT_SAMPLED: pl.col("sentence_id") / 2**63 * quotable_count > sample_size,
    }


def _mark_mixed_sentences(opinions: pl.DataFrame, mentions: pl.DataFrame) -> pl.DataFrame:
    """Add whether each opinion's sentence also has the opposite polarity, and whether that has its own target.

    "Great sound, but the strap is weak" still praises the sound. "Great sound, but it broke" is no praise.
    """
    others = filter_by_keys(mentions.lazy(), "sentence_id", opinions["sentence_id"]).remove(polarity="neutral")
    opposite = others.with_columns(pl.col("polarity").replace({"positive": "negative", "negative": "positive"}))
    has_target = pl.col("token").is_not_null() & (pl.col("topic") != OVERALL)
    flags = opposite.group_by("sentence_id", "polarity").agg(is_mixed=True, opposes_another_target=has_target.any())
    marked = opinions.join(flags.collect(), on=["sentence_id", "polarity"], how="left")
    return marked.with_columns(pl.col("is_mixed", "opposes_another_target").fill_null(False))


def _add_sentence_columns(opinions: pl.DataFrame, partition: PartitionTables) -> pl.DataFrame:
    sentences = partition.sentences
    row_indices = pl.int_range(len(sentences), dtype=pl.UInt32, eager=True)
    rows = opinions["sentence_id"].replace_strict(sentences["sentence_id"], row_indices).cast(pl.UInt32)
    next_sentences = sentences.select("review_id", "text").shift(-1)[rows]
    is_same_review = next_sentences["review_id"] == opinions["review_id"]
    incentivized_ids = _list_incentivized_reviews(partition)
    pasted_ids = partition.reviews.filter("is_pasted")["review_id"]
    return opinions.hstack(
        sentences.select("text", "tags", "sentiment", "author", "rating", "liking", "split")[rows]
    ).with_columns(
        has_incentive=pl.col("review_id").is_in(incentivized_ids.implode()),
        is_pasted=pl.col("review_id").is_in(pasted_ids.implode()) & ~IS_VARIANT,
        is_truncated=detect_truncation(sentences).gather(rows),
        precedes_retraction=unfit.starts_with_retraction(pl.lit(next_sentences["text"])) & is_same_review,
    )


def _list_incentivized_reviews(partition: PartitionTables) -> pl.Series:
    """Return their ids. Version 0.2 stored no `is_pasted`, and did not set `has_incentive` from the text."""
    review_ids = partition.reviews.filter("has_incentive")["review_id"]
    if partition.reviews["is_pasted"].has_nulls():
        disclosures = partition.sentences.filter(detect_incentives(partition.sentences["text"]))
        return pl.concat([review_ids, disclosures["review_id"]])
    return review_ids


def _extract_clauses(opinions: pl.DataFrame) -> pl.DataFrame:
    """Replace each long or contrastive sentence with the opinion's clause, where it has an independent one."""
    is_long = TOKEN_COUNT > MAX_TOKENS * 3 // 4
    has_contrast = pl.col("is_mixed") | unfit.contains_any("but however though although")
    numbered = opinions.with_row_index()
    clauses = extract_opinion_clauses(numbered.filter((is_long | has_contrast) & ~_IS_PINNED))
    complete_sentences = numbered.join(clauses, on="index", how="anti")
    return pl.concat([complete_sentences, clauses.with_columns(is_mixed=False)], how="diagonal").drop("index")


def _score_clauses(quotes: pl.DataFrame) -> pl.DataFrame:
    """Grade each clause again, because the grades and the `sentiment` are those of its complete sentence."""
    is_clause = pl.col("rest").is_not_null()
    clauses = quotes.filter(is_clause)
    if clauses.is_empty():
        return quotes
    grades = score_isolated_texts(clauses["text"], clauses["text_polarity"])
    max_fitness = (pl.col("confidence") * pl.col("topic_confidence")).cast(pl.Float64)
    graded = clauses.with_columns(
        grades["specificity"], fitness=pl.min_horizontal(grades["fitness"], max_fitness), sentiment=0.0
    )
    return pl.concat([quotes.remove(is_clause), graded], how="vertical_relaxed")


def _select_best_per_sentence(quotes: pl.DataFrame) -> pl.DataFrame:
    """Keep one opinion per sentence, so that no page shows a sentence twice. One without a heading has no `topic`."""
    with_topics = quotes.with_columns(pl.when(~HAS_UNRANKED_TOPIC).then(pl.col("aspect", "topic")))
    ranked = with_topics.sort(
        "sentence_id",
        ~pl.col("was_published"),
        pl.col("topic").is_null(),
        _IS_PRAISE,  # quotable complaints are rarer
        pl.col("key_point_id").is_null(),
        -pl.col("fitness"),
        "token",
        "aspect",
        "topic",
        nulls_last=True,
    )
    text_key = ["sentence_id", "polarity", "text"]
    distinct = pl.col("aspect", "topic").drop_nulls().unique(maintain_order=True)
    lists_by_text = ranked.group_by(text_key).agg(distinct.name.suffix("s"))
    return ranked.unique("sentence_id", keep="first").join(lists_by_text, on=text_key).sort("sentence_id")
