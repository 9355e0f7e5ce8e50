"""Find the quotes that repeat a pulled sentence of the same item in nearly the same words."""

import polars as pl

from whyrec.config.sections import Exclude
from whyrec.exclusions.matching import is_excluded
from whyrec.explain.evidence import LOWERCASE_WORDS
from whyrec.nlp.lexicon import FIRST_PERSON, FIRST_PERSON_CONTRACTED, NEGATIONS, parse_words

PULLED_COLUMNS = ["sentence_id", "item_id", "text"]
_MIN_PASSAGE_WORDS = 4  # a shorter passage is a phrase to avoid, and not a quote
_MIN_DICE_COEFFICIENT = 0.7  # three content words of four are shared, but not two of three
_MIN_CONTAINED_WORDS = 3  # a text with fewer content words is contained in many unrelated ones
_STOP_WORDS = (
    parse_words(
        "a an the this that these those it it's its they they're their is are was were be been am has have had and "
        "also so very really quite just too to of in on at for with"
    )
    | FIRST_PERSON
    | FIRST_PERSON_CONTRACTED
    | NEGATIONS
)


def select_pulled_quotes(exclude: Exclude, sentences: pl.DataFrame) -> pl.DataFrame:
    """Return the `item_id` and `text` of the `sentences` that are pulled by id or by a passage of a quote's length."""
    entries = [
        entry for entry in exclude.sentences if isinstance(entry, int) or len(entry.split()) >= _MIN_PASSAGE_WORDS
    ]
    return sentences.filter(is_excluded(Exclude(sentences=tuple(entries)))).select("item_id", "text").unique()


def detect_near_copies(quotes: pl.DataFrame, pulled: pl.DataFrame) -> pl.Series:
    """Return whether each of `quotes` is a near copy of a row of `pulled`. Both have `item_id` and `text`."""
    numbered = quotes.select("item_id", "text").with_row_index()
    quote_words = _list_content_words(numbered.join(pulled, on="item_id", how="semi"))
    pulled_words = _list_content_words(pulled.with_row_index())
    matches = quote_words.join(pulled_words, on=["item_id", "is_negated", "word"], suffix="_pulled")
    pairs = matches.group_by("index", "index_pulled", "word_count", "word_count_pulled").len("shared_count")
    shared_count = pl.col("shared_count")
    word_counts = pl.col("word_count", "word_count_pulled")
    is_similar = 2 * shared_count / pl.sum_horizontal(word_counts) >= _MIN_DICE_COEFFICIENT
    is_contained = shared_count >= pl.min_horizontal(word_counts).clip(_MIN_CONTAINED_WORDS)
    return numbered["index"].is_in(pairs.filter(is_similar | is_contained)["index"].implode())


def _list_content_words(texts: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each distinct content word of each of `texts`. A plural counts as its singular."""
    word = pl.element()
    content_words = LOWERCASE_WORDS.list.eval(word.filter(~word.is_in(_STOP_WORDS)).str.strip_suffix("s")).list.unique()
    words = texts.select(
        "index", "item_id", word=content_words, is_negated=LOWERCASE_WORDS.list.eval(word.is_in(NEGATIONS)).list.any()
    )
    return words.with_columns(word_count=pl.col("word").list.len()).explode("word", empty_as_null=False)
