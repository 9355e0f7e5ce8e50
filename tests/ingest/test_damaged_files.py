"""Truncated files, invalid bytes and oversized cells."""

import bz2
import gzip
import json
import lzma
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.ingest.reading import IngestResult, as_csv, as_json_lines
from whyrec.io.readers import parquet_files
from whyrec.io.readers.batches import NOT_IN_ENCODING, TOO_LONG
from whyrec.io.sources import find_sources
from whyrec.schema.counters import CounterLabel
from whyrec.stages.ingest.input_splits import create_file_split
from whyrec.stages.recommend.pairs import count_unknown
from whyrec.util.errors import UserError

RECORDS = [{"user": f"u{n}", "item": "p", "text": f"Row {n}, first line.\nSecond line.", "rating": 5} for n in range(9)]
TABLE = [list(RECORDS[0]), *(list(record.values()) for record in RECORDS)]


def truncate_text(content, marker):
    return content[: content.rindex(marker)]


def encode_parquet(table, **options):
    buffer = pa.BufferOutputStream()
    pq.write_table(table, buffer, **options)
    return buffer.getvalue().to_pybytes()


TRUNCATED_FILES = {
    "first_line.csv": truncate_text(as_csv(TABLE), "line.\n"),
    "at_line_break.csv": truncate_text(as_csv(TABLE), "Second"),
    "second_line.csv": truncate_text(as_csv(TABLE), 'line."'),
    "missing_fields.csv": truncate_text(as_csv(TABLE), ',"Row'),
    "quoted.tsv": truncate_text(as_csv(TABLE, delimiter="\t"), "line.\n"),
    "utf16.csv": truncate_text(as_csv(TABLE), 'line."').encode("utf-16"),
    "before_compression.csv.gz": gzip.compress(truncate_text(as_csv(TABLE), "Second").encode()),
    "stream.csv.gz": gzip.compress(as_csv(TABLE).encode())[:-20],
    "stream.csv.bz2": bz2.compress(as_csv(TABLE).encode())[:-20],
    "stream.csv.xz": lzma.compress(as_csv(TABLE).encode())[:-20],
    "stream.csv.zst": pa.compress(as_csv(TABLE).encode(), "zstd", asbytes=True)[:-20],
    "in_string.jsonl": truncate_text(as_json_lines(RECORDS), "Second"),
    "after_nested_object.jsonl": as_json_lines(RECORDS) + '{"item": "p", "author": {"id": 1}',
    "between_elements.json": json.dumps(RECORDS)[:-1],
    "wrapped.json": json.dumps({"reviews": RECORDS}, indent=1)[:-40],
    "footer.parquet": encode_parquet(pa.Table.from_pylist(RECORDS))[:-100],
}


@pytest.mark.parametrize("name", TRUNCATED_FILES)
def test_a_truncated_file_is_refused(read, name):
    with pytest.raises(UserError, match=rf"(?s){name}.*truncated"):
        read(TRUNCATED_FILES[name], name)


def test_the_last_span_of_a_truncated_csv_is_refused(read, monkeypatch):
    monkeypatch.setattr("whyrec.stages.ingest.input_splits.SPAN_BYTES", 500)
    monkeypatch.setattr("whyrec.stages.ingest.plans._SAMPLE_BYTES", 400)
    monkeypatch.setattr("whyrec.io.readers.streams.HEAD_BYTES", 400)
    with pytest.raises(UserError, match="ends inside a quoted field"):
        read(truncate_text(as_csv([*TABLE, *TABLE[1:] * 9]), "Second"))


@pytest.mark.parametrize(
    ("name", "content", "row_count"),
    [
        ("reviews.csv", as_csv(TABLE).rstrip(), 9),
        ("reviews.jsonl", as_json_lines(RECORDS).rstrip(), 9),
        ("footer.csv", as_csv(TABLE) + "End of report", 9),
        ("stray_quote.csv", 'item,rating,text\np,5,"Open\np,4,Second\np,3,Third\n', 2),
        ("stray_quote.tsv", 'item\trating\ttext\np\t5\tFirst\np\t4\t"Open\n', 2),
    ],
)
def test_a_complete_file_is_not_refused(read, name, content, row_count):
    assert len(read(content, name).kept) == row_count


