"""Evaluate the quote selector beside PETER. It fits its weights on validation examples and quotes training ones."""

from dataclasses import dataclass

import polars as pl

from whyrec.explain import evidence
from whyrec.explain.profiles import Profiles
from whyrec.explain.quote_selector import Mix, QuoteSelector
from whyrec.nlp.lemmas import lemmatize_nouns
from whyrec.stages.evaluate.fitting import compute_rewards, fit_mix
from whyrec.store.results import filter_by_keys
from whyrec.util.hashing import compute_content_id

_MAX_CANDIDATES_PER_ITEM = 100
_MAX_VALIDATION_ROWS = 5000
_ITEM_BATCH_SIZE = 1000


@dataclass(frozen=True)
class Corpus:
    """The tables to evaluate on. `mentions` and `members` are None for imported examples."""

    examples: pl.LazyFrame
    mentions: pl.LazyFrame | None = None
    members: pl.LazyFrame | None = None


def predict_quotes(corpus: Corpus, test: pl.DataFrame) -> tuple[dict[str, pl.DataFrame], Mix]:
    """Return the quote (a training `reference`) for each `test` row, with and without the user, and the weights."""
    validation = (
        corpus.examples.filter(split="validation").bottom_k(_MAX_VALIDATION_ROWS, by="example_id").sort("example_id")
    )
    validation_rows = validation.collect(engine="streaming")
    pairs = pl.concat(rows.select("user_id", "item_id") for rows in (validation_rows, test))
    user_topics = _read_user_topics(corpus, pairs["user_id"])
    selector = QuoteSelector(
        _build_candidates(corpus, pairs["item_id"], user_topics),
        Profiles.from_tastes(evidence.build_user_profiles(user_topics)),
    )
    options = selector.list_options(validation_rows["user_id"], validation_rows["item_id"])
    mix = fit_mix(
        options, compute_rewards(options, selector.candidates["text"], validation_rows.select("reference", "feature"))
    )
    variants = {"quote": test["user_id"], "quote_no_user": test["user_id"].clear(len(test))}
    quotes = {}
    for system, users in variants.items():
        selected = selector.select_quotes(selector.list_options(users, test["item_id"]), mix)
        quotes[system] = selected.select(generated=pl.col("text").fill_null(""))
    return quotes, mix


def sample_per_item(training: pl.LazyFrame, items: pl.Series, max_count: int) -> pl.DataFrame:
    """Return `item_id` and the `max_count` lowest values of `example_id` for each of `items`, sorted."""
    ids = filter_by_keys(training.select("item_id", "example_id"), "item_id", items)
    sizes = ids.group_by("item_id").len().collect(engine="streaming")
    # Ids are uniform hashes, so a cut at twice the required share retains them all and bounds a popular item's rows.
    low_ids = ids.join(sizes.lazy(), on="item_id").filter(pl.col("example_id") / 2**63 * pl.col("len") < 2 * max_count)
    sorted_ids = low_ids.drop("len").collect(engine="streaming").sort("item_id", "example_id")
    return sorted_ids.filter(pl.int_range(pl.len()).over("item_id") < max_count)


def _build_candidates(corpus: Corpus, items: pl.Series, user_topics: pl.DataFrame) -> pl.DataFrame:
    """Build the candidate quotes of `items`. An `example_id` is a `review_id`, which gives group members a split."""
    training = filter_by_keys(corpus.examples.filter(split="train"), "item_id", items)
    sampled = filter_by_keys(
        training, "example_id", sample_per_item(training, items, _MAX_CANDIDATES_PER_ITEM)["example_id"]
    )
    sentences = sampled.select("item_id", "sentence_id", "user_id", "feature", review_id="example_id", text="reference")
    topic_counts = training.group_by("item_id", topic="feature").agg(support=pl.len())
    frames = [sentences, topic_counts]
    if corpus.members is not None:
        members = filter_by_keys(corpus.members, "item_id", items).select(evidence.MEMBER_COLUMNS)
        frames.append(members.join(training.select(review_id="example_id"), on="review_id", how="inner"))
    collected = [frame.collect(engine="streaming") for frame in frames]
    batches = items.unique().sort().to_frame().iter_slices(_ITEM_BATCH_SIZE)
    return pl.concat(
        _describe_candidates(user_topics, *(rows.join(batch, on="item_id", how="semi") for rows in collected))
        for batch in batches
    )


def _describe_candidates(
    user_topics: pl.DataFrame, sentences: pl.DataFrame, topic_counts: pl.DataFrame, members: pl.DataFrame | None = None
) -> pl.DataFrame:
    votes = _lemmatize_topics(topic_counts).group_by("item_id", "topic").agg(pl.sum("support"))
    sentence_topics = _lemmatize_topics(
        sentences.select("review_id", "item_id", topic=evidence.LOWERCASE_WORDS).explode("topic")
    )
    topics = sentence_topics.join(votes, on=["item_id", "topic"], how="semi").group_by("review_id")
    sentences = sentences.join(topics.agg(topics=pl.col("topic").unique().sort()), on="review_id", how="left")
    sentences = sentences.with_columns(
        pl.col("topics").fill_null([]),
        sentence_id=pl.coalesce("sentence_id", "review_id"),
        author=compute_content_id(sentences["user_id"]).zip_with(
            sentences["user_id"].is_not_null(), sentences["review_id"]
        ),
        aspect="feature",
        support=0,
        appeal=0.0,
    )
    return evidence.add_candidate_signals(sentences, evidence.weight_by_support(votes, user_topics), members)


def _read_user_topics(corpus: Corpus, users: pl.Series) -> pl.DataFrame:
    """Return the topics in the training reviews of `users`."""
    training = filter_by_keys(corpus.examples.filter(split="train"), "user_id", users)
    user_topics = training.select("user_id", review_id="example_id", topic="feature").collect(engine="streaming")
    if corpus.mentions is not None:
        mentions = filter_by_keys(corpus.mentions, "review_id", user_topics["review_id"]).drop_nulls("token")
        mentioned_topics = mentions.select("user_id", "review_id", topic=pl.col("aspect").str.extract(r"(\S+)$"))
        user_topics = pl.concat([user_topics, mentioned_topics.collect(engine="streaming")])
    return _lemmatize_topics(user_topics).drop_nulls().unique().with_columns(negative=False)


def _lemmatize_topics(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(topic=lemmatize_nouns(rows["topic"])).drop_nulls("topic")
