"""The stage's first kernel: count the opinions and find the quotes in one partition of the reviews."""

import polars as pl

from whyrec.config.sections import Exclude, Justify
from whyrec.nlp.opinion_labels import HAS_UNRANKED_TOPIC, POLARITIES
from whyrec.schema.key_point_tables import KEY_POINTS
from whyrec.schema.served_tables import HIGHLIGHTS, JUSTIFICATIONS, QUOTES
from whyrec.schema.types import IS_LIKED, READ_REVIEW_COUNT, TIME, Schema
from whyrec.stages.justify import paper_quotes, shop_quotes
from whyrec.stages.justify.corrections import Corrector
from whyrec.stages.justify.key_point_selection import select_candidate_key_points
from whyrec.stages.justify.partition_tables import SIDE_KEY, PartitionTables
from whyrec.stages.justify.scores import sort_quotes
from whyrec.store.output import Output

_ID_COLUMNS = ["sentence_id", "review_id", "item_id", "user_id"]
_GRADE_COLUMNS = ["confidence", "topic_confidence", "clarity", "specificity"]
PARTITION_COLUMNS = {
    "reviews": ["review_id", "has_incentive", "is_pasted", "liking"],
    "sentences": [*_ID_COLUMNS, *"author text tags polarity sentiment english rating liking reviewed_at split".split()],
    "mentions": [
        *_ID_COLUMNS,
        *_GRADE_COLUMNS,
        *"aspect topic polarity text_polarity token opinion reviewed_at".split(),
    ],
}
# These are joined on `item_id`.
JOINED_COLUMNS = {
    "items": ["item_id", "category", "reviews_read", "reviews_pasted", "reviews_incentivized", "last_reviewed_at"],
    "item_aspects": ["item_id", "aspect", "topic", "score", "positive", "negative", "role"],
    "key_points": [
        *SIDE_KEY,
        *"key_point_id label is_generic review_count unfavourable_count sentence_ids".split(),
    ],
    "previous_highlights": ["item_id", "topic", "sentence_ids"],
    "previous_justifications": ["item_id", "sentence_ids", "complaint_sentence_ids"],
}
_SHORTLIST_SCHEMA: Schema = QUOTES.schema | {
    "rating": pl.Float64,
    "liking": pl.Float32,
    "reviewed_at": TIME,
    "was_published": pl.Boolean,
}
_MAX_QUOTES_PER_GROUP = 6  # for each key point of a side, and for the side's other opinions
_MAX_QUOTES_PER_ITEM = 2000  # per polarity, for the paper's summaries


def process_partition(
    settings: Justify,
    exclude: Exclude,
    pulled: pl.DataFrame,
    *,
    reviews: pl.DataFrame,
    sentences: pl.DataFrame,
    mentions: pl.DataFrame,
    items: pl.DataFrame,
    item_aspects: pl.DataFrame,
    key_points: pl.DataFrame = KEY_POINTS.empty,
    previous_highlights: pl.DataFrame = HIGHLIGHTS.empty,
    previous_justifications: pl.DataFrame = JUSTIFICATIONS.empty,
) -> Output:
    """Return `quotes` and the second kernel's input. The partition must hold complete reviews."""
    corrector = Corrector(settings.corrections, items)
    partition = PartitionTables(
        reviews=reviews,
        sentences=sentences,
        mentions=corrector.apply_to_mentions(mentions, key_points),
        items=items.with_columns(reviews=READ_REVIEW_COUNT),
        item_aspects=item_aspects,
        side_sizes=_estimate_side_sizes(item_aspects, corrector),
        key_points=select_candidate_key_points(corrector.list_visible_key_points(key_points)).remove("is_generic"),
        published=_list_published_quotes(previous_highlights, previous_justifications),
        pulled=pulled,
    )
    if settings.filter == "shop":
        quotes, drop_counts = shop_quotes.find_quotes(partition, settings, exclude)
    else:
        quotes, drop_counts = paper_quotes.find_quotes(partition, exclude)
    quotes = quotes.select(*_SHORTLIST_SCHEMA).cast(_SHORTLIST_SCHEMA)

    votes = _compute_review_votes(partition.mentions)
    is_english = pl.col("english")
    outputs = {
        "quotes": quotes,
        "shortlist": select_shortlist(quotes, settings).drop("tags", "user_id", "split", "is_pinned", "is_servable"),
        "sides": _count_votes(votes, reviews),
        "languages": sentences.group_by("item_id").agg(
            english_count=is_english.sum(), foreign_count=(~is_english).sum()
        ),
        "user_topics": votes.drop_nulls("user_id").group_by("user_id").agg("topic", "negative"),  # one row per user
        "matched_corrections": pl.DataFrame({"index": sorted(corrector.matched_indices)}, {"index": pl.Int64}),
    }
    return Output(outputs, drop_counts)


def select_shortlist(quotes: pl.DataFrame, settings: Justify) -> pl.DataFrame:
    """Limit the quotes per item. This runs on each input partition, and again on the union of their shortlists."""
    is_shortlisted = pl.int_range(pl.len()).over(*SIDE_KEY, "key_point_id") < _MAX_QUOTES_PER_GROUP
    if settings.summary != "consensus":  # ids are hashes, so the lowest are a sample
        is_shortlisted |= pl.col("sentence_id").rank("ordinal").over("item_id", "polarity") <= _MAX_QUOTES_PER_ITEM
    return sort_quotes(quotes, settings, has_leading_key_point=pl.lit(False)).filter(is_shortlisted)


def _estimate_side_sizes(item_aspects: pl.DataFrame, corrector: Corrector) -> pl.DataFrame:
    """Return the sum of the reviewers of each side's aspects. Exact counts need all partitions."""
    sizes = item_aspects.unpivot(POLARITIES, index=["item_id", "topic"], variable_name="polarity")
    return corrector.apply_to_topics(sizes).group_by(SIDE_KEY).agg(side_size=pl.sum("value"))


def _list_published_quotes(highlights: pl.DataFrame, justifications: pl.DataFrame) -> pl.DataFrame:
    """Return the previous release's quotes. One that was only in a justification has a null `topic`."""
    sources = [
        highlights.select("topic", sentence_id="sentence_ids"),
        justifications.select(sentence_id=pl.concat_list("sentence_ids", "complaint_sentence_ids")),
    ]
    quotes = pl.concat(sources, how="diagonal").explode("sentence_id", empty_as_null=False)
    return quotes.unique("sentence_id", keep="first")


def _compute_review_votes(mentions: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each review and topic, with whether the review praises and criticises the topic."""
    flags = {polarity: pl.col("polarity") == polarity for polarity in POLARITIES}
    votes = mentions.lazy().remove(HAS_UNRANKED_TOPIC).with_columns(**flags)
    return votes.group_by("review_id", "topic").agg(pl.first("item_id", "user_id"), pl.max(*POLARITIES)).collect()


def _count_votes(votes: pl.DataFrame, reviews: pl.DataFrame) -> pl.DataFrame:
    """Return each side's number of reviews, and of those with an unfavourable rating."""
    is_unfavourable = pl.col("review_id").is_in(reviews.filter(~IS_LIKED)["review_id"].implode())
    side_votes = pl.concat(
        votes.filter(polarity).select("item_id", "topic", polarity=pl.lit(polarity), is_unfavourable=is_unfavourable)
        for polarity in POLARITIES
    )
    counts = side_votes.group_by(SIDE_KEY).agg(review_count=pl.len(), unfavourable_count=pl.sum("is_unfavourable"))
    return counts.cast({pl.UInt32: pl.Int64})
