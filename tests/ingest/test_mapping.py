import json
from datetime import UTC, date, datetime

import pytest

from tests.ingest.reading import IngestResult, as_json_lines
from whyrec.util.errors import UserError

TEXTS = [
    "The strap is soft and holds well.",
    "It broke after only two days of use.",
    "Good value for a spare one.",
    "Much too small for an adult.",
]


def get_mapping(result):
    return result.summaries[0].columns


def test_single_item_file_requires_item_id_setting(read, save):
    rows = [
        ["userName", "score", "content", "at"],
        *([f"Ann {n}", n + 2, text, "2024-03-01 10:00:00"] for n, text in enumerate(TEXTS)),
    ]
    with pytest.raises(UserError, match=r"--set ingest\.item_id=NAME"):
        read(rows)
    assert read(rows, item_id="app")["item_id", "rating", "text", "reviewed_at"][0] == (
        "app",
        2,
        TEXTS[0],
        datetime(2024, 3, 1, 10, tzinfo=UTC),
    )
    assert set(IngestResult(save(rows, "maps.csv"), save(rows, "mail.v2.csv"), item_id="{file}")["item_id"]) == {
        "maps",
        "mail.v2",
    }


def test_numeric_column_is_not_mapped_to_text(read):
    result = read([["Review #", "Product", "Rating", "Comment"], [1, "Strap", 5, TEXTS[0]], [2, "Strap", 1, TEXTS[1]]])
    assert result["item_id", "text"] == [("Strap", TEXTS[0]), ("Strap", TEXTS[1])]


def test_title_constant_per_item_is_mapped_to_item_title(read):
    result = read(
        [["sku", "title", "review"], *([sku, f"Great Strap {sku}", f"{text} {sku}"] for sku in "ab" for text in TEXTS)]
    )
    assert result["text", "item_title"][0] == (f"{TEXTS[0]} a", "Great Strap a")


def test_book_author_is_not_mapped_to_user(read):
    header = ["Book Id", "Title", "Author", "My Rating", "Average Rating", "My Review"]
    result = read([header, *([n, f"Book {n}", "An Author", n + 2, 3.87, text] for n, text in enumerate(TEXTS))])
    assert get_mapping(result) == {"text": "My Review", "item": "Book Id", "rating": "My Rating", "item_title": "Title"}


def test_prefixed_columns_describe_review_and_unprefixed_columns_describe_item(read):
    header = ["id", "name", "reviews.rating", "reviews.text", "reviews.title", "reviews.username"]
    result = read(
        [
            header,
            *([f"AV{n % 2}", f"Tablet {n % 2}", n + 1, text, f"Title {n}", f"ann{n}"] for n, text in enumerate(TEXTS)),
        ]
    )
    assert result["item_id", "item_title", "rating", "text", "user_id"][1] == (
        "AV1",
        "Tablet 1",
        2,
        f"Title 1\n{TEXTS[1]}",
        "ann1",
    )


STEAM = {"appid": 1, "author": {"steamid": "7", "playtime": 720}, "review": TEXTS[0], "timestamp_created": 1700000000}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    "document", [STEAM, [STEAM], {"success": 1, "reviews": [STEAM]}], ids=["alone", "array", "wrapped"]
)
def test_nested_fields_are_mapped(read, document, indent):
    result = read(json.dumps(document, indent=indent), "reviews.json")
    assert result["user_id", "item_id", "text", "reviewed_at"] == [
        ("7", "1", TEXTS[0], datetime.fromtimestamp(1700000000, UTC))
    ]


def test_a_dotted_path_can_be_mapped_and_an_object_cannot(read):
    assert read(as_json_lines([STEAM]), "reviews.jsonl", columns={"user": "author.playtime"})["user_id"] == ["720"]
    with pytest.raises(UserError, match=r"'author' holds objects.*ingest\.columns\.user=author\.steamid"):
        read(as_json_lines([STEAM]), "reviews.jsonl", columns={"user": "author"})


