"""Lemmatise nouns with plural rules, validated against word frequencies in general English."""

from functools import cache

import polars as pl

from whyrec.nlp.lexicon import parse_words

_IRREGULAR_PLURALS = {
    "children": "child", "men": "man", "women": "woman", "feet": "foot", "teeth": "tooth", "mice": "mouse",
    "geese": "goose", "lives": "life", "knives": "knife", "wives": "wife", "shelves": "shelf", "leaves": "leaf",
    "halves": "half", "thieves": "thief", "wolves": "wolf", "loaves": "loaf", "scarves": "scarf", "elves": "elf",
    "buses": "bus", "lenses": "lens", "gases": "gas", "gentlemen": "gentleman", "doormen": "doorman",
    "bellmen": "bellman", "taxis": "taxi",
}  # fmt: skip
_NOT_PLURAL = parse_words(
    "news series species lens physics graphics clothes thanks jeans pants chaos gas plus bonus bus status focus canvas "
    "christmas vegas paris tennis analysis basis oasis chassis downstairs upstairs premises electronics acoustics "
    "aesthetics ergonomics kudos means campus virus genius chorus bias atlas bios fps rts this his yes its was has"
)
_MIN_SINGULAR_RATIO = 1 / 50  # of its plural's frequency; below that the "s" belongs to the word, as in "texas"


@cache
def load_general_frequencies() -> pl.DataFrame:
    """Return each `word` with its relative `frequency` in general English."""
    import wordfreq  # slow to import

    buckets = wordfreq.get_frequency_list("en")
    frequencies = [wordfreq.cB_to_freq(-index) for index in range(len(buckets))]
    words_by_frequency = pl.DataFrame(
        {"word": buckets, "frequency": frequencies}, schema={"word": pl.List(pl.String), "frequency": float}
    )
    return words_by_frequency.explode("word", empty_as_null=False)


def list_common_words(min_frequency: float) -> pl.Series:
    """Return the words with at least `min_frequency` in general English, as one list for `is_in`."""
    return load_general_frequencies().filter(pl.col("frequency") >= min_frequency)["word"].implode()


@cache
def _build_singular_table() -> pl.DataFrame:
    general = load_general_frequencies()
    word = pl.col("word")
    plurals = general.filter(word.str.contains(r"^.+[^s']s$"), ~word.is_in([*_NOT_PLURAL, *_IRREGULAR_PLURALS]))
    rules = (("s$", ""), ("ies$", "y"), ("(ss|x|z|ch|sh|o|us)es$", "$1"))
    candidates = pl.concat(plurals.with_columns(singular=word.str.replace(*rule)) for rule in rules)
    regular = (
        candidates.filter(word != pl.col("singular"))
        .join(general.select(singular="word", singular_frequency="frequency"), on="singular")
        .filter(pl.col("singular_frequency") >= pl.col("frequency") * _MIN_SINGULAR_RATIO)
        # Prefer the longer candidate ("shoe", not "sho"), unless it is ten times rarer per extra letter.
        .sort(pl.col("singular_frequency") * 10.0 ** pl.col("singular").str.len_chars(), "singular")
        .unique("word", keep="last")
    )
    irregular = pl.DataFrame({"word": list(_IRREGULAR_PLURALS), "singular": list(_IRREGULAR_PLURALS.values())})
    return pl.concat([regular.select("word", "singular"), irregular])


def lemmatize_nouns(lower_nouns: pl.Series) -> pl.Series:
    """Return the singular of each of `lower_nouns`, without a possessive suffix."""
    singulars = _build_singular_table()
    return lower_nouns.str.strip_suffix("'s").replace(singulars["word"], singulars["singular"])
