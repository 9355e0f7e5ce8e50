"""Call a function in a new Python process."""

import multiprocessing
import os
import pickle
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from threading import Thread
from typing import Any


def call_in_subprocess(pickled_function: bytes, environment: Mapping[str, str]) -> Any:
    """Return the function's result, or raise its error. The subprocess exits if this process is killed.

    Only the subprocess unpickles the function, so `environment` is set before the function's modules are imported.
    """
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, initializer=_initialize_subprocess, initargs=(environment,)) as pool:
        return pool.submit(_call_pickled, pickled_function).result()


def _call_pickled(pickled_function: bytes) -> Any:
    return pickle.loads(pickled_function)()


def _initialize_subprocess(environment: Mapping[str, str]) -> None:
    os.environ.update(environment)
    Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
