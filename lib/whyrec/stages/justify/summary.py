"""Compose each page's summary: at most one sentence each of praise, mixed opinion and complaint.

Every clause states one row or key point of the page with its count. Labels and unknown topic names are quoted, so no
sentence depends on their syntax.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from itertools import groupby
from operator import attrgetter

import polars as pl

from whyrec.schema.types import Schema
from whyrec.stages.justify.topic_phrases import build_topic_phrases, format_quoted_text

SUMMARY_SCHEMA: Schema = {"item_id": pl.String, "summary": pl.String, "summary_sentence_ids": pl.List(pl.Int64)}
_MIN_REVIEWS_FOR_DETAIL = 10  # with fewer, a sentence has one claim, and its exact count in place of a quantifier
_MAX_CLAIMS = 2  # topics in a sentence, or complaints
_MIN_KEY_POINT_SHARE = 0.15  # of its topic's complaints; a smaller key point would understate them
_MAX_PRAISE_KEY_POINT_SHARE = 0.6  # of its topic's praise; a larger key point is that topic in other words
_MIN_SHARE_OF_FIRST = 0.1  # a second claim that is smaller is left to the page's rows
# Each quantifier, with the minimum share of the reviews and the minimum count that justify it.
_QUANTIFIERS = (("most", 0.6, 3), ("many", 0.2, 8), ("some", 0.05, 4), ("some", 0, 10), ("a few", 0, 0))
_MIN_QUANTIFIED_COUNT = 3
_NUMBER_WORDS = "zero one two three four five six seven eight nine".split()


@dataclass(frozen=True, slots=True)
class Claim:
    """One polarity of a page's topic, or with a `label` one of its key points."""

    item_id: str
    topic: str
    topic_phrase: str
    polarity: str
    verdict: str | None  # None for a key point whose topic has no row
    label: str | None
    label_sentence_id: int | None
    priority: float
    count: int
    opposite_count: int
    reviews: int
    # Decisions use the stable counts, which change only when the actual ones change much.
    stable_count: int
    stable_topic_count: int | None
    stable_reviews: int


def build_summaries(claims: pl.DataFrame) -> pl.DataFrame:
    """Return a row in `SUMMARY_SCHEMA` for each item of `claims` that has something to say.

    `claims` has a row for each shown polarity of each topic, or for each of its shown key points, or both. The columns
    are `item_id`, `topic`, `polarity`, `verdict`, `priority`, `reviews`, `topic_count` and `opposite_count`; a key
    point's `label`, `label_sentence_id`, `review_count` and `is_generic`, which are null in a topic's row; and
    `stable_reviews`, `stable_topic_count` and `stable_review_count`.
    """
    rows = []
    for item_id, item_claims in groupby(_list_claims(claims), attrgetter("item_id")):
        summary, stated_claims = _build_summary(list(item_claims))
        if summary:
            rows.append((item_id, summary, [claim.label_sentence_id for claim in stated_claims if claim.label]))
    return pl.DataFrame(rows, SUMMARY_SCHEMA, orient="row")


def _list_claims(claims: pl.DataFrame) -> list[Claim]:
    """Return one claim for each topic and polarity and one for each specific key point, by item and priority."""
    topics = (
        claims.filter(pl.col("verdict").is_not_null(), pl.col("topic_count") > 0)
        .sort("priority")
        .unique(["item_id", "topic", "polarity"], keep="last")
        .with_columns(label=pl.lit(None, pl.String), count="topic_count", stable_count="stable_topic_count")
        .with_columns(priority=pl.max_horizontal("priority", "stable_count"))
    )
    key_points = claims.filter(pl.col("label").is_not_null(), ~pl.col("is_generic"))
    key_points = key_points.with_columns(count="review_count", stable_count="stable_review_count")
    both = pl.concat([topics, key_points], how="diagonal_relaxed")
    ordered = both.sort(
        "item_id", "priority", "stable_count", "topic", "label", descending=[False, True, True, False, False]
    )
    ordered = ordered.with_columns(topic_phrase=build_topic_phrases(ordered["topic"]))
    return [Claim(*row) for row in ordered.select(field.name for field in fields(Claim)).iter_rows()]


def _build_summary(claims: list[Claim]) -> tuple[str, list[Claim]]:
    """Return the summary of one item's `claims`, and the praise and complaints that it states."""
    max_count = _MAX_CLAIMS if claims[0].stable_reviews >= _MIN_REVIEWS_FOR_DETAIL else 1
    praise = _select_praise(claims, max_count)
    complaints = _select_complaints(claims, {claim.topic for claim in praise if not claim.label}, max_count)
    mixed = _select_mixed_topics(claims, complaints, max_count)

    # The polarity with more reviewers comes first.
    is_criticised = bool(praise and complaints) and _count_topic(complaints[0]) > _count_topic(praise[0])
    first, second = (complaints, praise) if is_criticised or not praise else (praise, complaints)
    sentences = []
    if first:
        sentences.append(_join_clauses(first, has_noun=True))
    if second:
        sentences.append("However, " + _join_clauses(second, has_noun=False))
    if mixed:
        sentences.append("Opinions differ on " + " and ".join(map(_format_mixed_topic, mixed)))
    return " ".join(f"{text[0].upper()}{text[1:]}." for text in sentences), [*first, *second]


