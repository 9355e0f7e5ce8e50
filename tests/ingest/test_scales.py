import pytest

from tests.ingest.reading import IngestResult
from whyrec.util.errors import UserError

POSITIVE_TEXT = "Excellent quality, I love it."
NEUTRAL_TEXT = "It came in a box on Monday."
NEGATIVE_TEXT = "Terrible quality, a waste of money."


def build_rows(ratings, text=NEUTRAL_TEXT, item="p"):
    """Return a header and one row per rating. `text` is a string, or a dict of strings by rating."""
    texts = text if isinstance(text, dict) else dict.fromkeys(ratings, text)
    return [
        ["user_id", "product_id", "rating", "review"],
        *([f"u{n}", item, rating, texts[rating]] for n, rating in enumerate(ratings)),
    ]


@pytest.mark.parametrize("outlier", [55, 99, -1])
def test_outlier_nulls_only_its_rating(read, outlier):
    result = read(build_rows([5, 4, outlier]))
    assert result["rating", "liking"] == [(5, 1), (4, 0.75), (None, None)]
    assert result.counts["ratings outside their scale"] == 1


@pytest.mark.parametrize("outlier", [55, 7, 0])
def test_single_outlier_does_not_change_the_scale(read, outlier):
    result = read(build_rows([1, 2, 3, 4, 5] * 475 + [outlier]))
    assert result.summaries[0].rating_scales == ["1 to 5"]
    assert result["rating"][-2:] == [5, None]


@pytest.mark.parametrize("text", [NEUTRAL_TEXT, POSITIVE_TEXT])
def test_scale_is_inferred_per_file(save, tmp_path, text):
    for max_rating in (3, 5, 7, 10, 100):
        save(build_rows([*range(1, max_rating + 1)] * 4, text, item=max_rating), f"{max_rating}.csv")
    rows = IngestResult(tmp_path)["item_id", "rating", "liking"]
    top_likings = {item: liking for item, rating, liking in rows if str(int(rating)) == item}
    assert top_likings == dict.fromkeys(("3", "5", "7", "10", "100"), 1)


def test_small_file_without_high_ratings_inherits_majority_scale(save, tmp_path):
    for item in range(10):
        save(build_rows([2, 8, 10] if item else [2, 4, 5], item=item), f"{item}.csv")
    assert IngestResult(tmp_path).summaries[0].rating_scales == ["1 to 10"]


@pytest.mark.parametrize(("top_text", "scale"), [(POSITIVE_TEXT, "1 to 3"), (NEUTRAL_TEXT, "1 to 5")])
def test_sentiment_distinguishes_three_point_scale_from_low_ratings(read, top_text, scale):
    assert read(build_rows([1, 2, 3] * 30, {1: NEGATIVE_TEXT, 2: NEGATIVE_TEXT, 3: top_text})).summaries[
        0
    ].rating_scales == [scale]


@pytest.mark.parametrize(("text", "liked"), [(NEGATIVE_TEXT, False), (POSITIVE_TEXT, True)])
def test_sentiment_distinguishes_one_star_from_thumbs_up(read, text, liked):
    assert read(build_rows([1] * 200, text)).liked == [liked] * 200


def test_zero_is_unrated_with_positive_text_and_minimum_with_negative_text(read):
    assert read(build_rows([5, 0, 0, 0, 4], POSITIVE_TEXT))["liking"] == [1, None, None, None, 0.75]
    assert read(build_rows([5, 0, 0, 0, 4], {5: POSITIVE_TEXT, 4: POSITIVE_TEXT, 0: NEGATIVE_TEXT}))["liking"] == [
        1,
        0,
        0,
        0,
        0.8,
    ]


@pytest.mark.parametrize(
    ("ratings", "settings"),
    [([1] * 9, r"\[0, 1\].*\[1, 5\]"), ([5, 0, 0, 4], r"\[0, 5\].*\[1, 5\]"), ([-2, -1, 0, 1, 2] * 9, r"\[-2, 2\]")],
)
def test_ambiguous_scale_error_suggests_settings(read, ratings, settings):
    with pytest.raises(UserError, match=rf"reviews.csv.*ingest.rating_scale={settings}"):
        read(build_rows(ratings))


def test_explicit_denominator_is_used(read):
    result = read(build_rows(["5/5", "4/4", "6/10", "9/10", "80%", "7/5"]))
    assert result["liking"] == pytest.approx([1, 1, 5 / 9, 8 / 9, 0.8, None])


def test_configured_scale_overrides_inference(read):
    assert read(build_rows([1, 2, 11], POSITIVE_TEXT), rating_scale=(0, 10))["liking"] == [0.1, 0.2, None]
