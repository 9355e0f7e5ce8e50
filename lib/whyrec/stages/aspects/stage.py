"""`sentences` and `items` become `aspects`, `topics`, `mentions` and `item_aspects`."""

from functools import partial

import polars as pl

from whyrec.config.sections import Aspects
from whyrec.config.taxonomy import Taxonomy, read_taxonomy
from whyrec.engine.adapter import Context
from whyrec.engine.calls import Join
from whyrec.moderation.classifier import find_personal_data
from whyrec.nlp.mentions.linking import link_opinions
from whyrec.nlp.mentions.mentions import SENTENCE_COLUMNS, find_mentions
from whyrec.nlp.mentions.nouns import find_nouns
from whyrec.nlp.mentions.topics import count_targets
from whyrec.nlp.opinion_labels import UNRANKED_TOPICS
from whyrec.schema.tables import TOPICS
from whyrec.schema.types import READ_REVIEW_COUNT, UNCATEGORISED
from whyrec.stages.aspects import scores
from whyrec.stages.aspects.relevance import choose_aspects
from whyrec.stages.aspects.terms import TERMS_SCHEMA, count_terms
from whyrec.stages.aspects.vocabulary import build_vocabulary, load_general_topics, should_normalize_spellings
from whyrec.store.output import Output
from whyrec.store.results import CACHE_PREFIX, StoredTable, filter_by_keys
from whyrec.store.reuse import SAMPLES_TABLE, PreviousResultCache, sample_review_ids
from whyrec.util.messages import log_warning

_TERM_BYTES_PER_SENTENCE_BYTE = 0.02
_VOTE_BYTES_PER_SENTENCE = 10
_OPINION_CACHE_TABLE = f"{CACHE_PREFIX}opinion_readings"
_CATEGORY = pl.col("category").fill_null(UNCATEGORISED)


def extract_aspects(
    context: Context, settings: Aspects, sentences: StoredTable, items: StoredTable, topics: StoredTable | None = None
) -> None:
    """Run the stage. `topics` is the previous release's table, which keeps the category topics stable."""
    items = items.select("item_id", "title", "category", "reviews", "reviews_read", "last_reviewed_at")
    review_counts = dict(
        items.scan().group_by(_CATEGORY).agg(READ_REVIEW_COUNT.sum()).collect(engine="streaming").rows()
    )
    taxonomy = read_taxonomy(settings.taxonomy)
    for category in sorted(taxonomy.categories.keys() - review_counts.keys()):
        log_warning(f"{settings.taxonomy}: no item has the category {category!r}, so its section has no effect.")

    # 1. Find the opinions and count the terms. Then choose each category's aspects and topics.
    terms = context.for_each_part(
        sentences=sentences.select("review_id", "item_id", "text", "tags", "english", "under_cons", "liking"),
        items=Join(items, ["item_id"]),
    ).map(partial(_find_opinions_and_terms, settings, review_counts, context.previous_cache), TERMS_SCHEMA)
    partition_count = context.choose_partition_count(sentences.size.bytes * _TERM_BYTES_PER_SENTENCE_BYTE)
    tables = context.group_by_key("category", partition_count, terms=terms).write(
        partial(_choose_vocabulary, settings, taxonomy, topics)
    )

    # 2. Write the mentions, and sum their votes by item and then by category.
    vote_counts = context.for_each_part(
        sentences=sentences.select("text", "tags", "english", "polarity", *SENTENCE_COLUMNS),
        items=tables["described_items"],
        opinions=tables["opinions"],
        vocabulary=Join(tables["category_aspects"], ["category"]),
    ).map(partial(_write_mentions, settings, taxonomy), scores.VOTE_COUNTS_SCHEMA)
    partition_count = context.choose_partition_count(sentences.size.rows * _VOTE_BYTES_PER_SENTENCE)
    totals = context.group_by_key("item_id", partition_count, vote_counts=vote_counts).map(
        _sum_votes, scores.CATEGORY_TOTALS_SCHEMA
    )
    partition_count = context.choose_partition_count(tables["category_aspects"].size.bytes)
    tables = context.group_by_key(
        "category", partition_count, totals=totals, vocabulary=context.read_table(tables["category_aspects"])
    ).write(partial(_describe_categories, settings))

    # 3. Rank each item's aspects against its category's.
    context.for_each_part(
        vote_counts=tables["vote_counts"], aspects=Join(tables["aspects"], ["category", "aspect"])
    ).write(partial(_rank_aspects, settings))


def _add_categories(sentences: pl.DataFrame, items: pl.DataFrame) -> pl.DataFrame:
    """Return the English sentences of known items, with `category` and `category_reviews`."""
    categories = items.select("item_id", "category", "category_reviews")
    # Only the keys are joined, because a join would copy the texts.
    joined = sentences.select("item_id").join(categories, on="item_id", how="left", maintain_order="left")
    return sentences.hstack(joined.drop("item_id")).filter("english", pl.col("category").is_not_null())


def _mark_sample(sentences: pl.DataFrame, review_count: int) -> pl.DataFrame:
    """Add `is_sampled`, for the sentences of about `review_count` reviews of each category that choose its aspects.

    A sentence with personal data is never sampled: moderation cannot recognise "elm street" without its number.
    """
    # Ids are hashes, so a few more reviews leave nearly the same sample, and thus the same aspects.
    is_in_range = pl.col("review_id") / 2**63 * pl.col("category_reviews") < review_count
    is_sampled = sentences.select(is_sampled=is_in_range).to_series()
    sample_indices = is_sampled.arg_true()
    private_indices = sample_indices.gather(find_personal_data(sentences["text"].gather(sample_indices)))
    return sentences.with_columns(is_sampled.scatter(private_indices, False))


