"""The command `compare`."""

import json
from collections.abc import Mapping
from typing import Annotated, Any

from typer import Argument, Option

from whyrec.cli.options import StoreDirectory


def compare(
    output_directory: StoreDirectory,
    item: Annotated[str, Argument(metavar="ITEM", help="The item's id.")],
    rivals: Annotated[list[str], Argument(metavar="RIVAL...", help="The ids of the items to compare it with.")],
    as_json: Annotated[bool, Option("--json", help="Print JSON, with rows for each rival.")] = False,
) -> None:
    """Compare an item's praise and complaints on each topic with those of its rivals together."""
    from rich.console import Console
    from rich.table import Table

    from whyrec.cli.display import sanitize_text
    from whyrec.serving.rivals import compare_with_rivals
    from whyrec.store.releases import Store

    rows = compare_with_rivals(Store(output_directory).require_published_release().tables, item, rivals).to_dicts()
    if as_json:
        print(json.dumps(rows, indent=1))
        return
    if not rows:
        print("No review of these items has an opinion about a topic.")
        return
    table = Table("topic", "praise", "rivals", "", "complaints", "rivals", "", box=None, pad_edge=False)
    for row in rows:
        if row["rival_id"] == rows[0]["rival_id"]:
            praise_cells = _format_cells(row, "praising", "praise_standing")
            complaint_cells = _format_cells(row, "complaining", "complaint_standing")
            table.add_row(sanitize_text(row["topic"]), *praise_cells, *complaint_cells)
    print(f"{rows[0]['reviews']:,} reviews of the item were read, and {rows[0]['others_reviews']:,} of its rivals.")
    Console(highlight=False).print(table)


def _format_cells(row: Mapping[str, Any], count_column: str, standing_column: str) -> tuple[str, str, str]:
    item_cell = _format_share(row[count_column], row["reviews"])
    rivals_cell = _format_share(row[f"others_{count_column}"], row["others_reviews"])
    return item_cell, rivals_cell, row[standing_column] or ""


def _format_share(count: int, total: int) -> str:
    return f"{count:,} ({count / total:.1%})" if count else "0"
