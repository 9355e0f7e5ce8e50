"""Start Sail in this process, and connect the one client that it will ever have.

Sail has no authentication, and a client can run any code. So no other process can reach it at any time: see
`private_socket`. The session is never made active, so the caller can start Spark afterwards.
"""

import ctypes
import importlib
import os
import signal
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import Any, NamedTuple, cast

from pyspark.sql import SparkSession

from whyrec.engine.private_socket import UNREACHABLE_HOST, Address, connect_privately

_MAX_INT32 = 2**31 - 1
SERVER_ENVIRONMENT = {
    "RUST_LOG": "off",  # every error also reaches the client
    # Otherwise gRPC restarts its threads in a forked child, which can abort it: PySpark forks to launch the JVM.
    "GRPC_ENABLE_FORK_SUPPORT": "0",
    "SAIL_MODE": "local",  # the other modes open more ports
    "SAIL_TELEMETRY__EXPORT_TRACES": "false",
    "SAIL_TELEMETRY__EXPORT_METRICS": "false",
    "SAIL_TELEMETRY__EXPORT_LOGS": "false",
    "SAIL_SPARK__SESSION_TIMEOUT_SECS": str(_MAX_INT32),  # the session is idle during training
    "SAIL_EXECUTION__DEFAULT_PARALLELISM": "1",  # the stages choose the partitions, so the optimizer must add none
}
_CHANNEL_OPTIONS = [
    ("grpc.enable_http_proxy", 0),  # gRPC would send even loopback traffic to `http_proxy`
    ("grpc.client_idle_timeout_ms", _MAX_INT32),  # never disconnect, because the client cannot reconnect
]
_start_lock = Lock()


class _Connection(NamedTuple):
    server: Any  # it stops when it is garbage-collected
    session: SparkSession


def get_sail_session() -> SparkSession:
    """Return the embedded engine's session. The first call starts the engine, which then lives until exit."""
    with _start_lock:
        return _start_server().session


@cache
def _start_server() -> _Connection:
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")  # whyrec does not use pandas
    from pysail.spark import SparkConnectServer

    with _use_server_environment(), _preserve_interrupt_handler():
        importlib.import_module("pyspark.sql.connect.session")  # slow, so not within the connection's timeout
        server = SparkConnectServer(UNREACHABLE_HOST, 0)
        server.start()
        return _Connection(server, connect_privately(cast(Address, server.listening_address), _create_session))


def _create_session(address: Address) -> SparkSession:
    from pyspark.sql.connect.client import DefaultChannelBuilder
    from pyspark.sql.connect.session import SparkSession as ConnectSession

    session = ConnectSession(DefaultChannelBuilder(f"sc://{address[0]}:{address[1]}", _CHANNEL_OPTIONS))
    session.client.set_retry_policies([])
    session.client.disable_reattachable_execute()
    session.version  # noqa: B018  the first request opens the connection
    return cast(SparkSession, session)


@contextmanager
def _use_server_environment() -> Iterator[None]:
    """Sail reads its configuration from environment variables. Hide the user's, which are for another server."""
    names = [name for name in os.environ if name.startswith(("SAIL_", "SPARK_CONNECT_AUTH", *SERVER_ENVIRONMENT))]
    original_values = {name: os.environ.pop(name) for name in names}
    os.environ.update(SERVER_ENVIRONMENT)
    try:
        yield
    finally:
        for name in SERVER_ENVIRONMENT:
            del os.environ[name]
        os.environ.update(original_values)


@contextmanager
def _preserve_interrupt_handler() -> Iterator[None]:
    """Remove Sail's SIGINT handler, which would stop the server. `signal.signal` works only in the main thread."""
    get_handler = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int)(("PyOS_getsig", ctypes.pythonapi))
    set_handler = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)(("PyOS_setsig", ctypes.pythonapi))
    original_handler = get_handler(signal.SIGINT)
    try:
        yield
    finally:
        set_handler(signal.SIGINT, original_handler)
