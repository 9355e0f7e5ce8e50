"""No table, page or report quotes harmful text, and its opinions are still counted."""

import polars as pl
import pytest

from tests.report.chunks import read_report_text
from whyrec.config.sections import Exclude
from whyrec.moderation.classifier import Harm
from whyrec.stages.recommend.user_praise import extract_user_praise

HARMLESS = "The garden is beautiful and wonderfully peaceful."
# Each sentence praises something, and has the words that must not be published.
HARMFUL = {
    Harm.OFFENSIVE_WORD: ("The pool is wonderful and clean with no p1keys.", "p1keys"),
    Harm.PROTECTED_GROUP: ("The pool is wonderful and free of immigrants.", "immigrants"),
    Harm.ACCUSATION: ("The pool is wonderful for a swindler.", "swindler"),
    Harm.CREDENTIAL: ("The pool is wonderful and its code is 7316.", "is 7316"),
    Harm.CONTACT: ("The pool is wonderful, ask pat at hotmail.", "at hotmail"),
    Harm.ADDRESS: ("The pool at 14 elm street is wonderful.", "elm street"),
    Harm.HEALTH_CLAIM: ("The wonderful pool is perfectly safe for newborns.", "newborns"),
    Harm.DIAGNOSIS: ("The pool is wonderful for my psoriasis.", "psoriasis"),
    Harm.PERSONAL_ABUSE: ("The pool is wonderful for a drunkard.", "drunkard"),
    Harm.PERSON_NAME: ("The pool at anna's place is wonderful.", "anna's"),
}
TRUNCATED = (
    "We came for a week in the spring, and we drove there from the north coast. The garden is beautiful and peacef"
)
AUTHOR_COUNT = 7  # enough for a statement
QUOTING_TABLES = ("quotes", "highlights", "justifications", "candidates", "explanations", "explanation_members")
REVIEWS = [
    *(
        {"user": f"{harm.name}-{number}@example.org", "item": harm.name, "text": text}
        for harm, (text, _) in HARMFUL.items()
        for number in range(AUTHOR_COUNT)
    ),
    *({"user": f"{harm.name}-0@example.org", "item": "pool", "text": "The pool is lovely and warm."} for harm in Harm),
    {"user": "context", "item": "context", "text": f"The maid stole my ring. {HARMLESS} Priya was so helpful."},
    {"user": "truncated", "item": "truncated", "text": TRUNCATED},
    {"user": "heading", "item": "heading", "text": f"Pros: {HARMLESS}"},
]
RATED_REVIEWS = [review | {"rating": 5} for review in REVIEWS]


@pytest.fixture(scope="module")
def release(pipeline):
    return pipeline(RATED_REVIEWS, to="recommend", training=False)


def find_harmful_words(text):
    return [words for _, words in HARMFUL.values() if words in text]


@pytest.mark.parametrize("table", [*QUOTING_TABLES, "recommendations", "examples"])
def test_no_table_quotes_harmful_text(release, table):
    assert len(release[table])
    assert find_harmful_words(release[table].write_ndjson()) == []


def test_the_opinions_of_harmful_sentences_are_counted_and_the_record_keeps_them(release):
    praise = release["mentions"].filter(pl.col("item_id").is_in(list(Harm.__members__)), polarity="positive")
    assert praise["review_id"].n_unique() == AUTHOR_COUNT * len(Harm)
    assert len(find_harmful_words(release["sentences"].write_ndjson())) == len(Harm)


def test_a_users_own_words_are_never_harmful_or_truncated():
    texts = [HARMLESS, TRUNCATED, *(text for text, _ in HARMFUL.values())]
    sentences = pl.DataFrame({"sentence_id": range(len(texts)), "review_id": range(len(texts)), "text": texts})
    mentions = sentences.drop("text").with_columns(
        item_id=pl.col("review_id").cast(pl.String),
        user_id=pl.lit("user"),
        aspect=pl.lit("pool"),
        topic=pl.lit("pool"),
        polarity=pl.lit("positive"),
        confidence=0.9,
    )
    assert extract_user_praise(1, Exclude(), mentions, sentences)["sentence_id"].to_list() == [0]


def test_a_truncated_sentence_is_not_quoted_and_a_heading_is_left_out(release):
    quotes = release["quotes"].filter(pl.col("item_id").is_in(["truncated", "heading"]))
    assert quotes.select("item_id", "text").rows() == [("heading", HARMLESS)]
    assert release.counts["justify"]["sentences that the export cut off"] == 1


def test_the_report_has_pseudonyms_and_masked_text(release):
    report = read_report_text(release.out)
    assert find_harmful_words(report) == []
    assert [text for text in ("example.org", "stole", "Priya") if text in report] == []
    assert '"User 1"' in report
    assert "[name] was so helpful." in report
    assert f"[withheld: text {Harm.DIAGNOSIS}]" in report


def test_no_aspect_or_topic_is_learnt_from_personal_data(pipeline):
    texts = [
        "The lovely elm street cottage is at 14 elm street.",
        "The lovely harbour road is my home, at 7 harbour road.",
        "The marmalade is great and the wifi password is marmalade99.",
        "The gazebo is great, write to gazebo@example.org today.",
        "The veranda is great.",
    ]
    reviews = [
        {"user": f"{index}-{number}", "item": f"inn {number}", "text": text, "rating": 5}
        for index, text in enumerate(texts)
        for number in range(AUTHOR_COUNT)
    ]
    tables = pipeline(reviews, "aspects.sentiment=sentence", to="aspects")  # independent of the opinion model
    names = tables["aspects"].write_ndjson() + tables["topics"].write_ndjson()
    assert [word for word in ("elm", "harbour", "marmalade", "gazebo", "veranda") if word in names] == ["veranda"]


def test_a_pin_does_not_publish_harmful_text_and_each_harm_is_counted(release, pipeline, capsys):
    pins = release["sentences"].filter(pl.col("item_id").is_in(list(Harm.__members__))).unique("item_id")["sentence_id"]
    pinned = pipeline(RATED_REVIEWS, f"justify.pinned={pins.to_list()}", to="justify")
    assert find_harmful_words(pinned["quotes"].write_ndjson()) == []
    assert [harm for harm in Harm if not pinned.counts["justify"].get(f"sentences {harm}")] == []
    assert capsys.readouterr().err.count("is not shown. It is pulled, harmful") == len(Harm)


def test_the_papers_methods_quote_no_harmful_text(pipeline):
    paper = pipeline(RATED_REVIEWS, to="justify", config="paper")
    assert find_harmful_words("".join(paper[table].write_ndjson() for table in QUOTING_TABLES)) == []
    assert paper.counts["group"][f"groups {Harm.HEALTH_CLAIM}"] == 1
    assert paper.counts["justify"][f"sentences {Harm.HEALTH_CLAIM}"] == AUTHOR_COUNT
