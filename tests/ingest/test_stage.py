import gzip
import json
from datetime import UTC, datetime

import polars as pl
import pytest

from whyrec.config.sections import Ingest
from whyrec.io.layouts import make_review_layout
from whyrec.io.sources import find_sources
from whyrec.stages.ingest import input_splits
from whyrec.util.errors import UserError


def build_review(index, **overrides):
    return {
        "user": f"u{index}",
        "item": "i",
        "rating": 4,
        "text": f"Review {index}.",
        "time": 1_600_000_000,
    } | overrides


def test_unknown_column_names_require_mapping_and_error_lists_settings(pipeline, tmp_path):
    path = tmp_path / "shop.csv"
    path.write_text("who,what,points,words\n" + "".join(f"u{n},p{n % 3},{n % 5 + 1},Fine {n}\n" for n in range(30)))
    with pytest.raises(
        UserError, match=r"'who', 'what', 'points', 'words'.*ingest\.columns\.item=.*ingest\.columns\.text="
    ):
        pipeline(path, to="ingest")
    mapping = (f"ingest.columns.{pair}" for pair in ("user=who", "item=what", "rating=points", "text=words"))
    reviews = pipeline(path, *mapping, to="ingest")["reviews"]
    assert len(reviews) == 30
    assert reviews.filter(user_id="u7").select("item_id", "rating", "text").rows() == [("p1", 3.0, "Fine 7")]


def test_directories_globs_and_formats_combine_with_ids_preserved(pipeline, tmp_path):
    input_directory = tmp_path / "in [2024] files"
    input_directory.mkdir()
    pl.DataFrame([build_review(1, item=781438772)]).write_parquet(input_directory / "a.parquet")
    (input_directory / "b.csv.gz").write_bytes(gzip.compress(b"user,item,text\n007,0781438772,Good.\n"))
    (input_directory / "README.txt").write_text("Not a table.")
    (tmp_path / "c.jsonl").write_text(json.dumps(build_review(3, item="000255478X")))
    tables = pipeline([input_directory, tmp_path / "*.jsonl", tmp_path / "c.jsonl"])
    assert sorted(tables["reviews"].select("user_id", "item_id").rows()) == [
        ("007", "0781438772"),
        ("u1", "781438772"),
        ("u3", "000255478X"),
    ]
    assert set(tables["sentences"]["item_id"]) == set(tables["items"]["item_id"]) == set(tables["reviews"]["item_id"])


def test_repeated_row_yields_one_review_and_no_group(pipeline):
    tables = pipeline([build_review(1, text="Great sturdy vent.")] * 6)
    assert len(tables["reviews"]) == 1
    assert tables["rejects"]["reason"].to_list() == ["copy of another row"] * 5
    assert tables["explanations"].is_empty()


def test_user_text_on_many_items_has_one_split_and_no_group(pipeline):
    rows = [
        build_review(user, item=f"variant{n}", text=f"Great sturdy vent{user}.") for user in range(40) for n in range(8)
    ]
    tables = pipeline(rows)
    assert tables["reviews"].select("user_id", "split").n_unique() == 40
    assert set(tables["reviews"]["split"]) == {"train", "validation", "test"}
    assert tables["explanations"].is_empty()


def test_latest_review_and_all_anonymous_reviews_are_kept(pipeline):
    versions = [
        build_review(1, text=text, time=time) for text, time in (("Mid.", 15e8), ("New.", 16e8), ("Undated.", None))
    ]
    tables = pipeline([*versions, build_review(2, user=None), build_review(3, user="")], to="ingest")
    assert sorted(tables["reviews"]["text"]) == ["New.", "Review 2.", "Review 3."]
    assert sorted(json.loads(record)["text"] for record in tables["rejects"]["record"]) == ["Mid.", "Undated."]


def test_every_row_is_kept_or_rejected_with_its_reason(pipeline, tmp_path):
    invalid_rows = [
        build_review(1, item=None),
        build_review(2, text=" ", rating=None),
        build_review(3, rating="great"),
        build_review(4, time="soon"),
    ]
    lines = [*map(json.dumps, invalid_rows), '{"user": "cut off', *(json.dumps(build_review(n)) for n in range(5, 105))]
    path = tmp_path / "reviews.json"
    path.write_text("\n".join(lines))
    tables = pipeline(path, to="ingest")
    assert len(tables["reviews"]) == 102
    assert tables.counts["ingest"]["ratings that cannot be read"] == 1
    reasons = {1: "no item", 2: "no text", 5: "not a JSON object"}
    rejects = tables["rejects"].sort("row")
    assert rejects.select("source", "row", "reason").rows() == [(str(path), *reason) for reason in reasons.items()]
    assert json.loads(rejects["record"][0]) == {name: value and str(value) for name, value in invalid_rows[0].items()}


def test_too_many_unreadable_rows_stop_the_run(pipeline):
    rows = [build_review(n, item=None if n < 2 else "i") for n in range(10)]
    with pytest.raises(UserError, match=r"2 of 10 rows cannot be read \(no item: 2\).*row 1.*max_unreadable"):
        pipeline(rows)
    assert len(pipeline(rows, "ingest.max_unreadable=0.2", to="ingest")["reviews"]) == 8


