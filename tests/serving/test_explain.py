"""Explanations from the table, from `whyrec explain`, from Spark, from Python and from MLflow's server."""

import csv
import json
import pickle
import shutil
import sys
from urllib.request import Request, urlopen

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import whyrec as package
from tests.conftest import find_free_port, run_command, start_process
from whyrec.cli.explaining import explain_pairs
from whyrec.runner import pair_explanation
from whyrec.schema.served_tables import RECOMMENDATIONS
from whyrec.stages.recommend.pairs import write_result
from whyrec.util.errors import UserError

PAIRS = pl.DataFrame(
    {
        "user_id": ["guest-001", "stranger", "guest-001", None, "guest-002", "007", "guest-001"],
        "item_id": ["hotel-01", "hotel-01", "hotel-01", "hotel-02", "no such hotel", None, "hotel-02"],
    }
)


def test_every_explanation_is_verbatim_praise_of_the_item_by_another_user(demo):
    rows = demo["recommendations"]
    sentences = demo["sentences"].select("sentence_id", "review_id", sentence_text="text")
    reviews = demo["reviews"].select("review_id", "text", author_id="user_id", reviewed="item_id")
    praise = demo["mentions"].filter(polarity="positive").group_by("item_id", "topic")
    praise = praise.agg(positive=pl.n_unique("review_id"), praising="sentence_id")
    traced = rows.with_columns(sentence_id=pl.col("sentence_ids").list.first()).join(
        sentences, on=["sentence_id", "review_id"]
    )
    traced = traced.join(reviews, on="review_id").join(praise, on=["item_id", "topic"])
    assert len(traced) == len(rows) == 10 * demo["reviews"]["user_id"].n_unique()
    for row in traced.iter_rows(named=True):
        assert row["explanation"] in row["sentence_text"]
        assert row["explanation"] in row["text"]
        assert (row["reviewed"], row["support"]) == (row["item_id"], row["positive"])
        assert row["sentence_id"] in row["praising"]
        assert row["author_id"] != row["user_id"]
    assert rows.select("user_id", "explanation").n_unique() == len(rows)
    assert rows.join(demo["reviews"], on=["user_id", "item_id"]).is_empty()
    assert rows["predicted_rating"].count() == len(rows)


def test_personalization_beats_baselines_when_users_have_preferences(demo):
    scores = {(row[0], row[2]): row[3] for row in demo["metrics"].filter(split="test").rows()}
    assert scores["quote", "FMR gain low"] > 0
    assert (
        min(scores[ranker, "item NDCG@10"] for ranker in ("neighbours", "pagerank"))
        > scores["popularity", "item NDCG@10"]
    )
    assert scores["neighbours", "item coverage@10"] > scores["popularity", "item coverage@10"]


def test_table_command_and_python_api_return_equal_rows(demo, whyrec, tmp_path):
    table = demo["recommendations"].sort("user_id", "rank").head(300)
    expected = table.with_columns(pl.when(False).then(pl.col("^because_.*$")).name.keep())  # null for external pairs
    table.select("user_id", "item_id", "rank", "score").write_csv(tmp_path / "pairs.csv", float_scientific=True)
    whyrec("explain", demo.out, tmp_path / "pairs.csv", tmp_path / "result.parquet")
    assert_frame_equal(pl.read_parquet(tmp_path / "result.parquet"), expected)
    reader = package.open(demo.out)
    first = table.row(0, named=True)
    assert reader.recommend(first["user_id"]) == table.head(10).to_dicts()
    single_row = reader.explain(first["user_id"], first["item_id"], generate=True)
    assert single_row == expected.row(0, named=True) | {"rank": None, "score": None}
    assert first["explanation"] in " ".join(
        whyrec("show", demo.out, first["item_id"], "--user", first["user_id"]).out.split()
    )


