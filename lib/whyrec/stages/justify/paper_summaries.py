"""The paper's centroid summary and its random baseline: rank an item's quotes, then select within a word limit."""

import numpy as np
import polars as pl
from scipy import sparse

from whyrec.config.sections import Justify
from whyrec.nlp.tokens import IS_WORD, tokenize
from whyrec.stages.justify.vectors import WordVectors
from whyrec.util.arrays import Array, compute_offsets, kernel
from whyrec.util.hashing import hash_column

SUMMARY_KEY = ["item_id", "polarity"]
_MIN_RELATIVE_TFIDF = 0.3
_MAX_SIMILARITY = 0.9


def summarize_quotes(quotes: pl.DataFrame, settings: Justify, vectors: WordVectors | None) -> pl.DataFrame:
    """Return the selected quotes in reading order. `quotes` must be partitioned by `item_id`."""
    quotes = quotes.sort(*SUMMARY_KEY, "sentence_id").with_row_index()
    if vectors:
        embeddings, cosines = compute_centroid_cosines(quotes, vectors)
        quotes = quotes.sort(*SUMMARY_KEY, -pl.lit(pl.Series(cosines)), "sentence_id")
        dedup_keys = quotes["sentence_id"]
    else:  # ids are hashes, so this is a random sentence for each aspect
        embeddings = np.zeros((len(quotes), 0), np.float32)
        quotes = quotes.sort(*SUMMARY_KEY, -pl.col("weight"), "aspect", "sentence_id")
        dedup_keys = quotes["aspect"]
    group_offsets = compute_offsets(quotes.group_by(SUMMARY_KEY, maintain_order=True).len()["len"].to_numpy())
    word_counts = quotes["words"].to_numpy(writable=True)
    is_selected = _select_greedily(
        group_offsets, word_counts, settings.words, hash_column(dedup_keys), embeddings[quotes["index"].to_numpy()]
    )
    return quotes.filter(pl.Series(is_selected))


@kernel
def _select_greedily(
    group_offsets: Array, word_counts: Array, max_words: int, dedup_keys: Array, embeddings: Array
) -> Array:
    """Mark, in order, each quote that fits `max_words` and has no duplicate key or near-duplicate embedding."""
    is_selected = np.zeros(len(word_counts), np.bool_)
    selected_indices = np.empty(len(word_counts), np.int64)
    for group in range(len(group_offsets) - 1):
        count = used_words = 0
        for quote in range(group_offsets[group], group_offsets[group + 1]):
            is_eligible = used_words + word_counts[quote] <= max_words
            for selected_index in selected_indices[: count * is_eligible]:
                cosine = 0.0
                for dimension in range(embeddings.shape[1]):
                    cosine += embeddings[quote, dimension] * embeddings[selected_index, dimension]
                is_eligible &= dedup_keys[quote] != dedup_keys[selected_index] and cosine <= _MAX_SIMILARITY
            if is_eligible:
                is_selected[quote] = True
                selected_indices[count] = quote
                count = count + 1
                used_words = used_words + word_counts[quote]
    return is_selected


def compute_centroid_cosines(quotes: pl.DataFrame, vectors: WordVectors) -> tuple[Array, Array]:
    """Return each quote's unit vector, and its cosine to its item's centroid. Each quote is a tf-idf document."""
    tokens = tokenize(quotes["text"])
    vocabulary = tokens.lower.unique().sort()
    word_ids = tokens.lower.rank("dense").to_numpy() - 1
    is_word = tokens.compute_flags({1: IS_WORD})[tokens.word]
    counts = sparse.csr_array(
        (is_word, word_ids[tokens.word], tokens.offsets), (len(quotes), len(vocabulary)), np.float32
    )
    counts.sum_duplicates()
    counts.eliminate_zeros()
    group = quotes.select(pl.struct(SUMMARY_KEY).rle_id()).to_series().to_numpy()
    occurrences = counts.tocoo()
    terms = pl.DataFrame(
        {
            "group": group[occurrences.row],
            "word": occurrences.col,
            "count": occurrences.data,
            "documents": np.bincount(group)[group[occurrences.row]],
        }
    )
    weighted = terms.group_by("group", "word").agg(
        tfidf=pl.sum("count") * (1 + (pl.first("documents") / pl.len()).log())
    )
    topical = weighted.filter(pl.col("tfidf") > _MIN_RELATIVE_TFIDF * pl.col("tfidf").max().over("group"))
    shape = (len(np.unique(group)), len(vocabulary))
    centroids = sparse.csr_array((np.ones(len(topical), np.float32), (topical["group"], topical["word"])), shape)
    word_vectors = vectors.get_vectors(vocabulary)
    embeddings = _normalize_rows(counts @ word_vectors)
    centroid_vectors = _normalize_rows(centroids @ word_vectors)
    return embeddings, np.einsum("ij,ij->i", embeddings, centroid_vectors[group])


def _normalize_rows(rows: Array) -> Array:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-12)
