"""On a local disk, a part that is identical to one of the previous result is stored once, as a hard link."""

import filecmp
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from whyrec.io import filesystem


def link_identical_parts(directory: Path, previous_directory: Path) -> None:
    if not filesystem.is_local(directory):
        return
    with suppress(OSError):  # the copy remains if links are not allowed, or gc has deleted the previous result
        previous_parts_by_size = defaultdict(list)
        for part in previous_directory.rglob("*.parquet"):
            previous_parts_by_size[part.stat().st_size].append(part)
        for part in sorted(directory.rglob("*.parquet")):
            for previous_part in previous_parts_by_size[part.stat().st_size][:1]:
                if filecmp.cmp(part, previous_part, shallow=False):
                    with filesystem.replace_atomically(part, durable=False) as path:
                        path.hardlink_to(previous_part)


def count_freed_bytes(paths: Iterable[Path]) -> dict[Path, int]:
    """Return the bytes that deleting each of `paths` in order would free. A shared part counts at its last link."""
    freed = {}
    link_counts = Counter[int]()

    def count_file_bytes(file: Path) -> int:
        if not filesystem.is_local(file):
            return filesystem.get_file_version(file)[0]
        stat = file.stat()
        link_counts[stat.st_ino] += 1
        return stat.st_size if link_counts[stat.st_ino] == stat.st_nlink else 0

    for path in paths:
        freed[path] = 0
        with suppress(FileNotFoundError):  # a concurrent gc has deleted it
            freed[path] = sum(map(count_file_bytes, [path] if path.is_file() else filesystem.list_files(path)))
    return freed
