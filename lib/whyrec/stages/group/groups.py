"""Collapse clauses into nodes, and build explanations from the nodes and their leaders."""

import numpy as np
import polars as pl

from whyrec.config.sections import Annotate, Group
from whyrec.moderation.classifier import remove_harmful
from whyrec.nlp.annotator import classify_polarity
from whyrec.nlp.polarity import score_texts
from whyrec.nlp.tokens import intern_hashes
from whyrec.schema.drop_reasons import DropUnit, GroupDropReason
from whyrec.schema.types import Schema
from whyrec.stages.group import stars
from whyrec.stages.group.minhash import Bands
from whyrec.store.output import Output
from whyrec.util.arrays import flatten_lists, take_ranges, to_list_column

SHINGLE_SCHEMA: Schema = {"node": pl.Int64, "guard": pl.Int64, "author": pl.Int64, "shingles": pl.List(pl.Int64)}
_HAS_COPULA = pl.col("text").str.contains(r"(?i)\b(?:is|are|was|were)(?:n.?t)?\b")
_MIN_COPULA_SHARE = 0.2  # of a neutral group's clauses; below it, the group names a thing and does not describe it


def _build_size_expression(settings: Group) -> pl.Expr:
    return pl.col("author").n_unique() if settings.count == "people" else pl.len()


def count_guards(clauses: pl.DataFrame) -> pl.DataFrame:
    """Return the number of `clauses` with each guard."""
    return clauses["guard"].value_counts(name="clauses")


def filter_by_guards(clauses: pl.DataFrame, guards: pl.DataFrame) -> Output:
    """Store and emit the `clauses` whose guard is in `guards`."""
    candidates = clauses.join(guards, on="guard", how="semi")
    return Output({"candidate_clauses": candidates}, rows=candidates)


def collapse_to_nodes(clauses: pl.DataFrame, settings: Group) -> pl.DataFrame:
    """Return one row per node, with its author or clause count as `weight`. The input must be partitioned by node."""
    node_indices, first_rows = intern_hashes(clauses["node"].to_numpy(writable=True).view(np.uint64))
    if settings.count == "people":
        is_new_author = clauses.select("node", "author").to_struct().is_first_distinct().to_numpy()
        node_indices = node_indices[is_new_author]
    shingles, offsets = flatten_lists(clauses["shingles"])
    return clauses.select("node", "guard")[first_rows].with_columns(
        weight=np.bincount(node_indices, minlength=1)[1:],
        shingles=to_list_column(*take_ranges(shingles, offsets[first_rows], offsets[first_rows + 1])),
    )


def link_nodes(settings: Group, bands: Bands, clauses: pl.DataFrame) -> Output:
    """Emit each node's LSH links, and store the nodes that are large enough to form a group alone.

    The input must be partitioned by node.
    """
    nodes = collapse_to_nodes(clauses, settings).cast({"shingles": pl.List(pl.UInt32)})
    large_nodes = nodes.filter(pl.col("weight") >= settings.min_size).select("node")
    return Output({"large_nodes": large_nodes}, rows=stars.build_links(nodes, bands))


def attach_leaders(clauses: pl.DataFrame, leaders: pl.DataFrame, large_nodes: pl.DataFrame) -> pl.DataFrame:
    """Add each clause's `leader`. Drop the clauses whose node shares no bucket and is not in `large_nodes`."""
    with_leaders = clauses.join(leaders, on="node", how="left")
    is_eligible = pl.col("leader").is_not_null() | pl.col("node").is_in(large_nodes["node"].implode())
    return with_leaders.filter(is_eligible).with_columns(pl.col("leader").fill_null(pl.col("node")))


def build_explanations(settings: Group, clauses: pl.DataFrame) -> Output:
    """Write `explanations` and `explanation_members`, and count the dropped groups.

    The input must be partitioned by group.
    """
    clauses = clauses.rename({"leader": "explanation_id"})
    groups = clauses.group_by("explanation_id").agg(
        size=_build_size_expression(settings), items=pl.col("item_id").n_unique(), copula_share=_HAS_COPULA.mean()
    )
    large_groups = groups.filter(pl.col("size") >= settings.min_size)
    explanations = large_groups.join(_select_representative_texts(clauses), on="explanation_id", how="inner")
    sentiment = score_texts(explanations["text"])
    explanations = explanations.with_columns(positive=sentiment.positive, negative=sentiment.negative)
    explanations = explanations.with_columns(polarity=classify_polarity(Annotate()))
    if settings.compare == "statements":
        # "Hot tub" and "quiet room" are both grammatical and neutral, but only the second also occurs with a copula.
        explanations = explanations.filter(
            (pl.col("polarity") != "neutral") | (pl.col("copula_share") >= _MIN_COPULA_SHARE)
        )
        clauses = clauses.sort("text").unique(["explanation_id", "sentence_id"], keep="first")
    counts = {GroupDropReason.NO_OPINION.label: len(large_groups) - len(explanations)}
    explanations, harm_counts = remove_harmful(explanations, "text", DropUnit.GROUPS)
    shingles = pl.col("shingles")
    leader_shingles = pl.col("leader_shingles")
    members = clauses.join(explanations.select("explanation_id", "leader_shingles"), on="explanation_id", how="inner")
    members = _remove_harmful_members(members, explanations)
    intersection_size = shingles.list.set_intersection(leader_shingles).list.len()
    similarity = intersection_size / shingles.list.set_union(leader_shingles).list.len()
    tables = {
        "explanations": explanations.sort("size", "explanation_id", descending=[True, False]),
        "explanation_members": members.with_columns(similarity=similarity).sort(
            "item_id", "explanation_id", "sentence_id", "text"
        ),
    }
    return Output(tables, counts | harm_counts)


def _remove_harmful_members(members: pl.DataFrame, explanations: pl.DataFrame) -> pl.DataFrame:
    """Remove the `members` with harmful text, which can differ from the group's. They still count in its `size`."""
    member_texts = members.select("explanation_id", "text").unique()
    with_polarity = member_texts.join(explanations.select("explanation_id", "polarity"), on="explanation_id")
    harmless, _ = remove_harmful(with_polarity, "text", DropUnit.CLAUSES)
    return members.join(harmless, on=member_texts.columns, how="semi")


def _select_representative_texts(clauses: pl.DataFrame) -> pl.DataFrame:
    """Return the leader's text with the most authors, in its most frequent casing. All-caps texts rank last."""
    text = pl.col("text")
    leader_clauses = clauses.filter(pl.col("node") == pl.col("explanation_id"))
    texts = leader_clauses.group_by("explanation_id", "text").agg(
        author_count=pl.col("author").n_unique(), leader_shingles=pl.first("shingles")
    )
    case_insensitive_count = pl.col("author_count").sum().over("explanation_id", text.str.to_lowercase())
    has_lowercase = text.str.contains(r"\p{Ll}")
    best_first = texts.sort(
        has_lowercase, case_insensitive_count, "author_count", text, descending=[True, True, True, False]
    )
    return best_first.unique("explanation_id", keep="first").drop("author_count")
