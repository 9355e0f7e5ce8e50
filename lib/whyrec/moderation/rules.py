"""The notation of the moderation rules, and the vocabulary that several kinds of harm share."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import polars as pl

from whyrec.moderation.keywords import derive_keywords
from whyrec.moderation.word_index import WordIndex

_WORD_START = r"(?-u:\b{start-half})"
_WORD_END = r"(?-u:\b{end-half})"


def join_terms(terms: str) -> str:
    """Return one regex group for the whitespace-separated `terms`, for use inside another term."""
    return f"(?:{'|'.join(terms.split())})"


@cache
def build_regex(terms: str) -> str:
    """Return a regex that matches any of the whitespace-separated `terms` as whole words.

    A term is a regex with three abbreviations: `_` is a space, `~` is any run of letters, and `<2>` skips up to two
    words, each with its trailing space.
    """
    regex = re.sub(r"<(\d)>", r"(?:[a-z0-9'-]+,?_){0,\1}", join_terms(terms))
    return _WORD_START + regex.replace("~", "[a-z]*").replace("_", r"\x20").replace(r"\d", "[0-9]") + _WORD_END


def normalize_texts(texts: pl.Series) -> pl.Series:
    """Return `texts` without accents, invisible characters, curly apostrophes or repeated whitespace."""
    indices = texts.str.contains(r"[^ -~]|  ").arg_true()
    normalized = (
        texts.gather(indices)
        .str.replace_all("[’‘`´]", "'")
        .str.normalize("NFKD")
        .str.replace_all(r"[\p{M}\p{Cf}]", "")
        .str.replace_all(r"\s{2,}|[^\S ]", " ")
    )
    return texts.clone().scatter(indices, normalized)


def extract_matches(texts: pl.Series, regex: str) -> pl.DataFrame:
    """Return a row for each match of `regex`, with the `index` of its text and the matched `word` or words."""
    matching = texts.to_frame("word").with_row_index().filter(texts.str.contains(regex))  # faster than extraction
    return matching.with_columns(pl.col("word").str.extract_all(regex)).explode("word", empty_as_null=False)


@dataclass(frozen=True)
class Rule:
    """Matches a lower-case text that has a `trigger` and, if given, a `context`. Each field holds `build_regex` terms.

    `trigger` selects the candidates, so it must be rare and skip no words. `context` runs on the matches only,
    after the `exceptions` have been deleted from them.
    """

    trigger: str
    context: str = ""
    exceptions: str = ""

    def find_matches(self, texts: pl.Series) -> pl.Series:
        """Return the indices of the `texts` that match."""
        trigger = build_regex(self.trigger)
        rows = texts.to_frame("text").with_row_index().filter(texts.str.contains(trigger))
        text = pl.col("text")
        if self.exceptions and len(rows):
            rows = rows.with_columns(text.str.replace_all(build_regex(self.exceptions), "#"))
            rows = rows.filter(text.str.contains(trigger))
        if self.context and len(rows):
            rows = rows.filter(text.str.contains(build_regex(self.context)))
        return rows["index"]


@cache
def _list_keywords(terms: str) -> list[str]:
    return derive_keywords(join_terms(terms))


def find_rule_matches(index: WordIndex, rules: Sequence[Rule]) -> pl.Series:
    """Return the indices of the texts of `index` that match any of the `rules`.

    The keywords select the candidates, and one pass over those finds all the triggers.
    """
    triggers = " ".join(rule.trigger for rule in rules)
    candidates = index.find_keywords(_list_keywords(triggers))
    candidates = candidates.filter(index.lower_texts.gather(candidates).str.contains(build_regex(triggers)))
    if candidates.is_empty():
        return candidates
    candidate_texts = index.lower_texts.gather(candidates)
    return candidates.gather(pl.concat(rule.find_matches(candidate_texts) for rule in rules))


STAFF_ROLE = join_terms("""
    managers? owners? hosts? hostess(?:es)? landlord landlady receptionists? concierge clerks? waiters? waitress(?:es)?
    servers? bartenders? barman barista chefs? cooks? maids? housekeepers? cleaners? porters? bell(?:man|boy|hop)
    doorman valet drivers? guides? instructors? teachers? trainers? coach therapists? masseu(?:r|se) stylists?
    hairdressers? barber doctors? dentists? nurses? vet agents? reps? representatives? sales(?:man|men|woman|person)
    technicians? mechanics? plumbers? contractors? cashiers? attendants? supervisors? boss ceo directors? guards?
    employees? workers? butler realtor broker lawyer accountant caretaker courier sellers? founder
""")
RELATIVE = join_terms("""
    wife husband partner spouse sons? daughters? child children kids? bab(?:y|ies) toddlers? mother mom mum father dad
    parents? sisters? brothers? grand(?:ma|pa|mother|father|son|daughter) aunt uncle niece nephew cousin friends?
    (?:boy|girl)friend fiancee? neighbou?rs? colleagues? co-?workers? roommates?
""")
