"""Match the nouns of a batch of sentences with their category's vocabulary."""

import numpy as np
import polars as pl

from whyrec.nlp.mentions.nouns import Nouns
from whyrec.nlp.mentions.spellings import to_key
from whyrec.util.arrays import Array, kernel
from whyrec.util.hashing import combine_hashes, hash_column

UNMATCHED = -1
PAIR_MODIFIER = -2  # the first word of a matched pair; the second word has the pair's row


def match_nouns(nouns: Nouns, categories: pl.Series, vocabulary: pl.DataFrame, normalizes_spellings: bool) -> Array:
    """Return each noun's row index in `vocabulary`, or a negative marker. A pair wins over each of its words."""
    word_types = pl.DataFrame({"modifier": nouns.tokens.lower, "head": nouns.lemmas})
    entries = vocabulary.select("category", "key").with_row_index("row")
    if normalizes_spellings:
        word_types = word_types.select(to_key(pl.all()))
        entries = _split_keys(entries)
    else:
        entries = entries.with_columns(modifier=pl.lit(""), head="key")
    entry_hashes = combine_hashes(
        combine_hashes(hash_column(entries["category"]), hash_column(entries["head"])), hash_column(entries["modifier"])
    )

    def find_rows(hashes: Array) -> Array:
        rows = pl.Series(hashes).replace_strict(entry_hashes, entries["row"], default=UNMATCHED, return_dtype=pl.Int32)
        return rows.to_numpy(writable=True)

    head_hashes = combine_hashes(hash_column(categories)[nouns.sentence], hash_column(word_types["head"])[nouns.head])
    modifier_hashes = hash_column(word_types["modifier"])
    rows = find_rows(combine_hashes(head_hashes, modifier_hashes[0]))  # word type 0 is the empty string
    pair_indices = np.flatnonzero(nouns.modifier)
    pair_rows = find_rows(combine_hashes(head_hashes[pair_indices], modifier_hashes[nouns.modifier[pair_indices]]))
    _apply_pair_matches(rows, pair_indices, pair_rows, nouns.token)
    return rows


def _split_keys(entries: pl.DataFrame) -> pl.DataFrame:
    """Return every split of each `key` into a `modifier`, which may be empty, and a `head` of two or more letters."""
    key = pl.col("key")
    positions = pl.concat_list(pl.lit(0, pl.Int64), pl.int_ranges(1, key.str.len_chars().cast(pl.Int64) - 1))
    splits = entries.with_columns(position=positions).explode("position", empty_as_null=False)
    return splits.with_columns(modifier=key.str.head(pl.col("position")), head=key.str.slice(pl.col("position")))


@kernel
def _apply_pair_matches(rows: Array, pair_indices: Array, pair_rows: Array, token_indices: Array) -> None:
    """Overwrite `rows` with the matched pairs. Of two pairs that share a noun, the first wins."""
    last_matched_index = -2
    for pair_number, index in enumerate(pair_indices):
        follows_noun = index > 0 and token_indices[index - 1] + 1 == token_indices[index]
        overlaps_pair = follows_noun and last_matched_index == index - 1
        if pair_rows[pair_number] >= 0 and not overlaps_pair:
            rows[index] = pair_rows[pair_number]
            last_matched_index = index
            if follows_noun:
                rows[index - 1] = PAIR_MODIFIER
