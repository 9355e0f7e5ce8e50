"""Precompute the inputs of quote selection: the signals of each candidate sentence, and each user's topic profile."""

import polars as pl

LOWERCASE_WORDS = pl.col("text").str.to_lowercase().str.replace_all("’", "'").str.extract_all(r"\w+(?:['-]\w+)*")
MEMBER_COLUMNS = ["item_id", "explanation_id", "sentence_id", "review_id"]
PRIOR_MENTION_COUNT = 3  # pseudo-count in the denominator of a share, so that a single mention gives a small share
_MAX_TOPICS_PER_USER = 60
_LIST_COLUMN_BY_VOTE_COLUMN = {
    "weight": "weights",
    "usual": "usual_shares",
    "usual_complaint": "usual_complaint_shares",
}


def add_candidate_signals(sentences: pl.DataFrame, votes: pl.DataFrame, members: pl.DataFrame | None) -> pl.DataFrame:
    """Add the user-independent signals to `sentences`. The input must be partitioned by item.

    `sentences` has `item_id`, `sentence_id`, `author`, `text` and `topics`. `votes` has each item's `weight` for each
    `topic`, and that topic's baseline shares of mentions (`usual`) and of complaints (`usual_complaint`). `members`
    has rows of `explanation_members`.
    """
    sentences = sentences.sort("item_id", "sentence_id").with_row_index()
    signals = (
        _collect_topic_statistics(sentences, votes),
        _compute_agreement(sentences),
        _compute_echo(sentences, members),
    )
    for signal in signals:
        sentences = sentences.join(signal, on="index", how="left", maintain_order="left")
    return sentences.with_columns(
        pl.col(*_LIST_COLUMN_BY_VOTE_COLUMN.values()).fill_null([]),
        pl.col("agreement", "echo").fill_null(0).cast(pl.Float32),
        crowd=pl.col("weights").list.sum().fill_null(0),
    ).drop("index")


def _collect_topic_statistics(sentences: pl.DataFrame, votes: pl.DataFrame) -> pl.DataFrame:
    """Return each sentence's topic weights and baseline shares, as lists parallel to `topics`."""
    sentence_topics = sentences.select("index", "item_id", topic="topics").explode("topic", empty_as_null=False)
    topic_votes = sentence_topics.join(votes, on=["item_id", "topic"], how="left", maintain_order="left")
    return topic_votes.group_by("index").agg(
        pl.col(vote_column).fill_null(0).cast(pl.Float32).alias(list_column)
        for vote_column, list_column in _LIST_COLUMN_BY_VOTE_COLUMN.items()
    )


def weight_by_support(votes: pl.DataFrame, review_topics: pl.DataFrame) -> pl.DataFrame:
    """Weight each topic in `votes` by its support, since the papers' tasks reward the most probable topic.

    `review_topics` has one row per review and `topic`.
    """
    baseline_shares = review_topics["topic"].value_counts(normalize=True, name="usual")
    weight = pl.col("support") / (pl.sum("support").over("item_id") + PRIOR_MENTION_COUNT)
    return votes.join(baseline_shares, on="topic", how="left").with_columns(weight=weight, usual_complaint=0.0)


def _compute_agreement(sentences: pl.DataFrame) -> pl.DataFrame:
    """Return the mean word F-score of each sentence against the item's other sentences, smoothed towards 0."""
    word_sets = sentences.select("index", "item_id", "text", word=LOWERCASE_WORDS.list.unique()).with_columns(
        word_count=pl.col("word").list.len(),
        other_text_count=pl.col("text").n_unique().over("item_id") - 1 + PRIOR_MENTION_COUNT,
    )
    word_sets = word_sets.with_columns(mean_word_count=pl.mean("word_count").over("item_id"))
    words = word_sets.explode("word", empty_as_null=False)
    words = words.with_columns(match_count=pl.col("text").n_unique().over("item_id", "word") - 1)
    mean_overlap = pl.sum("match_count") / pl.first("other_text_count")
    f_score = 2 * mean_overlap / (pl.first("word_count") + pl.first("mean_word_count"))
    return words.group_by("index").agg(agreement=f_score)


def _compute_echo(sentences: pl.DataFrame, members: pl.DataFrame | None) -> pl.DataFrame:
    """Return the log count of the item's reviewers who wrote the same words or a clause of the same group."""
    counts = sentences.select(
        "index", reviewer_count=pl.col("author").n_unique().over("item_id", LOWERCASE_WORDS.list.join(" "))
    )
    if members is not None:
        group_counts = members.select(
            "sentence_id", reviewer_count=pl.col("review_id").n_unique().over("item_id", "explanation_id")
        )
        counts = pl.concat([counts, sentences.join(group_counts, on="sentence_id", how="inner").select(counts.columns)])
    return counts.group_by("index").agg(echo=pl.max("reviewer_count").log())


def build_user_profiles(review_topics: pl.DataFrame) -> pl.DataFrame:
    """Return each user's most frequent topics, with their shares and complaint counts.

    `review_topics` has one row per review and `topic`, with `user_id` and `negative` (whether the review complains
    about the topic). It must be partitioned by user.
    """
    # Integers group and sort several times faster than strings. An Enum's order is that of its values.
    topic = pl.col("topic").cast(pl.Enum(review_topics["topic"].unique().sort()))
    sorted_topics = review_topics.sort("user_id").with_columns(topic, user=pl.col("user_id").rle_id())
    topic_counts = sorted_topics.group_by("user", "topic").agg(reviews=pl.len(), complaints=pl.sum("negative"))
    by_frequency = topic_counts.sort("user", "reviews", "topic", descending=[False, True, False])
    share = pl.col("reviews") / (pl.sum("reviews") + PRIOR_MENTION_COUNT)
    profiles = by_frequency.group_by("user", maintain_order=True).agg(
        topics=pl.col("topic").head(_MAX_TOPICS_PER_USER),
        shares=share.cast(pl.Float32).head(_MAX_TOPICS_PER_USER),
        complaints=pl.col("complaints").cast(pl.Int32).head(_MAX_TOPICS_PER_USER),
        mentions=pl.sum("reviews"),
    )
    user_ids = sorted_topics["user_id"].filter(sorted_topics["user"].is_first_distinct())
    return profiles.drop("user").with_columns(user_ids, pl.col("topics").cast(pl.List(pl.String)))
