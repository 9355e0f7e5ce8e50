"""Choose each aspect's main topic, and the frequent targets that become topics of their category."""

import polars as pl

from whyrec.nlp.lemmas import list_common_words
from whyrec.nlp.mentions.nouns import Nouns
from whyrec.nlp.mentions.spellings import to_key
from whyrec.nlp.mentions.wordlists import BROAD_TOPIC_SYNONYMS, GENERIC_NOUNS, MIN_WORD_FREQUENCY
from whyrec.nlp.opinion_labels import OTHER, OVERALL

# These say little about what is judged, so a target that many opinions share is a better heading.
BROAD_TOPICS = (OTHER, "performance", "features", "design", "quality", "accessories", "amenities")
# A category topic needs this share of the category's opinions, and this many reviews, under the broad topics.
_MIN_BROAD_SHARE = 0.006
_MIN_BROAD_REVIEW_COUNT = 12
# It needs fewer under `other`, because those opinions have no heading otherwise.
_MIN_OTHER_SHARE = 0.001
_MIN_OTHER_REVIEW_COUNT = 3
_MIN_TARGET_SHARE = 0.3  # of a noun's mentions; "puppy" and "hair" are frequent, but are seldom what is judged
_MAX_CATEGORY_TOPIC_COUNT = 12
_PREVIOUS_TOPIC_WEIGHT = 2  # a topic of the previous release stays until its counts fall to half of the thresholds
_ASPECT_KEY = ["category", "aspect"]


def count_targets(sentences: pl.DataFrame, nouns: Nouns, opinions: pl.DataFrame) -> pl.DataFrame:
    """Count the `reviews` with an opinion by (category, modifier, head, topic), in the sentences that are sampled.

    A target counts under its head alone, and again under its pair. A row with an empty head counts all opinions.
    """
    accepted = opinions.filter("is_accepted")
    noun_indices = accepted["last_noun"]
    rows = sentences.select("category", "review_id", "is_sampled")[accepted["sentence"]].with_columns(
        accepted["topic"],
        modifier=nouns.tokens.lower.gather(pl.Series(nouns.modifier).gather(noun_indices)),
        head=nouns.lemmas.gather(pl.Series(nouns.head).gather(noun_indices)),
    )
    sampled = rows.filter("is_sampled")
    targets = sampled.drop_nulls("head").remove(topic=OVERALL)
    levels = (
        sampled.with_columns(modifier=pl.lit(""), head=pl.lit("")),
        targets.with_columns(modifier=pl.lit("")),
        targets.remove(modifier=""),
    )
    counts = pl.concat(levels).group_by("category", "modifier", "head", "topic")
    return counts.agg(reviews=pl.col("review_id").n_unique().cast(pl.Int64))


def assign_topics(
    aspects: pl.DataFrame, target_counts: pl.DataFrame, general_topics: pl.DataFrame, previous_topics: pl.DataFrame
) -> pl.DataFrame:
    """Add `topic` and `is_category_topic` to `aspects`, which has a row for each `key` of each category.

    An aspect's topic is the first of: its `taxonomy_topic`, the general topic of its name, a category topic in its
    name, and the most frequent topic of the opinions about it. `target_counts` are those of `count_targets`,
    `general_topics` those of `build_topic_table`, and `previous_topics` the category topics of the previous release.
    """
    general_topic = pl.col("key").replace_strict(general_topics["key"], general_topics["topic"], default=None)
    # A merged aspect has several keys. That of its own name decides first.
    is_alias = pl.col("key") != to_key(pl.col("aspect"))
    aspects = aspects.with_columns(general_topic=general_topic).sort(is_alias, "key")
    fixed_topic = pl.coalesce(pl.col(name).drop_nulls().first() for name in ("taxonomy_topic", "general_topic"))
    summaries = aspects.group_by(_ASPECT_KEY).agg(pl.sum("mentions"), pl.max("name"), fixed_topic=fixed_topic)
    summaries = summaries.join(_summarize_targets(aspects, target_counts), on=_ASPECT_KEY, how="left")

    candidates = summaries.filter(pl.col("fixed_topic").is_null(), ~pl.col("name"), _is_heading(general_topics))
    category_topics = _choose_category_topics(candidates, target_counts, previous_topics)
    members = pl.concat([category_topics, _match_pairs(candidates, category_topics)])
    topics = summaries.join(members, on=_ASPECT_KEY, how="left").select(
        *_ASPECT_KEY,
        topic=pl.coalesce("fixed_topic", "category_topic", "most_frequent_topic", pl.lit(OTHER)),
        is_category_topic=pl.col("category_topic").is_not_null(),
    )
    return aspects.join(topics, on=_ASPECT_KEY)


