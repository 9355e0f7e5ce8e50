"""Decode the opinion model's logits for each token into opinions.

A token's score for a polarity is the probability that it belongs to an opinion's words or target, times the
probability of its most likely topic. The token with the highest score anchors an opinion. Its span grows over its
neighbours, and the other span (the target for words, the words for a target) is the one that best fits the topic.
"""

import numpy as np
import polars as pl

from whyrec.nlp.gru import ONE
from whyrec.nlp.opinion_labels import CLEAR_OUTPUT, SPECIFIC_OUTPUT, TARGET_OUTPUT, TOPIC_OUTPUT, WORDS_OUTPUT
from whyrec.util.arrays import Array, kernel

# Spans count a sentence's tokens from 0, and their ends are exclusive. An implied target has an empty span.
OPINION_RECORD = np.dtype(
    [
        ("sentence", np.uint32),
        ("polarity_index", np.uint8),
        ("topic_index", np.uint8),
        ("words_start", np.int32),
        ("words_end", np.int32),
        ("target_start", np.int32),
        ("target_end", np.int32),
        ("probability", np.float32),  # that the opinion exists, with this polarity
        ("topic_probability", np.float32),
        ("clear_probability", np.float32),
        ("specific_probability", np.float32),
    ]
)
_MIN_SCORE = 0.12  # low enough that no rating can lift a weaker candidate over the callers' threshold
_MIN_SPAN_LOGIT = int(-3.0 * ONE)  # below it a token is in no span, so its softmax is not computed
_MIN_SHARE_OF_ANCHOR = 0.4  # of the anchor's probability, for a neighbour to join its span
_MIN_SPAN_TOPIC_PROBABILITY = 0.05  # a token that rules the topic out belongs to another opinion
_MIN_TARGET_PROBABILITY = 0.25
_MIN_OPPOSING_PROBABILITY = 0.75  # for both polarities on one target, as in "the food was tasty but cold"
_DISTANCE_PENALTY = 0.03  # for each token between the two spans, so that the nearer of equal candidates wins
_MAX_SEARCH_DISTANCE = 40  # tokens, which bounds the work on text without punctuation


def decode_opinions(logits: Array, topic_count: int, sentence_offsets: Array, is_word: Array) -> Array:
    """Return the candidate opinions, as `OPINION_RECORD` rows in the order of their sentences.

    `logits` is in fixed point, with a row for each token. Each sentence starts with a separator.
    """
    records = np.empty(2 * len(logits), OPINION_RECORD)
    count = _decode_sentences(logits, topic_count, sentence_offsets, is_word, records)
    return records[:count].copy()


def to_frame(records: Array) -> pl.DataFrame:
    return pl.DataFrame({name: records[name].copy() for name in OPINION_RECORD.fields or ()})


@kernel
def _compute_sigmoid(logit: int) -> np.float32:
    return np.float32(1) / (np.float32(1) + np.exp(np.float32(-logit / ONE)))


@kernel
def _compute_topic_probabilities(logits: Array, probabilities: Array) -> int:
    """Fill `probabilities` with one token's softmax, and return the index of its most likely topic."""
    best_topic = int(np.argmax(logits))
    negligible_logit = np.int32(logits[best_topic]) - 7 * ONE
    total = np.float32(0)
    for topic in range(len(logits)):
        probabilities[topic] = 0
        if logits[topic] > negligible_logit:
            probabilities[topic] = np.exp(np.float32((np.int32(logits[topic]) - logits[best_topic]) / ONE))
            total += probabilities[topic]
    for topic in range(len(logits)):
        probabilities[topic] /= total
    return best_topic


