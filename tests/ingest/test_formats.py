import csv
import gzip
import json
import unicodedata
from datetime import UTC, datetime
from itertools import accumulate

import openpyxl
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.ingest import reading
from whyrec.io.times import parse_times
from whyrec.io.values import as_number
from whyrec.util.errors import UserError

HEADER = ["user", "item", "rating", "text"]
ROWS = [
    ["u1", "007", "5", 'The café is "great", really; no joke.\nWe’ll be back.'],
    ["u2", "008", "2", "Small rooms, thin walls."],
    ["u3", "007", "4", "Très bien, déjà vu."],
]
EXPECTED = [(user, item, float(rating), text, None) for user, item, rating, text in ROWS]


def read_rows(path, *columns, **settings):
    """Return the accepted and the rejected rows of `path`, in file order."""
    result = reading.IngestResult(path, **settings)
    rows = pl.concat([result.kept, result.rejects], how="diagonal_relaxed").sort("source", "row")
    return rows.select(columns or ("user_id", "item_id", "rating", "text", "reason")).rows()


def as_csv(rows=(HEADER, *ROWS), **dialect):
    return reading.as_csv(rows, **dialect)


CSV_VARIANTS = {
    "plain": as_csv().encode(),
    "semicolons": as_csv(delimiter=";").encode(),
    "tabs": as_csv(delimiter="\t").encode(),
    "all quoted": as_csv(quoting=csv.QUOTE_ALL).encode(),
    "byte-order mark": as_csv().encode("utf-8-sig"),
    "utf-16": as_csv().encode("utf-16"),
    "windows": as_csv().encode("cp1252"),
    "decomposed": unicodedata.normalize("NFD", as_csv().replace("Small ", "Small\xa0")).encode(),
    "title and gaps": as_csv([["Reviews of May"], [], HEADER, ROWS[0], ["", "", "", ""], *ROWS[1:]]).encode(),
    "other names": as_csv([["Customer ID", "ProductId", "Score", "review_body"], *ROWS]).encode(),
}


@pytest.mark.parametrize("variant", CSV_VARIANTS)
def test_every_csv_variant_gives_the_same_rows(tmp_path, variant):
    path = tmp_path / "reviews.csv"
    path.write_bytes(CSV_VARIANTS[variant])
    assert read_rows(path) == EXPECTED


def test_a_json_array_gives_the_same_rows_as_a_csv(tmp_path):
    path = tmp_path / "reviews.json"
    path.write_text(json.dumps([dict(zip(HEADER, row, strict=True)) for row in ROWS], indent=2))
    assert read_rows(path) == EXPECTED


def test_an_unclosed_quote_rejects_only_its_own_line(tmp_path):
    path = tmp_path / "reviews.csv"
    path.write_text(as_csv([HEADER]) + 'u0,009,3,"Never closed\n' + as_csv(ROWS))
    assert read_rows(path) == [(None, None, None, None, "broken quotes or a wrong number of fields"), *EXPECTED]


def test_stray_quotes_in_an_unquoted_tsv_are_text(tmp_path):
    texts = ['"Best ever', 'A 12" fan', '"Quiet" they said']
    path = tmp_path / "reviews.tsv"
    path.write_text("item\ttext\trating\n" + "".join(f"i\t{text}\t5\n" for text in texts))
    assert [row[3] for row in read_rows(path)] == texts


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("cut.csv.gz", gzip.compress(as_csv().encode())[:-12], "may be truncated"),
        ("fake.parquet", b"user,item", "as Parquet"),
        ("reviews.docx", b"", "Cannot tell the format"),
    ],
    ids=["cut", "fake", "unknown"],
)
def test_the_error_for_a_corrupt_file_names_it(tmp_path, name, content, message):
    path = tmp_path / name
    path.write_bytes(content)
    with pytest.raises(UserError, match=message) as error:
        read_rows(path)
    assert name in str(error.value)


@pytest.mark.parametrize(
    "date_text",
    "2014-03-25|2014/03/25|20140325|25/03/2014|3/25/2014|3/25/14|25.03.2014|March 25, 2014|25 Mar 2014|25-Mar-14"
    "|03 25, 2014|2014-03-25T02:00:00+02:00|2014-03-25T00:00:00.000Z|3/25/2014 12:00 AM"
    "|1395705600|1395705600000|41723".split("|"),
)
def test_common_date_formats_are_parsed(date_text):
    times = parse_times(pl.Series([date_text, None, "N/A"])).select(pl.coalesce(pl.all())).to_series()
    assert times.to_list() == [datetime(2014, 3, 25, tzinfo=UTC), None, None]