def _summarize_targets(aspects: pl.DataFrame, target_counts: pl.DataFrame) -> pl.DataFrame:
    """Return each aspect's most frequent topic, and its review counts under all topics, broad ones and `other`."""
    keyed = target_counts.with_columns(key=to_key(pl.col("modifier") + pl.col("head")))
    counts = keyed.join(aspects.select(*_ASPECT_KEY, "key"), on=["category", "key"])
    counts = counts.group_by(*_ASPECT_KEY, "topic").agg(pl.sum("reviews"))
    review_count = pl.col("reviews")
    return counts.group_by(_ASPECT_KEY).agg(
        most_frequent_topic=pl.col("topic").sort_by(-review_count, "topic").first(),
        target_count=review_count.sum(),
        broad_count=review_count.filter(pl.col("topic").is_in(BROAD_TOPICS)).sum(),
        other_count=review_count.filter(topic=OTHER).sum(),
    )


def _is_heading(general_topics: pl.DataFrame) -> pl.Expr:
    """Return False for an aspect that repeats a general topic ("sound quality", "facility") or has an unknown word."""
    specific_keys = general_topics.remove(pl.col("topic").is_in([*BROAD_TOPICS, OVERALL]))["key"]
    vague_words = [*GENERIC_NOUNS, *BROAD_TOPIC_SYNONYMS, *general_topics["aspect"]]
    words = pl.col("aspect").str.split(" ")
    names_specific_topic = words.list.eval(to_key(pl.element()).is_in(specific_keys.to_list())).list.any()
    is_vague = words.list.eval(pl.element().is_in(vague_words)).list.all()
    has_known_words = words.list.eval(pl.element().is_in(list_common_words(MIN_WORD_FREQUENCY))).list.all()
    return has_known_words & ~names_specific_topic & ~is_vague


def _choose_category_topics(
    candidates: pl.DataFrame, target_counts: pl.DataFrame, previous_topics: pl.DataFrame
) -> pl.DataFrame:
    """Return the `candidates` that become topics, as rows of `category`, `aspect` and an equal `category_topic`."""
    totals = target_counts.filter(head="").group_by("category").agg(opinion_count=pl.sum("reviews"))
    # By key, so that the name stays if another spelling becomes the most frequent.
    previous = previous_topics.select("category", key=to_key(pl.col("topic")), previous_name="topic")
    candidates = candidates.with_columns(key=to_key(pl.col("aspect"))).join(totals, on="category")
    candidates = candidates.join(previous, on=["category", "key"], how="left")
    weight = pl.when(pl.col("previous_name").is_null()).then(1).otherwise(_PREVIOUS_TOPIC_WEIGHT)

    def is_frequent(column: str, min_share: float, min_review_count: int) -> pl.Expr:
        count = pl.col(column) * weight
        is_majority = 2 * count > pl.col("target_count")
        return is_majority & (count >= min_review_count) & (count >= min_share * pl.col("opinion_count"))

    qualifying = candidates.filter(
        pl.col("target_count") * weight >= _MIN_TARGET_SHARE * pl.col("mentions"),
        is_frequent("broad_count", _MIN_BROAD_SHARE, _MIN_BROAD_REVIEW_COUNT)
        | is_frequent("other_count", _MIN_OTHER_SHARE, _MIN_OTHER_REVIEW_COUNT),
    ).with_columns(category_topic=pl.coalesce("previous_name", "aspect"))
    distinct = qualifying.join(_match_pairs(qualifying, qualifying), on=_ASPECT_KEY, how="anti")
    ranked = distinct.sort(-pl.col("broad_count") * weight, "aspect")
    is_within_limit = pl.int_range(pl.len()).over("category") < _MAX_CATEGORY_TOPIC_COUNT
    return ranked.filter(is_within_limit).select(*_ASPECT_KEY, "category_topic")


def _match_pairs(aspects: pl.DataFrame, category_topics: pl.DataFrame) -> pl.DataFrame:
    """Return the pairs in `aspects` of which one word is a category topic: "suction power" belongs to `suction`."""
    pairs = aspects.select(_ASPECT_KEY).filter(pl.col("aspect").str.contains(" "))
    words = pairs.with_columns(word=pl.col("aspect").str.split(" ")).explode("word", empty_as_null=False)
    topics = category_topics.select("category", "category_topic", word="aspect")
    matched = words.join(topics, on=["category", "word"], maintain_order="left")
    return matched.unique(_ASPECT_KEY, keep="last").drop("word")  # the head wins over the modifier
