"""People's names: a first name from the lists of the package Faker, or any uncommon word where a person is meant."""

from functools import cache
from types import ModuleType

import polars as pl

from whyrec.moderation.rules import (
    RELATIVE,
    STAFF_ROLE,
    Rule,
    build_regex,
    extract_matches,
    join_terms,
    normalize_texts,
)
from whyrec.moderation.word_index import WordIndex
from whyrec.nlp.lemmas import list_common_words
from whyrec.nlp.lexicon import parse_words

_COMMON_WORD_FREQUENCY = 2e-5  # above it, a word that is no listed first name is an ordinary word
_ENGLISH_WORD_FREQUENCY = 1.5e-6  # above it, a name from another language's list may be an English word
_MIN_NAME_LENGTH = 3
# Listed first names that reviews use more often as ordinary words. They are names only in one of the `_CONTEXTS`.
_ORDINARY_WORDS = parse_words("""
    ace add ala ally almond alpha alto amber angel angelic arch archer art aura author autumn babe baby banks basil beau
    bell benedict berry bill bird birdie bliss blossom boss brain branch brandy brown buck bud buddy bunk burns buster
    butler cadence caesar cal cam candy cannon cap captain carry case cash champ chance charity chase cherish cherry
    chin chip chuck cinnamon clay cliff con coral council coy creed crystal curt daisy dawn deja del dev diamond doc
    dock doctor doll don dot dove drew duke dusty early earnest ebony elder else emerald emit era essence ever fairy
    faith fate fed fleet flora forest forum frank friend fuller gale gauge gay general genesis genie ginger golden gorge
    governor grace grant gray green grove gust guy hall ham handy hardy harm harmony harsh haven hazel heaven hence herb
    hill hope hung hunt hunter icy infant ivory jack jarred jasmine jewel job journey joy judge junior justice kale king
    kit kitty lady lane lawyer leafy lemon less liberty link little lone long lotta love loyal lucky lyric mac major
    male manly margarita marina mark marry marvel mat math max may mayo media melody mercy meta metro miles minor
    miracle moody north nova octave olive oral orange page panini park pat patience pearl penny pepper pink pleasant
    porter precious press price prince princess queen raven ray reason red rice rich ridge river rock rocky rod roll
    rose rosemary royal rush rusty sage saint sandy santa serenity shade silver sim sincere sing sister skip sky son
    spring star sterling steward stone storm sue summer sunny sunshine tab tad tea teddy tiny toy trace treasure true
    unique unknown urban valentine van velvet victory villa viola violet walker ward wash watt wells west will willow
    windy wing winter wood worth young
""")
_LOCATIONS_AND_BRANDS = parse_words("""
    imo irl venus lafayette
    alexa america angeles april arizona asia august austin berlin bose boston brooklyn carlton carolina china christ
    christian columbia cuba dakota dallas dell denver easter echo florence florida ford francisco french geneva georgia
    german gibson hampton hilton hoover houston india ireland isla israel january jesus june kenya les london manila
    marshall memphis montana nevada orlando pandora paris phoenix rico roman rome savannah sunday sydney texas valencia
    venice vienna washington westin york
""")
_WORD = "[A-Za-z]+"
_CAPITALIZED = "[A-Z][a-z]+"
_CAPITALIZED_WORD = r"(?-u:\b)[A-Z][A-Za-z]{2,}"
_FULL_NAME = f"{_CAPITALIZED}(?:_{_CAPITALIZED})?"
_PERSON = f"(?:{STAFF_ROLE}|{RELATIVE}|lady|guy|girl|man|woman|gentleman|staff_member)"
_MANNER = join_terms("""
    helpful unhelpful friendly unfriendly rude kind attentive welcoming polite impolite courteous knowledgeable gracious
    thoughtful accommodating professional unprofessional patient hospitable responsive dismissive arrogant
    caring condescending
""")
_ACTION = join_terms("""
    greeted welcomed helped served met showed told checked picked drove gave upgraded ignored yelled shouted
    looked_after took_(?:[a-z]+_)?care_of made treated assisted guided
""")
_WORKPLACE = "(?:(?:front_)?desk|reception|bar|spa|counter|housekeeping|concierge|customer_(?:service|support)|sales)"
_HOME = "(?:place|flat|apartment|house|home|studio|cottage|condo|loft|villa|cabin|room|hospitality|wife|husband|family)"
# NAME stands for any word. Matches cannot overlap, so each group is searched separately.
_CONTEXTS = (
    rf"""
    {_PERSON},?_\(?(?:named_|called_)?NAME (?:named|name_(?:is|was)|ask(?:ed)?_for|thanks?(?:_you)?,?(?:_to)?)_NAME
    (?:kudos|shout[_-]?out|spoke|talked|hosted|served|greeted|helped|assisted|after|dealt|lessons?)_(?:to|with|by)_NAME
    {_MANNER}_NAME_(?:was|is) stay(?:ed|ing)?_(?:at|with)_NAME's
    """,
    rf"""
    NAME,?_\(?(?:our|the|my)_(?:[a-z]+_)?{_PERSON} NAME_(?:at|from|in|on|behind)_(?:the_)?{_WORKPLACE}
    NAME_(?:is|was|were|are)_<3>(?:{_MANNER}|hosts?|hostess) NAME_{_ACTION}_(?:us|me)
    NAME_and_(?:his|her) NAME_went_(?:above|out_of) NAME's_(?:[a-z]+_)?{_HOME}
    """,
    r"(?:ms|miss|dr|prof|officer|captain)\.?_NAME",
)
# Every context has one of these, so that its slower regex can skip most texts.
_CONTEXT_CUES = f"""
    {_PERSON} {_MANNER} {_WORKPLACE} {_ACTION}_(?:us|me) named? ask(?:ed)?_for thanks? kudos shout~ spoke talked hosted
    (?:served|greeted|helped|assisted|after)_by (?:dealt|lessons?)_with
    stay~_(?:at|with) and_(?:his|her) went_(?:above|out) s_(?:[a-z]+_)?{_HOME}
    ms miss dr prof officer captain
"""
_LOCATION_TYPE = join_terms("""
    street st road avenue square park station bridge airport beach bay island museum center centre hotel inn market
    gardens? cathedral tower
""")
# A first name in these is part of the name of a location or a brand.
_LANDMARKS = rf"""
    (?:St|Saint|San|Santa|Santo|Fort|Port|Lake|Mount|Mt|King|Queen|Prince|Hotel|Rue|Via|Les|[Tt]he)\.?_{_FULL_NAME}
    {_FULL_NAME}(?:'s)?_(?i:{_LOCATION_TYPE})
"""
_NOT_A_NAME = "(?:ing|ion|ment|ly|ees|ers|ists?|ness|body|ful|ous|able|ed|oper)$|" + build_regex(
    f"{_PERSON} {_MANNER} {_WORKPLACE} staff~ personnel kudos"
)