def test_an_ambiguous_date_needs_an_unambiguous_one_or_a_setting(save):
    rows = [["item", "text", "date"], ["i", "Fine", "01/02/2024"]]
    month = pl.col("reviewed_at").dt.month()
    with pytest.raises(UserError, match=r"01/02/2024.*ingest\.day_first"):
        read_rows(save(rows))
    assert read_rows(save(rows), month, day_first=False) == [(1,)]
    assert read_rows(save([*rows, ["j", "Fine", "13/02/2024"]]), month) == [(2,), (2,)]


def test_common_rating_formats_are_parsed():
    rating_texts = ["4", "4,5", "4/5", "4.0 out of 5 stars", "1 star", "True", "good", "4-5"]
    assert as_number(pl.Series(rating_texts)).to_list() == [4, 4.5, 4, 4, 1, 1, None, None]


def test_stray_quotes_on_two_lines_of_an_unquoted_tsv_do_not_join_them(tmp_path):
    texts = ['"Best ever', "Fine", 'The fan is 12"']
    path = tmp_path / "reviews.tsv"
    path.write_text("item\ttext\trating\n" + "".join(f"i\t{text}\t5\n" for text in texts))
    assert [row[3] for row in read_rows(path)] == texts


def test_a_workbook_gives_the_same_rows_as_a_csv(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Exported on Monday"])
    sheet = workbook.create_sheet("Reviews")
    day = datetime(2024, 2, 1)
    for row in [["May"], [], [*HEADER, "Date"], *([*row[:2], int(row[2]), row[3], day] for row in ROWS)]:
        sheet.append(row)
    workbook.create_sheet("Empty")
    path = tmp_path / "reviews.xlsx"
    workbook.save(path)
    assert read_rows(path) == EXPECTED
    assert read_rows(path, "reviewed_at") == [(day.replace(tzinfo=UTC),)] * 3


def test_python_literals_are_parsed_and_never_run(tmp_path):
    lines = [repr(dict(zip(HEADER, row, strict=True))) for row in ROWS]
    lines.append(f"{{'item': 'i', 'text': open({str(tmp_path / 'ran')!r}, 'w').name}}")
    path = tmp_path / "reviews.json"
    path.write_text("\n".join(lines), encoding="utf-8")
    assert read_rows(path) == [*EXPECTED, (None, None, None, None, "not a JSON object")]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_last_line_truncated_inside_a_character_is_the_only_reject(tmp_path, encoding):
    path = tmp_path / "reviews.csv"
    path.write_bytes((as_csv() + "u4,009,5,Un café").encode(encoding)[:-1])
    assert read_rows(path) == [*EXPECTED, (None, None, None, None, "not in the file's encoding (ingest.encoding)")]


@pytest.mark.parametrize("start", ["", "["])
def test_deep_nesting_is_a_rejected_row(tmp_path, start):
    deep = '{"item": "i", "text": "Fine", "x": ' + "[" * 5000 + "]" * 5000 + "}"
    path = tmp_path / "reviews.json"
    path.write_text(f'{start}{{"item": "i", "text": "Fine"}},\n{deep}{start and "]"}')
    assert read_rows(path, "reason") == [(None,), ("not a JSON object",)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("wide.csv", lambda: "item,text," + ",".join(map(str, range(6000))), "over 5,000 columns"),
        (
            "keys.json",
            lambda: "".join(f'{{"item": "i", "text": "t", "{n}": 1}}\n' for n in range(6000)),
            "5,000 columns",
        ),
        ("long.csv", lambda: "item,text\ni," + "a" * (1 << 24), "a line of over"),
        ("twins.csv", lambda: "item,text,text\ni,a,b\n", "two columns named 'text'"),
        ("deep.json", lambda: "[" * 60_000 + "]" * 60_000, "nested over"),
        ("value.json", lambda: '[\n{"item": "i", "text": "' + "a" * (1 << 25) + '"}]', "value of over 16 MB"),
        ("cut.json", lambda: '[{"item": "i", "text": "t"}, {"it', "may be truncated"),
    ],
)
def test_a_file_that_exceeds_a_limit_is_refused(tmp_path, name, content, message):
    path = tmp_path / name
    path.write_text(content())
    with pytest.raises(UserError, match=message):
        read_rows(path)


def test_quotes_that_sparks_writer_has_escaped_are_read(save):
    assert read_rows(save('user,item,rating,text\nu2,a,4,"Fits a 15\\" laptop well."\n'), "text") == [
        ('Fits a 15" laptop well.',)
    ]


