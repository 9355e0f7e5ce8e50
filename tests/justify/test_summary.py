import polars as pl
import pytest

from whyrec.stages.justify.summary import build_summaries

SCHEMA = {"verdict": pl.String, "label": pl.String, "label_sentence_id": pl.Int64, "review_count": pl.Int64}


def make_claims(topic, positive=0, negative=0, verdict="praised", praise=None, complaints=None):
    """Return the claims of one row of a page. `praise` and `complaints` map labels to counts."""
    rows = []
    for polarity, count, opposite_count, key_points in (
        ("positive", positive, negative, praise),
        ("negative", negative, positive, complaints),
    ):
        shared = {"topic": topic, "verdict": verdict, "polarity": polarity}
        shared |= {"topic_count": count, "opposite_count": opposite_count}
        for label, review_count in (key_points or ({None: None} if count else {})).items():
            key_point = {"label": label, "label_sentence_id": review_count, "review_count": review_count}
            rows.append(shared | key_point | {"priority": review_count or count})
    return rows


def build_frame(review_count, *page_rows):
    rows = pl.DataFrame([claim for claims in page_rows for claim in claims], schema_overrides=SCHEMA)
    return rows.with_columns(
        item_id=pl.lit("item"),
        is_generic=pl.col("label").str.starts_with("great"),
        reviews=review_count,
        stable_reviews=review_count,
        stable_topic_count="topic_count",
        stable_review_count="review_count",
    )


def summarize_claims(review_count, *page_rows):
    return build_summaries(build_frame(review_count, *page_rows))["summary"].item()


def test_a_summary_states_praise_and_the_main_complaints_with_their_counts():
    claims = build_frame(
        300,
        make_claims("performance", 193, 50, complaints={"leaves streaks": 39, "formula changed": 11}),
        make_claims("value", 35),
    )
    assert build_summaries(claims).row(0) == (
        "item",
        "Most reviewers praise how well it works (193), and some praise the value for money (35). "
        "However, some say “leaves streaks” (39) and “formula changed” (11).",
        [39, 11],
    )


def test_a_mixed_topic_is_stated_with_both_counts():
    summary = summarize_claims(
        400,
        make_claims("location", 150, praise={"great location": 120, "close to the beach": 30}),
        make_claims("value", 113, 97, "mixed", praise={"affordable": 60}, complaints={"expensive": 80}),
    )
    assert summary == (
        "Many reviewers praise the location (150), and some say “close to the beach” (30). "
        "However, many say “expensive” (80). Opinions differ on the value for money (113 for, 97 against)."
    )


def test_complaints_come_first_where_they_outnumber_the_praise():
    summary = summarize_claims(5000, make_claims("color", 12), make_claims("battery", 0, 1200, "criticised"))
    assert summary == "Many reviewers complain about the battery (1,200). However, some praise the color (12)."


def test_a_rare_key_point_does_not_stand_for_a_common_complaint():
    summary = summarize_claims(100, make_claims("service", 0, 40, "criticised", complaints={"slow": 3}))
    assert summary == "Many reviewers complain about the service (40)."


@pytest.mark.parametrize(
    ("count", "expected_summary"),
    [
        (1, "One reviewer praises the sound."),
        (2, "Two reviewers praise the sound."),
        (3, "A few reviewers praise the sound (3)."),
        (19, "Some reviewers praise the sound (19)."),
        (50, "Many reviewers praise the sound (50)."),
        (60, "Most reviewers praise the sound (60)."),
    ],
)
def test_the_quantifier_follows_the_share_of_the_reviews(count, expected_summary):
    assert summarize_claims(100, make_claims("sound", count)) == expected_summary


def test_the_words_follow_the_stable_counts_but_the_top_quantifier_needs_an_actual_majority():
    claims = build_frame(100, make_claims("sound", 61))
    summaries = [build_summaries(claims.with_columns(topic_count=count))["summary"].item() for count in (58, 50)]
    assert summaries == ["Most reviewers praise the sound (58).", "Many reviewers praise the sound (50)."]


def test_a_page_with_few_reviews_gets_one_exact_claim_of_each_polarity():
    summary = summarize_claims(
        6,
        make_claims("sound", 4, praise={"warm tone": 2}),
        make_claims("value", 3),
        make_claims("strap", 0, 1, "criticised"),
    )
    assert summary == "Four reviewers praise the sound. However, one complains about the strap."


@pytest.mark.parametrize(
    ("topic", "expected_phrase"),
    [
        ("ease of use", "the ease of use"),
        ("as described", "how well it matches its description"),
        ("zipper", "the zipper"),
        ("very comfortable", "“very comfortable”"),
        ("The Fit & Finish", "“The Fit & Finish”"),
        ('is it\n"loud"?', "“is it 'loud'?”"),
    ],
)
def test_a_topic_is_quoted_unless_it_is_a_noun(topic, expected_phrase):
    assert summarize_claims(100, make_claims(topic, 30)) == f"Many reviewers praise {expected_phrase} (30)."


def test_a_page_without_claims_has_no_summary():
    assert build_summaries(build_frame(1, make_claims("sound", 1)).clear()).is_empty()


def test_a_one_word_label_does_not_repeat_its_topic():
    summary = summarize_claims(400, make_claims("comfort", 153, praise={"comfortable": 123}))
    assert summary == "Many reviewers praise the comfort (153)."


def test_the_main_complaint_leads_although_its_key_point_is_smaller_than_another_topic():
    summary = summarize_claims(
        2000,
        make_claims("reliability", 0, 600, "criticised", complaints={"keeps freezing": 120}),
        make_claims("features", 0, 300, "criticised"),
        make_claims("privacy", 0, 200, "criticised"),
        make_claims("appearance", 180),
    )
    assert summary == (
        "Some reviewers say “keeps freezing” (120), and some complain about the features (300). "
        "However, some praise the appearance (180)."
    )


def test_a_key_point_that_dominates_its_topic_does_not_repeat_it():
    summary = summarize_claims(50, make_claims("ease of use", 12, praise={"easy to use": 9}))
    assert summary == "Many reviewers praise the ease of use (12)."


def test_a_praised_topic_is_not_also_criticised_if_there_is_another_complaint():
    summary = summarize_claims(200, make_claims("location", 130, 20), make_claims("noise", 0, 15, "criticised"))
    assert summary.startswith("Most reviewers praise the location (130). However, some complain about the noise")
