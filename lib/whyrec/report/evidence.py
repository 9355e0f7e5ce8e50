"""List the sentences behind each count, key point and quote of the item pages.

Evidence has a row for each sentence of each list, in the order in which the page shows them. A list is identified by
its `item` and `name`. A row's `priority` decides whether its text is kept if the report cannot hold all of it.
"""

import polars as pl

from whyrec.report.item_pages import ItemPages
from whyrec.report.rows import find_group_limit, get_row_index
from whyrec.report.tables import ReportTables

LIST_KEY = ["item", "name"]
_MAX_ROWS = 800_000  # about as many as the report can hold of short reviews
_MIN_LIST_LIMIT = 12  # a random sample of this expected size is practically never empty
_ID_RANGE = 2**63  # ids are uniform non-negative hashes
_COMPLAINT_WEIGHT = 3  # a reader opens more complaints than praise
_SPECIFIC_KEY_POINT_WEIGHT = 3


def build_evidence(rows: pl.LazyFrame, name: pl.Expr, weight: pl.Expr | float = 1) -> pl.LazyFrame:
    """Return the ordered `rows` as evidence. They need `item`, both ids, `polarity` and their list's `review_count`.

    The priority falls with a row's index and grows with the square root of `review_count`, so a sample of a list is
    proportional to that root.
    """
    is_complaint = pl.col("polarity") == "negative"
    list_weight = pl.col("review_count").sqrt() * pl.when(is_complaint).then(_COMPLAINT_WEIGHT).otherwise(1) * weight
    priority = list_weight / (get_row_index(*LIST_KEY) + 1)
    named = rows.with_columns(name=name.cast(pl.Categorical))
    return named.select(
        *LIST_KEY, "sentence_id", "review_id", is_complaint=is_complaint, priority=priority.cast(pl.Float32)
    )


def collect_page_evidence(pages: ItemPages, tables: ReportTables) -> pl.DataFrame:
    """Return the evidence of `pages`. If there is too much, the longest lists are sampled."""
    counts = pages.topic_counts.unpivot(index=["item", "topic"], variable_name="polarity", value_name="review_count")
    list_sizes = pl.concat([counts["review_count"], pages.key_points["review_count"]])
    limit = max(_MIN_LIST_LIMIT, find_group_limit(list_sizes, _MAX_ROWS))
    lists = (
        _list_topic_sentences(pages.attach_item_index(tables.scan("mentions")), counts, limit),
        _list_key_point_sentences(pages.attach_item_index(tables.scan("key_points")), pages.key_points, limit),
        _list_quotes(pages.attach_item_index(tables.scan("highlights"))),
    )
    return pl.concat(lists).collect()


def _list_topic_sentences(mentions: pl.LazyFrame, counts: pl.DataFrame, limit: int) -> pl.LazyFrame:
    """List the sentences of about `limit` reviews of each topic and polarity, the latest first."""
    key = ["item", "topic", "polarity"]
    opinions = mentions.remove(polarity="neutral").select(*key, "sentence_id", "review_id", "reviewed_at")
    is_sampled = pl.col("review_id") / _ID_RANGE * pl.col("review_count") <= limit
    sampled = opinions.join(counts.lazy(), on=key).filter(is_sampled).collect(engine="streaming").lazy()
    distinct = sampled.unique(["sentence_id", "topic", "polarity"])
    latest_first = distinct.sort("reviewed_at", "sentence_id", descending=True, nulls_last=True)
    return build_evidence(latest_first, pl.format("{}:{}", "polarity", "topic"))


def _list_key_point_sentences(members: pl.LazyFrame, key_points: pl.DataFrame, limit: int) -> pl.LazyFrame:
    """List the `limit` sentences of each of `key_points` that express its label best."""
    id_lists = members.select(
        "item",
        "key_point_id",
        sentence_id=pl.col("sentence_ids").list.head(limit),
        review_id=pl.col("review_ids").list.head(limit),
    )
    rows = key_points.lazy().drop("label").join(id_lists, on=["item", "key_point_id"], maintain_order="left")
    weight = pl.when("is_generic").then(1).otherwise(_SPECIFIC_KEY_POINT_WEIGHT)
    sentences = rows.explode("sentence_id", "review_id", empty_as_null=False)
    return build_evidence(sentences, pl.format("key_point:{}", "number"), weight)


def _list_quotes(highlights: pl.LazyFrame) -> pl.LazyFrame:
    """Return a list of one sentence for each quote. In a highlight's ids, the praise is first."""
    lists = []
    for field, polarity, index in (("praise", "positive", 0), ("complaint", "negative", -1)):
        quotes = highlights.drop_nulls(field).select(
            "item",
            "topic",
            sentence_id=pl.col("sentence_ids").list.get(index),
            review_id=pl.col("review_ids").list.get(index),
            polarity=pl.lit(polarity),
            review_count=polarity,
        )
        lists.append(build_evidence(quotes, pl.format(f"{field}:{{}}", "topic")))
    return pl.concat(lists)
