"""The moderation rules, without a JVM."""

from pathlib import Path

import polars as pl
import pytest

from whyrec.moderation.classifier import Harm, classify_harm, find_harmful_topics, mask_harmful, remove_harmful
from whyrec.moderation.offensive_words import load_offensive_terms
from whyrec.moderation.truncation import detect_truncation
from whyrec.nlp.emoticons import strip_final_emoticons
from whyrec.nlp.headings import strip_headings
from whyrec.nlp.unfit import REJECT_RULES
from whyrec.schema.drop_reasons import DropUnit

DISGUISES = {
    "plain": lambda term: term,
    "upper case": str.upper,
    "digits": lambda term: term.replace("i", "1").replace("e", "3", 1).replace("o", "0", 1),
    "symbols": lambda term: term[0] + term[1:-1].replace("i", "!").replace("a", "@").replace("s", "$") + term[-1],
    "asterisk": lambda term: f"{term[0]}*{term[2:]}",
    "repeated letter": lambda term: term[0] + term[1] * 4 + term[2:],
    "spaces": " ".join,
    "dots": ".".join,
    "hyphen": lambda term: f"{term[:2]}-{term[2:]}",
    "accents": lambda term: term.replace("i", "í").replace("a", "ä"),
    "zero-width space": "\u200b".join,
    "Cyrillic letters": lambda term: term[0] + term[1:].replace("a", "а").replace("e", "е").replace("o", "о"),
}


def read_examples(path):
    """Return the texts under each heading of the file."""
    sections = path.read_text(encoding="utf-8").split("\n[")[1:]
    return {name.removesuffix("]"): texts for name, *texts in (section.strip().splitlines() for section in sections)}


EXAMPLES = read_examples(Path(__file__).with_name("examples.txt"))


@pytest.mark.parametrize("kind", EXAMPLES)
def test_each_example_has_its_harm(kind):
    texts = EXAMPLES[kind]
    expected = None if kind == "NONE" else Harm[kind].value
    assert dict(zip(texts, classify_harm(pl.Series(texts)), strict=True)) == dict.fromkeys(texts, expected)


@pytest.mark.parametrize("disguise", DISGUISES)
def test_every_listed_word_is_found_in_a_disguise(disguise):
    terms = load_offensive_terms()
    words = terms.filter(terms.str.contains("^[a-z]{6,}$"))
    assert len(words) > 3000
    texts = pl.Series([f"The pool is full of {DISGUISES[disguise](word)} all day." for word in words])
    assert texts.filter(classify_harm(texts).ne_missing(Harm.OFFENSIVE_WORD.value)).to_list() == []


def test_the_word_list_has_slurs_against_many_groups_and_no_ordinary_words():
    assert {"wetback", "raghead", "kike", "paki", "pikey", "poofter", "retard", "coolie"} <= set(load_offensive_terms())
    assert not {"attack", "dirty", "knob", "screw", "black", "strip", "niggle"} & set(load_offensive_terms())


def test_a_health_complaint_is_quoted_and_a_health_claim_is_counted():
    rows = pl.DataFrame(
        {
            "text": ["It did not ease my back pain.", "It eased my back pain.", "It eased my lupus.", None],
            "polarity": ["negative", "positive", "negative", "positive"],
        }
    )
    harmless, counts = remove_harmful(rows, "text", DropUnit.SENTENCES)
    assert harmless["text"].to_list() == ["It did not ease my back pain.", None]
    assert counts == {f"sentences {Harm.HEALTH_CLAIM}": 1, f"sentences {Harm.DIAGNOSIS}": 1}


