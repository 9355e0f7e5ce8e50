"""Decide whether a review is in English, and so whether the later stages read it."""

from functools import cache

import numpy as np
import polars as pl

from whyrec.nlp import markup, tagger
from whyrec.nlp.patterns import join_alternatives
from whyrec.nlp.tokens import Tokens, tokenize
from whyrec.util.arrays import Array, compute_offsets
from whyrec.util.hashing import HashIndex

# Frequent in English and rare in other languages.
_FUNCTION_WORD = join_alternatives("and this with it you very but not were that have the")
_ENGLISH_PASSAGE = rf"(?s)(?: {_FUNCTION_WORD} .*){{2}}"
# A short sentence gives little evidence of its language, so its review's log odds are added, up to this limit.
MAX_REVIEW_LOG_ODDS = 6 * tagger.SCALE


def detect_english(texts: pl.Series) -> pl.Series:
    """Return whether each of the `texts` is English, or has an English passage beside another language."""
    is_english = texts.str.contains(_ENGLISH_PASSAGE).fill_null(True)
    undecided = (~is_english).arg_true()
    tokens = tokenize(markup.strip_markup(texts.gather(undecided)))
    features, weights = _load_weights()
    log_odds = (
        weights[features.find("word " + tokens.lower)] + weights[features.find("tail1 " + tokens.lower.str.tail(1))]
    )
    cumulative = compute_offsets(log_odds[tokens.word])
    review_log_odds = np.diff(cumulative[tokens.offsets]).clip(-MAX_REVIEW_LOG_ODDS, MAX_REVIEW_LOG_ODDS)
    return is_english.scatter(undecided, review_log_odds + _find_best_sentence_log_odds(tokens, cumulative) >= 0)


def _find_best_sentence_log_odds(tokens: Tokens, cumulative: Array) -> Array:
    """Return the log odds of each text's most English sentence, or 0 if that is more. `cumulative` is by token."""
    is_stop = tokens.lower.str.contains(r"^[.!?]").to_numpy()[tokens.word]
    boundaries = np.union1d(tokens.offsets, np.flatnonzero(is_stop))
    text_indices = tokens.offsets.searchsorted(boundaries[:-1], "right") - 1
    best_log_odds = np.zeros(len(tokens.offsets) - 1, np.int64)
    np.maximum.at(best_log_odds, text_indices, np.diff(cumulative[boundaries]))
    return best_log_odds


@cache
def _load_weights() -> tuple[HashIndex, Array]:
    """Return the annotator's language features and their log odds of English. The last is 0, for an unknown feature."""
    model = pl.read_parquet(tagger.MODEL_PATH, columns=["feature", "english"]).filter(pl.col("english") != 0)
    return HashIndex(model["feature"]), np.append(model["english"].to_numpy(), 0)
