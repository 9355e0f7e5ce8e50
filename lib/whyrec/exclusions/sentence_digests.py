"""Keyed digests that two sentences of an item share if one word was inserted, deleted or replaced."""

from whyrec.util.digests import DigestKey

MAX_WORD_COUNT = 100  # bounds the cost of the digests of one text, which is quadratic in its word count
_MIN_EDITED_WORD_COUNT = 4  # without one of its words, a shorter sentence would match unrelated sentences
_EDGE_WORD_COUNT = _MIN_EDITED_WORD_COUNT // 2


def hash_sentence_variants(key: DigestKey, item_id: str, words: list[str]) -> set[str]:
    """Return the digest of `words`, and of each variant that omits one word."""
    words = words[:MAX_WORD_COUNT]
    variants = [words]
    if len(words) >= _MIN_EDITED_WORD_COUNT:
        variants += [words[:index] + words[index + 1 :] for index in range(len(words))]
    return {key.digest_values("sentence variant", item_id, " ".join(variant)) for variant in variants}


def hash_sentence_edges(key: DigestKey, item_id: str, words: list[str]) -> list[str]:
    """Return digests of the first and last `words`: a pre-filter, since a one-word edit changes at most one."""
    edges = (words[:_EDGE_WORD_COUNT], words[-_EDGE_WORD_COUNT:])
    return [key.digest_values("sentence edge", item_id, " ".join(edge)) for edge in edges]