@pytest.mark.parametrize("raw_id", ["guest-001", " guest-001\n", "zoë", "a b", "007", 7, 7.0, "7.0", "v7.0", "", None])
def test_single_and_batch_calls_normalize_ids_identically(demo, raw_id):
    reader = package.open(demo.out)
    batch_row = reader.explain_pairs(pl.DataFrame({"user_id": [raw_id], "item_id": ["hotel-01"]})).row(0, named=True)
    assert reader.explain(raw_id, "hotel-01") == batch_row
    assert reader.recommend(raw_id)[0]["user_id"] == batch_row["user_id"]


@pytest.mark.parametrize("extension", ["csv", "jsonl", "parquet"])
def test_each_pair_gets_one_row_in_order_with_and_without_spark(demo, whyrec, tmp_path, extension):
    file_format = extension.replace("jsonl", "ndjson")
    pairs = tmp_path / f"pairs.{extension}"
    getattr(PAIRS, f"write_{file_format}")(pairs)
    whyrec("explain", demo.out, pairs, tmp_path / f"local.{extension}")
    explain_pairs(str(demo.out), str(pairs), str(tmp_path / f"spark.{extension}"))
    local, on_spark = (
        getattr(pl, f"read_{file_format}")(tmp_path / f"{name}.{extension}") for name in ("local", "spark")
    )
    assert_frame_equal(local, on_spark)
    assert local.select(PAIRS.columns).equals(PAIRS)
    assert local["source"].gather([1, 3, 4, 5]).to_list() == ["general", "general", "none", "none"]
    assert local.row(0) == local.row(2)


def test_empty_input_returns_no_rows_and_input_is_never_overwritten(demo, whyrec, tmp_path):
    pairs = tmp_path / "pairs.csv"
    pairs.write_text("user,item\n")
    whyrec("explain", demo.out, pairs, tmp_path / "local.parquet")
    explain_pairs(str(demo.out), str(pairs), str(tmp_path / "spark.parquet"))
    assert all(pl.read_parquet(path).equals(RECOMMENDATIONS.empty) for path in tmp_path.glob("*.parquet"))
    with pytest.raises(UserError, match="is the file of pairs"):
        whyrec("explain", demo.out, pairs, pairs)


def test_csv_output_escapes_spreadsheet_formulas(tmp_path):
    rows = {
        "user_id": ["-Ab_3", "=1+1", "-1+cmd|x"],
        "explanation": ["+ Great", "@SUM(A1)", "Fine"],
        "sentence_ids": [[1]] * 3,
    }
    write_result(pl.LazyFrame(rows), tmp_path / "result.csv")
    written = list(csv.reader((tmp_path / "result.csv").read_text().splitlines()))[1:]
    assert written == [["-Ab_3", "'+ Great", "[1]"], ["'=1+1", "'@SUM(A1)", "[1]"], ["'-1+cmd|x", "Fine", "[1]"]]


def test_explain_predicts_rating_without_torch_or_java(demo):
    script = f"""
import sys
sys.modules.update(torch=None, safetensors=None, pyspark=None)
import whyrec
print(whyrec.open({str(demo.out)!r}).explain("guest-001", "hotel-01", generate=True))
"""
    process = run_command(sys.executable, "-c", script, JAVA_HOME="/nowhere")
    expected = package.open(demo.out).explain("guest-001", "hotel-01")
    assert process.stdout == f"{expected}\n", process.stderr
    assert "'predicted_rating': None" not in process.stdout
    assert "torch is not installed" in process.stderr


def stringify_ids(rows):
    """Convert the ids in `rows` to strings, because JavaScript would round them as numbers."""

    def stringify_value(value):
        return list(map(str, value)) if isinstance(value, list) else value and str(value)

    return [row | {name: stringify_value(row[name]) for name in row if name.endswith(("_id", "_ids"))} for row in rows]


