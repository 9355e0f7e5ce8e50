"""Files on a disk or at any fsspec address, behind `pathlib`'s interface. Only this module distinguishes them."""

import copyreg
import errno
import glob
import os
import secrets
import shutil
import sys
import tempfile
import time
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, cast

import polars as pl

from whyrec.io import s3
from whyrec.util.errors import UserError

_CONFLICT_RETRIES = 8
_INITIAL_BACKOFF_SECONDS = 0.05
_MAX_CONCURRENT_REQUESTS = 32  # hides the latency of a remote store
_PRESIGNED_URL_SECONDS = 3600  # long enough to reload the page while reading it
_OBJECT_STORES = {"s3", "gs", "gcs", "abfs", "abfss", "az"}
_CONDITIONAL_WRITES = _OBJECT_STORES | {"file"}
_EXCLUSIVE_RENAMES = {"hdfs", "webhdfs"}  # there, a file that is being written can be seen, and a rename is atomic
_SSH_PROTOCOLS = {"sftp", "ssh"}
_SYMLINK_REFUSALS = {errno.EPERM, errno.EACCES, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL}
_VERSION_KEYS = ("ETag", "etag", "mtime", "modificationTime")


def resolve_path(name: Path | str) -> Path:
    """Return an absolute local path or a remote path for `name`. An address with credentials is refused."""
    if hasattr(name, "storage_options"):  # its text may lack the host or the account
        return cast(Path, name)
    scheme, is_uri, rest = str(name).partition("://")
    if not is_uri or scheme == "file":
        return Path(rest or name).expanduser().resolve()
    user, _, _ = rest.partition("/")[0].rpartition("@")
    allows_user = scheme.startswith("abfs") or scheme in _SSH_PROTOCOLS  # Azure's container, or a login name
    if user and (":" in user or not allows_user):  # not echoed
        raise UserError("Leave credentials out of addresses. Give them in the environment, a profile or a role.")
    options = {} if scheme in _SSH_PROTOCOLS else {"use_listings_cache": False}  # paramiko would get every option
    try:
        return _open_address(f"s3://{rest}" if scheme == "s3a" else str(name), options)
    except (ImportError, ValueError) as error:
        hint = "pip install '.[s3]' in whyrec's source directory" if scheme.startswith("s3") else str(error).rstrip(".")
        raise UserError(f"whyrec cannot open {scheme}:// addresses here: {hint}.") from None
    except Exception as error:  # some clients connect at once, and each has its own error classes
        raise UserError(f"Cannot connect to {name}: {error}") from None


def format_address(path: Path) -> str:
    """Return the text from which `locate`, Spark or DuckDB finds `path`. `str` omits a URL's host or account."""
    if is_local(path):
        return path.as_posix()
    options = _as_remote(path).storage_options
    scheme, _, rest = str(path).partition("://")
    if "account_name" in options:
        container, slash, key = rest.partition("/")
        return f"{scheme}://{container}@{options['account_name']}.dfs.core.windows.net{slash}{key}"
    if "host" in options:
        user = f"{options['username']}@" if "username" in options else ""
        host = f"[{options['host']}]" if ":" in options["host"] else options["host"]
        port = f":{options['port']}" if "port" in options else ""
        return f"{scheme}://{user}{host}{port}{rest}"
    return str(path)


def build_browser_url(path: Path) -> str | None:
    """Return a URL at which a browser can open `path`, or None. On S3, it is presigned and expires."""
    if is_local(path):
        return path.as_uri()
    remote = _as_remote(path)
    return remote.fs.sign(remote.path, expiration=_PRESIGNED_URL_SECONDS) if remote.protocol == "s3" else None


def _open_address(address: str, options: dict[str, Any]) -> Path:
    from upath import UPath

    with warnings.catch_warnings(action="ignore"):  # UPath warns if it has no dedicated class for the protocol
        path = UPath(address, **options)
    path.fs  # noqa: B018
    # The class that UPath generates for such a protocol cannot be pickled by name.
    copyreg.pickle(type(path), lambda remote: (_open_address, (str(remote), dict(remote.storage_options))))
    return cast(Path, path)


def require_exclusive_create(path: Path) -> None:
    if not is_local(path) and (scheme := _as_remote(path).protocol) not in _CONDITIONAL_WRITES | _EXCLUSIVE_RENAMES:
        raise UserError(
            f"{scheme}:// cannot create a file only if it is absent, so one publish could undo another. "
            "Give --out a disk, S3, GCS, ABFS or HDFS."
        )


def is_local(path: Path) -> bool:
    return isinstance(path, Path)