def _count_topic(claim: Claim) -> int:
    return max(claim.stable_count, claim.stable_topic_count or 0)


def _repeats_topic(key_point: Claim) -> bool:
    """Return whether `key_point` says little more than its topic: "the comfort" and "comfortable"."""
    is_one_word = " " not in (key_point.label or "")
    return is_one_word or key_point.stable_count > _MAX_PRAISE_KEY_POINT_SHARE * _count_topic(key_point)


def _select_praise(claims: list[Claim], max_count: int) -> list[Claim]:
    """Return the most praised topics, and then the commonest key point if there is room."""
    praise = [claim for claim in claims if claim.polarity == "positive" and claim.verdict in ("praised", None)]
    topics = _select_largest([claim for claim in praise if not claim.label], max_count)
    named_topics = {claim.topic for claim in topics}
    key_points = [
        claim for claim in praise if claim.label and not (claim.topic in named_topics and _repeats_topic(claim))
    ]
    return topics + key_points[:1] if max_count > 1 or not topics else topics


def _select_complaints(claims: list[Claim], praised_topics: set[str], max_count: int) -> list[Claim]:
    """Return the main complaints, each as a key point where one represents its topic."""
    complaints = [claim for claim in claims if claim.polarity == "negative"]
    key_points = [
        claim
        for claim in complaints
        if claim.label and claim.stable_count >= _MIN_KEY_POINT_SHARE * (claim.stable_topic_count or 0)
    ]
    represented_topics = {claim.topic for claim in key_points}
    topics = [claim for claim in complaints if not claim.label and claim.verdict != "mixed"]
    # A topic's leading key point stands for it, so it takes the topic's rank.
    topic_priorities = {claim.topic: claim.priority for claim in topics}
    eligible = [
        replace(claim, priority=max(claim.priority, topic_priorities.pop(claim.topic, 0))) for claim in key_points
    ]
    eligible += [claim for claim in topics if claim.topic not in represented_topics]
    # Without a key point, a complaint about one of `praised_topics` would read as a contradiction.
    eligible = [claim for claim in eligible if claim.label or claim.topic not in praised_topics] or eligible
    return _select_largest(sorted(eligible, key=attrgetter("priority"), reverse=True), max_count)


def _select_mixed_topics(claims: list[Claim], complaints: list[Claim], max_count: int) -> list[Claim]:
    """Return one claim for each mixed topic to state. Those of the `complaints` are first, so none is one-sided."""
    criticised_topics = {claim.topic for claim in complaints}
    mixed = [claim for claim in claims if claim.verdict == "mixed" and not claim.label]
    by_topic = dict[str, Claim]()
    for claim in sorted(mixed, key=lambda claim: (claim.topic not in criticised_topics, claim.polarity == "positive")):
        by_topic.setdefault(claim.topic, claim)
    return list(by_topic.values())[:max_count]


def _select_largest(claims: list[Claim], max_count: int) -> list[Claim]:
    return [claim for claim in claims[:max_count] if claim.priority >= _MIN_SHARE_OF_FIRST * claims[0].priority]


def _join_clauses(claims: Sequence[Claim], has_noun: bool) -> str:
    """Return a clause for each of `claims`. Neighbours with the same subject and verb share them."""
    clauses = list[str]()
    previous_opening = None
    for claim in claims:
        quantifier = _choose_quantifier(claim)
        is_singular = claim.count == 1
        verb = _choose_verb(claim, is_singular)
        stated = format_quoted_text(claim.label) if claim.label else claim.topic_phrase
        if quantifier not in _NUMBER_WORDS:
            stated += f" ({claim.count:,})"
        if (quantifier, verb) == previous_opening:
            clauses[-1] += f" and {stated}"
            continue
        noun = (" reviewer" if is_singular else " reviewers") if has_noun and not clauses else ""
        clauses.append(f"{quantifier}{noun} {verb} {stated}")
        # "Two praise A and B" would claim that they are the same two.
        previous_opening = None if quantifier in _NUMBER_WORDS else (quantifier, verb)
    return clauses[0] if len(clauses) == 1 else ", ".join(clauses[:-1]) + ", and " + clauses[-1]


def _choose_quantifier(claim: Claim) -> str:
    has_few_reviews = claim.stable_reviews < _MIN_REVIEWS_FOR_DETAIL and claim.count < len(_NUMBER_WORDS)
    if has_few_reviews or claim.count < _MIN_QUANTIFIED_COUNT:
        return _NUMBER_WORDS[claim.count]
    is_majority = 2 * claim.count > claim.reviews  # the stable counts may lag
    return next(
        quantifier
        for quantifier, min_share, min_count in _QUANTIFIERS
        if claim.stable_count >= max(min_count, min_share * claim.stable_reviews)
        and (quantifier != "most" or is_majority)
    )


def _choose_verb(claim: Claim, is_singular: bool) -> str:
    suffix = "s" if is_singular else ""
    if claim.label:
        return f"say{suffix}"
    return f"praise{suffix}" if claim.polarity == "positive" else f"complain{suffix} about"


def _format_mixed_topic(claim: Claim) -> str:
    is_praise = claim.polarity == "positive"
    positive_count = claim.count if is_praise else claim.opposite_count
    negative_count = claim.opposite_count if is_praise else claim.count
    return f"{claim.topic_phrase} ({positive_count:,} for, {negative_count:,} against)"
