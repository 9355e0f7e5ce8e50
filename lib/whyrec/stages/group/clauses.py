"""Split sentences into clauses, keep those that could serve as explanations, and compute their shingles."""

import polars as pl

from whyrec.config.sections import Exclude, Group
from whyrec.exclusions.matching import is_excluded
from whyrec.nlp.tokens import tokenize_with_tags
from whyrec.schema.counters import CounterLabel
from whyrec.schema.drop_reasons import ClauseDropReason, DropUnit, UngroupedSentenceReason
from whyrec.stages.group.minhash import compute_shingle_sets
from whyrec.stages.group.statements import extract_statements
from whyrec.stages.group.verbatim import extract_verbatim_clauses
from whyrec.store.output import Output
from whyrec.util.arrays import to_list_column
from whyrec.util.filters import apply_filters

SENTENCE_COLUMNS = ["sentence_id", "review_id", "user_id", "item_id", "author", "split"]


def find_clauses(settings: Group, exclude: Exclude, sentences: pl.DataFrame) -> Output:
    """Store the clauses of `sentences`, each with its `node` (shingle set hash), `shingles` and `guard`.

    The counters report how many rows each filter dropped. Any partitioning is valid.
    """
    drop_conditions = {
        UngroupedSentenceReason.NO_ADJECTIVE: ~pl.col("tags").str.contains("A", literal=True),  # avoids tokenising them
        UngroupedSentenceReason.NOT_ENGLISH: ~pl.col("english"),
        UngroupedSentenceReason.EXCLUDED: is_excluded(exclude),
    }
    sentences, drop_counts = apply_filters(sentences, DropUnit.SENTENCES, drop_conditions)
    tokens, tags = tokenize_with_tags(sentences)
    extract_clauses = extract_statements if settings.compare == "statements" else extract_verbatim_clauses
    extracted = extract_clauses(tokens, tags)
    shingles, offsets, nodes = compute_shingle_sets(extracted.word_hashes, extracted.offsets, settings.shingle)
    clauses = sentences.select(SENTENCE_COLUMNS)[extracted.sentence_indices].with_columns(
        text=tokens.get_span_texts(extracted.start_tokens, extracted.end_tokens),
        node=nodes,
        guard=extracted.guards,
        shingles=to_list_column(shingles, offsets),
    )
    shingled_clauses = clauses.filter(pl.col("shingles").list.len() > 0)
    extracted.drop_counts[ClauseDropReason.TOO_FEW_WORDS.label] += len(clauses) - len(shingled_clauses)
    clause_count = len(shingled_clauses) + extracted.drop_counts.total()
    counts = {CounterLabel.CLAUSES: clause_count, **extracted.drop_counts, **drop_counts}
    return Output({"clauses": shingled_clauses}, counts)
