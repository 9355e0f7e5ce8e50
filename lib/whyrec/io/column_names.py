"""Score how strongly a column's name suggests each role. The column mapping combines this with the column's values."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

# The scores of a column name, from the strongest evidence to the weakest.
STANDARD = 4.0
CLEAR = 3.0
LIKELY = 2.0
POSSIBLE = 1.0
ROWS_PREFIX = "rows"  # replaces the name of a JSON list of rows, unless that is a container's

_WRAPPER = re.compile(r"(?i)[./](?:label|value|\$oid|\$date|\$numberLong|#text|_text)$")
_CONTAINER = re.compile(
    r"(?i)^(?:(?:reviews?|data|results?|items|feed|entry|rows|records|node|edges|attributes|fields|_source)[./]|im:)+"
)
_WORD = re.compile(r"[A-Z]{2,}s?(?![a-z])|[^\W\d_][^\W\d_A-Z]*|\d+|#")
_JOINED = re.compile(r"\b(\w{3,}?)(id|name|text|date|time|title|rating)\b")


def _normalize_name(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.lower().replace("#", "number"))


def find_column(requested_name: str, column_names: Sequence[str]) -> str | None:
    """Return the column that matches `requested_name`, ignoring case and spacing, or as a unique dotted suffix."""
    if requested_name in column_names:
        return requested_name
    suffix_matches = [name for name in column_names if name.lower().endswith(f".{requested_name.lower()}")]
    normalized_matches = (name for name in column_names if _normalize_name(name) == _normalize_name(requested_name))
    if column := next(normalized_matches, suffix_matches[0] if len(suffix_matches) == 1 else None):
        return column
    row_fields = (name for name in column_names if name.startswith(f"{ROWS_PREFIX}."))
    return next((name for name in row_fields if requested_name.endswith(name.removeprefix(ROWS_PREFIX))), None)


@lru_cache(1 << 14)
def normalize_words(name: str) -> str:
    """Return the lowercase words of `name`: `reviews.authorID` and `Author id` both give "author id"."""
    words = _WORD.findall(_CONTAINER.sub("", _WRAPPER.sub("", name)))
    separated = _JOINED.sub(r"\1 \2", " ".join(words).lower().replace("#", "number"))
    return re.sub(r"\b(\w+) \1\b", r"\1", separated)


def is_container_name(name: str) -> bool:
    return bool(_CONTAINER.fullmatch(f"{name}."))


def get_group_prefix(name: str) -> str:
    """Return the prefix of `name` that marks the review's columns in an export that also describes the item."""
    prefix = re.match(r"(?i)my[ _]|.+\.", _WRAPPER.sub("", name))
    return prefix[0] if prefix else ""


@dataclass(frozen=True)
class ColumnRole:
    """A role that a column can have, with the rules that score a column name for it."""

    name: str
    standard_names: str  # complete names, separated by spaces, in order of preference
    patterns: tuple[tuple[float, str], ...] = ()  # matched against a name's words; the first match gives the score
    excluded_words: str = ""  # a regex of the words that exclude a name

    def get_standard_name_index(self, column: str) -> int | None:
        return _index_standard_names(self.standard_names).get(_normalize_name(normalize_words(column)))

    def is_excluded(self, column: str) -> bool:
        return bool(self.excluded_words and re.search(rf"\b(?:{self.excluded_words})\b", normalize_words(column)))

    def score(self, column: str) -> float:
        return _score_column(self, column)


@lru_cache(64)
def _index_standard_names(standard_names: str) -> dict[str, int]:
    return {_normalize_name(name): index for index, name in enumerate(standard_names.split())}


@lru_cache(1 << 14)
def _score_column(role: ColumnRole, column: str) -> float:
    if role.get_standard_name_index(column) is not None:
        return STANDARD
    scores = (score for score, pattern in role.patterns if re.fullmatch(pattern, normalize_words(column)))
    return 0 if role.is_excluded(column) else next(scores, 0)


def _match_any(words: Iterable[str] | str) -> str:
    return "(?:" + "|".join(words.split() if isinstance(words, str) else words) + ")"


def _match_containing(word: str) -> str:
    return rf"(?:.* )?{word}(?: .*)?"


