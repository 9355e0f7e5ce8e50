"""The stage's second kernel: build each item's key points from its encoded opinions."""

import numpy as np
import polars as pl

from whyrec.config.sections import KeyPoints
from whyrec.schema.key_point_tables import KEY_POINTS
from whyrec.stages.key_points.concepts import ConceptSets, encode_phrases
from whyrec.stages.key_points.identity import assign_ids
from whyrec.stages.key_points.labels import filter_printable, format_labels, is_negated
from whyrec.stages.key_points.matching import find_members, select_novel_candidates
from whyrec.store.output import Output
from whyrec.util.arrays import compute_offsets, unpack_lists

_MAX_CANDIDATES = 200  # per item and polarity, so that the work is linear in an item's opinions
_MAX_WORDINGS = 3  # per candidate, of which the first printable one is its label
_MIN_GENERIC_SHARE = 0.5  # of a candidate's phrases: "worth it" is generic beside many a "great price"
# Of a candidate's reviews, which must have a phrase with exactly its concepts. Otherwise they only share a word.
_MIN_WORDING_SHARE = 0.08
_MIN_NEW_SHARE = 0.5  # of a key point's opinions, which no stronger key point may have
# Each further concept raises a candidate's priority, so "easy to use" beats "easy" with two thirds of its reviews.
_PRIORITY_PER_CONCEPT = 0.5
# Hysteresis: a key point of the previous release stays until another is clearly better.
_PREVIOUS_PRIORITY_FACTOR = 1.5
_PREVIOUS_MIN_NEW_SHARE = 0.35
_CANDIDATE_KEY = ["group", "concept_hash"]
_POLARITY = pl.when("is_praise").then(pl.lit("positive")).otherwise(pl.lit("negative")).alias("polarity")


def build_key_points(settings: KeyPoints, opinions: pl.DataFrame, previous: pl.DataFrame = KEY_POINTS.empty) -> Output:
    """Return `key_points`. `opinions` and the `previous` release's key points must be partitioned by `item_id`."""
    if opinions.is_empty():
        return Output({KEY_POINTS.name: KEY_POINTS.empty})
    opinions = index_opinions(opinions)
    wordings = _rank_wordings(opinions, previous)
    candidates = _list_candidates(wordings)
    members = find_members(candidates, opinions)
    members = members.with_columns(review_id=opinions["review_id"].gather(members["opinion"]))
    labelled = _add_labels(_add_review_counts(candidates, members, settings.min_reviews), wordings)
    selected = _select_key_points(labelled, members, len(opinions))
    key_points = selected.join(_aggregate_members(selected, members, opinions), on="candidate")
    ranked = key_points.sort("item_id", "polarity", "is_generic", -pl.col("review_count"), "label")
    ranked = ranked.with_columns(rank=pl.int_range(1, pl.len() + 1).over("group"))
    return Output({KEY_POINTS.name: KEY_POINTS.conform(assign_ids(ranked, previous))})


def index_opinions(opinions: pl.DataFrame) -> pl.DataFrame:
    """Sort `opinions` by `group`, an index of the item and polarity, and by review. Add their concepts' summaries."""
    opinions = opinions.sort("item_id", "is_praise", "review_id")
    concepts = ConceptSets(*unpack_lists(opinions["concepts"], np.int32))
    topics = opinions["topic"].unique()
    topic_concepts = encode_phrases(topics, pl.repeat(True, len(topics), eager=True)).last_ids
    return opinions.with_columns(
        _POLARITY,
        group=pl.struct("item_id", "is_praise").rle_id(),
        concept_hash=concepts.compute_hashes(),
        concept_count=concepts.count_word_concepts(),
        last_concept=concepts.last_ids,
        topic_concept=pl.col("topic").replace_strict(topics, pl.Series(topic_concepts), return_dtype=pl.Int32),
    )


def _rank_wordings(opinions: pl.DataFrame, previous: pl.DataFrame) -> pl.DataFrame:
    """Return one opinion for each candidate's `label`s: the previous one, then the commonest, then the shortest."""
    phrases = opinions.drop_nulls("phrase").with_columns(label=format_labels(pl.col("phrase")))
    # "Worth it" under `value` adds nothing to its topic. An adjective does: "clean" under `cleanliness`.
    restates_topic = (pl.col("concept_count") == 1) & (pl.col("last_concept") == pl.col("topic_concept"))
    phrases = phrases.with_columns(pl.col("is_generic") | (restates_topic & pl.col("label").str.contains(" ")))
    previous_labels = previous.select("item_id", "polarity", "label", "label_sentence_id", was_label=True)
    phrases = phrases.join(previous_labels, on=["item_id", "polarity", "label"], how="left")
    is_previous_source = pl.col("sentence_id").eq_missing(pl.col("label_sentence_id"))
    wording_key = [*_CANDIDATE_KEY, "label"]
    is_mostly_generic = pl.mean("is_generic").over(_CANDIDATE_KEY) >= _MIN_GENERIC_SHARE
    phrases = phrases.filter((pl.col("is_generic") == is_mostly_generic) | pl.col("was_label"))
    wordings = (
        phrases.with_columns(pl.col("was_label").fill_null(False), wording_count=pl.len().over(wording_key))
        .sort(~is_previous_source, -pl.col("quality"), "sentence_id", "topic")
        .unique(wording_key, keep="first")
    )
    label = pl.col("label")
    has_negation = is_negated("label")  # "pool is small" is clearer than "pool is not large"
    frequency = pl.col("wording_count").cast(pl.Int64)
    return wordings.sort("group", ~pl.col("was_label"), -frequency, has_negation, label.str.len_bytes(), label)


