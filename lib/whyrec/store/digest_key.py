"""The key of a store's digests. It is in no result, release or export, and only jobs that write need it."""

import os
import secrets
import stat
from contextlib import suppress
from pathlib import Path

from whyrec.io import filesystem
from whyrec.store.releases import Store
from whyrec.util.digests import DigestKey
from whyrec.util.errors import UserError

KEY_FILE_VARIABLE = "WHYREC_KEY_FILE"
_KEY_BYTES = 32


def get_key_path(store: Store) -> Path:
    configured_path = os.environ.get(KEY_FILE_VARIABLE)
    return (
        filesystem.resolve_path(configured_path) if configured_path else store.data_directory / "private" / "digest.key"
    )


def open_key(store: Store, key_id: str | None) -> DigestKey:
    """Return the key with `key_id`. If `key_id` is None, no stored digest depends on a key, and one may be created."""
    path = get_key_path(store)
    if key_id is None and not path.exists():
        _create_key(store, path)
    try:
        key = DigestKey(bytes.fromhex(path.read_text()))
        if len(key.secret) == _KEY_BYTES and key_id in (None, key.key_id):
            return key
        cause = "is not the key that they were stored with"
    except ValueError:
        cause = "is damaged"
    except FileNotFoundError:
        cause = "is missing"
    except PermissionError:
        raise UserError(f"Cannot read the key file {path}. Every account that writes to the store needs it.") from None
    raise UserError(
        f"The store's erasures and pulls cannot be applied: the key file {path} {cause}. Restore it, or set "
        f"{KEY_FILE_VARIABLE} to its path. If it is lost, delete that file and {store.data_directory / 'exclusions'}, "
        "and give every erasure and pull again."
    )


def _create_key(store: Store, path: Path) -> None:
    secret = secrets.token_hex(_KEY_BYTES)
    with store.lock(), suppress(FileExistsError):
        if not filesystem.is_local(path):
            filesystem.create_exclusive(path, secret)
        elif not path.exists():
            with filesystem.replace_atomically(path) as pending_path:
                pending_path.touch(_get_key_mode(store))
                pending_path.write_text(secret)


def _get_key_mode(store: Store) -> int:
    """The owner can read the key, and so can the group if it can write to the store."""
    is_group_writable = filesystem.is_local(store.root) and store.data_directory.stat().st_mode & stat.S_IWGRP
    return 0o640 if is_group_writable else 0o600
