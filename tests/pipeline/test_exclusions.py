"""User erasure and quote exclusion, with the real stages."""

import json
import shutil

import polars as pl
import pytest

import whyrec as package
from tests.conftest import Tables, find_traces
from whyrec import synthetic
from whyrec.config.loading import load_config
from whyrec.model.saved import Model

QUICK_SETTINGS = ("--set", "train.max_steps=5", "--set", "recommend.generate=0")


@pytest.mark.parametrize("rereads_input", [pytest.param(True, marks=pytest.mark.slow), False])
def test_an_erased_user_is_removed_from_every_table_and_the_model_still_serves(
    whyrec, tmp_path, untracked, rereads_input
):
    rows = synthetic.generate_corpus(guests=60)[0]
    user_rows = rows.head(8).with_columns(user=pl.lit("zoë"), text=pl.lit("The pool was zanzibarous and lovely."))
    malformed_row = "zoë,hotel-01,5,Unquoted, and so, with too many fields, zanzibarous,2024-01-01\n"
    (reviews := tmp_path / "reviews.csv").write_text(
        pl.concat([rows, user_rows, user_rows]).write_csv() + malformed_row
    )
    (jsonl_path := tmp_path / "more.jsonl").write_text(
        json.dumps({"user": "zoë", "item": None, "text": "Zanzibarous."})
    )
    whyrec("run", reviews, jsonl_path, "--out", out := tmp_path / "out", *QUICK_SETTINGS)
    needles = "zoë", "zo\\u00eb", "anzibarous"
    assert find_traces(out / "current", *needles) >= {"reviews", "rejects", "examples", "model", "recommendations"}
    initial_mix = Tables(out, [])["mix"]

    start_arguments = (reviews, jsonl_path) if rereads_input else ("--from", "justify")
    output = whyrec("run", *start_arguments, "--out", out, "--to", "justify", "--set", 'exclude.users=["zoë", "zoe"]')
    assert "exclude.users: 1 of the entries match nothing: 'zoe'" in output.err
    assert not find_traces(out / "current", *needles)
    tables = Tables(out, [])
    assert (len(tables["reviews"]), sorted(tables["erasures"]["rows"])) == (len(rows), [0, 17])
    assert tables["mix"].equals(initial_mix)
    assert not tables["recommendations"]["predicted_rating"].has_nulls()
    assert "pool" in Model.load(out / "current" / "model").words["word"]
    assert package.open(out).explain("zoë", "hotel-01", generate=True)["source"] == "general"
    whyrec("erase", out, "--user", "zoë")
    assert not find_traces(out, *needles)


def test_a_pulled_quote_is_served_by_no_table_call_or_page(demo, whyrec, tmp_path, untracked):
    shutil.copytree(demo.out, out := tmp_path / "out", symlinks=True)
    recommendation = demo["recommendations"].drop_nulls("generated").sort("user_id", "rank").row(0, named=True)
    quote = recommendation["explanation"]
    word = max(recommendation["generated"].split(), key=len)
    (file := tmp_path / "exclude.toml").write_text(
        f'sentences = ["{quote}", "never said", 7]\nwords = ["{word}"]\nitems = ["hotel-99"]\nreviews = [8]'
    )
    output = whyrec("run", "--out", out, "--from", "justify", "--to", "justify", "--set", f"exclude.file={file}").err
    assert all(f"match nothing: {entries}." in output for entries in ("7, 'never said'", "'hotel-99'", "8"))
    assert find_traces(out / "current", quote, quote.lower().rstrip(".!")) == {"reviews", "sentences"}
    generated = Tables(out, [])["recommendations"]["generated"]
    assert generated.count() > 0 == generated.str.contains(rf"\b{word}\b").sum()
    response = package.open(out).explain(recommendation["user_id"], recommendation["item_id"], generate=True)
    assert response["explanation"] != quote
    assert word not in (response["generated"] or "").split()


def test_an_erased_user_is_removed_from_imported_examples(whyrec, tmp_path):
    (examples := tmp_path / "examples.csv").write_text("user,item,sentence\nann,i,a zanzibarous pool\nbob,i,a pool\n")
    (other := tmp_path / "reviews.csv").write_text("item,text\ni,Fine.\n")
    whyrec("import", examples, "--out", out := tmp_path / "out")
    whyrec("run", other, "--out", out, "--to", "ingest", "--set", 'exclude.users=["ann"]')
    assert Tables(out, [])["examples"]["sentence"].to_list() == ["a pool"]
    assert not find_traces(out / "current", "zanzibarous")


def test_an_id_that_was_copied_from_json_is_an_id_and_a_phone_number_is_a_passage():
    exclude = load_config(None, ['exclude.sentences=["4611686018427387904", "0123456789"]']).exclude
    assert exclude.sentences == (4611686018427387904, "0123456789")


def test_rejects_contain_only_the_selected_columns(pipeline, tmp_path):
    rows = "u1,i,,PT,a@mail,10.0.0.1\nu2,i,Fine.,PT,b@mail,10.0.0.2\nu3,i,Too, many, fields,PT,c@mail,10.0.0.3\n"
    (path := tmp_path / "reviews.csv").write_text("user,item,text,country,email,ip\n" + rows)
    rejects = pipeline(path, 'ingest.keep=["country"]', "ingest.where=email <> ''", to="ingest")["rejects"].sort("row")
    assert json.loads(rejects["record"][0]) == {"user": "u1", "item": "i", "text": None, "country": "PT"}
    assert rejects.select("source", "row", "record").row(1) == (str(path), 4, None)