@kernel
def _grow_span(membership: Array, topic_fit: Array, is_word: Array, anchor: int) -> tuple[int, int]:
    """Return the span around `anchor` whose tokens are likely members, without punctuation at its ends."""
    threshold = _MIN_SHARE_OF_ANCHOR * membership[anchor]
    min_fit = min(_MIN_SPAN_TOPIC_PROBABILITY, topic_fit[anchor])
    start = anchor
    while start > 0 and membership[start - 1] > threshold and topic_fit[start - 1] >= min_fit:
        start -= 1
    end = anchor + 1
    while end < len(membership) and membership[end] > threshold and topic_fit[end] >= min_fit:
        end += 1
    while start < anchor and not is_word[start]:
        start += 1
    while end > anchor + 1 and not is_word[end - 1]:
        end -= 1
    return start, end


@kernel
def _find_partner(membership: Array, topic_fit: Array, is_word: Array, anchor: int) -> int:
    """Return the word that best anchors the opinion's other span."""
    best_index = anchor
    best_score = 0.0
    for index in range(max(0, anchor - _MAX_SEARCH_DISTANCE), min(len(membership), anchor + _MAX_SEARCH_DISTANCE)):
        fit = topic_fit[index] + _MIN_SPAN_TOPIC_PROBABILITY
        score = is_word[index] * membership[index] * fit / (1 + _DISTANCE_PENALTY * abs(index - anchor))
        if score > best_score:
            best_index = index
            best_score = score
    return best_index


@kernel
def _is_duplicate(opinion: np.void, previous_opinions: Array) -> bool:
    """Return whether a stronger opinion has the same target, and the same topic or overlapping words."""
    has_no_target = opinion["target_start"] == opinion["target_end"]
    for other in previous_opinions:
        shares_target = opinion["target_start"] < other["target_end"] and other["target_start"] < opinion["target_end"]
        shares_words = opinion["words_start"] < other["words_end"] and other["words_start"] < opinion["words_end"]
        other_has_no_target = other["target_start"] == other["target_end"]
        is_same_target = shares_target or has_no_target or (other_has_no_target and shares_words)
        if is_same_target and (shares_words or opinion["topic_index"] == other["topic_index"]):
            return True
    return False


@kernel
def _is_contradicted(opinion: np.void, other: np.void) -> bool:
    """Return whether `other` is a likelier reading of the same words or target, with the opposite polarity."""
    if opinion["polarity_index"] == other["polarity_index"] or opinion["probability"] >= other["probability"]:
        return False
    shares_words = opinion["words_start"] < other["words_end"] and other["words_start"] < opinion["words_end"]
    shares_target = opinion["target_start"] < other["target_end"] and other["target_start"] < opinion["target_end"]
    is_same_subject = shares_target and opinion["topic_index"] == other["topic_index"]
    return (shares_words or is_same_subject) and opinion["probability"] < _MIN_OPPOSING_PROBABILITY


@kernel
def _remove_contradicted(opinions: Array) -> int:
    """Move the uncontradicted opinions of one sentence to the start of `opinions`, and return their count."""
    is_kept = np.ones(len(opinions), np.bool_)
    for index in range(len(opinions)):
        for other in opinions:
            is_kept[index] &= not _is_contradicted(opinions[index], other)
    count = 0
    for index in range(len(opinions)):
        opinions[count] = opinions[index]
        count += is_kept[index]
    return count


