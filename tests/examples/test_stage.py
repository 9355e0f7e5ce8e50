import os
import pickle

import polars as pl
import pytest

from tests.conftest import Tables
from whyrec import synthetic
from whyrec.util.errors import UserError


@pytest.fixture(scope="module")
def hotels():
    return synthetic.generate_corpus(guests=120)[0].with_columns(pl.col("time").dt.epoch("s")).to_dicts()


@pytest.fixture(scope="module")
def tables(pipeline, hotels):
    return pipeline(hotels, "spark.partitions=3", to="examples")


def test_an_example_is_a_clause_of_its_review_with_its_feature_opinion_and_split(tables):
    joined = tables["examples"].join(tables["reviews"], left_on="example_id", right_on="review_id").to_dicts()
    assert len(joined) > 0.9 * len(tables["reviews"])
    for row in joined:
        assert row["sentence"] in row["text"].lower()
        assert {row["feature"], row["opinion"]} <= set(row["sentence"].split())
        assert all(row[name] == row[f"{name}_right"] for name in ("user_id", "item_id", "rating", "split"))


def test_tokens_decode_to_the_examples_and_only_training_ids_are_numbered(tables):
    words = dict(tables["vocabulary"].select("word_id", "word").rows())
    users = dict(tables["user_ids"].rows())
    training_users = set(tables["examples"].filter(split="train")["user_id"])
    assert set(users.values()) == training_users
    for row in tables["examples"].join(tables["example_tokens"], on="example_id").to_dicts():
        assert " ".join(words[token] for token in row["tokens"]) == row["sentence"]
        assert words[row["feature_right"]] == row["feature"]
        assert users.get(row["user"]) == (row["user_id"] if row["user_id"] in training_users else None)


def test_k_core_time_split_and_training_coverage(pipeline, hotels):
    time_split = pipeline(hotels, "examples.core=4", "examples.split=time", to="examples")
    examples = time_split["examples"].join(
        time_split["reviews"].select("reviewed_at", example_id="review_id"), on="example_id"
    )
    assert min(examples[column].value_counts()["count"].min() for column in ("user_id", "item_id")) == 4
    assert examples.filter(split="train")["reviewed_at"].max() <= examples.filter(split="test")["reviewed_at"].min()
    assert (examples["split"] == "train").mean() == pytest.approx(0.8, abs=0.01)
    single_review_users = [row | {"user": str(number)} for number, row in enumerate(hotels[:60])]
    assert set(pipeline(single_review_users, "examples.cover=true", to="examples")["examples"]["split"]) == {"train"}


def test_the_authors_file_format_round_trips(whyrec, tables, tmp_path):
    whyrec("export", tables.out, "peter", tmp_path / "files")
    records = pickle.loads((tmp_path / "files" / "reviews.pickle").read_bytes())
    assert (set(records[0]), len(records[0]["template"])) == ({"user", "item", "rating", "template"}, 4)
    for seed in "12345":
        index_texts = [
            (tmp_path / "files" / seed / f"{split}.index").read_text() for split in ("train", "validation", "test")
        ]
        assert sorted(map(int, " ".join(index_texts).split(" "))) == list(range(len(records)))
    whyrec("import", tmp_path / "files" / "reviews.pickle", "--out", tmp_path / "out")
    assert [row[:7] for row in Tables(tmp_path / "out", []).read_sorted_rows("examples")] == [
        row[:7] for row in tables.read_sorted_rows("examples")
    ]
    with pytest.raises(UserError, match="not an empty directory"):
        whyrec("export", tables.out, "peter", tmp_path / "files")


def test_a_pickle_that_would_run_code_is_refused(whyrec, tmp_path):
    class MaliciousObject:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "reviews.pickle").write_bytes(pickle.dumps([MaliciousObject()]))
    with pytest.raises(UserError, match="only lists, dicts"):
        whyrec("import", tmp_path / "reviews.pickle", "--out", tmp_path / "out")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("item,text\ni,a\n", "no column for: sentence"),
        ("item,sentence,split\ni,a,train\ni,b,later\n", "Example 2 .* split"),
    ],
)
def test_an_invalid_table_raises_a_descriptive_error(whyrec, tmp_path, content, message):
    (tmp_path / "examples.csv").write_text(content)
    with pytest.raises(UserError, match=message):
        whyrec("import", tmp_path / "examples.csv", "--out", tmp_path / "out")
