"""The embedded engine: equivalence to Spark, isolation, errors and cancellation."""

import os
import signal
import socket
import sys
import threading
from functools import partial

import pytest

import whyrec
from tests.conftest import read_all_rows, run_command
from whyrec import synthetic
from whyrec.engine.adapter import Context
from whyrec.engine.sail import SailEngine
from whyrec.engine.selection import EngineSelector
from whyrec.pipeline.computing import discard_on_failure
from whyrec.store.output import Output
from whyrec.store.results import UncommittedResult
from whyrec.util.errors import UserError

SPARK_REASON = EngineSelector().find_spark_reason()
pytestmark = pytest.mark.skipif(bool(SPARK_REASON), reason=str(SPARK_REASON))

EVENTS = []  # kernels are pickled by reference, so their threads share this list with the test
ISOLATION_SCRIPT = """
import ctypes, os, signal, socket, sys
import polars  # it installs its own SIGINT handler
import psutil, whyrec
from pyspark.sql import SparkSession, functions as F

def get_interrupt_handler():
    ctypes.pythonapi.PyOS_getsig.restype = ctypes.c_void_p
    return ctypes.pythonapi.PyOS_getsig(int(signal.SIGINT))

def get_engine_variables():
    return {name: value for name, value in os.environ.items() if "SPARK" in name or name.startswith(("SAIL", "RUST"))}

original_state = get_interrupt_handler(), get_engine_variables()
whyrec.run(sys.argv[1], sys.argv[2] + "/first", last="ingest")
assert (get_interrupt_handler(), get_engine_variables()) == original_state
assert SparkSession.getActiveSession() is None

# The only network sockets are the two ends of one loopback connection: nothing listens.
connections = psutil.Process().net_connections("inet")
assert [connection.status for connection in connections] == ["ESTABLISHED"] * 2, connections
assert {connection.laddr.port for connection in connections} == {connection.raddr.port for connection in connections}
assert all(address.ip.endswith("127.0.0.1") for each in connections for address in (each.laddr, each.raddr))

try:
    signal.raise_signal(signal.SIGINT)
except KeyboardInterrupt:
    whyrec.run(sys.argv[1], sys.argv[2] + "/after_interrupt", last="ingest")
    print("survived the interrupt")

if sys.argv[3:]:
    spark = SparkSession.builder.master("local[1]").config("spark.driver.host", "127.0.0.1")
    spark = spark.config("spark.ui.enabled", "false").getOrCreate()
    print("Spark returned", spark.range(3).select(F.sum("id")).first()[0])
    whyrec.run(sys.argv[1], sys.argv[2] + "/on_spark", last="ingest")
"""
SECOND_CLIENT_SCRIPT = """
import subprocess, sys, psutil
from whyrec.engine import sail_server

def run_second_client(address):
    script = f"import socket; socket.create_connection({tuple(address)}, timeout=0.3)"
    stderr = subprocess.run([sys.executable, "-S", "-c", script], capture_output=True, text=True).stderr
    return stderr.splitlines()[-1].partition(":")[0] if stderr else "connected"

def create_session(address, create_original_session=sail_server._create_session):
    listeners = [each.laddr for each in psutil.Process().net_connections("tcp") if each.status == "LISTEN"]
    (server_address,) = set(listeners) - {address}
    print("server:", run_second_client(server_address))
    print("before the first request:", run_second_client(address))
    session = create_original_session(address)
    print("after it:", run_second_client(address))
    return session

sail_server._create_session = create_session
print(len(sail_server.get_sail_session().range(3).collect()), "rows")
"""


@pytest.fixture(scope="module")
def reviews(tmp_path_factory):
    path = tmp_path_factory.mktemp("input") / "reviews.parquet"
    synthetic.generate_corpus(guests=150)[0].write_parquet(path)
    return path


@pytest.fixture
def context(tmp_path):
    EVENTS.clear()
    return Context(UncommittedResult(tmp_path / "draft", "test"), SailEngine())


