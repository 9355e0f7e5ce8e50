"""The core tables, and the registry `TABLES`, which validates writes and generates SQL views and docs/tables.md."""

import polars as pl

from whyrec.schema import analysis_tables, key_point_tables, model_tables, ranker_tables, served_tables
from whyrec.schema.columns import (
    AUTHOR,
    ITEM_ID,
    NEGATIVE,
    POLARITY,
    POSITIVE,
    RATING,
    REVIEW_ID,
    SENTENCE_ID,
    SPLIT,
    USER_ID,
)
from whyrec.schema.types import TIME, Column, Table

_EXPLANATION_ID = Column("explanation_id", pl.Int64, "A hash of the shingles of the group's leading clause.")
_LIKING = Column("liking", pl.Float32, "The rating, normalised from 0 (worst) to 1 (best).")
_REVIEWED_AT = Column("reviewed_at", TIME, "When the review was written, in UTC.")
_SENTIMENT = Column("sentiment", pl.Float32, "The model's positive score minus its negative score, from -1 to 1.")
_ASPECT = Column("aspect", pl.String, "A noun or a pair of words, lower-case and singular; or a general topic's name.")
_TOPIC = Column("topic", pl.String, "The aspect's main topic. An opinion about it may have another.")
_RELEVANCE = Column(
    "relevance", pl.Float64, "p ln(p / q), for its share p of its category's tokens and q of general English; or null."
)
_MENTIONS = Column("mentions", pl.Int64, "How often it is mentioned.")
_NAME = Column("name", pl.Boolean, "Whether the aspect is a name, such as a landmark's.")