def _match_only(subject: str, allowed_words: str) -> str:
    """Return a regex for `subject`, surrounded only by `allowed_words`."""
    return rf"(?:{_match_any(allowed_words)} )*{subject}(?: (?:{_match_any(allowed_words)}|{subject}))*"


_ITEM_WORD = _match_any(
    "items? products? asins? skus? isbn upc ean gtin hotel app application game book movie film album business "
    "restaurant listing place course drug airline company firm employer property accommodation venue attraction "
    "clothing article wine beer recipe podcast offering package store shop location school university tour "
    "produkt artikel produit producto produto prodotto"
)
_USER_WORD = _match_any(
    "user reviewer customer author consumer guest buyer member client shopper visitor critic traveler traveller "
    "player steam account profile kunde autor auteur usuario utilisateur"
)
_ID = _match_any("id ids uid uuid key code number no nr num handle slug sku asin 10 13")
_NAME = _match_any("name title")
_REVIEW_QUALIFIERS = "review reviews my your user customer reviewer guest consumer comment the of"
_REPLY_WORD = _match_any(  # words in the name of a column that holds the shop's reply, or describes the shop
    r"\w*repl(?:y|ies|ied)\w* \w*respon[ds]\w* answers? antwort r[eé]ponse respuesta resposta risposta "
    "owner developer merchant manager management seller vendor host reviewee admin"
)

