"""Turn a topic's name into a noun phrase that can follow "praise", "complain about" and "opinions differ on"."""

import polars as pl

from whyrec.nlp import tagger
from whyrec.nlp.opinion_network import list_general_topics
from whyrec.nlp.tokens import tokenize
from whyrec.util.arrays import take_ranges, to_string_column

# The general topics for which "the" and the name would be ungrammatical or misleading.
_SPECIAL_PHRASES = {
    "ads": "its policy on ads",
    "as described": "how well it matches its description",
    "fun": "how much fun it is",
    "maintenance": "the upkeep",
    "noise": "the noise level",
    "performance": "how well it works",
    "returns": "the handling of returns",
    "side effects": "how well it is tolerated",
    "sync": "the syncing",
    "value": "the value for money",
}
_PLAIN_NAME = r"^[a-z]{2,}(?: [a-z]{2,})?$"


def format_quoted_text(text: str) -> str:
    """Return `text` on one line, in double quotation marks. Its own become single ones."""
    single_quoted = text.translate(str.maketrans('“”"', "‘’'"))
    return f"“{' '.join(single_quoted.split())}”"


def build_topic_phrases(topics: pl.Series) -> pl.Series:
    """Return a noun phrase for each of `topics`. A name that is not known to be a noun is quoted."""
    names = topics.unique()
    nouns = {*list_general_topics(), *_filter_nouns(names)}
    phrases = {name: f"the {name}" if name in nouns else format_quoted_text(name) for name in names}
    return topics.replace_strict(phrases | _SPECIAL_PHRASES, return_dtype=pl.String)


def _filter_nouns(names: pl.Series) -> pl.Series:
    """Return the `names` that are one or two lower-case nouns."""
    plain_names = names.filter(names.str.contains(_PLAIN_NAME))
    tokens = tokenize(plain_names)
    first = tokens.offsets[:-1]
    last = tokens.offsets[1:]
    tags = tagger.tag_spans(tokens.word, first, last, tagger.compute_word_weights(tokens).tag)
    return plain_names.filter(to_string_column(*take_ranges(tags, first, last)).str.contains("^N+$"))
