"""The annotator: split a batch of review texts into sentences, and add their tags, language and polarity."""

import numpy as np
import polars as pl

from whyrec.config.sections import Annotate
from whyrec.nlp import markup, tagger
from whyrec.nlp.continuations import join_fragments
from whyrec.nlp.external_syntax import align_syntax, convert_spark_nlp_annotations, parse_with_spacy
from whyrec.nlp.headings import CONS_HEADING, OTHER_HEADING
from whyrec.nlp.language import MAX_REVIEW_LOG_ODDS
from whyrec.nlp.lemmas import lemmatize_nouns
from whyrec.nlp.polarity import score_spans
from whyrec.nlp.sentences import split_sentences
from whyrec.nlp.tagger import NAME, NOUN
from whyrec.nlp.tokens import tokenize
from whyrec.util.arrays import Array, kernel, take_ranges, to_list_column, to_string_column


def annotate_texts(
    texts: pl.Series, settings: Annotate, spark_nlp_annotations: pl.DataFrame | None = None
) -> pl.DataFrame:
    """Return one row per sentence. The column `row` is the index of the sentence's text in `texts`.

    Sentence boundaries and tags come from `spark_nlp_annotations` if given, else from `settings.spacy_model` if set,
    else from the bundled tagger.
    """
    texts = markup.strip_markup(texts)
    tokens = tokenize(texts)
    weights = tagger.compute_word_weights(tokens)
    if spark_nlp_annotations is not None:
        row, first, last, tags = align_syntax(
            tokens, convert_spark_nlp_annotations(texts, tokens, spark_nlp_annotations)
        )
    elif settings.spacy_model:
        row, first, last, tags = align_syntax(tokens, parse_with_spacy(texts, tokens, settings.spacy_model))
    else:
        row, first, last = split_sentences(tokens, weights.boundary)
        tags = None
    fragment = _compute_positions(row)
    first_fragment, last_fragment = join_fragments(tokens, row, first, last)
    row = row[first_fragment]
    fragment = fragment[first_fragment]
    first = first[first_fragment]
    last = last[last_fragment]
    if tags is None:
        tags = tagger.tag_spans(tokens.word, first, last, weights.tag)
    probabilities = score_spans(tokens, first, last)
    nouns, noun_offsets, english = _extract_nouns_and_language(tokens.word, tags, first, last, weights.english)
    review_english = np.bincount(row, english)[row].clip(-MAX_REVIEW_LOG_ODDS, MAX_REVIEW_LOG_ODDS)
    sentences = pl.DataFrame(
        {
            "row": row,
            "position": _compute_positions(row),
            "piece": fragment,
            "text": tokens.get_span_texts(first, last).str.replace_all(r"[ \t]*[\r\n]\s*", " "),  # a wrapped line
            "tags": to_string_column(*take_ranges(tags, first, last)),
            "nouns": to_list_column(lemmatize_nouns(tokens.lower).gather(nouns), noun_offsets),
            "english": english + review_english >= 0,
            "positive": probabilities.positive,
            "negative": probabilities.negative,
            "contrasts": probabilities.has_contrast,
        }
    )
    return (
        sentences.with_columns(under_cons=_is_under_cons_heading())
        .with_columns(
            polarity=_build_polarity_column(settings), sentiment=(pl.col("positive") - pl.col("negative")).round(2)
        )
        .drop("positive", "negative", "contrasts")
    )


def _compute_positions(row: Array) -> Array:
    """Return each element's index within its run of equal values. `row` must be sorted."""
    run_starts = row.searchsorted(np.arange(row.max(initial=0) + 1))
    return (np.arange(len(row)) - run_starts[row]).astype(np.int32)


def _is_under_cons_heading() -> pl.Expr:
    text = pl.col("text")
    ends_section = text.str.contains(OTHER_HEADING) | (pl.col("position") == 0)
    return pl.when(text.str.contains(CONS_HEADING)).then(True).when(ends_section).then(False).forward_fill()


def _build_polarity_column(settings: Annotate) -> pl.Expr:
    polarity = classify_polarity(settings)
    is_classifiable = (
        pl.col("english") & ~pl.col("contrasts") & ~pl.col("text").str.contains(markup.HIDDEN_PLACEHOLDER, literal=True)
    )
    is_praise_under_cons = pl.col("under_cons") & (polarity == "positive")
    return pl.when(is_classifiable & ~is_praise_under_cons).then(polarity).otherwise(pl.lit("neutral"))


def classify_polarity(settings: Annotate) -> pl.Expr:
    """Return the polarity label, given the probability columns `positive` and `negative`."""
    return (
        pl.when(pl.col("positive") >= settings.positive_above)
        .then(pl.lit("positive"))
        .when(pl.col("negative") >= settings.negative_above)
        .then(pl.lit("negative"))
        .otherwise(pl.lit("neutral"))
    )


@kernel
def _extract_nouns_and_language(
    word: Array, tags: Array, first: Array, last: Array, english_log_odds: Array
) -> tuple[Array, Array, Array]:
    """Return the word type ids of each span's nouns and names, their offsets, and each span's log odds of English."""
    nouns = np.empty(len(word) + 1, np.uint32)
    offsets = np.zeros(len(first) + 1, np.int64)
    english = np.zeros(len(first), np.int64)
    count = 0
    for span in range(len(first)):
        for index in range(first[span], last[span]):
            nouns[count] = word[index]
            count += (tags[index] == NOUN) | (tags[index] == NAME)
            english[span] += english_log_odds[word[index]]
        offsets[span + 1] = count
    return nouns[:count], offsets, english
