"""Select the quotes that can explain a recommendation of each item, and weight their topics."""

import polars as pl

from whyrec.explain import evidence
from whyrec.nlp.opinion_labels import HAS_UNRANKED_TOPIC
from whyrec.schema.tables import TOPICS
from whyrec.schema.types import UNCATEGORISED
from whyrec.store.results import StoredTable, filter_by_keys

_QUOTES_PER_TOPIC = 2  # a user is never shown their own quote, so a topic needs a second author
_MIN_RELATIVE_SUPPORT = 0.08  # relative to the item's most praised topic
# Praise that is rare in the category has more weight: support / (category share + smoothing) ** exponent.
_SHARE_SMOOTHING = 0.0004
_RARITY_EXPONENT = 0.68
_MAX_TOPIC_WEIGHT = 4  # so that the topic decides, and the other signals choose among its sentences
_SUPPORT_DISCOUNT = 0.5  # so that a single review of a rare topic does not get a high weight


def select_candidates(
    quotes: pl.DataFrame,
    topics: pl.DataFrame,
    items: pl.DataFrame,
    all_topics: StoredTable | None,
    members: pl.DataFrame | None,
) -> pl.DataFrame:
    """Return the `candidates` rows. The input must be partitioned by `item_id`.

    `quotes` must be those from which the page selects its own, sorted best first,
    and `topics` must have the column `verdict`.
    """
    support = pl.col("support")
    praised_topics = topics.filter(pl.col("verdict") != "criticised").select("item_id", "topic", support="positive")
    praise = quotes.filter(polarity="positive").unique(
        ["item_id", "topic", "author"], keep="first", maintain_order=True
    )
    top_quotes = praise.filter(pl.int_range(pl.len()).over("item_id", "topic") < _QUOTES_PER_TOPIC)
    topical = top_quotes.join(praised_topics, on=["item_id", "topic"])
    topical = topical.filter(support >= (support.max().over("item_id") * _MIN_RELATIVE_SUPPORT).floor())
    covered_items = topical.filter(pl.col("author").n_unique().over("item_id") >= _QUOTES_PER_TOPIC)
    general = top_quotes.filter(pl.col("topic").is_null()).join(covered_items, on="item_id", how="anti")

    candidates = pl.concat([topical, general], how="diagonal").with_columns(
        topics=pl.concat_list("topic").list.drop_nulls()
    )
    votes = _add_topic_weights(topical.select("item_id", "topic", "support").unique(), items, all_topics)
    return evidence.add_candidate_signals(candidates, votes, members)


def _add_topic_weights(votes: pl.DataFrame, items: pl.DataFrame, all_topics: StoredTable | None) -> pl.DataFrame:
    categories = items.select("item_id", pl.col("category").fill_null(UNCATEGORISED))
    count_columns = {"usual": "reviewers", "usual_praise": "positive", "usual_complaint": "negative"}
    category_topics = (
        all_topics.select("category", "topic", *count_columns.values()).scan() if all_topics else TOPICS.empty.lazy()
    )
    shares = {share: pl.col(count) / pl.sum(count).over("category").clip(1) for share, count in count_columns.items()}
    category_shares = (
        filter_by_keys(category_topics, "category", categories["category"])
        .remove(HAS_UNRANKED_TOPIC)
        .select("category", "topic", **shares)
        .collect()
    )
    votes = (
        votes.join(categories, on="item_id").join(category_shares, on=["category", "topic"], how="left").fill_null(0)
    )
    discounted_support = (pl.col("support") - _SUPPORT_DISCOUNT).clip(_SUPPORT_DISCOUNT)
    weight = discounted_support / (pl.col("usual_praise") + _SHARE_SMOOTHING) ** _RARITY_EXPONENT
    return votes.with_columns(weight=_MAX_TOPIC_WEIGHT * weight / weight.max().over("item_id"))
