"""The process from which Spark forks its Python workers (`spark.python.daemon.module`).

Modules that are imported here load once, not in each worker. Their objects are then frozen, because Spark runs the
garbage collector after every task, and traversing Numba's objects would take longer than most tasks do.
"""

import gc
import importlib
import sys
from pathlib import Path


def _freeze_survivors(phase: str, details: dict[str, int]) -> None:
    if phase == "stop" and details["generation"] == 2:
        gc.freeze()


def main() -> None:
    gc.disable()
    # Spark puts zipped copies of PySpark first. They hold no bytecode, so use the installed one if that is the same.
    for archive in [path for path in sys.path if path.endswith("pyspark.zip")]:
        if (Path(archive).parents[2] / "daemon.py").exists():
            sys.path.remove(archive)

    import numpy as np
    import pyarrow as pa
    from pyspark import daemon

    from whyrec.util.hashing import finalize_hash

    # Nothing here may run a Polars query: its threads would not survive the fork.
    for module in ("pyspark.worker", "whyrec.engine.adapter", "pandas", "pyarrow.parquet"):
        importlib.import_module(module)
    finalize_hash(np.zeros(1, np.uint64))  # Numba finishes loading at its first call
    pa.array([0])  # and pyarrow at its first array
    gc.freeze()
    gc.callbacks.append(_freeze_survivors)
    gc.enable()
    daemon.manager()


if __name__ == "__main__":
    main()
