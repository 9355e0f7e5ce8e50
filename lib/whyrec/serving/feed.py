"""Write every item's page as JSON Lines."""

from pathlib import Path

from whyrec.io import filesystem
from whyrec.serving.json_values import encode_json
from whyrec.serving.pages import PageTables
from whyrec.util.errors import UserError


def write_feed(pages: PageTables, target: Path) -> int:
    """Atomically write one line per item of `pages` to `target`, in order of `item_id`. Return the line count."""
    if target.exists() and not _is_feed(target):
        raise UserError(f"{target} exists and is not a feed. Pass a new file or an earlier feed as TARGET.")
    item_ids = pages.items["item_id"]
    with filesystem.replace_atomically(target) as path, path.open("wb") as file:
        file.writelines(encode_json(pages.get_page(item_id)) + b"\n" for item_id in item_ids)
    return len(item_ids)


def _is_feed(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        first_line = file.readline()
    return not first_line or (first_line.startswith(b'{"item_id":') and b'"highlights":[' in first_line)
