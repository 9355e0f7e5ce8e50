"""Explain user-item pairs: select a reviewer's sentence by the user's profile, and predict the pair's rating."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from whyrec.explain.profiles import Profiles
from whyrec.explain.quote_selector import DEFAULT_MIX, Mix, QuoteSelector
from whyrec.model.ratings import RatingPredictor
from whyrec.schema.served_tables import RECOMMENDATIONS
from whyrec.schema.types import EXPLANATION_SOURCES
from whyrec.store.results import StoredTable
from whyrec.util.arrays import Array
from whyrec.util.hashing import compute_content_id

_SOURCES = pl.DataFrame({"source": EXPLANATION_SOURCES})  # rows: no quote, a general quote, a personal quote
_COLUMN_TYPES = RECOMMENDATIONS.schema
_PAIRS_PER_BATCH = 80_000


def load_mix(tables: Mapping[str, StoredTable]) -> Mix:
    """Return the fitted signal weights in `tables`, or `DEFAULT_MIX` if there are none for the current signals."""
    fitted_mix = dict(tables["mix"].select("signal", "weight").read().rows()) if "mix" in tables else {}
    return fitted_mix if fitted_mix.keys() == DEFAULT_MIX.keys() else DEFAULT_MIX


class Explainer:
    """Builds rows of `recommendations` for user-item pairs."""

    def __init__(self, candidates: pl.DataFrame, profiles: Profiles, rater: RatingPredictor | None, mix: Mix) -> None:
        self._selector = QuoteSelector(candidates, profiles)
        self._rater = rater
        self._mix = mix
        # A Polars call costs as much for one pair as for a thousand, so each candidate's complete result row is
        # built in advance, and `explain` needs a single gather. The last row is null, for pairs without a quote.
        quotes = self._selector.candidates.select(
            pl.col("^(?:sentence_id|review_id|aspect|topic|support)$"), explanation="text"
        )
        rows = pl.concat([RECOMMENDATIONS.empty, quotes, quotes.clear(1)], how="diagonal_relaxed")
        rows = rows.with_columns(sentence_ids=pl.concat_list("sentence_id").list.drop_nulls())
        self._result_rows = RECOMMENDATIONS.conform(rows).rechunk()

    def explain(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Return one row of `recommendations` per row of `pairs`, in the same order, with `generated` null.

        A user's pairs form one list, in which no sentence is repeated. Duplicate pairs get the same result.
        """
        return self._build_rows(pairs, *self._select_quotes(pairs["user_id"], pairs["item_id"]))

    def explain_list(self, user_id: str, item_ids: Sequence[str]) -> pl.DataFrame:
        """Return the rows of `explain` for one list of distinct `item_ids`, without its deduplication and batching."""
        pairs = pl.DataFrame(
            [pl.Series("user_id", [user_id] * len(item_ids), pl.String), pl.Series("item_id", item_ids, pl.String)]
        )
        options = self._selector.list_options(pairs["user_id"], pairs["item_id"])
        list_ids = np.zeros(len(item_ids), np.int64)
        return self._build_rows(pairs, *self._selector.select_rows(options, self._mix, list_ids))

    def _build_rows(self, pairs: pl.DataFrame, candidate_rows: Array, is_personal: Array) -> pl.DataFrame:
        row_indices = candidate_rows % len(self._result_rows)  # maps -1 to the null row
        rows = self._result_rows[row_indices.astype(np.uint32)]
        source_indices = (candidate_rows >= 0) * (1 + is_personal)
        pair_columns = {"source": _SOURCES[source_indices.astype(np.uint32)].to_series()}
        if self._rater:
            # Rounded, because the last digits depend on the batch size.
            ratings = self._rater.predict_ratings(pairs["user_id"], pairs["item_id"]).round(2)
            pair_columns["predicted_rating"] = pl.Series(ratings, nan_to_null=True)
        for name, column in (pair_columns | pairs.to_dict()).items():
            if name in _COLUMN_TYPES:
                rows.replace_column(rows.get_column_index(name), column.cast(_COLUMN_TYPES[name]).alias(name))
        return rows

    def _select_quotes(self, user_ids: pl.Series, item_ids: pl.Series) -> tuple[Array, Array]:
        """Return each pair's candidate row (or -1), and whether the selection is personal."""
        if len(user_ids) <= 1:
            return self._selector.select_rows(self._selector.list_options(user_ids, item_ids), self._mix)
        pair_keys = compute_content_id(user_ids, item_ids).to_numpy()
        _, first_indices, inverse_indices = np.unique(pair_keys, return_index=True, return_inverse=True)
        list_ids = _assign_list_ids(user_ids)[first_indices]
        order = np.lexsort((first_indices, list_ids))
        list_ids = list_ids[order]
        pair_indices = first_indices[order]

        candidate_rows = np.empty(len(first_indices), np.int64)
        is_personal = np.empty(len(first_indices), np.bool_)
        for batch in _split_into_batches(list_ids):
            options = self._selector.list_options(user_ids[pair_indices[batch]], item_ids[pair_indices[batch]])
            positions = order[batch]
            candidate_rows[positions], is_personal[positions] = self._selector.select_rows(
                options, self._mix, list_ids[batch]
            )
        return candidate_rows[inverse_indices], is_personal[inverse_indices]


def _assign_list_ids(user_ids: pl.Series) -> Array:
    """Return each pair's list id: the content id of its user, or a unique negative id if the user is null."""
    anonymous_ids = -np.arange(len(user_ids)) - 1
    return np.where(user_ids.is_null().to_numpy(), anonymous_ids, compute_content_id(user_ids).to_numpy())


def _split_into_batches(sorted_list_ids: Array) -> list[slice]:
    """Return slices of about `_PAIRS_PER_BATCH` pairs each. No list is split across two slices."""
    batch_starts = sorted_list_ids.searchsorted(sorted_list_ids[::_PAIRS_PER_BATCH])
    boundaries = sorted({*batch_starts, len(sorted_list_ids)})
    return [slice(start, end) for start, end in pairwise(boundaries)]
