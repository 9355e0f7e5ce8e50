"""Infer a read plan for each distinct header from a sample, so that all tasks parse its files identically."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import polars as pl
from pydantic.alias_generators import to_camel

from whyrec.config.sections import Ingest
from whyrec.io.column_names import find_column
from whyrec.io.layouts import Layout
from whyrec.io.readers import csv_files, dispatch, json_lines, parquet_files
from whyrec.io.readers.batches import BLOCK_BYTES, Batch, Header, InputSplit, Projection, check_column_count
from whyrec.io.sources import Source
from whyrec.stages.ingest.input_splits import create_file_split
from whyrec.stages.ingest.mapping import ColumnMapper, format_column_list
from whyrec.util.errors import UserError

SAMPLE_ROWS = 2000
_SAMPLE_CELLS = 200_000
SAMPLE_FILES = 20
_SAMPLE_BYTES = 2 << 20


@dataclass(frozen=True)
class ReadPlan:
    """The column mapping and projection for all files with one `header`."""

    layout: Layout
    header: Header
    example_source: Source
    columns: dict[str, str]  # by role
    moderation_columns: tuple[str, ...]
    reply_patterns: dict[str, str]  # by column: the values that mark a row as a reply
    other_columns: dict[str, str]  # the file's name for each column that a setting refers to
    projection: Projection
    sampled_columns: tuple[str, ...]  # all the columns of the sample
    object_columns: frozenset[str] = field(default_factory=frozenset)
    level_columns: dict[str, str] = field(default_factory=dict)  # the file's name for each level that it has

    def iter_role_columns(self, batch: Batch) -> Iterator[tuple[str, pl.Series]]:
        """Yield each role's name and values. An unmapped role uses unsampled JSON keys that have a standard name."""
        unsampled_names = [
            name
            for name in batch.columns.columns
            if name not in self.projection.names and name not in self.sampled_columns
        ]
        for role in self.layout.roles:
            column = batch.get_column(self.columns.get(role.name))
            if role.name not in self.columns:
                for name in unsampled_names:
                    if role.get_standard_name_index(name) is not None:
                        column = column.fill_null(batch.get_column(name))
            yield role.name, column


@dataclass(frozen=True)
class Sample:
    batch: Batch
    paths: dict[str, tuple[str, ...]]
    sources: Sequence[Source]  # by split index