def _find_opinions_and_terms(
    settings: Aspects,
    review_counts: dict[str, int],
    previous_cache: PreviousResultCache | None,
    sentences: pl.DataFrame,
    items: pl.DataFrame,
) -> Output:
    """Write one part's opinions, and return its term counts. `review_counts` has each category's total."""
    items = items.with_columns(
        _CATEGORY,
        reviews=READ_REVIEW_COUNT,
        category_reviews=_CATEGORY.replace_strict(review_counts, return_dtype=pl.Int64),
    )
    sentences = _mark_sample(_add_categories(sentences, items), settings.sample_reviews)
    nouns = find_nouns(sentences)
    if settings.sentiment == "sentence":
        no_opinions = pl.DataFrame(schema={"sentence": pl.UInt32})
        return Output({"described_items": items, "opinions": no_opinions}, rows=count_terms(sentences, nouns, settings))

    review_ids = sentences["review_id"]
    cached = previous_cache.scan_overlapping_parts(review_ids, _OPINION_CACHE_TABLE) if previous_cache else []
    linked = link_opinions(sentences, nouns, cached[0].collect() if cached else None)
    tables = {
        "described_items": items,
        "opinions": linked.opinions,
        _OPINION_CACHE_TABLE: linked.cache,
        SAMPLES_TABLE: sample_review_ids(review_ids),
    }
    counts = [count_terms(sentences, linked.nouns, settings), count_targets(sentences, nouns, linked.opinions)]
    return Output(tables, rows=pl.concat(counts, how="diagonal"))


def _choose_vocabulary(
    settings: Aspects, taxonomy: Taxonomy, previous_topics: StoredTable | None, terms: pl.DataFrame
) -> Output:
    """Write the vocabulary. `terms` must be partitioned by category."""
    categories = terms["category"].unique()
    previous = previous_topics.scan() if previous_topics else TOPICS.empty.lazy()
    category_topics = filter_by_keys(previous, "category", categories).filter("is_category_topic").collect()
    chosen = choose_aspects(terms.filter(pl.col("topic").is_null()), settings)
    vocabulary = build_vocabulary(categories, chosen, terms.drop_nulls("topic"), category_topics, settings, taxonomy)
    return Output({"category_aspects": vocabulary}, chosen.drop_counts)


def _write_mentions(
    settings: Aspects,
    taxonomy: Taxonomy,
    sentences: pl.DataFrame,
    items: pl.DataFrame,
    opinions: pl.DataFrame,
    vocabulary: pl.DataFrame,
) -> Output:
    """Write one part's mentions, and return their vote counts."""
    mentions = find_mentions(
        _add_categories(sentences, items),
        items,
        vocabulary,
        opinions if settings.sentiment == "clause" else None,
        normalizes_spellings=should_normalize_spellings(settings, taxonomy),
    )
    return Output({"mentions": mentions}, rows=scores.count_votes(mentions, items, settings))


def _sum_votes(vote_counts: pl.DataFrame) -> Output:
    """Write each item's counts by aspect, and return category totals. `vote_counts` must be partitioned by item."""
    item_counts = scores.sum_by_item(vote_counts)
    return Output({"vote_counts": item_counts.drop_nulls("aspect")}, rows=scores.sum_by_category(item_counts))


def _describe_categories(settings: Aspects, totals: pl.DataFrame, vocabulary: pl.DataFrame) -> Output:
    """Write `aspects` and `topics`. Both inputs must be partitioned by category."""
    totals = scores.sum_by_category(totals)
    general_topics = load_general_topics(settings).select("aspect", general_topic="topic")
    aspects = (
        totals.drop("topic")
        .join(vocabulary.unique(["category", "aspect"]), on=["category", "aspect"], how="left")
        .join(general_topics, on="aspect", how="left")
        .with_columns(pl.col("name").fill_null(False), topic=pl.coalesce("topic", "general_topic"))
        .drop_nulls("topic")  # a target that is too rare for the vocabulary is only in `mentions`
    )

    topic_key = ["category", "topic"]
    members = aspects.sort("mentions", "aspect", descending=[True, False]).group_by(topic_key).agg(aspects="aspect")
    flags = pl.col("from_taxonomy", "is_category_topic")
    topics = (
        totals.drop_nulls("topic")
        .join(members, on=topic_key, how="left")
        .join(vocabulary.group_by(topic_key).agg(flags.any()), on=topic_key, how="left")
        .with_columns(pl.col("aspects").fill_null([]), flags.fill_null(False))
    )
    return Output(
        {
            "aspects": aspects.sort("category", -pl.col("relevance"), "aspect", nulls_last=True),
            "topics": topics.sort("category", -pl.col("mentions"), "topic"),
        }
    )


def _rank_aspects(settings: Aspects, vote_counts: pl.DataFrame, aspects: pl.DataFrame) -> Output:
    """Write `item_aspects`. `vote_counts` must be partitioned by item."""
    descriptions = aspects.select("category", "aspect", "topic", "name")
    described = vote_counts.drop("topic").join(descriptions, on=["category", "aspect"])
    if settings.sentiment == "clause":
        described = described.remove(pl.col("aspect").is_in(UNRANKED_TOPICS))
    return Output({"item_aspects": scores.rank_aspects(described, aspects, settings)})
