"""Extract one example from each review: a clause with an opinion about a feature."""

import numpy as np
import polars as pl

from whyrec.nlp.clauses import split_clauses
from whyrec.nlp.tagger import ADJECTIVE
from whyrec.nlp.tokens import IS_WORD, tokenize_with_tags
from whyrec.util.arrays import Array, kernel, take_ranges, to_list_column

SENTENCE_COLUMNS = ["sentence_id", "review_id", "user_id", "item_id", "rating", "reviewed_at", "split", "text", "tags"]
MENTION_COLUMNS = ["sentence_id", "token", "judged", "polarity", "opinion"]
_MIN_WORDS = 3
_MAX_WORDS = 15
_MAX_CANDIDATES = 4  # candidate mentions per review


def extract_examples(sentences: pl.DataFrame, mentions: pl.DataFrame) -> pl.DataFrame:
    """Return at most one example per review. The input must be partitioned by review.

    Mentions that are the target of their clause's opinion are preferred. A hash breaks ties.
    """
    sort_keys = [~pl.col("judged"), pl.col("polarity") == "neutral", pl.col("sentence_id"), pl.col("token")]
    candidates = mentions.drop_nulls("token").join(sentences, on="sentence_id", how="inner").sort(sort_keys)
    candidates = candidates.filter(pl.int_range(pl.len()).over("review_id") < _MAX_CANDIDATES)
    tokens, tags = tokenize_with_tags(candidates)
    _, clause_start, clause_end = split_clauses(tokens, tags)
    feature = tokens.offsets[:-1] + candidates["token"].to_numpy()
    clause = clause_start.searchsorted(feature, "right") - 1
    clause_start = clause_start[clause]
    clause_end = clause_end[clause]
    adjective = _find_nearest_adjectives(tags, feature, clause_start, clause_end)
    word_types, offsets = take_ranges(tokens.word, clause_start, clause_end)
    words = tokens.lower.set(pl.Series(tokens.compute_flags({1: IS_WORD}) == 0), None)
    clauses = candidates.with_columns(
        words=to_list_column(words.gather(word_types), offsets).list.drop_nulls(),
        feature=words.gather(tokens.word[feature]),
        adjective=words.gather(np.where(adjective >= 0, tokens.word[adjective], 0)),
        is_feature_in_range=feature - clause_start < _MAX_WORDS,
    )
    # A clause without its opinion word would teach the feature and not the opinion.
    opinion_word = pl.col("opinion").str.to_lowercase().str.extract(r"(\w[\w'-]*)\W*$")
    in_clause = pl.when(pl.col("words").list.contains(opinion_word)).then(opinion_word)
    clauses = clauses.with_columns(opinion=pl.when(opinion_word.is_null()).then("adjective").otherwise(in_clause))
    length = pl.col("words").list.len()
    usable = clauses.filter(
        "is_feature_in_range", length >= _MIN_WORDS, pl.col("opinion", "feature").is_not_null().pipe(pl.all_horizontal)
    )
    best = usable.sort(length > _MAX_WORDS, maintain_order=True).unique("review_id", keep="first")
    return best.with_columns(example_id="review_id", sentence=pl.col("words").list.join(" ")).drop(
        "text", "tags", "words", "adjective"
    )


@kernel
def _find_nearest_adjectives(tags: Array, feature: Array, clause_start: Array, clause_end: Array) -> Array:
    """Return the index of the adjective nearest to each `feature` token within its clause, or -1."""
    nearest = np.full(len(feature), -1, np.int64)
    for row in range(len(feature)):
        for index in range(clause_start[row], clause_end[row]):
            if tags[index] == ADJECTIVE and (
                nearest[row] < 0 or abs(index - feature[row]) < abs(nearest[row] - feature[row])
            ):
                nearest[row] = index
    return nearest
