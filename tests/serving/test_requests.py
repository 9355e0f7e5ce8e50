"""Recommendations and similar items on request, through the Python reader."""

import json
import tarfile

import polars as pl
import pytest

import whyrec as package
from tests.conftest import ROOT
from tests.serving.shop import BASKETS, CLEAN_HOTEL, DIRTY_HOTEL, DISLIKED, HOSTELS, HOTELS, build_store
from whyrec.config.sections import Exclude
from whyrec.exclusions.recording import record_exclusions
from whyrec.serving import snapshots
from whyrec.serving.json_values import stringify_ids
from whyrec.util.errors import UserError


@pytest.fixture(scope="module")
def reader(shop):
    return package.open(shop.root)


def list_item_ids(rows, column="item_id"):
    return [row[column] for row in rows]


@pytest.mark.parametrize("visitor", BASKETS)
def test_a_basket_gets_the_batch_rows_of_a_user_who_likes_the_same_items(reader, visitor):
    batch_rows = reader.table("recommendations").filter(user_id=visitor).sort("rank").collect().to_dicts()
    assert len(batch_rows) == 10
    assert all(row["because_item_id"] in BASKETS[visitor] and row["explanation"] for row in batch_rows)
    basket = BASKETS[visitor]
    expected = [row | {"user_id": None} for row in batch_rows]
    assert reader.recommend_for_items(basket) == expected
    assert reader.recommend_for_items([*reversed(basket), *basket, "unknown", None]) == expected


def test_ranking_a_user_on_request_reproduces_the_batch(reader):
    user_ids = [*(f"guest-{number:02}" for number in range(12)), "other-129", "stranger"]
    stored = [reader.recommend(user_id) for user_id in user_ids]
    assert any(row["because_sentence_id"] for rows in stored for row in rows)
    assert [reader.recommend(user_id, exclude=["unknown"]) for user_id in user_ids] == stored


@pytest.mark.parametrize("user_id", ["guest-01", "visitor-1", "stranger"])
def test_filters_apply_before_the_cut(reader, user_id):
    all_ids = list_item_ids(reader.recommend(user_id, top=10**9))
    assert len(all_ids) > 20
    assert list_item_ids(reader.recommend(user_id, top=3)) == all_ids[:3]
    assert list_item_ids(reader.recommend(user_id, exclude=all_ids[:10])) == all_ids[10:20]
    hostel_ids = [item_id for item_id in all_ids if item_id in HOSTELS]
    rows = reader.recommend(user_id, category="hostel", exclude={hostel_ids[0]}, top=6)
    assert list_item_ids(rows) == hostel_ids[1:7]
    assert [row["rank"] for row in rows] == [1, 2, 3, 4, 5, 6]
    assert reader.recommend(user_id, category="unknown") == []


def test_a_baskets_filters_apply_before_the_cut_and_an_excluded_like_still_counts(reader):
    basket = BASKETS["visitor-2"]
    hotel_ids = [row["item_id"] for row in reader.recommend_for_items(basket, top=100) if row["item_id"] in HOTELS]
    rows = reader.recommend_for_items(basket, category="hotel", exclude=[hotel_ids[0], *basket])
    assert list_item_ids(rows) == hotel_ids[1:11]
    assert len(rows) == 10


def test_a_mostly_disliked_item_is_not_recommended_to_strangers(reader):
    assert reader.table("items").sort("favourable").collect()["item_id"][-1] == DISLIKED
    lists = [
        reader.table("popular_items").collect().to_dicts(),
        reader.recommend("stranger", top=100),
        reader.recommend_for_items([], top=100),
        reader.recommend_for_items(["unknown"]),
    ]
    assert all(len(rows) >= 10 and DISLIKED not in list_item_ids(rows) for rows in lists)
    assert reader.table("recommendations").filter(item_id=DISLIKED).collect().is_empty()
    assert reader.table("similar_items").filter(similar_item_id=DISLIKED).collect().is_empty()


def test_each_reason_is_praise_from_a_review_of_that_item(reader):
    rows = pl.DataFrame(reader.recommend_for_items(HOTELS[2:4], top=100)).drop_nulls("explanation")
    praise = reader.table("mentions").filter(polarity="positive", text_polarity="positive").collect()
    quoted = rows.with_columns(sentence_id=pl.col("sentence_ids").list.first())
    assert DIRTY_HOTEL in quoted["item_id"]
    assert quoted.join(praise, on=["item_id", "sentence_id"], how="anti").is_empty()


def test_similar_items_are_the_stored_substitutes_in_the_same_category(reader):
    rows = reader.find_similar_items(HOTELS[2], top=5)
    stored = reader.table("similar_items").filter(item_id=HOTELS[2]).sort("rank").collect()
    assert pl.DataFrame(rows)[stored.columns].rows() == stored.head(5).rows()
    assert set(stored["similar_item_id"]) <= set(HOTELS) - {HOTELS[2]}
    assert stored["score"].is_sorted(descending=True)
    assert all(row["explanation"] for row in rows)
    assert reader.find_similar_items("unknown") == []