ENCODERS = {
    "reviews.csv": lambda texts: as_csv([["item", "text"], *(["p", text] for text in texts)]),
    "reviews.jsonl": lambda texts: "\n".join(json.dumps({"item": "p", "text": t}, ensure_ascii=False) for t in texts),
    "reviews.json": lambda texts: json.dumps([{"item": "p", "text": text} for text in texts], ensure_ascii=False),
}


@pytest.mark.parametrize("name", ENCODERS)
@pytest.mark.parametrize("invalid_bytes", [b"\xe9", b"\xff", b"\xe2\x80"])
@pytest.mark.parametrize("index", [0, 2])
def test_an_invalid_byte_in_utf8_rejects_only_its_row(read, name, invalid_bytes, index):
    texts = ["It’s sturdy.", "The café’s mugs match."]
    content = ENCODERS[name]([*texts[:index], "Bad # byte", *texts[index:]]).encode().replace(b"#", invalid_bytes)
    result = read(content, name)
    assert result["text"] == texts
    assert result.reasons == [NOT_IN_ENCODING]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-8-sig"])
@pytest.mark.parametrize(
    "texts", [["It’s sturdy.", "Fine."], ["Only €12"], ["Ação “rápida” – ótimo…", "Größe passt", "Un café"], ["Plain"]]
)
def test_windows_and_utf16_exports_are_decoded(read, encoding, texts):
    assert read(ENCODERS["reviews.csv"](texts).encode(encoding))["text"] == texts


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_without_a_byte_order_mark_may_have_surrogate_pairs(read, encoding):
    texts = ["Sturdy 👍👌👏", "很好"]
    assert read(ENCODERS["reviews.csv"](texts).encode(encoding))["text"] == texts


@pytest.mark.parametrize("is_nested", [False, True])
def test_repeated_oversized_cells_are_rejected_in_small_batches(save, is_nested, monkeypatch):
    monkeypatch.setattr(parquet_files, "_MAX_DECODED_BYTES", 8_000_000)
    texts = pa.DictionaryArray.from_arrays([0] * 20 + [1], ["a" * 3_000_000, "The strap is soft."])
    columns = {"review": pa.StructArray.from_arrays([texts], ["text"])} if is_nested else {"text": texts}
    table = pa.table({"item": ["p"] * 21, **columns})
    path = save(encode_parquet(table, compression="zstd", store_schema=False), "reviews.parquet")
    split = create_file_split(find_sources([str(path)]).sources[0])
    assert max(map(len, parquet_files.read_batches(split, ["text", "review.text"]))) == 3
    result = IngestResult(path)
    assert result["text"] == ["The strap is soft."]
    assert result.reasons == [TOO_LONG] * 20


def test_an_invalid_byte_in_a_binary_text_column_rejects_only_its_row(read):
    table = pa.table({"item": [b"\x00\xff", b"\x01\x02", b"\x00\xff"], "text": ["Café".encode(), b"Fine", b"B\xe4d"]})
    result = read(encode_parquet(table), "reviews.parquet")
    assert result["item_id", "text"] == [("00ff", "Café"), ("0102", "Fine")]
    assert result.reasons == [NOT_IN_ENCODING]


def test_a_pair_without_an_item_is_counted():
    pairs = pl.DataFrame({"user_id": ["u1", "Total"], "item_id": ["p", None]})
    assert +count_unknown(pairs, [pairs]) == {CounterLabel.PAIRS_WITHOUT_ITEM: 1}


def test_decimal_ids_have_no_fraction(read):
    numbers = pa.array(map(Decimal, ["0", "10", "1234567890123456789012", "1.50"]), pa.decimal128(38, 10))
    result = read(encode_parquet(pa.table({"item": numbers, "text": ["Fine"] * 4})), "reviews.parquet")
    assert result["item_id"] == ["0", "10", "1234567890123456789012", "1.5"]