def read_sample(sources: Sequence[Source], layout: Layout) -> Sample:
    """Return all columns of the first rows of up to `SAMPLE_FILES` of `sources`, which have one header."""
    sources = sample_sources(sources, SAMPLE_FILES)
    batches = []
    paths = dict[str, tuple[str, ...]]()
    for index, source in enumerate(sources):
        split = create_file_split(source, index)
        header, head = dispatch.read_header(split, layout)
        max_rows = min(SAMPLE_ROWS, _SAMPLE_CELLS // len(header.names)) // len(sources) + 1
        with dispatch.translate_read_errors(source):
            batch = _read_first_rows(split, header, head, max_rows, paths, _SAMPLE_BYTES // len(sources))
        batches.append(dispatch.add_partition_columns(batch.head(max_rows), header, {index: source}))
    return Sample(Batch.concat(batches), paths, sources)


def sample_sources(sources: Sequence[Source], max_count: int) -> Sequence[Source]:
    """Return at most `max_count` evenly spaced `sources`."""
    stride = max(1, math.ceil(len(sources) / max_count))
    return sources[::stride]


def _read_first_rows(
    split: InputSplit, header: Header, head: bytes, row_count: int, paths: dict[str, tuple[str, ...]], max_bytes: int
) -> Batch:
    """Return the first rows of `split`. For JSON, also add the path of each field to `paths`."""
    blocks: list[Any]
    if header.format == "parquet":
        blocks = list(_sample_parquet(split, header, row_count))
    elif header.format == "workbook":
        blocks = list(islice(dispatch.read_binary_batches(split, header, header.names), 1))
    else:  # a second block may be a last line without a line terminator
        blocks = list(islice(dispatch.read_text_blocks(split, header, head, max_bytes // 2), 2))
    for block, _ in blocks if header.format == "json" else ():
        for record in filter(None, map(json_lines.parse_line, block.data.split(b"\n"))):
            paths |= {".".join(path): path for path, _ in json_lines.iter_fields(record)}
            check_column_count(len(paths), split.source)
    names = list(paths) or header.names
    if not blocks:
        return Batch(Batch.make_empty_rows(), pl.DataFrame(schema=dict.fromkeys(names, pl.String)))
    return dispatch.parse_blocks(blocks, header, Projection(names, paths))


def _sample_parquet(split: InputSplit, header: Header, row_count: int) -> Iterator[Batch]:
    """Yield batches until they hold `row_count` rows or a block's bytes."""
    byte_count = 0.0
    for batch in parquet_files.read_batches(split, header.names, row_count):
        yield batch
        row_count -= len(batch)
        byte_count += batch.columns.estimated_size()
        if row_count <= 0 or byte_count >= BLOCK_BYTES:
            return


def make_plan(header: Header, sample: Sample, layout: Layout) -> ReadPlan:
    """Return the read plan for the files with `header`, inferred from `sample`."""
    sources = sample.sources
    rows = sample.batch.columns
    if header.format in ("csv", "json"):  # in other formats, a malformed row keeps its valid cells
        rows = rows.filter(sample.batch.rows["fault"].is_null())
    mapper = ColumnMapper(layout, rows, sources[0])
    columns = mapper.map_columns()
    moderation = mapper.find_moderation_columns()
    reply_patterns = mapper.find_reply_columns()
    other_columns = {name: find_column(name, rows.columns) or name for name in layout.other_columns}
    level_columns = {level: name for level in layout.levels if (name := find_column(level, rows.columns))}
    used_names = [*columns.values(), *moderation, *reply_patterns, *other_columns.values(), *level_columns.values()]
    projection = Projection(tuple(dict.fromkeys(used_names)))
    if header.format == "csv":
        projection = replace(projection, row_pattern=csv_files.infer_row_pattern(header, rows))
    if header.format == "json":
        paths = {name: tuple(name.split(".")) for name in other_columns.values()} | sample.paths
        projection = replace(
            projection, paths=paths, late_keys=sorted(_list_fallback_keys(layout, columns) - paths.keys())
        )
    object_columns = frozenset(
        name
        for name in other_columns.values()
        if name in rows and rows[name].cast(pl.String).str.contains(r"^[\[{]").any()
    )
    all_columns = tuple(rows.columns)
    return ReadPlan(
        layout,
        header,
        sources[0],
        columns,
        moderation,
        reply_patterns,
        other_columns,
        projection,
        all_columns,
        object_columns,
        level_columns,
    )


def _list_fallback_keys(layout: Layout, columns: Mapping[str, str]) -> set[str]:
    """Return the standard names, also in camel case, of the optional roles that `columns` lacks."""
    roles = [role for role in layout.roles if role.name in ("user", "rating", "title", "time")]
    unmapped_roles = [
        role for role in roles if role.name not in columns and layout.column_overrides.get(role.name) is None
    ]
    names = {name for role in unmapped_roles for name in role.standard_names.split()}
    return names | {to_camel(name) for name in names} | {to_camel(name).replace("Id", "ID") for name in names}


def group_by_header(sources: Iterable[Source], layout: Layout) -> dict[Header, list[Source]]:
    """Group `sources` by header, omitting empty files."""
    groups = defaultdict(list)
    for source in sources:
        groups[dispatch.read_header(create_file_split(source), layout)[0]].append(source)
    return {header: group for header, group in groups.items() if header.names}


def make_plans(groups: Mapping[Header, Sequence[Source]], layout: Layout) -> dict[Header, ReadPlan]:
    return {header: make_plan(header, read_sample(sources, layout), layout) for header, sources in groups.items()}


def check_named_columns(plans: Sequence[ReadPlan]) -> None:
    """Raise `UserError` if a setting names a column that the input lacks.

    A mapped column or a JSON key may be missing from some files, but not from all.
    """
    for plan in plans:
        layout = plan.layout
        mapped = {name: layout.setting for name in layout.column_overrides.values() if name}
        for name, setting in (mapped | dict(layout.other_columns)).items():
            is_optional_per_file = name not in layout.other_columns or plan.header.format == "json"
            if not any(
                find_column(name, other.sampled_columns) for other in (plans if is_optional_per_file else [plan])
            ):
                raise UserError(
                    f"{setting} names {name!r}, which {plan.example_source} lacks. "
                    f"{format_column_list(plan.sampled_columns)}"
                )


def check_levels(settings: Ingest, plans: Sequence[ReadPlan]) -> None:
    """Raise `UserError` if none of `plans`, those of the reviews and the catalogue, has a column of `ingest.levels`."""
    for level in settings.levels or ():
        if not any(level in plan.level_columns for plan in plans):
            names = list(dict.fromkeys(name for plan in plans for name in plan.sampled_columns))
            raise UserError(
                f"ingest.levels names {level!r}, which neither the reviews nor the catalogue has. "
                f"{format_column_list(names)}"
            )
