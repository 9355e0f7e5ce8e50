"""Find the opinions that say what each candidate label says, and select the candidates that repeat no other."""

from typing import NamedTuple

import numpy as np
import polars as pl

from whyrec.stages.key_points.concepts import FIRST_WORD_ID, NO_CONCEPT, contains_concept
from whyrec.util.arrays import Array, compute_offsets, kernel, unpack_lists


class _Statements(NamedTuple):
    """Opinions or candidates, sorted by `group`: an index of their item and polarity."""

    groups: Array
    concepts: Array
    offsets: Array  # of each row's concepts
    subjects: Array  # the concept of the target, or `NO_CONCEPT`
    topic_concepts: Array
    is_praise: Array
    allows_implied_concept: Array


def find_members(candidates: pl.DataFrame, opinions: pl.DataFrame) -> pl.DataFrame:
    """Return the row indices `candidate` and `opinion` of each match, sorted. Both tables must be sorted by `group`.

    An opinion matches a candidate of its group if all of these hold:

    - It has each of the candidate's concepts. Without a target, its topic may supply one: "tiny" under
      `room size` is "small room". A topic alone matches only a generic candidate.
    - Both are negated, or neither is: "no smell" is not "nice smell".
    - Its target is one of the candidate's concepts, or the candidate's topic: "food was expensive" is not "expensive".
      Praise without a target takes any target on its topic, so "clean" and "room was clean" are one key point.
    """
    group_offsets = compute_offsets(np.bincount(opinions["group"].to_numpy()))
    opinion_indices, offsets = _match_statements(_to_statements(candidates), _to_statements(opinions), group_offsets)
    candidate_indices = np.repeat(np.arange(len(candidates), dtype=np.uint32), np.diff(offsets))
    return pl.DataFrame({"candidate": candidate_indices, "opinion": opinion_indices})


def _to_statements(rows: pl.DataFrame) -> _Statements:
    concepts, offsets = unpack_lists(rows["concepts"], np.int32)
    return _Statements(
        groups=rows["group"].to_numpy(writable=True),
        concepts=concepts.copy(),  # Numba compiles again for a read-only array
        offsets=offsets,
        subjects=rows["subject"].to_numpy(writable=True),
        topic_concepts=rows["topic_concept"].to_numpy(writable=True),
        is_praise=rows["is_praise"].to_numpy(writable=True),
        allows_implied_concept=(rows["is_generic"].fill_null(False) | (rows["concept_count"] > 1)).to_numpy(
            writable=True
        ),
    )


@kernel
def _compute_signatures(statements: _Statements, adds_implied_subject: bool) -> Array:
    """Return a Bloom filter of each row's concepts. Its lowest bits are exact, and hold the kinds of negation."""
    signatures = np.zeros(len(statements.groups), np.int64)
    for row in range(len(signatures)):
        for concept in statements.concepts[statements.offsets[row] : statements.offsets[row + 1]]:
            signatures[row] |= _compute_bit(concept)
        if adds_implied_subject and statements.subjects[row] == NO_CONCEPT:
            signatures[row] |= _compute_bit(statements.topic_concepts[row])
    return signatures


@kernel
def _compute_bit(concept: int) -> int:
    if concept < FIRST_WORD_ID:
        return concept
    return 1 << (FIRST_WORD_ID + concept % (63 - FIRST_WORD_ID))


@kernel
def _match_statements(candidates: _Statements, opinions: _Statements, group_offsets: Array) -> tuple[Array, Array]:
    candidate_signatures = _compute_signatures(candidates, False)
    opinion_signatures = _compute_signatures(opinions, True)
    negation_bits = (1 << FIRST_WORD_ID) - 1
    matches = []
    offsets = np.zeros(len(candidates.groups) + 1, np.int64)
    for candidate, signature in enumerate(candidate_signatures):
        group = candidates.groups[candidate]
        for opinion in range(group_offsets[group], group_offsets[group + 1]):
            may_match = opinion_signatures[opinion] & (signature | negation_bits) == signature
            if may_match and _is_match(candidates, candidate, opinions, opinion):
                matches.append(np.uint32(opinion))
        offsets[candidate + 1] = len(matches)
    return np.array(matches, np.uint32), offsets


@kernel
def _is_match(candidates: _Statements, candidate: int, opinions: _Statements, opinion: int) -> bool:
    required = candidates.concepts[candidates.offsets[candidate] : candidates.offsets[candidate + 1]]
    subject = opinions.subjects[opinion]
    may_be_implied = subject == NO_CONCEPT and candidates.allows_implied_concept[candidate]
    for concept in required:
        is_implied = may_be_implied and concept == opinions.topic_concepts[opinion]
        if not (
            is_implied
            or contains_concept(opinions.concepts, opinions.offsets[opinion], opinions.offsets[opinion + 1], concept)
        ):
            return False
    topic_concept = candidates.topic_concepts[candidate]
    is_general_praise = candidates.is_praise[candidate] and candidates.subjects[candidate] == NO_CONCEPT
    if is_general_praise and opinions.topic_concepts[opinion] == topic_concept:
        return True
    return subject == NO_CONCEPT or subject == topic_concept or contains_concept(required, 0, len(required), subject)


@kernel
def select_novel_candidates(
    order: Array, member_offsets: Array, members: Array, min_new_shares: Array, opinion_count: int
) -> Array:
    """Visit the candidates in `order`, and return those with enough members that no selected candidate has.

    Candidate i has the opinions `members[member_offsets[i]:member_offsets[i + 1]]`, and needs `min_new_shares[j]` of
    them to be new if it is `order[j]`.
    """
    is_covered = np.zeros(opinion_count, np.bool_)
    is_selected = np.zeros(len(order), np.bool_)
    for position, candidate in enumerate(order):
        opinions = members[member_offsets[candidate] : member_offsets[candidate + 1]]
        new_count = 0
        for opinion in opinions:
            new_count += not is_covered[opinion]
        if new_count > min_new_shares[position] * len(opinions):
            is_selected[position] = True
            for opinion in opinions:
                is_covered[opinion] = True
    return is_selected
