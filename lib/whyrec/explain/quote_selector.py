"""Score an item's candidate sentences for a user, and select the best eligible one.

An option is one candidate sentence for one user-item pair. Its score is the sum of two terms:

- the general score, a weighted sum of the candidate's signals, which is the same for every user;
- the personal score, which is positive if the user mentions the candidate's topics more often than other users do.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from whyrec.explain.evidence import LOWERCASE_WORDS, PRIOR_MENTION_COUNT
from whyrec.explain.profiles import Profiles
from whyrec.util.arrays import Array, encode_runs, flatten_lists, kernel
from whyrec.util.hashing import HashIndex, compute_content_id, hash_column, hash_lists

Mix = Mapping[str, float]  # the weight of each signal
DEFAULT_MIX = {"interest": 0.7, "agreement": 2.0, "echo": 0.02, "appeal": 0.25}
SIGNALS = list(DEFAULT_MIX)
_RESULT_COLUMNS = ("sentence_id", "review_id", "text", "aspect", "topic", "support")

# A topic's weight is multiplied by ((observed + prior) / (expected + prior)) ** power, once for the user's mentions and
# once for their complaints. The values were tuned on the validation split.
_PRIOR_MENTIONS = 8
_MENTION_POWER = 5
_COMPLAINT_POWER = 1

# A positive personal score is multiplied by `_TOPIC_DECAY` for each quote on the same topic among the previous
# `_DECAY_WINDOW` of the list.
_TOPIC_DECAY = 0.7
_DECAY_WINDOW = 10


@dataclass(frozen=True)
class QuoteOptions:
    """The options of a batch of pairs, concatenated."""

    offsets: Array  # pair i has the options offsets[i] to offsets[i + 1]
    candidate_rows: Array  # each option's row in `QuoteSelector.candidates`
    signals: Array  # shape (candidate, signal); independent of the user
    interest_boosts: Array  # the amount that the user's profile adds to each option's signal `interest`
    is_author: Array  # whether the user is the author of each option

    def compute_general_scores(self, mix: Mix) -> Array:
        """Return each option's score without the user's profile."""
        weights = np.array([mix[name] for name in SIGNALS], float)
        return _compute_weighted_sums(self.signals, self.candidate_rows, weights)

    def compute_personal_scores(self, mix: Mix) -> Array:
        """Return the amount that the user's profile adds to each option's score."""
        return self.interest_boosts * mix["interest"]

    def compute_scores(self, mix: Mix) -> Array:
        """Return each option's total score."""
        return self.compute_general_scores(mix) + self.compute_personal_scores(mix)


