"""The kernel cache in new processes, on a copy of `whyrec.util` with three small modules added."""

import os
import shutil
import subprocess
import sys

from whyrec.util.source_hashes import PACKAGE_DIRECTORY

KERNEL = "from whyrec.util.arrays import kernel\n{imports}\n@kernel\ndef {name}(value):\n    return {result}\n"
MODULES = {
    "constants.py": "OFFSET = 1\n",
    "inner.py": KERNEL.format(imports="from whyrec.constants import OFFSET", name="add", result="value + OFFSET"),
    "outer.py": KERNEL.format(imports="from whyrec.inner import add", name="scale", result="10 * add(value)"),
}


def call_kernel(directory, cache_directory):
    """Return the outer kernel's result, and whether it came from the cache."""
    script = "from whyrec.outer import scale; print(scale(5), sum(scale.stats.cache_hits.values()))"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache_directory)}
    output = subprocess.check_output([sys.executable, "-B", "-c", script], cwd=directory, env=environment, text=True)
    result, hit_count = map(int, output.split())
    return result, hit_count > 0


def replace_text_with_same_mtime(path, old, new):
    """Replace `old` with `new` in `path`, preserving its modification time as an installer may."""
    stat = path.stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))


def test_cached_code_is_used_exactly_when_all_of_its_sources_are_unchanged(tmp_path):
    package = tmp_path / "first" / "whyrec"
    shutil.copytree(PACKAGE_DIRECTORY / "util", package / "util", ignore=shutil.ignore_patterns("__pycache__"))
    for name, source in (MODULES | {"__init__.py": ""}).items():
        (package / name).write_text(source)
    cache_directory = tmp_path / "cache"
    assert call_kernel(package.parent, cache_directory) == (60, False)

    copy = shutil.copytree(package, tmp_path / "second" / "whyrec", copy_function=shutil.copyfile)
    (copy / "unrelated.py").write_text("VALUE = 1\n")
    assert call_kernel(copy.parent, cache_directory) == (60, True)

    replace_text_with_same_mtime(package / "inner.py", "value + OFFSET", "value - OFFSET")
    assert call_kernel(package.parent, cache_directory) == (40, False)
    replace_text_with_same_mtime(package / "constants.py", "1", "2")
    assert call_kernel(package.parent, cache_directory) == (30, False)
