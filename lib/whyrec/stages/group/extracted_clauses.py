"""The result type and the flag filter that both clause extractors use."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from whyrec.schema.drop_reasons import ClauseDropReason, DropUnit
from whyrec.util.arrays import Array
from whyrec.util.filters import apply_filters


@dataclass(frozen=True)
class ExtractedClauses:
    """The clauses of a batch of sentences that passed the filters."""

    sentence_indices: Array  # each clause's sentence index
    start_tokens: Array  # its start token
    end_tokens: Array  # its end token, exclusive
    word_hashes: Array  # the hashes of the words to compare
    offsets: Array  # clause i has the words offsets[i] to offsets[i + 1]
    guards: Array  # a hash; clauses with different guards are never grouped
    drop_counts: Counter[str]  # by drop reason


def filter_clauses(
    flags: Array, required: dict[ClauseDropReason, int], forbidden: dict[ClauseDropReason, int]
) -> tuple[Array, Counter[str]]:
    """Return the indices of the clauses with every `required` flag and no `forbidden` one, and the drop counts.

    Both dictionaries map a drop reason to a bit of `flags`.
    """
    drop_conditions = {reason: pl.col("flags") & bit == 0 for reason, bit in required.items()}
    drop_conditions |= {reason: pl.col("flags") & bit > 0 for reason, bit in forbidden.items()}
    remaining, drop_counts = apply_filters(
        pl.DataFrame({"flags": flags}).with_row_index(), DropUnit.CLAUSES, drop_conditions
    )
    return remaining["index"].to_numpy().astype(np.int64), drop_counts