def _as_remote(path: Path) -> Any:
    return path


def make_path_like(path: Path, key: str) -> Path:
    """Return the path `key` on the file system of `path`."""
    return Path(key) if is_local(path) else _as_remote(path).with_segments(key)


def scan_parquet(paths: Sequence[Path]) -> pl.LazyFrame:
    if (options := _get_polars_options(paths[0]) if paths else {}) is not None:
        addresses = list(map(str, paths))
        return pl.scan_parquet(addresses, glob=False, hive_partitioning=False, storage_options=options or None)
    from pyarrow.dataset import dataset

    return pl.scan_pyarrow_dataset(
        dataset([_as_remote(path).path for path in paths], filesystem=_as_remote(paths[0]).fs)
    )


def _get_polars_options(path: Path) -> dict[str, str] | None:
    """Return the `storage_options` with which Polars reads `path` itself, or None if it must read through fsspec."""
    if is_local(path) or _as_remote(path).protocol == "file":
        return {}
    return s3.get_polars_options(_as_remote(path).fs) if _as_remote(path).protocol == "s3" else None


def read_parquet(*paths: Path) -> pl.DataFrame:
    return scan_parquet(paths).collect()


def get_file_version(path: Path) -> tuple[int, str]:
    """Return the size of `path`, and a token that changes whenever the file does."""
    if is_local(path):
        stat = path.stat()
        return stat.st_size, f"{stat.st_mtime_ns} {stat.st_ctime_ns}"
    info = _as_remote(path).fs.info(_as_remote(path).path)
    versions = (str(info[key]) for key in _VERSION_KEYS if key in info)
    return info["size"], next(versions, None) or _as_remote(path).fs.ukey(_as_remote(path).path)


def get_modified_time(path: Path) -> float:
    """Return the time of the last change of `path`, in seconds since the epoch."""
    is_in_milliseconds = not is_local(path) and _as_remote(path).protocol == "webhdfs"
    return path.stat().st_mtime / (1000 if is_in_milliseconds else 1)


def list_files(directory: Path, follow_links: bool = False) -> list[Path]:
    if is_local(directory):
        files = list[Path]()
        visited_paths = set[str]()
        for parent, subdirectories, names in os.walk(directory, followlinks=follow_links):
            real_path = os.path.realpath(parent)
            if real_path in visited_paths:  # symbolic links may form a cycle
                subdirectories.clear()
                continue
            visited_paths.add(real_path)
            files += (Path(parent, name) for name in names)
        return sorted(files)
    return [
        make_path_like(directory, key)
        for key in _as_remote(directory).fs.find(_as_remote(directory).path)
        if not key.endswith("/")
    ]


def expand_glob(pattern: Path) -> list[Path]:
    if is_local(pattern):
        return sorted(map(Path, glob.glob(str(pattern), recursive=True)))  # noqa: PTH207
    return [make_path_like(pattern, key) for key in _as_remote(pattern).fs.glob(_as_remote(pattern).path)]


def has_match(directory: Path, pattern: str) -> bool:
    with suppress(OSError):  # the ancestors of an input may be unreadable
        return any(True for _ in directory.glob(pattern))
    return False


def make_directory(directory: Path) -> None:
    if is_local(directory):  # an object store has no directories, and `mkdir` would try to create the bucket
        directory.mkdir(parents=True, exist_ok=True)


def remove_path(path: Path) -> None:
    """Delete the file or directory `path`, if it exists."""
    files = set(list_files(path))
    if not is_local(path):
        with suppress(FileNotFoundError):
            _as_remote(path).fs.rm(_as_remote(path).path, recursive=True)
    elif path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
    # S3 answers a denied delete with success, and an error for each key that s3fs drops.
    if files and files & set(list_files(path)):
        permission = "write to its directory" if is_local(path) else "delete objects (on S3, s3:DeleteObject)"
        raise PermissionError(f"{path} could not be deleted. That takes the permission to {permission}.")


def try_remove_path(path: Path) -> None:
    """Delete a temporary `path`. A denied deletion is ignored, as it affects no result."""
    with suppress(PermissionError):
        remove_path(path)


@contextmanager
def replace_atomically(target: Path, durable: bool = True) -> Iterator[Path]:
    """Yield a temporary local path, which atomically replaces `target` on success. `durable` syncs it first."""
    make_directory(target.parent)
    name = f".{secrets.token_hex(8)}.pending"
    # An upload's content type is derived from the local suffix. Without one, a browser downloads an HTML file.
    pending = target.with_name(name) if is_local(target) else Path(tempfile.gettempdir(), name + target.suffix)
    try:
        yield pending
        if not is_local(target):
            _upload_file(pending, _as_remote(target))
            return
        if durable and not pending.is_symlink():
            with pending.open("rb+") as pending_file:
                os.fsync(pending_file)
        pending.replace(target)
    finally:
        pending.unlink(missing_ok=True)