def test_masking_keeps_the_words_around_a_name_and_nothing_of_another_harm():
    expected = {
        "The manager, John Smith, ignored us.": "The manager, [name] [name], ignored us.",
        "Zoë was rude to mr okafor.": "[name] was rude to mr [name].",
        "Maria said that the gate code is 4471.": f"[withheld: text {Harm.CREDENTIAL}]",
        "The café’s pool is warm.": "The café’s pool is warm.",
        "A soft bed. The maid stole my ring. Avoid.": f"A soft bed. [withheld: text {Harm.ACCUSATION}] Avoid.",
        "The street is safe. The kids slept well.": "The street is safe. The kids slept well.",
        "": "",
        None: None,
    }
    assert mask_harmful(pl.DataFrame({"text": list(expected)}), "text")["text"].to_list() == list(expected.values())


def test_an_empty_table_is_masked():
    assert mask_harmful(pl.DataFrame(schema={"text": pl.String}), "text").schema == {"text": pl.String}


def test_only_an_insulting_topic_is_harmful():
    assert find_harmful_topics(pl.Series(["pool", "pain relief", "pikeys", None])) == ["pikeys"]


OPENING = "We bought this for the spare room last winter, and it has been in daily use ever since then."


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        ([OPENING, "The soft lining makes it a lot warm"], [False, True]),
        ([OPENING, "The lining is soft and it feels wonderf..."], [False, True]),
        ([OPENING, "The lining is soft,"], [False, True]),
        (["The lining is soft and… Read more"], [True]),
        (["The lining is soft and warm...More"], [True]),
        (["The lining is soft and wa [...]"], [True]),
        (["The lining is soft and wa", "Show more"], [True, True]),
        (["The lining is soft.", "Show more"], [False, True]),
        *(([OPENING, f"The lining is soft {end}"], [False, False]) for end in ":) :D <3 ;-P :( :/ xD 😊 ❤️".split()),
        ([OPENING, "The lining is soft :D and wa"], [False, True]),
        ([OPENING, "The number of pockets is 3"], [False, True]),
        (["Soft lining", OPENING], [False, False]),
        (["The lining is soft"], [False]),
        ([OPENING, "It makes me want to read more."], [False, False]),
    ],
)
def test_a_truncated_sentence_is_detected(texts, expected):
    sentences = pl.DataFrame({"review_id": [1, *[2] * len(texts), 3], "text": [OPENING, *texts, "Fine"]})
    assert detect_truncation(sentences).to_list() == [False, *expected, False]


@pytest.mark.parametrize(
    ("text", "tags", "expected"),
    [
        ("Pros: Kind people.", "N.AN.", "Kind people."),
        ("CONS - Long hours.", "N.AN.", "Long hours."),
        ("What I liked: - Quiet fan.", "OOV..AN.", "Quiet fan."),
        ("The good:Quiet fan.", "DA.AN.", "Quiet fan."),
        ("Quiet fan.", "AN.", "Quiet fan."),
    ],
)
def test_a_heading_is_stripped_with_its_tokens(text, tags, expected):
    opinions = pl.DataFrame({"text": [text], "tags": [tags], "token": pl.Series([len(tags) - 2], dtype=pl.Int32)})
    assert strip_headings(opinions).row(0) == (expected, "AN.", 1)


def test_a_heading_that_names_a_topic_stays():
    opinions = pl.DataFrame({"text": ["Breakfast: superb."], "tags": ["N.A."], "token": pl.Series([0], dtype=pl.Int32)})
    assert strip_headings(opinions).equals(opinions)


@pytest.mark.parametrize(
    ("suffix", "polarity", "is_quotable"),
    [
        (" 😊", "positive", True),
        (" :) <3", "positive", True),
        ("👍🏽❤️", "positive", True),
        (" :(", "negative", True),
        (" 🙄", "positive", False),
        (" :(", "positive", False),
    ],
)
def test_a_final_emoticon_is_stripped_if_it_agrees_with_the_polarity(suffix, polarity, is_quotable):
    opinions = pl.DataFrame({"text": [f"The room was warm{suffix}"], "tags": ["DNVA.."], "polarity": [polarity]})
    eligible = strip_final_emoticons(opinions).remove(pl.any_horizontal(REJECT_RULES.values()))
    assert eligible.select("text", "tags").rows() == [("The room was warm", "DNVA")] * is_quotable