@pytest.mark.slow
@pytest.mark.parametrize("preset", [None, "paper"])
def test_both_engines_write_equal_tables(reviews, tmp_path, capsys, preset):
    for engine, description in (("sail", "Sail (embedded)"), ("spark", "Spark, because spark.engine is spark")):
        settings = {"spark.engine": engine, "spark.partitions": 3}
        whyrec.run(reviews, tmp_path / engine, config=preset, settings=settings, last="examples")
        whyrec.run(None, tmp_path / engine, config=preset, settings=settings, first="recommend")
        assert capsys.readouterr().err.count(f"engine: {description}\n") == 2
    actual = read_all_rows(tmp_path / "sail")
    assert actual == read_all_rows(tmp_path / "spark")
    assert all(actual[name] for name in ("explanations", "justifications", "recommendations"))


def test_the_engine_has_no_open_port_sends_nothing_and_leaves_no_state(reviews, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as collector:
        url = f"http://127.0.0.1:{collector.getsockname()[1]}"
        environment = {f"SAIL_TELEMETRY__EXPORT_{kind}": "true" for kind in ("TRACES", "METRICS", "LOGS")}
        environment |= {"SAIL_TELEMETRY__EXPORTER__OTLP__ENDPOINT": url, "SAIL_MODE": "local-cluster"}
        environment |= {"grpc_proxy": url, "no_grpc_proxy": "", "JAVA_HOME": "/nowhere"}
        process = run_command(sys.executable, "-c", ISOLATION_SCRIPT, reviews, tmp_path, **environment)
        assert (process.returncode, process.stdout) == (0, "survived the interrupt\n"), process.stderr
        collector.setblocking(False)
        with pytest.raises(BlockingIOError):
            collector.accept()


def test_another_process_cannot_reach_the_engine_while_it_starts():
    process = run_command(sys.executable, "-c", SECOND_CLIENT_SCRIPT)
    expected = ["server: OSError", "before the first request: connected", "after it: ConnectionRefusedError", "3 rows"]
    assert process.stdout.splitlines() == expected, process.stderr


@pytest.mark.slow
def test_the_caller_can_start_spark_afterwards(reviews, tmp_path):
    process = run_command(sys.executable, "-c", ISOLATION_SCRIPT, reviews, tmp_path, "start Spark")
    assert "Spark returned 3" in process.stdout, process.stderr
    assert "engine: Spark, because a Spark session is active" in process.stderr
    assert process.returncode == 0, process.stderr


def raise_user_error(_):
    raise UserError("The column `text` is missing.")


def test_a_user_error_in_a_kernel_reaches_the_caller(context):
    with pytest.raises(UserError, match=r"^The column `text` is missing\.$"):  # noqa: SIM117
        with discard_on_failure(context.draft), context.engine.activate():
            context.for_each_task(range(5)).collect(raise_user_error)


def run_until_cancelled(task_index):
    EVENTS.append(task_index)
    try:
        if EVENTS[0] == task_index:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        while "SPARK_CONNECT_MODE_ENABLED" in os.environ:  # which is true until the stage ends
            threading.Event().wait(0.01)
        yield Output(counts={"calls": 1})
    finally:
        EVENTS.append("finished")


def test_an_interrupt_cancels_the_waiting_tasks_and_waits_for_the_running_ones(context):
    with pytest.raises(KeyboardInterrupt), discard_on_failure(context.draft), context.engine.activate():
        context.for_each_task(range(40)).write(run_until_cancelled)
    assert 1 <= EVENTS.count("finished") == len(EVENTS) / 2 <= context.core_count
    assert not context.draft.directory.exists()


def count_concurrent_kernels(slot_count, _):
    EVENTS.append(threading.get_ident())
    running_count = len(EVENTS)
    threading.Event().wait(0.02)  # lets the other partitions start
    EVENTS.remove(threading.get_ident())
    return running_count <= slot_count


def test_no_more_kernels_run_than_there_are_slots(context):
    with context.engine.activate():
        assert (
            context.for_each_task(range(20)).collect(partial(count_concurrent_kernels, context.core_count))
            == [True] * 20
        )
