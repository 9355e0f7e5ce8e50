import json

import polars as pl
import pytest

from tests.conftest import Tables, find_traces

COMPLAINTS = {
    "The room was tiny.": 4,
    "The rooms are very small.": 2,
    "Cramped room.": 1,
    "The bathroom was tiny.": 3,
    "The staff were rude.": 1,
}
PRAISE = {"The staff were friendly.": 3, "Great location.": 3, "I love it.": 3}


def generate_reviews():
    for rating, counts in ((1, COMPLAINTS), (5, PRAISE)):
        for text, count in counts.items():
            for index in range(count):
                yield {"user": f"{text} {index}", "item": "inn", "rating": rating, "text": text}


def read_counts(tables):
    return dict(tables["key_points"].select("label", "review_count").rows())


@pytest.fixture(scope="module")
def tables(pipeline):
    return pipeline(list(generate_reviews()), "spark.partitions=3", to="key_points")


def test_paraphrases_are_one_key_point_and_a_single_opinion_is_none(tables):
    assert read_counts(tables) == {
        "room was tiny": 7,
        "bathroom was tiny": 3,
        "staff were friendly": 3,
        "great location": 3,
    }
    assert tables["key_points"].filter("is_generic")["label"].to_list() == ["great location"]


def test_a_key_point_lists_one_sentence_of_each_review(tables):
    row = tables["key_points"].row(by_predicate=pl.col("label") == "room was tiny", named=True)
    members = pl.DataFrame({"sentence_id": row["sentence_ids"], "review_id": row["review_ids"]})
    texts = members.join(tables["sentences"], on=["sentence_id", "review_id"])["text"]
    assert dict(texts.value_counts().rows()) == {text: COMPLAINTS[text] for text in list(COMPLAINTS)[:3]}
    assert (row["rank"], row["polarity"], row["unfavourable_count"]) == (1, "negative", 7)
    assert tables["sentences"].filter(sentence_id=row["label_sentence_id"])["text"].item() == "The room was tiny."


def test_a_pull_changes_the_label_but_not_the_id_or_the_count(whyrec, tmp_path):
    path = tmp_path / "reviews.jsonl"
    path.write_text("\n".join(map(json.dumps, generate_reviews())))
    tables = Tables(tmp_path / "out", [])
    whyrec("run", path, "--out", tables.out, "--to", "key_points")
    expected_id = tables["key_points"].filter(label="room was tiny")["key_point_id"].item()

    # The run does not include the stage, so the publish repairs its result.
    whyrec("run", path, "--out", tables.out, "--to", "ingest", "--set", 'exclude.words=["tiny"]')

    complaints = tables["key_points"].filter(polarity="negative")
    assert complaints.select("label", "key_point_id", "review_count").rows() == [
        ("rooms are very small", expected_id, 7)
    ]
    assert not find_traces(tables.out / "current" / "key_points", "tiny")


def test_the_table_is_empty_without_the_opinion_model(pipeline):
    assert pipeline(list(generate_reviews()), "aspects.sentiment=sentence", to="key_points")["key_points"].is_empty()
