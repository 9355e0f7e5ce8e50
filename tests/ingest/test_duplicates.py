import pytest

from tests.ingest.reading import IngestResult
from whyrec.stages.ingest.duplicates import COPY, SUPERSEDED
from whyrec.stages.ingest.ids import add_review_ids

TEXTS = ["Soft fabric.", "Fits well.", "It shrank."]
HEADER = ["user_id", "product_id", "rating", "review", "date"]


@pytest.mark.parametrize(
    "name", ["0", "Guest", "Amazon Customer", "A Google user", "[deleted]", "Sarah", "Pengguna Google", "xyz-999"]
)
def test_shared_name_is_not_a_user_id(read, name):
    result = read(
        [
            HEADER,
            *([name, "p", 5, text, ""] for text in TEXTS),
            [name, "q", 5, "Fine.", ""],
            ["u1", "p", 5, "Fine.", ""],
        ]
    )
    assert result["user_id", "shared_name"] == [(None, name)] * 4 + [("u1", None)]


def test_reviews_with_same_first_name_are_all_kept(read):
    rows = [["Sarah", "p", 5, "Soft.", "2024-01-01"], ["Sarah", "p", 1, "It shrank.", "2024-02-01"]]
    assert read([HEADER, *rows])["user_id", "text"] == [(None, "Soft."), (None, "It shrank.")]


def test_display_name_is_a_user_id_only_when_mapped(read):
    rows = [["reviewer_name", "product_id", "review"], ["John", "p", "Soft."], ["John", "q", "It shrank."]]
    assert read(rows)["user_id"] == [None, None]
    assert read(rows, columns={"user": "reviewer_name"})["user_id"] == ["John", "John"]


def test_latest_review_supersedes_older_versions(read):
    result = read([HEADER, *(["A2XK", "p", 5, text, f"2024-0{month}-01"] for month, text in enumerate(TEXTS, 1))])
    assert (result["user_id", "text"], result.reasons) == ([("A2XK", "It shrank.")], [SUPERSEDED] * 2)


def test_identical_short_texts_are_deduplicated_only_across_files(save, tmp_path):
    rows = [
        HEADER,
        *[["A Google user", "p", 5, "Good", "2024-01-01"]] * 3,
        *[["", "p", 5, "It does all that I need.", ""]] * 2,
    ]
    result = IngestResult(save(rows, "monday.csv"), save(rows, "tuesday.csv"))
    assert result["text"] == ["Good"] * 3 + ["It does all that I need."]
    assert result.reasons == [COPY] * 6
    assert add_review_ids(result.kept, 1)["review_id"].n_unique() == 4