def test_json_results_have_their_ids_as_strings(demo, whyrec, tmp_path):
    PAIRS.head(1).write_csv(tmp_path / "pairs.csv")
    whyrec("explain", demo.out, tmp_path / "pairs.csv", tmp_path / "result.jsonl")
    expected = package.open(demo.out).explain(*PAIRS.row(0), generate=True)
    assert [json.loads((tmp_path / "result.jsonl").read_text())] == stringify_ids([expected])


def test_spark_job_reads_one_release_during_concurrent_publish_and_gc(demo, whyrec, tmp_path, monkeypatch):
    out = shutil.copytree(demo.out, tmp_path / "out", symlinks=True)
    pairs = tmp_path / "pairs.csv"
    PAIRS.write_csv(pairs)
    whyrec("explain", out, pairs, tmp_path / "before.parquet")

    def create_context_after_publish_and_gc(*arguments, context=pair_explanation.Context):
        whyrec("run", "--out", out, "--from", "aspects", "--to", "justify", "--set", "aspects.min_reviewers=9999")
        whyrec("gc", out, "--keep", 1, "--grace-hours", 0, "--yes")
        return context(*arguments)

    monkeypatch.setattr(pair_explanation, "Context", create_context_after_publish_and_gc)
    explain_pairs(str(out), str(pairs), str(tmp_path / "during.parquet"))
    assert_frame_equal(*(pl.read_parquet(tmp_path / f"{name}.parquet") for name in ("before", "during")))


def test_mlflow_server_matches_python_api(demo, whyrec, tmp_path):
    whyrec("export", demo.out, "mlflow", tmp_path / "model")
    port = find_free_port()
    reader = package.open(demo.out)

    def request_predictions(**row):
        body = json.dumps({"dataframe_records": [row]}).encode()
        with urlopen(
            Request(f"http://127.0.0.1:{port}/invocations", body, {"Content-Type": "application/json"})
        ) as response:
            return json.load(response)["predictions"]

    server_command = (
        "mlflow",
        "models",
        "serve",
        "--env-manager",
        "local",
        "-m",
        tmp_path / "model",
        "-h",
        "127.0.0.1",
        "-p",
        port,
    )
    with start_process(server_command, port, tmp_path / "server.log"):
        assert request_predictions(user_id="guest-001", item_id="hotel-01") == stringify_ids(
            [reader.explain("guest-001", "hotel-01")]
        )
        assert request_predictions(user_id="guest-001") == stringify_ids(reader.recommend("guest-001"))
        assert (
            request_predictions(item_id="hotel-01")[0]["highlights"]
            == stringify_ids(reader.highlights("hotel-01"))
            != []
        )


def test_extra_export_files_are_consistent(demo, whyrec, tmp_path):
    whyrec("export", demo.out, "extra", tmp_path)
    records = pickle.loads((tmp_path / "IDs.pickle").read_bytes())
    texts = json.loads((tmp_path / "id2exp.json").read_text())
    assert dict(line.split("::", 1) for line in (tmp_path / "id2exp.txt").read_text().splitlines()) == texts
    reviews = {(row["user_id"], row["item_id"]): row for row in demo["reviews"].to_dicts()}
    for record, line in zip(records, (tmp_path / "IDs.txt").read_text().splitlines(), strict=True):
        review = reviews[record["user"], record["item"]]
        key_fields = (
            record["user"],
            record["item"],
            f"{review['rating']:g}",
            f"{review['reviewed_at'].timestamp():.0f}",
        )
        assert line.split("::") == [*key_fields, ":".join(record["exp_idx"]), ":".join(record["oexp_idx"])]
        assert all(texts[number] in review["text"] for number in record["oexp_idx"])
    train, test = ([*map(int, (tmp_path / "3" / f"{name}.index").read_text().split(" "))] for name in ("train", "test"))
    assert sorted(train + test) == list(range(len(records)))
    train_ids = {explanation_id for index in train for explanation_id in records[index]["exp_idx"]}
    test_ids = {explanation_id for index in test for explanation_id in records[index]["exp_idx"]}
    assert train_ids >= test_ids