def test_ambiguous_mapping_error_names_both_columns(read):
    with pytest.raises(UserError, match=r"columns\.text=feedback or --set ingest\.columns\.text=opinion"):
        read([["sku", "feedback", "opinion"], *(["p", text, text[::-1]] for text in TEXTS)])


def test_rows_marked_as_spam_are_rejected(read):
    result = read([["product_id", "body", "curated"], ["p", TEXTS[0], "ok"], ["p", TEXTS[1], "spam"]])
    assert (result["text"], result.reasons) == ([TEXTS[0]], ["marked as spam or not published"])


def test_pros_and_cons_are_joined_under_headings(read):
    header = ["Hotel_Name", "Negative_Review", "Positive_Review", "Reviewer_Score"]
    result = read([header, ["Inn", TEXTS[1], TEXTS[0], 7.5], ["Inn", "No Negative", TEXTS[2], 10]])
    assert result["text"] == [f"Pros:\n{TEXTS[0]}\nCons:\n{TEXTS[1]}", f"Pros:\n{TEXTS[2]}"]


@pytest.mark.parametrize(
    ("raw_date", "expected"),
    [
        ("Stayed in February 2025", date(2025, 2, 1)),
        ("Reviewed in the United States on March 3, 2021", date(2021, 3, 3)),
        ("2 years ago", None),
        ("2204-03-01", None),
    ],
)
def test_review_is_kept_whether_or_not_its_date_is_valid(read, raw_date, expected):
    result = read([["sku", "review", "date"], ["p", TEXTS[0], raw_date]])
    assert [time and time.date() for time in result["reviewed_at"]] == [expected]
    assert result.counts["times that cannot be read, or lie in the future"] == (expected is None)


def test_json_key_absent_from_sample_is_read(read):
    rows = [{"item": "p", "text": f"Fine {n}." + " " * 100} for n in range(30_000)] + [
        {"item": "p", "text": "Last.", "rating": 4}
    ]
    assert read(as_json_lines(rows), "reviews.jsonl")["rating"][-1] == 4


ROWS = [
    ["item", "text", "vine", "country", "sku", "order", "votes", "day"],
    ["p", "One", "Y", "NO", "0439023483", "12345678901234567", "10", "2024-01-05"],
    ["p", "Two", "N", "US", "439023483", "12345678901234568", "9", "2023-12-31"],
    ["p", "Three", "", "", "B00X", "", "", ""],
]


@pytest.mark.parametrize(
    ("condition", "expected_texts"),
    [
        ("vine <> 'Y'", ["Two"]),
        ("vine IS NULL OR vine = 'N'", ["Two", "Three"]),
        ("country = 'NO'", ["One"]),
        ("sku = '0439023483'", ["One"]),
        ('"order" = 12345678901234567', ["One"]),
        ("votes > 9 AND country IN ('NO', 'SE')", ["One"]),
        ("day >= '2024-01-01'", ["One"]),
        ("text LIKE 'T%'", ["Two", "Three"]),
    ],
)
def test_where_condition_has_sql_semantics(read, condition, expected_texts):
    assert read(ROWS, where=condition)["text"] == expected_texts


def test_where_condition_on_missing_column_raises(read):
    with pytest.raises(UserError, match=r"ingest\.where names 'verified'"):
        read(ROWS, where="verified = true")


def test_header_with_unnamed_index_column_is_detected(read):
    assert read(",reviews\n" + "".join(f"{n},{text}\n" for n, text in enumerate(TEXTS)), item_id="p")["text"] == TEXTS


def test_json_with_multiple_row_lists_raises(read):
    with pytest.raises(UserError, match="several lists"):
        read(
            json.dumps({item: [{"text": text} for text in TEXTS] for item in ("inn", "lodge")}),
            "reviews.json",
            item_id="p",
        )
