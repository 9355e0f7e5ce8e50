"""Detect forks. Polars' thread pool does not survive one, so a query in the child process would deadlock."""

import os

from whyrec.util.errors import UserError

_first_process_id: int | None = None


def require_unforked_process() -> None:
    """Raise `UserError` if this process was forked from one that has called this function."""
    global _first_process_id
    _first_process_id = _first_process_id or os.getpid()
    if _first_process_id != os.getpid():
        raise UserError(
            "This process was forked after whyrec.open, and Polars cannot run in it. Call whyrec.open only in each "
            "worker: with gunicorn, leave out --preload; with multiprocessing, use the start method 'spawn'."
        )
