"""Within a task, convert a partition's Arrow batches to the arguments of each call of a kernel."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl
import pyarrow as pa

from whyrec.engine.arrow import iter_complete_groups, to_frame
from whyrec.store.results import StoredTable, filter_by_keys

TASK = "task"  # the column with the index of a row's task
INPUT_INDEX = "_input"  # the column with the 1-based index of the DataFrame that a row comes from; 0 in a marker row

Batches = Iterable[pa.RecordBatch]
InputColumns = Mapping[str, Sequence[str]]  # the column names of each input DataFrame, by the input's name


class Call(NamedTuple):
    part_index: int  # of the part that the call writes
    arguments: tuple[Any, ...]  # the kernel's positional arguments
    frames: dict[str, pl.DataFrame]  # its keyword arguments


CallGenerator = Callable[[int, Batches], Iterator[Call]]  # takes a partition's index and its rows


class Join(NamedTuple):
    table: StoredTable
    on: Sequence[str]


def generate_task_calls(
    tasks: Sequence[Any], input_columns: InputColumns, _partition_index: int, batches: Batches
) -> Iterator[Call]:
    if frames := list(map(to_frame, batches)):
        rows = pl.concat(frames)
        for task_index in rows[TASK].unique().sort():
            inputs = _split_inputs(rows.filter(task=task_index), input_columns)
            yield Call(task_index, (tasks[task_index],), {name: frame.drop(TASK) for name, frame in inputs.items()})


def generate_part_calls(
    task_calls: CallGenerator,
    tables: Mapping[str, StoredTable],
    small_joins: Mapping[str, Join],
    partition_index: int,
    batches: Batches,
) -> Iterator[Call]:
    """Add the task's part of each of `tables`, and the rows of `small_joins`, to the frames that it received."""
    for task_index, (paths,), frames in task_calls(partition_index, batches):
        parts = {name: table.scan([path]).collect() for (name, table), path in zip(tables.items(), paths, strict=True)}
        joined_frames = {name: _read_joined_rows(join, parts.values()) for name, join in small_joins.items()}
        yield Call(task_index, (), parts | joined_frames | frames)


def generate_group_calls(
    key: str, min_bytes: int, input_columns: InputColumns, partition_index: int, batches: Batches
) -> Iterator[Call]:
    for rows in iter_complete_groups(batches, key, min_bytes):
        yield Call(partition_index, (), _split_inputs(rows, input_columns))


def generate_single_call(task_calls: CallGenerator, partition_index: int, batches: Batches) -> Iterator[Call]:
    for call in task_calls(partition_index, batches):
        yield Call(call.part_index, tuple(call.frames.values()), {})


def generate_partition_call(partition_index: int, batches: Batches) -> Iterator[Call]:
    yield Call(partition_index, (partition_index, map(to_frame, batches)), {})


def _split_inputs(rows: pl.DataFrame, input_columns: InputColumns) -> dict[str, pl.DataFrame]:
    return {
        name: rows.select(columns).filter(rows[INPUT_INDEX] == index)
        for index, (name, columns) in enumerate(input_columns.items(), 1)
    }


def _read_joined_rows(join: Join, parts: Iterable[pl.DataFrame]) -> pl.DataFrame:
    key = join.on[0]
    return filter_by_keys(join.table.scan(), key, next(part[key] for part in parts if key in part)).collect()