class QuoteSelector:
    """Selects a quote for each user-item pair from the item's `candidates`, using the user's entry in `profiles`."""

    def __init__(self, candidates: pl.DataFrame, profiles: Profiles) -> None:
        candidates = candidates.sort("item_id", "sentence_id")
        candidates = candidates.with_columns(topic=pl.col("topics").list.first()).rechunk()
        self.candidates = candidates
        self._profiles = profiles

        item_ids, self._item_offsets = encode_runs(candidates["item_id"])
        self._item_lookup = HashIndex(item_ids)
        # The column `crowd` is the user-independent part of the first signal, `interest`.
        self._signals = candidates.select(pl.col("crowd", *SIGNALS[1:]).cast(pl.Float32)).to_numpy(order="c")
        self._author_keys = candidates["author"].to_numpy()
        self._main_topic_hashes = hash_column(candidates["topic"])
        normalized_texts = candidates.lazy().select(LOWERCASE_WORDS.list.join(" ")).collect()  # lazy, to use every core
        self._text_hashes = hash_column(normalized_texts.to_series())
        self._candidate_topics = _flatten_topics(candidates)

    def list_options(self, user_ids: pl.Series, item_ids: pl.Series) -> QuoteOptions:
        """Return the options of each pair of `user_ids` and `item_ids`. An unknown item has none."""
        user_keys = compute_content_id(user_ids).to_numpy()
        item_indices = self._item_lookup.find(item_ids)
        offsets, candidate_rows, is_author = _list_options(
            item_indices, self._item_offsets, self._author_keys, user_keys
        )
        interest_boosts = np.zeros(len(candidate_rows))
        for partition, pair_indices, profile_rows in self._profiles.find_users(user_keys):
            _add_interest_boosts(
                interest_boosts,
                offsets,
                candidate_rows,
                self._candidate_topics,
                pair_indices,
                profile_rows,
                tuple(partition),
            )
        return QuoteOptions(offsets, candidate_rows, self._signals, interest_boosts, is_author)

    def select_rows(self, options: QuoteOptions, mix: Mix, list_ids: Array | None = None) -> tuple[Array, Array]:
        """Return each pair's selected row of `candidates` (or -1), and whether the selection is personal.

        Adjacent pairs with the same value in `list_ids` form a list, in which no text is repeated. By default, each
        pair is a separate list.
        """
        if list_ids is None:
            list_ids = np.arange(len(options.offsets) - 1)
        return _select_best_options(
            options.offsets,
            options.candidate_rows,
            options.compute_general_scores(mix),
            options.compute_personal_scores(mix),
            options.is_author,
            list_ids,
            self._text_hashes,
            self._main_topic_hashes,
        )

    def select_quotes(self, options: QuoteOptions, mix: Mix, list_ids: Array | None = None) -> pl.DataFrame:
        """Return one row per pair: the columns of its selected candidate (or nulls), and `is_personal`."""
        selected_rows, is_personal = self.select_rows(options, mix, list_ids)
        nullable_rows = pl.Series(selected_rows).scatter(np.flatnonzero(selected_rows < 0), None).cast(pl.UInt32)
        columns = self.candidates[[name for name in _RESULT_COLUMNS if name in self.candidates]]
        return columns[nullable_rows].hstack([pl.Series("is_personal", is_personal)])


def _flatten_topics(candidates: pl.DataFrame) -> tuple[Array, ...]:
    """Return the per-topic list columns of `candidates` as the flat arrays that `_add_interest_boosts` reads."""
    topic_hashes, topic_offsets = hash_lists(candidates["topics"])
    weights, _ = flatten_lists(candidates["weights"])
    mention_baselines, _ = flatten_lists(candidates["usual_shares"])
    complaint_baselines, _ = flatten_lists(candidates["usual_complaint_shares"])
    return topic_hashes, topic_offsets, weights, mention_baselines, complaint_baselines


@kernel
def _list_options(
    item_indices: Array, item_offsets: Array, author_keys: Array, user_keys: Array
) -> tuple[Array, Array, Array]:
    """Return each pair's option offsets, each option's candidate row, and whether the pair's user is its author."""
    pair_count = len(item_indices)
    offsets = np.zeros(pair_count + 1, np.int64)
    for pair in range(pair_count):
        item = item_indices[pair]
        option_count = item_offsets[item + 1] - item_offsets[item] if item >= 0 else 0
        offsets[pair + 1] = offsets[pair] + option_count

    candidate_rows = np.empty(offsets[-1], np.int32)
    is_author = np.empty(offsets[-1], np.bool_)
    for pair in range(pair_count):
        for option in range(offsets[pair], offsets[pair + 1]):
            candidate_rows[option] = item_offsets[item_indices[pair]] + option - offsets[pair]
            is_author[option] = author_keys[candidate_rows[option]] == user_keys[pair]
    return offsets, candidate_rows, is_author


@kernel
def _compute_weighted_sums(signals: Array, rows: Array, weights: Array) -> Array:
    """Return `signals[rows] @ weights`. A matrix product's last bits would depend on the batch size."""
    sums = np.zeros(len(rows))
    for index in range(len(rows)):
        for signal in range(len(weights)):
            sums[index] += signals[rows[index], signal] * weights[signal]
    return sums


