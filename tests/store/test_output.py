"""The commit protocol, with the attempts that speculation and lost executors produce."""

from pathlib import Path

import polars as pl
import pytest

from whyrec.config.sections import Ingest
from whyrec.io import filesystem
from whyrec.io.layouts import make_review_layout
from whyrec.io.sources import FrameSource
from whyrec.stages.ingest.frames import plan_frame, stage_partition
from whyrec.stages.ingest.staging import Stager
from whyrec.stages.recommend.explaining import write_blocks
from whyrec.store.output import Output, ResultWriter, write_attempt
from whyrec.store.results import CACHE_PREFIX, MEMORY_MAPPED_PREFIX, UncommittedResult

TABLE_NAMES = ("exhausted_users", "working_table", f"{CACHE_PREFIX}keys")


def run_attempt(draft, partition, row_count, table_names=TABLE_NAMES):
    rows = pl.DataFrame({"user_id": [f"{partition}-{index}" for index in range(row_count)]})
    return write_attempt(draft, 1, partition, [Output(dict.fromkeys(table_names, rows), {"rows": row_count})])


@pytest.fixture(params=["", "memory:/"], ids=["disk", "remote"])
def draft(request, tmp_path):
    return UncommittedResult(
        filesystem.resolve_path(f"{request.param}{tmp_path}/stage-fingerprint-0a1b"), "fingerprint"
    )


def test_a_killed_attempt_changes_no_table_or_counter_whenever_it_writes(draft):
    writer = ResultWriter(draft)
    run_attempt(draft, 0, row_count=1)
    accepted = [run_attempt(draft, partition, row_count=3) for partition in (10, 0, 2)]
    run_attempt(draft, 2, row_count=1)
    writer.commit(accepted)
    run_attempt(draft, 10, row_count=1)
    run_attempt(draft, 5, row_count=1)  # its accepted attempt wrote nothing

    expected = [f"{partition}-{index}" for partition in (0, 2, 10) for index in range(3)]
    for name in TABLE_NAMES:
        table = writer.get_tables()[name]
        assert table.read()["user_id"].to_list() == expected
        assert (table.size.rows, table.size.parts) == (9, 3)
    assert writer.get_counts() == {"rows": 9}
    assert len(filesystem.list_files(draft.directory / "exhausted_users")) == 3


def test_an_attempt_writes_nothing_outside_the_scratch_directory(draft):
    run_attempt(draft, 0, row_count=1)
    assert filesystem.list_files(draft.directory) == filesystem.list_files(draft.scratch_directory) != []


def test_the_first_of_two_accepted_attempts_is_kept(draft):
    writer = ResultWriter(draft)
    writer.commit([run_attempt(draft, 0, row_count=2)])
    writer.commit([run_attempt(draft, 0, row_count=5)])
    assert [len(table.read()) for table in writer.get_tables().values()] == [2, 2, 2]
    assert writer.get_counts() == {"rows": 2}


def test_a_mapped_cache_is_committed_as_arrow(tmp_path):
    draft = UncommittedResult(tmp_path, "fingerprint")
    writer = ResultWriter(draft)
    writer.commit([run_attempt(draft, 0, row_count=2, table_names=[f"{MEMORY_MAPPED_PREFIX}users"])])
    assert [len(part) for part in writer.get_tables()[f"{MEMORY_MAPPED_PREFIX}users"].memory_map_parts()] == [2]


def test_a_killed_attempt_does_not_replace_a_block_of_explained_pairs(tmp_path):
    rows = pl.DataFrame({"block": 7, "position": range(3), "user_id": "u"})
    accepted = write_blocks(tmp_path, rows)
    write_blocks(tmp_path, rows.head(1))
    assert len(pl.read_parquet(accepted[7])) == 3


def test_a_killed_attempt_does_not_replace_the_staged_rows_of_a_dataframe(tmp_path):
    source = FrameSource(Path("DataFrame"), 0, (0, "version"))
    layout = make_review_layout(Ingest())
    rows = pl.DataFrame({"item": "tent", "text": ["It kept us dry.", "The zip broke."]})
    plan = plan_frame(source, layout, rows.columns, [rows])
    stager = Stager(layout, {plan.header: plan}, Ingest(), (), tmp_path)
    accepted = stage_partition(stager, plan, 0, rows.columns, 0, iter([rows]))
    stage_partition(stager, plan, 0, rows.columns, 0, iter([rows.head(1)]))
    assert [len(file.scan().collect()) for file in accepted.files] == [2]