def test_better_on_keeps_only_significantly_better_items_with_counts_and_a_quote(reader):
    assert reader.find_similar_items(DIRTY_HOTEL, top=1)[0]["similar_item_id"] != CLEAN_HOTEL
    # The other hotels have fewer complaints only because nobody mentions their cleanliness.
    (row,) = reader.find_similar_items(DIRTY_HOTEL, better_on="cleanliness")
    assert (row["similar_item_id"], row["rank"], row["topic"]) == (CLEAN_HOTEL, 1, "cleanliness")
    assert (row["praising"], row["complaining"], row["similar_praising"], row["similar_complaining"]) == (0, 30, 30, 0)
    assert "spotless" in row["explanation"]
    assert reader.find_similar_items(DIRTY_HOTEL, better_on="cleanliness", top=1) == [row]
    assert reader.find_similar_items(CLEAN_HOTEL, better_on="cleanliness") == []


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("recommend", {"user_id": HOTELS[:2]}, "`user_id` must be a single id.*recommend_for_items"),
        ("recommend", {"user_id": pl.Series(HOTELS)}, "`user_id` must be a single id"),
        ("recommend", {"user_id": "u", "top": 0}, "`top` must be a positive integer"),
        ("recommend", {"user_id": "u", "exclude": "hotel-01"}, "`exclude` must be a list"),
        ("recommend", {"user_id": "u", "category": ["hotel"]}, "`category` must be a string"),
        ("recommend_for_items", {"item_ids": "hotel-01"}, "`item_ids` must be a list"),
        ("recommend_for_items", {"item_ids": [], "top": 2.5}, "`top` must be a positive integer"),
        ("find_similar_items", {"item_id": HOTELS}, "`item_id` must be a single id"),
        ("find_similar_items", {"item_id": "hotel-01", "better_on": "cleanlyness"}, "`better_on` must be a topic"),
    ],
)
def test_an_invalid_argument_is_named(reader, method, arguments, message):
    with pytest.raises(UserError, match=message):
        getattr(reader, method)(**arguments)


def test_no_reader_recommends_an_item_that_a_later_release_marks_unavailable(shop_copy, monkeypatch):
    monkeypatch.setattr(snapshots, "POLL_SECONDS", 0)
    open_reader = package.open(shop_copy.root)

    def list_answers(reader):
        lists = [reader.recommend("guest-01"), reader.recommend("stranger"), reader.recommend_for_items(HOTELS[2:3])]
        similar_items = reader.find_similar_items(HOTELS[2], top=5)
        return [*map(list_item_ids, lists), list_item_ids(similar_items, "similar_item_id")]

    unavailable_ids = {item_ids[0] for item_ids in list_answers(open_reader)}
    build_store(shop_copy.root.parent, "spark.partitions=2", unavailable=unavailable_ids, last="ingest")
    for reader in (open_reader, package.open(shop_copy.root)):
        answers = list_answers(reader)
        assert list(map(len, answers)) == [10, 10, 10, 5]
        assert unavailable_ids.isdisjoint(item_id for item_ids in answers for item_id in item_ids)


def test_a_pulled_quote_leaves_every_answer_and_the_feed(shop_copy, monkeypatch, whyrec, tmp_path):
    monkeypatch.setattr(snapshots, "POLL_SECONDS", 0)
    reader = package.open(shop_copy.root)

    def dump_answers():
        whyrec("export", shop_copy.root, "feed", tmp_path / "feed.jsonl")
        answers = [
            reader.recommend_for_items([DIRTY_HOTEL], top=100),
            reader.recommend("stranger", category="hotel"),
            reader.find_similar_items(DIRTY_HOTEL, top=100),
            reader.find_similar_items(DIRTY_HOTEL, better_on="cleanliness"),
        ]
        return [*map(json.dumps, answers), (tmp_path / "feed.jsonl").read_text()]

    assert all("spotless" in answer for answer in dump_answers())
    record_exclusions(shop_copy, Exclude(words=("spotless",)))
    assert not any("spotless" in answer for answer in dump_answers())


def test_the_feed_has_every_items_page_and_overwrites_no_other_file(shop, reader, whyrec, tmp_path):
    whyrec("export", shop.root, "feed", tmp_path / "feed.jsonl")
    item_ids = reader.table("items").collect()["item_id"].sort()
    lines = (tmp_path / "feed.jsonl").read_text().splitlines()
    assert list(map(json.loads, lines)) == [stringify_ids(reader.get_page(item_id)) for item_id in item_ids]
    reviews = '{"item_id":"a","text":"Fine."}\n'
    (tmp_path / "reviews.jsonl").write_text(reviews)
    with pytest.raises(UserError, match="is not a feed"):
        whyrec("export", shop.root, "feed", tmp_path / "reviews.jsonl")
    assert (tmp_path / "reviews.jsonl").read_text() == reviews


@pytest.mark.parametrize("archive_name", ["format_1.tar.xz", "format_1_v0_2.tar.xz"])
def test_a_release_of_a_previous_version_serves_its_lists_and_names_what_it_lacks(tmp_path, archive_name):
    with tarfile.open(ROOT / "tests" / "data" / archive_name) as archive:
        archive.extractall(tmp_path, filter="tar")
    reader = package.open(tmp_path / "out")
    assert reader.recommend("guest-001", top=3) == reader.recommend("guest-001")[:3]
    calls = [
        lambda: reader.recommend("guest-001", exclude=["hotel-01"]),
        lambda: reader.recommend_for_items(["hotel-01"]),
        lambda: reader.find_similar_items("hotel-01"),
    ]
    for call in calls:
        with pytest.raises(UserError, match="--from recommend"):
            call()