RULES = (Rule(r"mrs?\.?_[a-z]{3,}", exceptions=r"mrs?\.?_(?:clean|coffee|meyer'?s?)"),)


@cache
def _load_first_names() -> pl.Series:
    """Return Faker's first names in lower case, the ambiguous ones included."""
    from faker.providers.person import de_DE, en, en_IN, es_MX, fr_FR, it_IT, nl_NL, pl_PL, pt_BR, sv_SE, tr_TR

    def list_names(*locales: ModuleType) -> pl.Series:
        names = pl.Series([name for locale in locales for name in locale.Provider.first_names])
        return normalize_texts(names).str.to_lowercase()

    foreign = list_names(de_DE, fr_FR, it_IT, nl_NL, pl_PL, pt_BR, sv_SE, tr_TR)
    is_english_word = foreign.is_in(list_common_words(_ENGLISH_WORD_FREQUENCY))
    names = pl.concat([list_names(en, en_IN, es_MX), foreign.filter(~is_english_word)]).unique()
    return names.filter(names.str.len_bytes() >= _MIN_NAME_LENGTH)


def _is_first_name() -> pl.Expr:
    return pl.col("word").str.to_lowercase().is_in(_load_first_names().implode())


@cache
def _is_unambiguous_name() -> pl.Expr:
    return _is_first_name() & ~pl.col("word").str.to_lowercase().is_in(_ORDINARY_WORDS | _LOCATIONS_AND_BRANDS)


@cache
def _is_possible_name() -> pl.Expr:
    """Whether `word` is a name if it stands in one of the `_CONTEXTS`."""
    word = pl.col("word")
    lower = word.str.to_lowercase()
    is_uncommon = ~lower.is_in(list_common_words(_COMMON_WORD_FREQUENCY)) & ~lower.str.contains(_NOT_A_NAME)
    is_capitalized_name = (
        word.str.contains(f"^{_CAPITALIZED}$")
        & (_is_first_name() | is_uncommon)
        & ~lower.is_in(_LOCATIONS_AND_BRANDS)
        & ~lower.str.contains(build_regex(_PERSON))
    )
    return is_capitalized_name | _is_unambiguous_name()


def _filter_words(texts: pl.Series, regex: str, predicate: pl.Expr) -> pl.Series:
    """Return the indices of the `texts` in which a match of `regex` satisfies `predicate`."""
    matches = extract_matches(texts, regex)
    selected = matches.select("word").unique().filter(predicate)
    return matches.join(selected, on="word", how="semi")["index"]


def _find_first_names(index: WordIndex) -> pl.Series:
    is_name = pl.col("word").str.contains(_CAPITALIZED_WORD) & _is_unambiguous_name()
    candidates = index.find_words(index.words.to_frame("word").select(is_name).to_series())
    without_landmarks = index.texts.gather(candidates).str.replace_all(build_regex(_LANDMARKS), "#")
    return candidates.gather(_filter_words(without_landmarks, _CAPITALIZED_WORD, _is_unambiguous_name()))


def _find_names_in_context(texts: pl.Series) -> pl.Series:
    regexes = ("(?i-u)" + build_regex(terms.replace("NAME", _WORD)) for terms in _CONTEXTS)
    contexts = pl.concat(extract_matches(texts, regex) for regex in regexes)
    return contexts["index"].gather(_filter_words(contexts["word"], _WORD, _is_possible_name()))


def find_person_names(index: WordIndex) -> pl.Series:
    """Return the indices of the texts of `index` that name a person."""
    candidates = index.find_words(index.words.to_frame("word").select(_is_possible_name()).to_series())
    with_cue = candidates.filter(index.lower_texts.gather(candidates).str.contains(build_regex(_CONTEXT_CUES)))
    return pl.concat([_find_first_names(index), with_cue.gather(_find_names_in_context(index.texts.gather(with_cue)))])


def mask_person_names(texts: pl.Series) -> pl.Series:
    """Replace every word that may be part of a name with "[name]", in `texts` that are known to have one."""
    word = pl.col("word")
    words = extract_matches(texts, r"\p{L}+|\P{L}+")
    is_inner_capital = word.str.contains(r"^\p{Lu}.") & (pl.col("index") == pl.col("index").shift(1))
    follows_title = word.shift(2).str.contains("(?i)^mrs?$")
    is_name = (_is_possible_name() | is_inner_capital | follows_title).fill_null(False)
    masked = words.with_columns(word=pl.when(is_name).then(pl.lit("[name]")).otherwise(word))
    return masked.group_by("index", maintain_order=True).agg(word.str.join(""))["word"]
