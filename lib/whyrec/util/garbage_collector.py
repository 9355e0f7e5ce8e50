"""Tune Python's garbage collector, in a process that whyrec owns."""

import atexit
import gc

_ALLOCATIONS_PER_COLLECTION = 20_000  # imports and Numba's compiler allocate millions of objects that stay alive


def tune_garbage_collector() -> None:
    """Collect less often, and not at exit, where traversing the libraries' objects takes a second."""
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    atexit.register(gc.freeze)