@pytest.mark.parametrize("content", ["", "user,item,text\n"])
def test_empty_input_raises(pipeline, tmp_path, content):
    path = tmp_path / "empty.csv"
    path.write_text(content)
    with pytest.raises(UserError, match="no review"):
        pipeline(path)


def test_settings_filter_rows_and_keep_columns(pipeline):
    rows = [build_review(n, verified=n % 2 == 0, votes=n, style={"size": "L"}) for n in range(10)]
    tables = pipeline(rows, "ingest.where=verified = true AND votes > 3", 'ingest.keep=["votes", "style"]', to="ingest")
    assert sorted(tables["reviews"].select("votes", "style").rows()) == [(n, '{"size":"L"}') for n in "468"]
    assert tables["rejects"]["reason"].to_list() == ["left out by ingest.where"] * 7


def test_the_catalogue_describes_items(pipeline, tmp_path):
    catalogue = tmp_path / "items.csv"
    catalogue.write_text("sku,name,category,in stock\ni,Vent,Home,no\nj,Fan,Home,\n,Lost,,\n")
    tables = pipeline([build_review(1), build_review(2), build_review(3, item="k")], to="ingest", items=catalogue)
    assert [row[:5] for row in tables.read_sorted_rows("items")] == [
        ("i", "Vent", "Home", False, 2),
        ("j", "Fan", "Home", True, 0),
        ("k", None, None, True, 1),
    ]
    assert tables["rejects"].select("record", "reason").rows() == [
        ('{"sku":null,"name":"Lost","category":null,"in stock":null}', "no item")
    ]


def test_rating_scale_is_inferred_per_input(pipeline, tmp_path):
    for name, ratings in {"thumbs": [0, 1], "stars": [3, 5], "angry": [1, 1]}.items():
        pl.DataFrame([build_review(n, item=name, rating=r) for n, r in enumerate(ratings)]).write_csv(
            tmp_path / f"{name}.csv"
        )
    reviews = pipeline(sorted(tmp_path.glob("*.csv")), to="ingest")["reviews"]
    assert reviews.sort("item_id", "rating")["liking"].to_list() == [0, 0, 0.5, 1, 0, 1]


EXPECTED_TIME = datetime(2014, 3, 2, 10, 30, tzinfo=UTC)
LAYOUTS = [
    {"reviewerID": "u", "asin": "p", "overall": 5.0, "reviewText": "Body.", "summary": "Title"}
    | {"unixReviewTime": 1393756200, "reviewTime": "03 2, 2014"},
    {"user_id": "u", "asin": "variant", "parent_asin": "p", "rating": 5.0, "text": "Body.", "title": "Title"}
    | {"timestamp": 1393756200000},
    {"user_id": "u", "business_id": "p", "stars": 5, "text": "Title\nBody.", "date": "2014-03-02 10:30:00"},
]


@pytest.mark.parametrize("row", LAYOUTS, ids=["amazon-2014", "amazon-2023", "yelp"])
def test_known_layouts_need_no_settings(pipeline, row):
    reviews = pipeline([row], to="ingest")["reviews"]
    assert reviews.select("user_id", "item_id", "rating", "text", "reviewed_at").rows() == [
        ("u", "p", 5, "Title\nBody.", EXPECTED_TIME)
    ]


@pytest.mark.parametrize("config", [None, "paper"])
def test_generated_rating_titles_are_dropped(pipeline, config):
    tables = pipeline([build_review(n, title="Five Stars", text="Great product") for n in range(8)], config=config)
    assert set(tables["sentences"]["text"]) == {"Great product"}
    assert tables["explanations"].select("text", "size").rows() == [("Great product", 8)]


@pytest.mark.parametrize(("encoding", "ending"), [("utf-8-sig", "\n"), ("cp1252", "\r\n"), ("utf-16", "\n")])
def test_splitting_large_json_lines_file_does_not_change_tables(pipeline, tmp_path, monkeypatch, encoding, ending):
    rows = [{"item": f"i{n % 7}", "user": f"u{n}", "text": "Café" + "!" * n, "date": "01/02/2024"} for n in range(90)]
    rows[0] |= {"date": "25/02/2024", "country": "PT"}  # only the first row has this column and an unambiguous date
    rows[40]["text"] = "Longer than a span. " * 150
    lines = [json.dumps(row, ensure_ascii=False) for row in rows]
    lines[50:50] = ["", ""]
    lines[80] = "{broken"
    path = tmp_path / "reviews.jsonl"
    path.write_bytes(ending.join(lines).encode(encoding))
    unsplit_tables = pipeline(path, 'ingest.keep=["country"]', to="ingest")
    monkeypatch.setattr(input_splits, "SPAN_BYTES", 1000)
    split_count = len(input_splits.create_splits(find_sources([str(path)]).sources, make_review_layout(Ingest())))
    assert split_count == 1 if encoding == "utf-16" else split_count > 10
    split_tables = pipeline(path, 'ingest.keep=["country"]', "spark.partitions=2", to="ingest")
    assert (split_tables.read_sorted_rows("reviews"), split_tables.read_sorted_rows("rejects")) == (
        unsplit_tables.read_sorted_rows("reviews"),
        unsplit_tables.read_sorted_rows("rejects"),
    )
    assert (len(split_tables["reviews"]), split_tables["rejects"]["row"].to_list()) == (89, [81])
