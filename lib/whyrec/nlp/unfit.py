"""Rules that reject a text as a quote on a product page. Each rule's key is its drop reason."""

import polars as pl

from whyrec.nlp.lexicon import build_word_regex
from whyrec.schema.drop_reasons import SentenceDropReason

_text = pl.col("text")


def contains_any(patterns: str, text: pl.Expr = _text) -> pl.Expr:
    """Return whether `text` has a word that matches one of `patterns`. `_` is a space, and `~` any run of letters."""
    return text.str.contains(build_word_regex(patterns.replace("~", "[a-z]*").replace("_", r"\x20").split()))


_PROFANE = """
    ~f+u+c+k~ fck~ fk~ fuk~ frick~ freaking? friggin~ effing ~shit~ ~crap crappy (?:god)?dam[nm]~ hell hella ass asses
    asshole~ (?:bad|kick|dumb|jack|half)-?ass~ arse arsehole~ bitch~ bastard~ cunt~ dicks? dickhead~ cocks? pricks?
    piss~ suck~ wtf omfg lmf?ao af bloody bollocks bugger~ wank~ twat~ douche~ whore~ slut~ fags? faggot~ nigg[ae]~
    retard~ idiot~ moron~ stupid~ dumb turds? poo poop~ farts? butts?
"""
_SENSITIVE = """
    sex~ porn~ hentai erotic~ nudes? nudity naked topless boob~ tits? titt~ breasts? nipple~ penis~ vagina~ ~gasm~
    masturbat~ fap~ horny boners? erection~ virgins? virginity waifus? lewd panties rap(?:e|ed|es|ing) hookers?
    prostitut~ strippers? in_bed foreplay suicid~ (?:kill|hang|shoot|cut)~_(?:your|my|him|her|them|one)sel~ kys
    wrists? noose self-harm cancer~ autis~ nazi~ hitler racis~ gays? lesbian~ jews? terroris~ cocaine heroin meth weed
    lsd drugs? stoned drunk~ condoms? ghetto
"""
_OTHER_ENTITIES = """
    (?:across|down|up|over)_the_(?:street|road|block|way) next_door (?:a?round|on)_the_corner nearby near_by
    neighbou?ring in_(?:the_)?(?:town|area|neighbou?rhood) elsewhere sister called rivals? competitors?
    (?:every|most|many|some|all_the)_others?
    (?:other|another|previous|old|last)_(?:\\w+_)?(?:ones?|models?|brands?|products?|hotels?|games?|places?)
"""
_CONNECTIVES = """
    and but or so also plus then however though although moreover furthermore additionally anyway otherwise besides
    nevertheless nonetheless again another which because second secondly third finally lastly that_said even_so
    despite instead not_only_that more_importantly like_i_said as_i_said on_top_of a_new yet having_said_that
    other_than_that apart_from_that that_being_said first, firstly first_off first_of_all next, now, as_others
    fourth fifth meanwhile in_addition especially yes, he she ours if
"""
_BACK_REFERENCES = (
    "similarly likewise moreover aforementioned (?:the|as)_(?:latter|former|above) all_(?:three|four)[.!]"
)
_PRICES = "sales? discount~ coupons? promo promotion~ bundles? dollars? bucks? euros? quid cents? pesos? usd eur gbp"
_INVALID_CHARACTERS = (
    r"""[^A-Za-z0-9 àáäçèéêíïñóôöúü.,!?'’"&()/:;–—-]|\w\?\w|[:;]-?[()DPp]|\([^)]*$|^[^(]*\)|"{2}|!{4}|^[^"]*"[^"]*$"""
)
_DESCRIBES_LOCATION = contains_any(
    "walk~ close near minutes? steps blocks? views? located location overlook~"
) & ~contains_any("thank~ staff service help~ friendly manager concierge host~ owner~")
# A name may be a member of staff or a competitor. It is allowed only as a landmark: "a short walk to the Louvre".
_tags = pl.col("tags")
_tags_without_landmarks = (
    pl.when(_DESCRIBES_LOCATION).then(_tags.str.replace_all(r"I[DA]*P+(?:[.C]+D?P+)*", "")).otherwise(_tags)
)
_acronym_count = _text.str.count_matches(r"(?-u:\b)(?:[A-Z]{2,4}s?|(?i:wi-?fi|internet))(?-u:\b)")

# A site's own text, which a scraper took with the review.
IS_VOTE_COUNT = contains_any("found_this_(?:review_)?(?:helpful|useful|funny)")

REJECT_RULES: dict[str, pl.Expr] = {
    SentenceDropReason.CONTACT_DETAILS: _text.str.contains(r"@|://|www\.|\w\.[a-z]{2}|\d(?:[ ().-]{0,2}\d){4}")
    | contains_any("dot_com"),
    SentenceDropReason.PRICE: _text.str.contains(r"\p{Sc}|%|\d\.\d\d") | contains_any(_PRICES),
    SentenceDropReason.INVALID_CHARACTERS: _text.str.contains(_INVALID_CHARACTERS),
    SentenceDropReason.PROFANITY: contains_any(_PROFANE),
    SentenceDropReason.SENSITIVE_SUBJECT: contains_any(_SENSITIVE),
    SentenceDropReason.QUESTION_OR_FRAGMENT: _text.str.contains(r"""\?|\.\.|[^\w.!)"]$""")
    | _tags.str.contains(r"[DCX]\.*$")
    | _text.str.contains(r" (?:so|even|because|although|as|if|than)$"),  # a clause that was split too late
    SentenceDropReason.STAR_RATING: contains_any(r"(?:\d|one|two|three|four|five)[_-]?stars? \d+/(?:5|10)")
    | IS_VOTE_COUNT,
    SentenceDropReason.CONTEXT_DEPENDENT: contains_any(f"^(?:{'|'.join(_CONNECTIVES.split())}) {_BACK_REFERENCES}"),
    SentenceDropReason.OTHER_ENTITY: contains_any(_OTHER_ENTITIES),
    SentenceDropReason.PROPER_NAME: _tags_without_landmarks.str.count_matches("P") > _acronym_count,
}
IS_POORLY_FORMATTED = _text.str.contains(
    r"^[^A-Z]|[^.!]$|[.!]{2}|[A-Z]{5}|  |(?-u:\b)(?:AND|VERY|SO|NOT|i)(?-u:\b)|\s[,.!]|[,;]\S"
)


def is_unprintable(topic: pl.Expr) -> pl.Expr:
    """Return whether `topic` contains a profane or sensitive word."""
    return contains_any(_PROFANE + _SENSITIVE, topic)


def starts_with_retraction(next_text: pl.Expr) -> pl.Expr:
    """Return whether `next_text` starts with a contrast that retracts the preceding text."""
    markers = "however|but|unfortunately|sadly|alas|except|although|though|yet|until|that said|that being said|too bad"
    return next_text.str.contains(
        rf"(?i)^\W*(?:{markers}|not!|not really|just kidding|at first|or so)(?-u:\b{{end-half}})"
    )
