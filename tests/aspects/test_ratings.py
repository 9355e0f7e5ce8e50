"""The rating is evidence for `polarity`, but never for `text_polarity` or `complaint_costs`."""

from itertools import product

import polars as pl
import pytest

NOUNS = "bed pool breakfast shower lobby staff wifi view parking gym".split()
CLEAR_PREDICATES = ["was terrible", "was excellent"]
# So many that some are near the threshold of any model.
BORDERLINE_PREDICATES = [
    *("was okay", "was average", "was basic", "was simple", "was small", "was different", "was as expected"),
    *("was not what I remembered", "was something else", "was busy", "was old", "was interesting", "has changed"),
]
TEXTS = [f"The {noun} {predicate}." for noun, predicate in product(NOUNS, CLEAR_PREDICATES + BORDERLINE_PREDICATES)]
RATINGS = {"low": 1, "high": 5, "unrated": None}
COPY_COUNT = 10  # of each clear complaint, so that its topic has enough complaints for an estimate


@pytest.fixture(scope="module")
def tables(pipeline):
    """Every text occurs equally often with each rating. The user id starts with the rating's name."""
    texts = TEXTS + [f"The {noun} was terrible." for noun in NOUNS] * COPY_COUNT
    rows = [
        {"user": f"{name}-{index}", "item": "inn", "rating": rating, "text": text}
        for name, rating in RATINGS.items()
        for index, text in enumerate(texts)
    ]
    return pipeline(rows, to="analyse")


def get_opinions(tables, rating_name, polarity_column):
    """Return (text index, topic, polarity) for each opinion in the reviews with that rating."""
    mentions = tables["mentions"].filter(pl.col("user_id").str.starts_with(rating_name))
    opinions = mentions.filter(pl.col(polarity_column) != "neutral")
    text_index = pl.col("user_id").str.extract(r"(\d+)").cast(pl.Int64)
    return set(opinions.select(text_index, "topic", polarity_column).rows())


def test_text_polarity_is_the_same_for_every_rating_and_is_the_polarity_without_one(tables):
    expected = get_opinions(tables, "unrated", "polarity")
    assert len(expected) > len(NOUNS) * COPY_COUNT
    for rating_name in RATINGS:
        assert get_opinions(tables, rating_name, "text_polarity") == expected


@pytest.mark.parametrize(
    ("polarity", "agreeing", "opposing"), [("negative", "low", "high"), ("positive", "high", "low")]
)
def test_the_rating_decides_borderline_opinions(tables, polarity, agreeing, opposing):
    def get_opinions_with_polarity(rating_name):
        return {opinion for opinion in get_opinions(tables, rating_name, "polarity") if opinion[2] == polarity}

    assert get_opinions_with_polarity(opposing) < get_opinions_with_polarity(agreeing)


@pytest.mark.parametrize("rating_name", RATINGS)
def test_no_rating_overrules_a_clear_opinion(tables, rating_name):
    opinions = get_opinions(tables, rating_name, "polarity")
    assert (TEXTS.index("The bed was terrible."), "bed", "negative") in opinions
    assert (TEXTS.index("The breakfast was excellent."), "breakfast", "positive") in opinions


def test_complaints_that_are_independent_of_the_rating_cost_nothing(tables):
    costs = tables["complaint_costs"]
    complaints = tables["mentions"].filter(polarity="negative").join(costs, on="topic", how="semi")
    assert complaints["rating"].mean() < 3  # so a regression on `polarity` would find a cost
    assert set(costs["stars"]) == {0}
