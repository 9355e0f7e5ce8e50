"""Choose the aspects: the terms that are more frequent in the reviews than in general English, by p ln(p / q)."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import polars as pl

from whyrec.config.sections import Aspects
from whyrec.nlp.lemmas import lemmatize_nouns
from whyrec.nlp.lexicon import NON_DESCRIPTIVE_ADJECTIVES
from whyrec.nlp.mentions.spellings import to_key
from whyrec.nlp.mentions.wordlists import GENERIC_HEADS, GENERIC_NOUNS, SHORT_NOUNS
from whyrec.nlp.polarity import score_texts
from whyrec.schema.drop_reasons import DropUnit, TermDropReason
from whyrec.stages.aspects.general import load_general_corpus
from whyrec.stages.aspects.terms import TERM_KEY
from whyrec.util.filters import apply_filters

_PAIR_RARITY = 100  # no frequency list has pairs, so one counts as this many times rarer than its rarer word

# Each share is of a term's mentions.
_MIN_NAME_SHARE = 0.6
_RARE_WORD_FREQUENCY = 1e-7
_MIN_RARE_NAME_SHARE = 0.25  # so rare a word is a name even if most reviewers do not capitalise it
_MIN_NON_PERSON_SHARE = 0.5  # for a name of two words to be a landmark: "the Golden Gate"
_MIN_DESTINATION_SHARE = 0.25  # for a name of one word to be a landmark: "to Alcatraz"
_MIN_TARGET_SHARE = 0.2

_MIN_ITEM_REFERENCE_COUNT = 2
_MIN_KIND_REFERENCE_SHARE = 0.09  # "this hotel"
_MIN_NAME_REFERENCE_SHARE = 0.25  # "my Dell"
# A part may follow "this" too ("this instructor"). Unlike the item, it is often the target of a specific opinion.
_MAX_PART_REFERENCE_SHARE = 0.2
_MIN_PART_TARGET_SHARE = 0.3

_MIN_COMPOUND_SHARE = 0.04  # of the rarer word's uses: "battery life"
_MIN_COLLOCATION_SHARE = 0.15  # of the adjective's uses: "hot tub"
_MAX_GRADED_SHARE = 0.02  # a collocation takes no adverb: "very hot tub"
_MAX_MODIFIER_SENTIMENT = 0.45  # "friendly staff" is an opinion, however frequent it is
_MIN_SPELLING_SHARE = 0.1  # of all spellings, so that "hotelroom" is no aspect where "hotel room" is none
_MAX_USES_PER_NOUN_USE = 4  # a word that is mostly an adjective is a tagging error as a noun
_MAX_PAIR_SHARE = 0.6  # "conditioning" is no aspect without "air", nor "rooftop" without "bar"

_HEAD = pl.col("head")
_MODIFIER = pl.col("modifier")
_MENTIONS = pl.col("mentions")
_HAS_HEAD = _HEAD != ""
_HAS_MODIFIER = _MODIFIER != ""


class ChosenAspects(NamedTuple):
    aspects: pl.DataFrame  # `category`, `aspect`, `relevance`, `name` and `mentions`
    item_kinds: pl.DataFrame  # the same columns, for the nouns that refer to the items themselves
    drop_counts: Counter[str]


def choose_aspects(term_counts: pl.DataFrame, settings: Aspects) -> ChosenAspects:
    """Choose the aspects from the rows of `count_terms`, which must be partitioned by category."""
    counts = term_counts.drop("topic").group_by(TERM_KEY).sum()
    token_counts = counts.filter(~_HAS_HEAD, ~_HAS_MODIFIER).select("category", tokens="mentions")
    terms = counts.filter(_HAS_HEAD).join(token_counts, on="category")
    is_rare = pl.col("reviews") < settings.min_reviewers
    terms, rare_counts = apply_filters(terms, DropUnit.TERMS, {TermDropReason.TOO_RARE: is_rare})
    terms = _compute_relevance(terms, load_general_corpus(settings.general_corpus))

    drop_conditions = {TermDropReason.NOT_RELEVANT: pl.col("relevance") <= settings.min_relevance}
    item_kinds = terms.clear()
    if settings.choose == "traits":
        terms = _add_word_statistics(terms, counts)
        item_kinds = terms.filter(~_HAS_MODIFIER, _is_item_reference())
        drop_conditions |= _build_trait_filters()
    aspects, drop_counts = apply_filters(terms, DropUnit.TERMS, drop_conditions)
    columns = ("category", "aspect", "relevance", "name", "mentions")
    return ChosenAspects(aspects.select(columns), item_kinds.select(columns), rare_counts + drop_counts)


def _compute_relevance(terms: pl.DataFrame, general: pl.DataFrame) -> pl.DataFrame:
    """Add `aspect`, `relevance` and `name`. A word that `general` lacks has its lowest frequency."""

    def get_frequency(word: pl.Expr) -> pl.Expr:
        return word.replace_strict(general["word"], general["frequency"], default=general["frequency"].min())

    head_frequency = get_frequency(_HEAD)
    pair_frequency = pl.min_horizontal(head_frequency, get_frequency(_MODIFIER)) / _PAIR_RARITY
    p = _MENTIONS / pl.col("tokens")
    q = pl.when(_HAS_MODIFIER).then(pair_frequency).otherwise(head_frequency)
    is_rare_word = head_frequency < _RARE_WORD_FREQUENCY
    min_name_share = pl.when(is_rare_word).then(_MIN_RARE_NAME_SHARE).otherwise(_MIN_NAME_SHARE)
    return terms.with_columns(
        aspect=pl.concat_str(_MODIFIER, _HEAD, separator=" ").str.strip_chars_start(),
        relevance=(p * (p / q).log()).round_sig_figs(10),
        name=_compute_share("proper_name") > min_name_share,
    )


def _compute_share(cue_column: str) -> pl.Expr:
    return pl.col(cue_column) / _MENTIONS


def _is_item_reference() -> pl.Expr:
    """Return whether a term stands for the reviewed item: "hotel", "guitar", "Dell"."""
    reference_share = _compute_share("item_reference")
    is_name = _compute_share("proper_name") > _MIN_NAME_SHARE
    min_share = pl.when(is_name).then(_MIN_NAME_REFERENCE_SHARE).otherwise(_MIN_KIND_REFERENCE_SHARE)
    is_frequent_target = _compute_share("opinion_target") > _MIN_PART_TARGET_SHARE
    is_part = is_frequent_target & (reference_share < _MAX_PART_REFERENCE_SHARE)
    return (pl.col("item_reference") >= _MIN_ITEM_REFERENCE_COUNT) & (reference_share >= min_share) & ~is_part


def _add_word_statistics(terms: pl.DataFrame, counts: pl.DataFrame) -> pl.DataFrame:
    """Add the use count of each term's words, whether they refer to the item, and the modifier's sentiment."""
    is_item_kind = _is_item_reference() & (_compute_share("proper_name") <= _MIN_NAME_SHARE)
    single_words = counts.filter(_HAS_HEAD != _HAS_MODIFIER)  # nouns and adjectives
    words = single_words.group_by("category", word=_HEAD + _MODIFIER).agg(
        uses=_MENTIONS.sum(), is_item=is_item_kind.any()
    )
    heads = words.rename({"word": "head", "uses": "head_uses", "is_item": "head_is_item"})
    modifiers = words.rename({"word": "modifier_lemma", "uses": "modifier_uses", "is_item": "modifier_is_item"})
    sentiment = score_texts(terms["modifier"])
    terms = terms.with_columns(
        modifier_lemma=lemmatize_nouns(terms["modifier"]),
        modifier_sentiment=np.maximum(sentiment.positive, sentiment.negative),
        all_spellings_mentions=_MENTIONS.sum().over("category", to_key(pl.col("aspect"))),
    )
    terms = terms.join(heads, on=["category", "head"], how="left")
    return terms.join(modifiers, on=["category", "modifier_lemma"], how="left")


def _build_trait_filters() -> dict[TermDropReason, pl.Expr]:
    """Return the drop conditions of `choose = "traits"`. Each sees only the terms that the previous ones kept."""
    is_pair = _HAS_MODIFIER
    is_name = pl.col("name")
    has_word_form = pl.col("aspect").str.contains(r"^(?:[\p{L}\d-]+ )?\p{L}[\p{L}\d-]+$")
    is_abbreviation = ~is_pair & (_HEAD.str.len_chars() < 3) & ~_HEAD.is_in(list(SHORT_NOUNS))
    contains_item = pl.col("head_is_item") | (is_pair & pl.col("modifier_is_item"))
    is_generic = _HEAD.is_in(list(GENERIC_NOUNS)) & ~(is_pair & _HEAD.is_in(list(GENERIC_HEADS)))
    is_landmark = (
        pl.when(is_pair)
        .then(_compute_share("non_person") >= _MIN_NON_PERSON_SHARE)
        .otherwise(_compute_share("destination") >= _MIN_DESTINATION_SHARE)
    )
    first_word = pl.when(is_pair).then("modifier_lemma").otherwise(_HEAD)
    pair_mentions = _MENTIONS * is_pair
    top_pair_mentions = pl.max_horizontal(pair_mentions.max().over("category", word) for word in (_HEAD, first_word))
    return {
        TermDropReason.NOT_A_WORD: ~has_word_form | is_abbreviation,
        TermDropReason.ITEM_REFERENCE: _is_item_reference() | contains_item,
        TermDropReason.GENERIC: is_generic,
        TermDropReason.NOT_A_COLLOCATION: is_pair & ~_is_collocation(),
        TermDropReason.SELDOM_A_TARGET: ~is_name & (_compute_share("opinion_target") < _MIN_TARGET_SHARE),
        TermDropReason.PROPER_NAME: is_name & ~is_landmark,
        TermDropReason.RARE_SPELLING: _MIN_SPELLING_SHARE * pl.col("all_spellings_mentions") > _MENTIONS,
        TermDropReason.MOSTLY_AN_ADJECTIVE: ~is_pair & (pl.col("head_uses") > _MAX_USES_PER_NOUN_USE * _MENTIONS),
        TermDropReason.MOSTLY_IN_A_PAIR: ~is_pair & (top_pair_mentions > _MAX_PAIR_SHARE * _MENTIONS),
    }


def _is_collocation() -> pl.Expr:
    """Return whether a pair names one thing, as "front desk" and "hot tub" do and "nice desk" does not."""
    is_compound = _MENTIONS / pl.min_horizontal("head_uses", "modifier_uses") >= _MIN_COMPOUND_SHARE
    is_fixed_phrase = (
        (_MENTIONS / pl.col("modifier_uses") >= _MIN_COLLOCATION_SHARE)
        & (_compute_share("after_graded_adjective") < _MAX_GRADED_SHARE)
        & (pl.col("modifier_sentiment") < _MAX_MODIFIER_SENTIMENT)
    )
    has_adjective = (_compute_share("after_adjective") > 0.5) & ~pl.col("name")
    has_quantifier = _MODIFIER.is_in(list(NON_DESCRIPTIVE_ADJECTIVES - {"front", "main"}))
    return ~has_quantifier & pl.when(has_adjective).then(is_fixed_phrase).otherwise(is_compound)
