"""python -m docs.reference: generate tables.md and settings.md from the declarations in the code."""

import json
from pathlib import Path

import polars as pl

from whyrec.config.loading import flatten_settings, load_config
from whyrec.config.sections import Config
from whyrec.schema.tables import TABLES


def _format_type(column):
    if isinstance(column.type, pl.List):
        return f"list of {column.type.inner}".lower()
    return "timestamp" if column.type == pl.Datetime else str(column.type).lower()


def _format_value(value):
    return "" if value is None else f"`{json.dumps(value)}`"


def render_tables_page():
    lines = [
        "# Tables",
        "",
        "Each table is at `DIR/current/<table>/*.parquet`, and `duckdb -init DIR/views.sql` opens them all.",
        "`python -m docs.reference` generates this page from `lib/whyrec/schema/`.",
    ]
    for table in TABLES.values():
        lines += [
            "",
            f"## {table.name}",
            "",
            table.description,
            "",
            "| Column | Type | Description |",
            "| --- | --- | --- |",
        ]
        lines += [f"| `{column.name}` | {_format_type(column)} | {column.description} |" for column in table.columns]
    return "\n".join(lines) + "\n"


def render_settings_page():
    lines = [
        "# Settings",
        "",
        "Use a TOML file (`--config FILE`) or overrides (`--set group.min_size=3`). `--set` takes precedence.",
        "`--config paper` loads `conf/paper.toml`. The column Paper shows its values where they differ.",
        "`python -m docs.reference` generates this page from `lib/whyrec/config/sections.py`.",
    ]
    paper_settings = flatten_settings(load_config("paper"))
    for name, section in Config():
        lines += ["", f"## {name}", "", "| Setting | Default | Paper | Description |", "| --- | --- | --- | --- |"]
        for key, (value, description) in flatten_settings(section, f"{name}.").items():
            default_cell = _format_value(value)
            paper_cell = _format_value(paper_settings[key][0])
            if paper_cell == default_cell:
                paper_cell = ""
            lines.append(f"| `{key}` | {default_cell} | {paper_cell} | {description} |")
    return "\n".join(lines) + "\n"


PAGES = {
    Path(__file__).with_name("tables.md"): render_tables_page,
    Path(__file__).with_name("settings.md"): render_settings_page,
}

if __name__ == "__main__":
    for path, render_page in PAGES.items():
        path.write_text(render_page(), encoding="utf-8")
