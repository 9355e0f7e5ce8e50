import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.ingest.reading import as_json_lines
from whyrec.io.readers.json_streams import convert_to_strict_json

LONG_ID = 123456789012345678901
TEXTS = ["The strap is soft and holds well.", "It broke after only two days of use."]


@pytest.mark.parametrize("encode", [as_json_lines, json.dumps])
@pytest.mark.parametrize("text", ["Soft\tand warm", 'A 12" fan\nwith a back\\slash', "NaN or Infinity\x0b, never"])
def test_nested_values_are_read_exactly(read, encode, text):
    record = {"product": {"id": LONG_ID}, "review": {"rating": 5, "text": text, "buyer's [note]": "x"}}
    assert read(encode([record]), "reviews.json")["item_id", "rating", "text"] == [(str(LONG_ID), 5, text)]


def test_a_nested_key_with_a_quote_can_be_mapped(read):
    content = as_json_lines([{"item": "p", "form": {"What's good?": TEXTS[0]}}])
    assert read(content, "reviews.jsonl", columns={"text": "form.What's good?"})["text"] == TEXTS[:1]


def test_a_kept_object_is_valid_json(read):
    content = as_json_lines([{"item": "p", "text": TEXTS[0], "style": {"size": '12"\tXL', "id": LONG_ID}}])
    (kept_value,) = read(content, "reviews.jsonl", keep=["style"])["kept style"]
    assert json.loads(kept_value) == {"size": '12"\tXL', "id": LONG_ID}


@pytest.mark.parametrize("encode", [as_json_lines, json.dumps, lambda rows: json.dumps({"reviews": rows}, indent=1)])
@pytest.mark.parametrize("non_finite", [float("nan"), float("inf"), float("-inf")])
def test_large_integers_and_non_finite_numbers_are_read(read, encode, non_finite):
    records = [{"item": 2**63, "rating": 4.5, "text": TEXTS[0]}, {"item": 7.0, "rating": non_finite, "text": TEXTS[1]}]
    assert read(encode(records), "reviews.json")["item_id", "rating"] == [(str(2**63), 4.5), ("7", None)]


@settings(deadline=None, derandomize=True, max_examples=100)
@given(
    st.lists(st.sampled_from(["NaN", 'é"NaN\\', "\\", "-Infinity", float("nan"), float("-inf"), -1])),
    st.integers(1, 9),
)
def test_non_finite_numbers_become_null_at_any_chunk_boundary(values, chunk_bytes):
    data = json.dumps(values, ensure_ascii=False).encode()
    chunks = (data[start : start + chunk_bytes] for start in range(0, len(data), chunk_bytes))
    expected = [None if isinstance(value, float) else value for value in values]
    assert json.loads(b"".join(convert_to_strict_json(chunks))) == expected


@pytest.mark.parametrize("encode", [as_json_lines, json.dumps])
@pytest.mark.parametrize("list_name", ["reviews", "guestFeedback"])
@pytest.mark.parametrize("is_mapped", [False, True])
def test_a_list_of_reviews_is_preferred_to_a_larger_list(read, encode, list_name, is_mapped):
    advertisements = [{"title": f"Offer {n}", "text": "Book now and save on every night. " * 3} for n in range(9)]
    reviews = [{"stars": 5, "text": text} for text in TEXTS]
    hotels = [
        {"placeId": "new", "hotelAds": advertisements, list_name: []},
        {"placeId": "inn", "hotelAds": advertisements, list_name: reviews},
    ]
    result = read(encode(hotels), "hotels.json", columns={"text": f"{list_name}.text"} if is_mapped else {})
    assert result["item_id", "rating", "text"] == [("inn", 5, text) for text in TEXTS]