def _upload_file(file: Path, target: Any, replace: bool = True) -> None:
    if target.protocol not in _EXCLUSIVE_RENAMES:
        target.fs.put_file(str(file), target.path)
        return
    pending = target.with_name(f".{secrets.token_hex(8)}.pending") / target.name
    target.fs.makedirs(pending.parent.path, exist_ok=True)
    try:
        target.fs.put_file(str(file), pending.path)
        if replace:
            target.unlink(missing_ok=True)
        # HDFS never renames over a file, but pyarrow then deletes that file, unless the destination is its directory.
        destination = target.parent if target.protocol == "hdfs" and not replace else target
        target.fs.mv(pending.path, destination.path)
    finally:
        target.fs.rm(pending.parent.path, recursive=True)


class SymlinksUnsupportedError(Exception):
    """The file system refuses symbolic links, as some FUSE and SMB mounts do."""


def create_symlink(link: Path, target: Path) -> None:
    """Create the local `link`, or raise `SymlinksUnsupportedError`."""
    if sys.platform == "win32":  # it cannot rename over a link to a directory, so no link could be updated
        raise SymlinksUnsupportedError(link)
    try:
        link.symlink_to(target)
    except OSError as error:
        if error.errno in _SYMLINK_REFUSALS:
            raise SymlinksUnsupportedError(link) from error
        raise


def write_text(target: Path, text: str) -> None:
    with replace_atomically(target) as path:
        path.write_text(text, encoding="utf-8")


def create_exclusive(target: Path, text: str) -> None:
    """Create `target` atomically, or raise `FileExistsError`. For a local `target`, the caller must hold a lock."""
    if is_local(target):
        if target.exists():
            raise FileExistsError(target)
        write_text(target, text)
        return
    for retry in range(_CONFLICT_RETRIES + 1):
        try:
            _create_remote(_as_remote(target), text.encode())
            return
        except Exception as error:  # each service has its own error for a refusal
            if target.exists():
                if target.read_bytes() == text.encode():
                    return  # our own write, which the client sent twice
                raise FileExistsError(target) from None
            if "ConditionalRequestConflict" not in str(error.__cause__) or retry == _CONFLICT_RETRIES:
                raise
            time.sleep(_INITIAL_BACKOFF_SECONDS * 2**retry)  # a concurrent write is in progress, and may still fail


def _create_remote(target: Any, content: bytes) -> None:
    if target.protocol in _CONDITIONAL_WRITES:
        target.fs.pipe_file(target.path, content, mode="create")
        return
    with tempfile.TemporaryDirectory() as directory:
        file = Path(directory, "content")
        file.write_bytes(content)
        _upload_file(file, target, replace=False)
    if target.read_bytes() != content:  # WebHDFS does not raise when a rename is refused
        raise FileExistsError(target)


def promote_files(targets: Mapping[Path, Path]) -> None:
    """Make each scratch file in `targets` appear at its target, without transferring its bytes through this process.

    An object store has no rename, so it copies the object. The source is deleted with its scratch directory.
    """
    with ThreadPoolExecutor(_MAX_CONCURRENT_REQUESTS) as pool:
        list(pool.map(_promote_file, targets.keys(), targets.values()))


def _promote_file(source: Path, target: Path) -> None:
    if is_local(target):
        make_directory(target.parent)
        source.replace(target)
        return
    remote = _as_remote(target)
    if remote.protocol in _OBJECT_STORES:
        remote.fs.cp_file(_as_remote(source).path, remote.path)
        return
    remote.fs.makedirs(remote.parent.path, exist_ok=True)
    remote.fs.mv(_as_remote(source).path, remote.path)


def copy_files(directory: Path, target: Path, leave_out: Collection[str] = ()) -> None:
    for file in list_files(directory):
        if file.name in leave_out:
            continue
        with replace_atomically(target / file.name) as path, file.open("rb") as source, path.open("wb") as copy:
            shutil.copyfileobj(source, copy)


@contextmanager
def open_local_copy(path: Path) -> Iterator[Path]:
    """Yield a local path for the file or directory `path`, downloading a temporary copy if it is remote."""
    if is_local(path):
        yield path
        return
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, path.name)
        _as_remote(path).fs.get(_as_remote(path).path, str(copy), recursive=path.is_dir())
        yield copy
