import polars as pl
import pytest

from whyrec.config.sections import Annotate
from whyrec.nlp import tagger
from whyrec.nlp.annotator import annotate_texts
from whyrec.nlp.lemmas import lemmatize_nouns
from whyrec.nlp.tokens import tokenize, tokenize_with_tags


def run_annotator(*texts):
    return annotate_texts(pl.Series(texts, dtype=pl.String), Annotate())


@pytest.mark.parametrize(
    "sentences",
    [
        "The cast is superb throughout.|The plot is tight at 2.5 hours.",
        "Superb!|Loved it.|would go again",
        "Avoid the hostile staff |Beautiful rooms, but nobody cares.",
        "Really nice hotel |We stayed for a week.",
        "Great Hotel   |Bathroom",
        "We had a lovely stay|The room was huge.",
        "Mr. Hale of St. Louis met us at 9 a.m. with a map from maps.example.com in hand.",
        "Works Great",
        "We walked to Central Park and Times Square.",
        "This is the best game I have played.",
        'It is (almost!) perfect. |He said "no." |We left.',
        "Towels, soap, etc. were provided.",
        "See https://example.com/a.Page?x=1 for more.",
        "The beach is lovely and approx. 5 min. from the church.",
        "Take the No. 5 bus from 7 a.m. Monday to Friday. |It is quick.",
    ],
)
def test_sentences_end_where_a_reader_would_end_them(sentences):
    assert run_annotator(sentences.replace("|", ""))["text"].to_list() == [
        part.strip() for part in sentences.split("|")
    ]


@pytest.mark.parametrize(
    "lines",  # "~" is a line break inside a sentence, and "|" one between two
    [
        "Sadly we did not find that~the rooms were clean.",
        "Our stay|Nobody could ever call~these rooms clean, or the~Alder Bar cheap.",
        "Best strings ever|they last for months",
        "Pros|good music|fast",
        "A title|Nobody would call it cheap||still we came back",
    ],
)
@pytest.mark.parametrize("line_break", ["\n", " \r\n"])
def test_a_wrapped_line_ends_no_sentence(lines, line_break):
    actual = run_annotator(lines.replace("~", line_break).replace("|", line_break))["text"].to_list()
    assert actual == list(filter(None, lines.replace("~", " ").split("|")))


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("Nice pool<br />big beds<br><br>Quiet", ["Nice pool", "big beds", "Quiet"]),
        ("A &#34;cosy&#34; B&amp;B &amp;amp; bar", ['A "cosy" B&B & bar']),
        ("[h1]Verdict[/h1]A [b]fine[/b] [url=http://example.com]game[/url]", ["Verdict", "A fine game"]),
        ("[list][*]Good music[*]Fast[/list]", ["Good music", "Fast"]),
        ("- good music\n* fast\n• cheap\n1. long\n=====", ["good music", "fast", "cheap", "long"]),
        ("I <3 it, and a<b [sic]", ["I <3 it, and a<b [sic]"]),
    ],
)
def test_markup_becomes_clean_text(markup, expected):
    assert run_annotator(markup)["text"].to_list() == expected


def test_lemmatise_changes_only_plurals_and_possessives():
    singulars = {"amenities": "amenity", "movies": "movie", "shoes": "shoe", "boxes": "box", "glasses": "glass"}
    singulars |= {"hotel's": "hotel", "prices": "price", "bosses": "boss"} | {
        word: word for word in ("bus", "news", "access", "texas")
    }
    assert lemmatize_nouns(pl.Series(list(singulars))).to_list() == list(singulars.values())


def test_the_models_are_small():
    assert sum(path.stat().st_size for path in tagger.MODEL_PATH.parent.iterdir()) < 15e6


def test_many_distinct_words_get_distinct_ids():
    words = [f"w{number}" for number in range(150_000)] * 2
    tokens = tokenize(pl.Series([" ".join(words)]))
    assert tokens.word_types.gather(tokens.word).to_list() == words


def test_a_sentence_with_the_wrong_number_of_tags_shifts_no_other():
    _, tags = tokenize_with_tags(pl.DataFrame({"text": ["a b c", "d", "e f"], "tags": ["N", "AAA", "VV"]}))
    assert tags.tobytes() == b"N..AVV"


def test_joining_a_wrapped_line_preserves_later_fragment_indices():
    sentences = run_annotator("We did not like the\nrooms. The pool is fine.")
    assert sentences.select("position", "piece").rows() == [(0, 0), (1, 2)]