def test_stray_quotes_do_not_merge_the_rows_between_them(save):
    path = save('user,item,rating,text\nu1,P,5,"Best ever\nu2,P,1,It broke\nu3,P,2,Too small at 12"\n')
    assert read_rows(path, "text") == [('"Best ever',), ("It broke",), ('Too small at 12"',)]


@pytest.mark.parametrize("texts", [["Un café.", "Élégant"], [f"Only €12 for {n}" for n in range(6)], ["Nice 👍"]])
def test_valid_utf8_is_detected_as_utf8(save, texts):
    assert read_rows(save("text,item\n" + "\n".join(f"{text},i" for text in texts)), "text") == [
        (text,) for text in texts
    ]


FIELDS = st.text("ab é'\",;\t\n", max_size=12)


@settings(deadline=None, derandomize=True, max_examples=100)
@given(st.lists(FIELDS, max_size=6), st.sampled_from(",;\t"), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
@example(["\n;;;"], ";", "utf-8")
def test_every_row_that_a_csv_writer_wrote_is_read_back(tmp_path_factory, texts, delimiter, encoding):
    rows = [HEADER, *([f"u{n}", "i", "5", text] for n, text in enumerate(texts)), *ROWS]
    path = tmp_path_factory.mktemp("csv") / "reviews.csv"
    path.write_bytes(as_csv(rows, delimiter=delimiter).encode(encoding))
    assert read_rows(path, "user_id", "text") == [(row[0], row[3].strip() or None) for row in rows[1:]]


@settings(deadline=None, derandomize=True, max_examples=100)
@given(st.lists(FIELDS, min_size=1, max_size=6))
def test_every_line_of_a_damaged_csv_is_kept_or_rejected(tmp_path_factory, fragments):
    lines = [f"u{n},009,5,mark{n}x {scrap}" for n, scrap in enumerate(fragments)]
    last_row = 'u,009,5,"The file is not truncated."'
    path = tmp_path_factory.mktemp("csv") / "reviews.csv"
    path.write_text(as_csv() + "\n".join([*lines, last_row]), encoding="utf-8")
    rows = read_rows(path, "row", "reason", "text", "record")
    starts = accumulate((line.count("\n") + 1 for line in lines[:-1]), initial=as_csv().count("\n") + 1)
    for number, start in enumerate(starts):
        _, reason, *content = max(row for row in rows if row[0] <= start)  # the record that the line is in
        assert reason or f"mark{number}x" in repr(content)


def test_files_parsed_together_keep_separate_rejects_and_date_orders(tmp_path):
    times = {"a": ["2024-02-01", "soon"], "b": ["never", "2024-03-01"]}
    times |= {"c": ["01/02/2024", "13/02/2024"], "d": ["01/02/2024", "02/13/2024"]}
    for name, date_texts in times.items():
        (tmp_path / f"{name}.csv").write_text(
            as_csv([["item", "text", "time"], *(["" if text.isalpha() else name, "Fine", text] for text in date_texts)])
        )
    rows = read_rows(
        tmp_path,
        pl.col("source").str.tail(5),
        "row",
        pl.col("reviewed_at").dt.month(),
        pl.col("record").str.json_path_match("$.time"),
    )
    assert sorted(rows) == [
        *[("a.csv", 2, 2, None), ("a.csv", 3, None, "soon")],
        *[("b.csv", 2, None, "never"), ("b.csv", 3, 3, None)],
        *[("c.csv", 2, 2, None), ("c.csv", 3, 2, None), ("d.csv", 2, 1, None), ("d.csv", 3, 2, None)],
    ]


@settings(deadline=None, derandomize=True, max_examples=60)
@given(st.lists(st.text('ab ",\n', max_size=40), min_size=20, max_size=40), st.integers(20, 200))
def test_a_csv_split_into_spans_gives_the_same_rows_and_line_numbers(tmp_path_factory, texts, span_bytes):
    path = tmp_path_factory.mktemp("csv") / "reviews.csv"
    path.write_bytes(
        as_csv([HEADER, *([f"u{n}", "i" * (n % 9), "5", f"x{text}"] for n, text in enumerate(texts))]).encode()
    )
    columns = "user_id", "text", "reason", pl.when(pl.col("reason").is_not_null()).then("row")
    expected = read_rows(path, *columns)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("whyrec.stages.ingest.input_splits.SPAN_BYTES", span_bytes)
        assert sorted(read_rows(path, *columns), key=repr) == sorted(expected, key=repr)
