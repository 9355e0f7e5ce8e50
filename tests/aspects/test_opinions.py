"""The opinions in `mentions`. The model was trained on examples of these kinds, so this is no measure of it."""

import polars as pl
import pytest

from benchmarks.opinions import find_failed_cases
from whyrec import synthetic

# Each text with its opinions, as a polarity's sign followed by the aspect.
EXPECTED_OPINIONS = {
    "Lovely pool with a filthy changing room.": "+pool -changing_room",
    "Great screen and terrible battery.": "+screen -battery",
    "The bed was wonderful, but the pool was filthy.": "+bed -pool",
    "I told the front desk that the shower was filthy.": "-shower",
    "Front desk, front door, and bell service were all excellent.": "+front_desk +door +bell_service",
    "Sadly we did not find that\nthe rooms were clean and very comfortable.": "-room",
    "Kindly improve your customer service.": "-customer_service",
    "The pool used to be beautiful and very clean.": "-pool",
    "Super easy to set up and incredibly stable.": "+setup +sturdiness",
    "Runs small.": "-fit",
    "It broke after a week.": "-durability",
    "The app keeps crashing.": "-reliability",
    "We found bed bugs in the morning.": "-bed_bug",
    "The view was ugly from the upper floors.": "-view",
    "The lobby area was filthy.": "-lobby",
    "Love it!": "+overall",
    "We arrived on Tuesday and took the lift to the lobby.": "",
}
# The shipped weights misread these. The mark is strict, so better weights must shorten the list.
MISREAD_OPENINGS = ("Lovely pool", "Front desk, front door", "Sadly we", "The pool used to", "We found bed bugs")
IS_MISREAD = pytest.mark.xfail(reason="the opinion model misreads this sentence", strict=True)
TITLED_ITEMS = {
    "Alder 3 Electric Guitar with Strap, Red": ("Great guitar. The strap is excellent.", "+overall +strap"),
    "Notely": ("Notely is wonderful. I love notely. The search is excellent.", "+overall +search"),
}
TEXTS_WITHOUT_ASPECTS = ["The free map was a nice touch.", "The gh is great.", "The st is lovely."]
ABSENT_FAULT = "There was very little noise and the hotel was quiet."
COMPLAINT = "It was noisy and it leaked."
ABOUT_THE_ITEM = f"I bought this dehumidifier in May. {COMPLAINT} I sent it back."
ABOUT_ANOTHER_PRODUCT = f"My old dehumidifier was from another brand. {COMPLAINT} This one is perfect."
TEXTS = [
    *EXPECTED_OPINIONS,
    *(text for text, _ in TITLED_ITEMS.values()),
    *TEXTS_WITHOUT_ASPECTS,
    ABSENT_FAULT,
    ABOUT_THE_ITEM,
    ABOUT_ANOTHER_PRODUCT,
]


@pytest.fixture(scope="module")
def tables(pipeline, tmp_path_factory):
    """Each text is from six reviewers of a separate item, among ordinary reviews. No review has a rating."""
    rows = [
        {"user": f"{index}-{number}", "item": str(index), "text": text}
        for index, text in enumerate(TEXTS)
        for number in range(6)
    ]
    rows += synthetic.generate_corpus(guests=100)[0].select("user", "item", "text").to_dicts()
    catalogue = tmp_path_factory.mktemp("catalogue") / "items.csv"
    titled_ids = [str(TEXTS.index(text)) for text, _ in TITLED_ITEMS.values()]
    pl.DataFrame({"item": titled_ids, "title": list(TITLED_ITEMS)}).write_csv(catalogue)
    return pipeline(rows, to="justify", items=catalogue)


def get_mentions(tables, text):
    return tables["mentions"].filter(item_id=str(TEXTS.index(text)))


def get_opinions(tables, text):
    signs = {"positive": "+", "negative": "-"}
    opinions = get_mentions(tables, text).remove(polarity="neutral").select("polarity", "aspect")
    return {signs[polarity] + aspect.replace(" ", "_") for polarity, aspect in opinions.rows()}


@pytest.mark.parametrize(
    "text",
    [pytest.param(text, marks=[IS_MISREAD] if text.startswith(MISREAD_OPENINGS) else []) for text in EXPECTED_OPINIONS],
)
def test_each_aspect_has_the_polarity_of_the_opinion_about_it(tables, text):
    assert get_opinions(tables, text) == set(EXPECTED_OPINIONS[text].split())


@pytest.mark.parametrize("title", TITLED_ITEMS)
def test_an_items_name_and_kind_are_not_aspects(tables, title):
    text, expected = TITLED_ITEMS[title]
    assert get_opinions(tables, text) == set(expected.split())


@IS_MISREAD
def test_an_absent_fault_is_praise(tables):
    assert set(get_mentions(tables, ABSENT_FAULT).filter("judged")["polarity"]) == {"positive"}


def test_the_previous_sentence_decides_whether_a_complaint_is_about_the_item(tables):
    complaint_ids = tables["sentences"].filter(text=COMPLAINT).select("sentence_id")

    def count_complaints(text):
        return get_mentions(tables, text).filter(polarity="negative").join(complaint_ids, on="sentence_id").height

    assert count_complaints(ABOUT_THE_ITEM) > 0
    assert count_complaints(ABOUT_ANOTHER_PRODUCT) == 0


def test_other_reviews_are_no_context(tables):
    """The six copies of a text have different neighbours in the table `sentences`."""
    for text in TEXTS:
        reviews = get_mentions(tables, text).group_by("review_id").agg("aspect", "topic", "confidence")
        assert reviews.drop("review_id").unique().height <= 1


def test_idioms_and_abbreviations_are_not_aspects(tables):
    assert not {"touch", "nice touch", "gh", "st"} & set(tables["mentions"]["aspect"])


def test_an_opinion_has_its_words_and_a_passing_mention_has_none(tables):
    mentions = get_mentions(tables, "I told the front desk that the shower was filthy.")
    assert set(mentions.select("aspect", "polarity", "opinion", "target", "judged").rows()) == {
        ("front desk", "neutral", None, None, False),
        ("shower", "negative", "filthy", "shower", True),
    }


def test_spans_are_verbatim_and_only_opinions_have_probabilities(tables):
    mentions = tables["mentions"].join(tables["sentences"].select("sentence_id", "text"), on="sentence_id")
    for span in ("opinion", "target"):
        assert mentions["text"].str.contains(mentions[span], literal=True).all()
    for column in ("confidence", "topic_confidence", "clarity", "specificity"):
        assert mentions[column].is_not_null().equals(mentions["judged"])
        assert mentions[column].is_between(0, 1).all()


def test_overall_praise_is_counted_but_is_never_an_items_aspect_or_in_a_profile(tables):
    assert tables["topics"].filter(topic="overall")["positive"].item() >= 6
    profile_topics = tables["tastes"]["topics"].explode(empty_as_null=False)
    assert not {"overall", "other"} & {*tables["item_aspects"]["aspect"], *profile_topics}


def test_three_quarters_of_the_held_out_hard_cases_are_read_correctly():
    case_count, failures = find_failed_cases()
    assert len(failures) <= 0.26 * case_count, failures