# Amazon 2023 has both `parent_asin` and `asin`, and the latter is only the variant.
_STANDARD_ITEM_NAMES = (
    "item item_id parent_asin asin product_id business_id hotel_id listing_id app_id game_id sku product "
    "comment_post_id"
)
ITEM = ColumnRole(
    "item",
    _STANDARD_ITEM_NAMES,
    (
        (CLEAR, rf"(?:\w+ )?{_ITEM_WORD}(?: \w+)? {_ID}"),
        (POSSIBLE, "place|location|store|shop"),  # as often the reviewer's, or the platform
        (LIKELY + 0.5, _ITEM_WORD),
        (LIKELY, rf"(?:name of (?:the )?{_ITEM_WORD}|{_ITEM_WORD} {_NAME})"),
        (POSSIBLE + 0.5, rf"(?:{_ITEM_WORD}|start|input|page) (?:url|link)"),  # a scraper's input is the item's page
        (POSSIBLE, r"\w+ id"),
    ),
    rf"{_USER_WORD}|{_REPLY_WORD}|feed|reviews?|comment|recommendation|order|transaction|"
    "reservation|booking|session|row|"
    "version|language|lang|locale|country|region|city|category|type|status|source|rating|sentiment|label|topic|"
    "device|platform|channel|event|postal|zip|phone|image|photo",
)
ITEM_TITLE = ColumnRole("item_title", "product_title product_name item_name", ((CLEAR, rf"{_ITEM_WORD} {_NAME}"),))
USER = ColumnRole(
    "user",
    "user user_id reviewer_id customer_id author_id steam_id reviewer author user_name customer",
    (
        (CLEAR, rf"(?:review )?{_USER_WORD}(?: {_USER_WORD})? {_ID}"),
        (
            LIKELY,
            rf"(?:review |comment )?(?:{_USER_WORD}(?: (?:user|display|nick|screen|full))?(?: name)?"
            r"|(?:display|nick|screen) name)",
        ),
    ),
    "phone",
)
_RATING_WORD = _match_any(
    "rating rate stars? score grade points note bewertung sterne puntuaci[oó]n calificaci[oó]n nota voto"
)
RATING = ColumnRole(
    "rating",
    "rating overall stars star_rating score review_rating review_score voted_up",
    (
        (
            CLEAR,
            _match_only(
                _RATING_WORD, f"{_REVIEW_QUALIFIERS} overall value given number num out 1 5 10 original product"
            ),
        ),
        (
            LIKELY,
            _match_only(
                _match_any("recommend recommends recommended recommendation liked"),
                f"{_REVIEW_QUALIFIERS} is do would ind",
            ),
        ),
        (POSSIBLE, _match_containing(_RATING_WORD)),
    ),
    rf"{_REPLY_WORD}|average|avg|mean|total|count|counts|helpful|helpfulness|useful|votes?|weighted|sentiment|aggregate|"
    "max|best|worst|content|id|date|time",
)
_TEXT_WORD = _match_any(
    "text body content contents comments? feedback message opinion testimonial "
    "kommentar avis commentaire comentario rese[nñ]a"
)
TEXT = ColumnRole(
    "text",
    "text review_text review_body review body review_content content comments comment",
    (
        (CLEAR, _match_only(rf"(?:{_TEXT_WORD}|reviews?)", f"{_REVIEW_QUALIFIERS} full verified raw original product")),
        (LIKELY, _match_only(_match_any("description details snippet"), _REVIEW_QUALIFIERS)),
        (POSSIBLE, _match_containing(rf"(?:{_TEXT_WORD}|reviews?)")),
    ),
    rf"{_REPLY_WORD}|(?:shop|store|business|company|brand|staff|hotel) (?:comments?|message)|"
    "id|number|url|link|date|time|count|counts|"
    "title|summary|headline|name|address|tags|"
    "categories|language|type|status|score|rating|author|translated|translation|private|notes?|"
    rf"positive|negative|{_ITEM_WORD} description",
)
_OPINION_QUALIFIERS = f"{_REVIEW_QUALIFIERS} text what i you did"
PROS = ColumnRole(
    "pros", "pros", ((CLEAR, _match_only(_match_any("pros positives? likes? liked advantages"), _OPINION_QUALIFIERS)),)
)
CONS = ColumnRole(
    "cons",
    "cons",
    ((CLEAR, _match_only(_match_any("cons negatives? dislikes? disliked disadvantages"), _OPINION_QUALIFIERS)),),
)
TITLE = ColumnRole(
    "title",
    "summary review_title review_headline review_summary headline title",
    (
        (
            CLEAR,
            _match_only(
                _match_any("title headline heading header subject summary titel titre t[ií]tulo"),
                f"{_REVIEW_QUALIFIERS} text",
            ),
        ),
    ),
)
_TIME_WORD = _match_any("date time timestamp datum fecha")
_CREATION_WORD = _match_any(
    "created published publish posted post submitted submission written reviewed added creation"
)
TIME = ColumnRole(
    "time",
    "time unix_review_time timestamp reviewed_at review_date date created_at review_time comment_date_gmt",
    (
        (
            CLEAR,
            _match_only(
                rf"(?:{_TIME_WORD}|{_CREATION_WORD}|at)",
                f"{_REVIEW_QUALIFIERS} dates on utc gmt iso unix ts ms millis event",
            ),
        ),
        (POSSIBLE, _match_containing(rf"(?:{_TIME_WORD}|{_CREATION_WORD}|at|updated|stayed|month)")),
    ),
    rf"{_REPLY_WORD}|play|played|birth|release|publication|joined|since|"
    rf"scraped|scrape|crawl|crawled|seen|deleted|zone|{_ITEM_WORD}",
)
MODERATION = ColumnRole(
    "moderation",
    "curated",
    (
        (
            CLEAR,
            _match_only(
                _match_any("status state moderation published approved visible hidden spam deleted removed"),
                f"{_REVIEW_QUALIFIERS} is approval",
            ),
        ),
    ),
)
_INCENTIVE_WORD = _match_any("vine incentive incentivi[sz]ed sponsored")
INCENTIVE = ColumnRole(
    "incentive",
    "vine received_for_free received_free free_product free_sample",
    (
        (CLEAR, _match_only(_INCENTIVE_WORD, f"{_REVIEW_QUALIFIERS} is has was voice program flag badge badges")),
        (LIKELY, _match_containing(_INCENTIVE_WORD)),
    ),
)
EVENT_KIND = ColumnRole(
    "kind",
    "kind event_type event type action",
    ((CLEAR, _match_only(_match_any("event action behaviou?r interaction activity"), "type kind name")),),
)
WEIGHT = ColumnRole("weight", "weight strength quantity qty count plays play_count")
CATALOGUE_ITEM = ColumnRole("item", f"{_STANDARD_ITEM_NAMES} id", ITEM.patterns[:-1], ITEM.excluded_words)
CATALOGUE_TITLE = ColumnRole("title", "title name product_title product_name item_name", ITEM_TITLE.patterns)
CATEGORY = ColumnRole(
    "category",
    "category main_category product_category main_cat categories",
    ((CLEAR, rf"{_ITEM_WORD} (?:type|category)|category name"),),
)
AVAILABLE = ColumnRole("available", "available is_available in_stock is_open")