@kernel
def _add_interest_boosts(
    interest_boosts: Array,
    offsets: Array,
    candidate_rows: Array,
    candidate_topics: tuple[Array, ...],
    pair_indices: Array,
    profile_rows: Array,
    profiles: tuple[Array, ...],
) -> None:
    """Add to `interest_boosts` the change in topic weight that each user's profile causes in their pair's options.

    `profile_rows` gives the row in `profiles` of the user of each pair in `pair_indices`.
    """
    topic_hashes, topic_offsets, weights, mention_baselines, complaint_baselines = candidate_topics
    _, mention_totals, profile_offsets, profile_topics, profile_shares, profile_complaints = profiles
    for index, pair in enumerate(pair_indices):
        user = profile_rows[index]
        profile_start = profile_offsets[user]
        profile_end = profile_offsets[user + 1]
        total_mentions = mention_totals[user]
        total_complaints = profile_complaints[profile_start:profile_end].sum()
        for option in range(offsets[pair], offsets[pair + 1]):
            row = candidate_rows[option]
            for topic in range(topic_offsets[row], topic_offsets[row + 1]):
                mention_count = 0.0
                complaint_count = 0
                for entry in range(profile_start, profile_end):
                    if profile_topics[entry] == topic_hashes[topic]:
                        mention_count = profile_shares[entry] * (total_mentions + PRIOR_MENTION_COUNT)
                        complaint_count = profile_complaints[entry]
                        break
                expected_mentions = total_mentions * mention_baselines[topic]
                expected_complaints = total_complaints * complaint_baselines[topic]
                mention_ratio = (mention_count + _PRIOR_MENTIONS) / (expected_mentions + _PRIOR_MENTIONS)
                complaint_ratio = (complaint_count + _PRIOR_MENTIONS) / (expected_complaints + _PRIOR_MENTIONS)
                multiplier = mention_ratio**_MENTION_POWER * complaint_ratio**_COMPLAINT_POWER
                interest_boosts[option] += weights[topic] * (multiplier - 1)


@kernel
def _select_best_options(
    offsets: Array,
    candidate_rows: Array,
    general_scores: Array,
    personal_scores: Array,
    is_author: Array,
    list_ids: Array,
    text_hashes: Array,
    topic_hashes: Array,
) -> tuple[Array, Array]:
    """Return each pair's selected candidate row (or -1), and whether the selection is personal.

    An option is eligible if the user is not its author and the list does not contain its text yet. A selection is
    personal if it differs both from the quote for an unknown user and from the eligible option with the highest
    general score.
    """
    selected_rows = np.full(len(list_ids), -1, np.int64)
    is_personal = np.zeros(len(list_ids), np.bool_)
    list_start = 0
    used_texts = {np.uint64(0)}  # Numba infers the element type from this placeholder
    for pair in range(len(list_ids)):
        if list_ids[pair] != list_ids[list_start]:
            list_start = pair
            used_texts = {np.uint64(0)}

        best_general = -1  # by general score, of all options
        best_eligible_general = -1  # by general score, of the eligible options
        best_option = -1  # by total score, of the eligible options
        best_score = -np.inf
        for option in range(offsets[pair], offsets[pair + 1]):
            row = candidate_rows[option]
            general_score = general_scores[option]
            personal_score = personal_scores[option]
            if best_general < 0 or general_score > general_scores[best_general]:
                best_general = option

            improves_general = best_eligible_general < 0 or general_score > general_scores[best_eligible_general]
            may_improve_total = general_score + personal_score > best_score  # decay can only lower the score
            if not (improves_general or may_improve_total):
                continue
            if is_author[option] or text_hashes[row] in used_texts:
                continue

            if improves_general:
                best_eligible_general = option
            if personal_score > 0:
                for previous_row in selected_rows[max(list_start, pair - _DECAY_WINDOW) : pair]:
                    if previous_row >= 0 and topic_hashes[previous_row] == topic_hashes[row]:
                        personal_score *= _TOPIC_DECAY
            if general_score + personal_score > best_score:
                best_option = option
                best_score = general_score + personal_score

        if best_option >= 0:
            selected_rows[pair] = candidate_rows[best_option]
            text_hash = text_hashes[candidate_rows[best_option]]
            general_text_hash = text_hashes[candidate_rows[best_general]]
            is_personal[pair] = text_hash != general_text_hash and best_option != best_eligible_general
            used_texts.add(text_hash)
    return selected_rows, is_personal