@kernel
def _decode_polarity(
    logits: Array, topics: Array, best_topics: Array, is_word: Array, polarity: int, records: Array
) -> int:
    """Write one sentence's opinions of one polarity to `records`, and return their count."""
    in_words = np.zeros(len(logits), np.float32)
    in_target = np.zeros(len(logits), np.float32)
    scores = np.zeros(len(logits), np.float32)
    for index in range(len(logits)):
        if best_topics[index] >= 0:
            in_words[index] = _compute_sigmoid(logits[index, WORDS_OUTPUT + polarity])
            in_target[index] = _compute_sigmoid(logits[index, TARGET_OUTPUT + polarity])
            scores[index] = is_word[index] * max(in_words[index], in_target[index]) * topics[index, best_topics[index]]

    count = 0
    while True:
        anchor = int(np.argmax(scores))
        if scores[anchor] < _MIN_SCORE:
            return count
        topic = best_topics[anchor]
        topic_fit = topics[:, topic]
        is_target_anchor = in_target[anchor] > in_words[anchor]
        words_anchor = _find_partner(in_words, topic_fit, is_word, anchor) if is_target_anchor else anchor
        target_anchor = anchor if is_target_anchor else _find_partner(in_target, topic_fit, is_word, anchor)
        words_start, words_end = _grow_span(in_words, topic_fit, is_word, words_anchor)
        target_start = target_end = 0
        fits_topic = topic_fit[target_anchor] > _MIN_SPAN_TOPIC_PROBABILITY
        if is_target_anchor or (fits_topic and in_target[target_anchor] > _MIN_TARGET_PROBABILITY):
            target_start, target_end = _grow_span(in_target, topic_fit, is_word, target_anchor)

        opinion = records[count]
        opinion["polarity_index"] = polarity
        opinion["topic_index"] = topic
        opinion["words_start"] = words_start
        opinion["words_end"] = words_end
        opinion["target_start"] = target_start
        opinion["target_end"] = target_end
        opinion["probability"] = max(in_words[anchor], in_target[anchor])
        opinion["topic_probability"] = topic_fit[anchor]
        opinion["clear_probability"] = _compute_sigmoid(logits[words_anchor, CLEAR_OUTPUT])
        opinion["specific_probability"] = _compute_sigmoid(logits[words_anchor, SPECIFIC_OUTPUT])
        count += not _is_duplicate(opinion, records[:count])

        # The other span may also belong to an opinion on another topic: "clean, quiet room".
        for index in range(len(scores)):
            is_in_words = words_start <= index < words_end
            is_in_target = target_start <= index < target_end
            is_in_anchor_span = is_in_target if is_target_anchor else is_in_words
            if is_in_anchor_span or ((is_in_words or is_in_target) and best_topics[index] == topic):
                scores[index] = 0


@kernel
def _decode_sentences(logits: Array, topic_count: int, sentence_offsets: Array, is_word: Array, records: Array) -> int:
    """Write the opinions to `records`, and return their count."""
    max_length = 0
    for sentence in range(len(sentence_offsets) - 1):  # np.diff would add a second to the compilation
        max_length = max(max_length, sentence_offsets[sentence + 1] - sentence_offsets[sentence])
    topics = np.empty((max_length, topic_count), np.float32)
    best_topics = np.empty(max_length, np.int64)
    count = 0
    for sentence in range(len(sentence_offsets) - 1):
        start = sentence_offsets[sentence] + 1
        end = sentence_offsets[sentence + 1]
        max_logits = np.full(2, _MIN_SPAN_LOGIT)
        for index in range(end - start):
            token_logits = logits[start + index]
            is_candidate = False
            for polarity in range(2):
                logit = max(token_logits[WORDS_OUTPUT + polarity], token_logits[TARGET_OUTPUT + polarity])
                max_logits[polarity] = max(max_logits[polarity], logit)
                is_candidate |= logit > _MIN_SPAN_LOGIT
            if is_candidate:
                topic_logits = token_logits[TOPIC_OUTPUT : TOPIC_OUTPUT + topic_count]
                best_topics[index] = _compute_topic_probabilities(topic_logits, topics[index])
            else:
                best_topics[index] = -1
                topics[index] = 0
        first_record = count
        for polarity in range(2):
            if max_logits[polarity] > _MIN_SPAN_LOGIT:
                added_count = _decode_polarity(
                    logits[start:end], topics, best_topics, is_word[start:end], polarity, records[count:]
                )
                for index in range(count, count + added_count):
                    records[index]["sentence"] = sentence
                count += added_count
        count = first_record + _remove_contradicted(records[first_record:count])
    return count