REVIEWS = Table(
    "reviews",
    "One row for each valid review. The columns of `ingest.keep` follow those below.",
    (
        REVIEW_ID,
        USER_ID,
        ITEM_ID,
        RATING,
        Column("text", pl.String, "The title, a line break and the body, including markup and excluding any reply."),
        _REVIEWED_AT,
        SPLIT,
        _LIKING,
        AUTHOR,
        Column(
            "shared_name",
            pl.String,
            'The user value from the input if it does not identify one person, such as "Guest".',
        ),
        Column(
            "has_incentive", pl.Boolean, "Whether its text or a column discloses an incentive or a tie to the seller."
        ),
        Column(
            "is_english",
            pl.Boolean,
            "Whether the review is English. Only English reviews count in opinion counts and rates.",
        ),
        Column("is_pasted", pl.Boolean, "Whether its long text occurs three or more times, across users or items."),
        Column("embedded_reply", pl.String, "A shop's reply that was removed from `text`."),
    ),
    allows_extra_columns=True,
)
EVENTS = Table(
    "events",
    "One row for each purchase, click or other event, and for each rating without a text.",
    (
        Column("user_id", pl.String, "The user id from the input."),
        ITEM_ID,
        Column("kind", pl.String, "The input's event kind in lower case; `rating` for a rating without a kind."),
        Column("weight", pl.Float64, "The input's weight, or 1."),
        Column("happened_at", TIME, "The event time, in UTC."),
        Column("rating", pl.Float64, "The rating on the input's scale, if the event has one."),
        _LIKING,
    ),
)
REJECTS = Table(
    "rejects",
    "Every input row that is not in `reviews`, `events` or `items`.",
    (
        Column("source", pl.String, "The input file."),
        Column(
            "row", pl.Int64, "The row's first line number in a text file, or its row number in other formats; from 1."
        ),
        Column("record", pl.String, "The mapped and kept columns as JSON; null if the row could not be parsed."),
        Column("reason", pl.String, "The reject reason."),
        Column("user_id", pl.String, "The row's user id, if it could be parsed."),
    ),
)
ERASURES = Table(
    "erasures",
    "One row for each erased user.",
    (
        Column("digest", pl.String, "A keyed digest of the user's id, or of one review under a shared name."),
        Column("rows", pl.Int64, "The number of input rows that were removed."),
    ),
)
ITEMS = Table(
    "items",
    "One row for each item that has a review or an event, or is in the catalogue. The `ingest.levels` come last.",
    (
        ITEM_ID,
        Column("title", pl.String, "The title from the catalogue, or else from the review files."),
        Column("category", pl.String, "The category from the catalogue."),
        Column("available", pl.Boolean, "False if the catalogue marks the item as unavailable."),
        Column("reviews", pl.Int64, "The number of reviews."),
        Column("favourable", pl.Int64, "The number of reviews with a rating in the top third of the scale."),
        Column("unfavourable", pl.Int64, "The number of reviews with a lower rating."),
        Column("last_reviewed_at", TIME, "The time of the latest review."),
        Column("reviews_read", pl.Int64, "The number of English reviews, which is the denominator of rates."),
        Column("reviews_incentivized", pl.Int64, "The number of reviews with `has_incentive`."),
        Column("reviews_pasted", pl.Int64, "The number of reviews with `is_pasted`."),
    ),
    allows_extra_columns=True,
)
SENTENCES = Table(
    "sentences",
    "One row for each sentence of each review.",
    (
        SENTENCE_ID,
        REVIEW_ID,
        ITEM_ID,
        Column(
            "text", pl.String, "The verbatim text without markup. `[hidden]` replaces a spoiler or struck-out text."
        ),
        POLARITY,
        Column("nouns", pl.List(pl.String), "Its nouns and names in order, lower-case and singular."),
        Column("position", pl.Int32, "The sentence's index in the review, from 0."),
        Column(
            "tags",
            pl.String,
            "A letter for each token: Noun, Proper noun, Adjective, Verb, auXiliary, adveRb, Determiner, "
            "preposItion, prOnoun, Conjunction, nuMber, or a dot.",
        ),
        _SENTIMENT,
        Column("under_cons", pl.Boolean, 'Whether it is under a heading such as "Cons", and so is never positive.'),
        Column("english", pl.Boolean, "Whether the sentence is English."),
        USER_ID,
        AUTHOR,
        RATING,
        _LIKING,
        _REVIEWED_AT,
        SPLIT,
    ),
)
EXPLANATIONS = Table(
    "explanations",
    "One row for each statement that many reviewers make.",
    (
        _EXPLANATION_ID,
        Column("text", pl.String, "The statement's most frequent wording."),
        Column("size", pl.Int64, "The number of authors or of occurrences, according to `group.count`."),
        Column("items", pl.Int64, "The number of items whose reviews contain the statement."),
        POLARITY,
    ),
)
EXPLANATION_MEMBERS = Table(
    "explanation_members",
    "One row for each clause that belongs to a row of `explanations`.",
    (
        _EXPLANATION_ID,
        SENTENCE_ID,
        REVIEW_ID,
        USER_ID,
        ITEM_ID,
        Column("text", pl.String, "The verbatim clause."),
        Column("similarity", pl.Float32, "The Jaccard similarity of its shingles and the explanation's."),
        SPLIT,
    ),
)
ASPECTS = Table(
    "aspects",
    "One row for each aspect of each category.",
    (
        Column("category", pl.String, "From the catalogue; `all` for the items that have none."),
        _ASPECT,
        _RELEVANCE,
        _MENTIONS,
        POSITIVE,
        NEGATIVE,
        _NAME,
        _TOPIC,
    ),
)
TOPICS = Table(
    "topics",
    "One row for each topic of each category: a heading under which opinions are counted.",
    (
        Column("category", pl.String, "As in `aspects`."),
        Column("topic", pl.String, "A general topic, a frequent target of the category, or the shop's own name."),
        Column("aspects", pl.List(pl.String), "Those whose main topic it is, the most mentioned first."),
        POSITIVE,
        NEGATIVE,
        Column("from_taxonomy", pl.Boolean, "Whether it is in the file `aspects.taxonomy`."),
        Column("reviewers", pl.Int64, "How many reviews mention it."),
        Column("is_category_topic", pl.Boolean, "Whether it is a frequent target of the category."),
    ),
)
MENTIONS = Table(
    "mentions",
    "One row for each opinion, and for each aspect that a sentence names in passing.",
    (
        REVIEW_ID,
        SENTENCE_ID,
        ITEM_ID,
        _ASPECT,
        _RELEVANCE,
        Column("polarity", pl.String, "The opinion's; `neutral` in passing, or if the rating overrules it."),
        RATING,
        _REVIEWED_AT,
        Column("judged", pl.Boolean, 'Whether an opinion is about it ("the pool is cold"), not in passing.'),
        Column("token", pl.Int32, "The index of its last word in the sentence, from 0; null without a noun."),
        USER_ID,
        SPLIT,
        Column("topic", pl.String, "The opinion's heading; for a mention in passing, its aspect's main topic."),
        Column("opinion", pl.String, "The words that judge it, as they are written; null for a neutral one."),
        Column("confidence", pl.Float32, "The model's probability that this opinion exists, with this polarity."),
        Column("target", pl.String, "The words that name what is judged; null if it is implied or the item itself."),
        Column("text_polarity", pl.String, "The polarity from the text alone, without the review's rating."),
        Column("clarity", pl.Float32, "The probability that the sentence is clear when quoted alone for this opinion."),
        Column("specificity", pl.Float32, "The probability that it is clear and gives a concrete detail."),
        Column("topic_confidence", pl.Float32, "The probability of its topic; 1 if its target decides the topic."),
    ),
)
ITEM_ASPECTS = Table(
    "item_aspects",
    "One row for each aspect that enough of an item's reviewers mention.",
    (
        ITEM_ID,
        _ASPECT,
        Column("rank", pl.Int32, "The rank by descending score, from 1."),
        Column("score", pl.Float64, "Positive for praise and negative for complaints; see `aspects.score`."),
        _MENTIONS,
        POSITIVE,
        NEGATIVE,
        Column("reviewers", pl.Int64, "The number of reviews that mention the aspect."),
        Column("role", pl.String, "`praise` or `complaint` for the item's main aspects; otherwise null."),
        _NAME,
        _TOPIC,
    ),
)

_DECLARED = (
    *globals().values(),
    *vars(key_point_tables).values(),
    *vars(analysis_tables).values(),
    *vars(served_tables).values(),
    *vars(ranker_tables).values(),
    *vars(model_tables).values(),
)
TABLES = {table.name: table for table in _DECLARED if isinstance(table, Table)}
