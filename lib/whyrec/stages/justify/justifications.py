"""Build one row per item: its justification and complaints, or the reason that it has none."""

from collections import Counter

import polars as pl

from whyrec.config.sections import Exclude, Justify
from whyrec.schema.counters import CounterLabel
from whyrec.schema.drop_reasons import DropUnit, ItemDropReason
from whyrec.stages.justify.partition_tables import SIDE_KEY, TOPIC_KEY
from whyrec.util.filters import count_by_label

_COLUMNS = {
    "positive": ("text", "sentence_ids", "aspects"),
    "negative": ("complaints", "complaint_sentence_ids", "complaint_aspects"),
}
_MIN_LOW_RATING_SHARE = 0.25  # of the ratings, for `complaints` to fall back on a quote about the item as a whole
_SMALL_ITEM_MAX_REVIEWS = 12  # among so few, one reviewer's opinion is worth a sentence
_FULL_BUDGET_SHARE = 0.4  # a polarity that has this share of the ratings may use all of `justify.words`


def select_justification_quotes(
    topics: pl.DataFrame, quotes: pl.DataFrame, items: pl.DataFrame, settings: Justify
) -> pl.DataFrame:
    """Return the highlights' quotes in reading order, within `settings.words`. Partition the input by `item_id`.

    `quotes` must be sorted best first. A polarity that the ratings support but that has no highlight gets a quote
    about the item overall.
    """
    items = _fill_missing_rating_counts(items)
    rating_count = pl.col("favourable") + pl.col("unfavourable")
    is_positive = pl.col("polarity") == "positive"
    group_key = ["item_id", "polarity"]
    selected = _list_topic_quotes(topics, quotes)
    is_supported = (
        pl.when(is_positive)
        .then(pl.col("favourable") >= pl.col("unfavourable"))
        .otherwise(pl.col("unfavourable") >= (_MIN_LOW_RATING_SHARE * rating_count).clip(1))
    )
    general = quotes.filter(pl.col("topic").is_null()).unique(group_key, keep="first")
    is_needed = is_supported & pl.col("quoted").is_null()
    fallback_quotes = general.join(items, on="item_id").join(
        selected.group_by(group_key).len("quoted"), on=group_key, how="left"
    )
    selected = pl.concat(
        [selected, fallback_quotes.filter(is_needed | pl.col("is_pinned")).select(general.columns)], how="diagonal"
    )

    ratings = pl.when(is_positive).then("favourable").otherwise("unfavourable")
    share = (ratings / rating_count).fill_nan(1)
    budget = settings.words * (share / _FULL_BUDGET_SHARE).clip(0, 1)
    ordered = (
        selected.join(items, on="item_id")
        .filter(pl.col("words") <= settings.words)
        .sort(*group_key, ~pl.col("is_pinned"), "rank", -pl.col("fitness"), "sentence_id", nulls_last=True)
    )
    return ordered.filter(
        (pl.col("words").cum_sum().over(group_key) <= budget) | pl.struct(group_key).is_first_distinct()
    )


def _list_topic_quotes(topics: pl.DataFrame, quotes: pl.DataFrame) -> pl.DataFrame:
    """Return the quotes of the highlights with their `rank`. An item with few reviews adds those of its other sides."""
    best_quotes = quotes.unique(SIDE_KEY, keep="first").join(
        topics.select(*TOPIC_KEY, "rank", "verdict", "reviews_when_chosen", shown_ids="sentence_ids"), on=TOPIC_KEY
    )
    is_on_page = pl.col("rank").is_not_null() & pl.col("shown_ids").list.contains(pl.col("sentence_id"))
    selected = best_quotes.filter(is_on_page | (pl.col("reviews_when_chosen") <= _SMALL_ITEM_MAX_REVIEWS))
    is_outweighed_praise = (pl.col("polarity") == "positive") & (pl.col("verdict") == "criticised")
    return selected.remove(is_outweighed_praise & ~pl.col("is_pinned")).with_columns(pl.when(is_on_page).then("rank"))


def _fill_missing_rating_counts(items: pl.DataFrame) -> pl.DataFrame:
    """Return `favourable` and `unfavourable` by item. An item without ratings takes its counts of opinions."""
    is_unrated = pl.col("favourable") + pl.col("unfavourable") == 0
    return items.select(
        "item_id",
        favourable=pl.when(is_unrated).then("praise_count").otherwise("favourable"),
        unfavourable=pl.when(is_unrated).then("complaint_count").otherwise("unfavourable"),
    )


def add_item_counts(
    items: pl.DataFrame, languages: pl.DataFrame, topics: pl.DataFrame, quotes: pl.DataFrame, settings: Justify
) -> pl.DataFrame:
    """Add the counts of sentences, opinions and positive quotes that the other functions of this module need."""
    is_servable = pl.col("is_servable")
    fits_word_limit = is_servable & (pl.col("words") <= settings.words)
    praise = quotes.filter(polarity="positive").group_by("item_id")
    for counts in (
        languages.group_by("item_id").sum(),
        topics.group_by("item_id").agg(praise_count=pl.sum("positive"), complaint_count=pl.sum("negative")),
        praise.agg(quote_count=pl.len(), servable_count=is_servable.sum(), short_count=fits_word_limit.sum()),
    ):
        items = items.join(counts, on="item_id", how="left")
    return items.fill_null(0)


def build_justifications(
    items: pl.DataFrame, selected_quotes: pl.DataFrame, exclude: Exclude
) -> tuple[pl.DataFrame, Counter[str]]:
    """Return the `justifications` rows and their counters. The input must be partitioned by `item_id`."""
    terminated_text = pl.col("text").str.replace(r"(\w)$", "${1}.")
    for polarity, (text, ids, aspects) in _COLUMNS.items():
        distinct_aspects = pl.col("aspects").explode(empty_as_null=False).unique(maintain_order=True)
        selected = selected_quotes.filter(polarity=polarity).with_columns(terminated_text).group_by("item_id")
        joined = selected.agg(
            pl.col("text").str.join(" ").alias(text), pl.col("sentence_id").alias(ids), distinct_aspects.alias(aspects)
        )
        items = items.join(joined, on="item_id", how="left").with_columns(pl.col(ids, aspects).fill_null([]))
    reasons = {
        ItemDropReason.EXCLUDED: pl.col("item_id").is_in(list(exclude.items)),
        ItemDropReason.NO_REVIEWS: pl.col("all_reviews") == 0,
        ItemDropReason.NOT_ENGLISH: (pl.col("english_count") == 0) & (pl.col("foreign_count") > 0),
        ItemDropReason.NO_PRAISE: pl.col("praise_count") + pl.col("quote_count") == 0,
        ItemDropReason.NO_QUOTES: pl.col("quote_count") == 0,
        ItemDropReason.NO_APPROVED_QUOTES: pl.col("servable_count") == 0,
        ItemDropReason.QUOTES_TOO_LONG: pl.col("short_count") == 0,
        ItemDropReason.OUTWEIGHED: pl.lit(True),
    }
    reason = pl.coalesce(pl.when(applies).then(pl.lit(reason.value)) for reason, applies in reasons.items())
    items = items.with_columns(reason=pl.when(pl.col("text").is_null()).then(reason)).sort("item_id")
    totals: dict[str, int] = {
        CounterLabel.ITEMS_WITH_JUSTIFICATION: items["text"].count(),
        CounterLabel.ITEMS_WITH_COMPLAINTS: items["complaints"].count(),
    }
    return items, count_by_label(items["reason"], DropUnit.ITEMS.format_label) + Counter[str](totals)