def _list_candidates(wordings: pl.DataFrame) -> pl.DataFrame:
    """Return the commonest concept sets of each group, each with its row index as `candidate`."""
    candidates = wordings.group_by(_CANDIDATE_KEY, maintain_order=True).agg(
        pl.first("concepts", "concept_count", "subject", "topic_concept", "is_praise", "is_generic", "was_label"),
        pl.sum("wording_count"),
    )
    ranked = candidates.sort("group", "was_label", "wording_count", "concept_hash", descending=[False, *[True] * 3])
    return ranked.filter(pl.int_range(pl.len()).over("group") < _MAX_CANDIDATES).with_row_index("candidate")


def _add_review_counts(candidates: pl.DataFrame, members: pl.DataFrame, min_count: int) -> pl.DataFrame:
    """Return the `candidates` that have `min_count` reviews and are typical of them, with their `review_count`."""
    counts = members.group_by("candidate").agg(review_count=pl.n_unique("review_id").cast(pl.Int64))
    review_count = pl.col("review_count")
    is_typical = pl.col("wording_count") >= _MIN_WORDING_SHARE * review_count
    counted = candidates.join(counts, on="candidate")
    return counted.filter(review_count >= min_count, is_typical | pl.col("is_generic") | pl.col("was_label"))


def _add_labels(candidates: pl.DataFrame, wordings: pl.DataFrame) -> pl.DataFrame:
    """Return the `candidates` that have a printable wording, with the best one."""
    counted = candidates.select(*_CANDIDATE_KEY, "candidate", "review_count")
    wordings = wordings.join(counted, on=_CANDIDATE_KEY, maintain_order="left")
    printable = filter_printable(wordings.filter(pl.int_range(pl.len()).over("candidate") < _MAX_WORDINGS))
    return printable.unique("candidate", keep="first").select(
        *_CANDIDATE_KEY,
        *("candidate", "item_id", "polarity", "label", "was_label", "is_generic", "concept_count", "review_count"),
        label_sentence_id="sentence_id",
        label_review_id="review_id",
    )


def _select_key_points(candidates: pl.DataFrame, members: pl.DataFrame, opinion_count: int) -> pl.DataFrame:
    """Select candidates greedily, specific before generic and then by priority, unless they repeat a selected one."""
    detail_factor = 1 + _PRIORITY_PER_CONCEPT * (pl.col("concept_count") - 1)
    priority = (
        pl.col("review_count") * detail_factor * pl.when("was_label").then(_PREVIOUS_PRIORITY_FACTOR).otherwise(1)
    )
    ordered = candidates.sort("group", "is_generic", -priority, "label", "concept_hash").with_columns(
        min_new_share=pl.when("was_label").then(_PREVIOUS_MIN_NEW_SHARE).otherwise(_MIN_NEW_SHARE)
    )
    is_selected = select_novel_candidates(
        ordered["candidate"].to_numpy(writable=True),
        compute_offsets(np.bincount(members["candidate"].to_numpy())),
        members["opinion"].to_numpy(writable=True),
        ordered["min_new_share"].to_numpy(writable=True),
        opinion_count,
    )
    return ordered.filter(is_selected).unique(["group", "label"], keep="first")


def _aggregate_members(key_points: pl.DataFrame, members: pl.DataFrame, opinions: pl.DataFrame) -> pl.DataFrame:
    """Return each key point's topic, and one sentence for each review: those with the fewest other concepts first."""
    members = members.join(key_points, on="candidate", how="semi")
    columns = opinions.select("sentence_id", "topic", "is_unfavourable", "quality", "concept_count")
    ranked = members.hstack(columns[members["opinion"]]).sort(
        "candidate", "concept_count", -pl.col("quality"), "sentence_id", "topic"
    )
    per_review = ranked.unique(["candidate", "review_id"], keep="first", maintain_order=True)
    topic_counts = per_review.group_by("candidate", "topic").len()
    topics = topic_counts.sort("len", "topic").unique("candidate", keep="last").drop("len")
    lists = per_review.group_by("candidate").agg(
        sentence_ids="sentence_id", review_ids="review_id", unfavourable_count=pl.sum("is_unfavourable")
    )
    return lists.join(topics, on="candidate")
