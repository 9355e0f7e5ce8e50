"""An on-disk cache of compiled kernels that is keyed on the content of their sources.

Numba compiles the kernels and constants that a kernel uses into its machine code, but its own cache only checks the
file that defines the kernel. After an upgrade that changes another file, it would run the old code.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core.caching import CompileResultCacheImpl, FunctionCache

from whyrec.util.source_hashes import PACKAGE_NAME, find_source_file, hash_module_sources

_KEY_LENGTH = 20  # hex digits; file names must stay short on Windows


class _PortableLocator:
    """A mixin for Numba's locators that makes an entry independent of its source file's path and time."""

    def get_source_stamp(self) -> str:
        return ""  # the entry's file name holds the source hash

    @classmethod
    def get_suitable_cache_subpath(cls, py_file: str) -> str:
        return PACKAGE_NAME


class _ContentKeyedImpl(CompileResultCacheImpl):
    # The names of Numba's locators differ between its versions.
    _locator_classes: list[Any] = [  # noqa: RUF012
        type(locator.__name__, (_PortableLocator, locator), {}) for locator in CompileResultCacheImpl._locator_classes
    ]

    def __init__(self, py_func: Callable[..., Any]) -> None:
        self._source_key = hash_module_sources(py_func.__module__).digest[:_KEY_LENGTH]
        super().__init__(py_func)

    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        return super().get_filename_base(f"{fullname}-{self._source_key}", abiflags)


class _ContentKeyedCache(FunctionCache):
    _impl_class = _ContentKeyedImpl

    def save_overload(self, sig: Any, data: Any) -> None:
        """Save under a lock, without which two processes can give different signatures the same data file."""
        from filelock import FileLock  # slow to import, and needed only after a compilation

        with suppress(OSError), FileLock(Path(self.cache_path, "kernels.lock")):  # a full disk only loses the entry
            super().save_overload(sig, data)


def enable_cache(dispatcher: Any) -> None:
    """Cache the machine code of `dispatcher`, if its source is in this package and a cache directory is writable."""
    if find_source_file(dispatcher.py_func.__module__):
        with suppress(RuntimeError):  # Numba found no writable directory
            dispatcher._cache = _ContentKeyedCache(dispatcher.py_func)
