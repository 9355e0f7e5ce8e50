import bz2
import lzma
import uuid
import zipfile
from datetime import UTC, datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.ingest.reading import IngestResult
from whyrec.util.errors import UserError


def encode_review(item):
    return f"item,text\n{item},Fine.\n".encode()


def test_compressed_and_linked_files_are_read_and_skipped_files_are_reported(save, tmp_path):
    save(encode_review("plain"), "in/a.csv")
    save(bz2.compress(encode_review("bz2")), "in/b.csv.bz2")
    save(pa.compress(encode_review("zst"), "zstd", asbytes=True), "in/c.csv.zst")
    save(lzma.compress(encode_review("xz")), "in/d.csv.xz")
    with zipfile.ZipFile(tmp_path / "in" / "e.zip", "w") as archive:
        archive.writestr("export/e.csv", encode_review("zip"))
    (tmp_path / "in" / "link").symlink_to(save(encode_review("link"), "elsewhere/f.csv").parent)
    (tmp_path / "in" / "loop").symlink_to(tmp_path / "in")
    save(b"", "in/g.7z")
    save(b"", "in/_SUCCESS")
    result = IngestResult(tmp_path / "in")
    assert result["item_id"] == ["plain", "bz2", "zst", "xz", "zip", "link"]
    assert [note.rpartition(": ")[2] for note in result.notes] == ["g.7z."]


def test_a_hidden_sheet_is_skipped_and_sheets_may_have_different_headers(tmp_path):
    workbook = openpyxl.Workbook()
    sheets = {"Old": "item", "May": "item", "June": "SKU"}
    for name, column in sheets.items():
        sheet = workbook.create_sheet(name)
        sheet.append([column, "text"])
        sheet.append([name, "Fine."])
    workbook["Old"].sheet_state = "hidden"
    path = tmp_path / "reviews.xlsx"
    workbook.save(path)
    assert IngestResult(path)["item_id"] == ["May", "June"]
    assert IngestResult(path).notes == [f"Skipped {path}, sheet 'Old', as it is hidden."]
    workbook["June"]["A1"] = "Thing"
    workbook.save(path)
    with pytest.raises(UserError, match="sheet 'June' has no column for: item"):
        IngestResult(path)


def test_partition_directories_become_columns(save, tmp_path):
    for item in range(10):
        save("text,rating\nFine.,5\n", f"country={'US' if item else 'NO'}/product_id={item}/part-0.csv")
    assert IngestResult(tmp_path, where="country = 'US'")["item_id"] == list("123456789")


@pytest.mark.parametrize(("marker", "name"), [("_delta_log/0.json", "Delta"), ("metadata/v1.metadata.json", "Iceberg")])
@pytest.mark.parametrize("argument", ["", "table", "table/data", "table/data/*.csv"])
def test_a_table_format_is_refused_and_named(save, tmp_path, marker, name, argument):
    save("{}", f"table/{marker}")
    save(encode_review("deleted"), "table/data/part-0.csv")
    with pytest.raises(UserError, match=name):
        IngestResult(tmp_path / argument)


def test_parquet_types_that_polars_lacks_are_read(tmp_path):
    key = uuid.UUID(int=7)
    timestamp = datetime(2024, 3, 1, tzinfo=UTC)
    columns = {
        "item_id": pa.array([key.bytes], pa.uuid()),
        "text": ["Fine."],
        "time": pa.array([timestamp], pa.timestamp("ms", "+05:30")),
        "price": pa.array([Decimal("1.5")], pa.decimal256(50, 2)),
    }
    path = tmp_path / "reviews.parquet"
    pq.write_table(pa.table(columns), path)
    assert IngestResult(path)["item_id", "reviewed_at"] == [(str(key), timestamp)]


def test_a_file_with_an_unsampled_header_is_read_in_a_second_round(save, tmp_path):
    for number in range(60):
        save(encode_review(number) if number != 31 else b"Comment;SKU\nFine.;31\n", f"{number:02}.csv")
    assert sorted(map(int, IngestResult(tmp_path)["item_id"])) == list(range(60))
