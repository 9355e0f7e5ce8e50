"""python -m benchmarks.serving DIR [pages | basket | open | publishes ...]: measure serving from the store DIR.

DIR must have run up to `recommend`, and is not changed. Each server listens on loopback and is pinned to one core.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from threading import Event
from urllib.parse import quote

import numpy as np
import polars as pl
import psutil

import whyrec
from benchmarks.measure import run_command, time_call
from tests.conftest import find_free_port, start_process, wait_until
from tests.serving.shop import publish_numbered_release
from tests.store.servers import LOOPBACK
from whyrec.store.releases import Store

REQUEST_COUNT = int(os.environ.get("REQUEST_COUNT", 2000))
PUBLISH_COUNT = int(os.environ.get("PUBLISH_COUNT", 10))
CONNECTION_COUNT = 8  # under load
BASKET_SIZE = 5
PAUSE_SECONDS = 0.02  # between a client's requests during the publishes


def sample_item_ids(store, count):
    """Sample items in proportion to their reviews, as visits are. A popular item has the largest page."""
    item_ids = store.require_published_release().tables["reviews"].select("item_id").read().to_series()
    return item_ids.sample(count, with_replacement=True, seed=0).to_list()


def send_request(connection, path, body=None):
    connection.request("POST" if body else "GET", path, body, {"Content-Type": "application/json"} if body else {})
    response = connection.getresponse()
    return response, response.read()


@contextmanager
def start_server(scratch, *command):
    """Yield the port of a server on the last core, while this process runs on the others."""
    cores = sorted(os.sched_getaffinity(0))
    port = find_free_port()
    pinned_command = ("taskset", "--cpu-list", cores[-1], *command, "--host", LOOPBACK, "--port", port)
    with start_process(pinned_command, port, scratch / "server.log"):
        os.sched_setaffinity(0, cores[:-1] or cores)
        try:
            yield port
        finally:
            os.sched_setaffinity(0, cores)


def time_requests(port, requests):
    """Send `requests` in sequence on one connection, and return their durations."""
    with closing(HTTPConnection(LOOPBACK, port)) as connection:
        results = [time_call(send_request, connection, *request) for request in requests]
    assert {response.status for _, (response, _) in results} == {200}
    return [seconds for seconds, _ in results]


def format_latency(durations):
    median, p99 = np.percentile(durations, [50, 99]) * 1000
    return f"median {median:.2f} ms, p99 {p99:.2f} ms"


def sum_server_cpu_seconds():
    """Return the CPU time of this process's running descendants."""
    return sum(sum(process.cpu_times()[:2]) for process in psutil.Process().children(recursive=True))


def print_server_speed(name, port, requests):
    time_requests(port, requests[:10])
    start_cpu_seconds = sum_server_cpu_seconds()
    connection_counts = (1, CONNECTION_COUNT)
    for connection_count in connection_counts:
        batches = [requests[index::connection_count] for index in range(connection_count)]
        with ThreadPoolExecutor(connection_count) as pool:
            start = time.perf_counter()
            durations = np.concatenate(list(pool.map(time_requests, [port] * connection_count, batches)))
            seconds = time.perf_counter() - start
        print(f"{name}, {connection_count} connections: {format_latency(durations)}, {len(requests) / seconds:,.0f}/s")
    cpu_seconds = (sum_server_cpu_seconds() - start_cpu_seconds) / len(requests) / len(connection_counts)
    print(f"{name}: {cpu_seconds * 1000:.2f} ms of the server's CPU time per request", flush=True)


def benchmark_pages(store, scratch):
    item_ids = sample_item_ids(store, REQUEST_COUNT)
    with start_server(scratch, "whyrec", "serve", store.root) as port:
        print_server_speed("GET /items/{id}", port, [(f"/items/{quote(item_id, safe='')}",) for item_id in item_ids])
    run_command("whyrec", "export", store.root, "mlflow", scratch / "model")
    bodies = [json.dumps({"dataframe_records": [{"item_id": item_id}]}) for item_id in item_ids[: REQUEST_COUNT // 4]]
    with start_server(scratch, "mlflow", "models", "serve", "--env-manager", "local", "-m", scratch / "model") as port:
        print_server_speed("MLflow's server", port, [("/invocations", body) for body in bodies])


def benchmark_basket(store, _):
    reader = whyrec.open(store.root)
    baskets = np.reshape(sample_item_ids(store, REQUEST_COUNT * BASKET_SIZE), (-1, BASKET_SIZE)).tolist()
    print(f"the first basket: {time_call(reader.recommend_for_items, baskets[0])[0]:.2f} s")
    durations = [time_call(reader.recommend_for_items, basket)[0] for basket in baskets]
    print(f"a basket of {BASKET_SIZE} items: {format_latency(durations)}")


def benchmark_open(store, _):
    (item_id,) = sample_item_ids(store, 1)
    script = f"""
import time
start = time.perf_counter()
import whyrec
reader = whyrec.open({str(store.root)!r})
print(time.perf_counter() - start)
reader.get_page({item_id!r})
print(time.perf_counter() - start)
reader.explain("a user", {item_id!r})
print(time.perf_counter() - start)
"""
    runs = [map(float, subprocess.check_output([sys.executable, "-c", script]).split()) for _ in range(3)]
    opened, with_page, with_explanation = map(statistics.median, zip(*runs, strict=True))
    item_count = store.require_published_release().tables["items"].size.rows
    print(
        f"whyrec.open with imports, {item_count:,} items: {opened:.2f} s; "
        f"with a first page {with_page:.2f} s; and a first explanation {with_explanation:.2f} s"
    )


def benchmark_publishes(source, scratch):
    """Publish to a copy of the store under load. Each release's summaries are its own number."""
    store = Store(shutil.copytree(source.root, scratch / "out", symlinks=True))
    item_id = quote(sample_item_ids(store, 1)[0], safe="")
    user_id = store.read_latest_release().tables["recommendations"].scan().select(pl.first("user_id")).collect().item()
    page_path = f"/items/{item_id}"
    paths = [page_path, f"{page_path}/similar", f"/recommendations?item_id={item_id}"]
    paths.append(f"/users/{quote(user_id, safe='')}/recommendations")
    is_finished = Event()
    first_seen_at = {}  # by release

    def send_requests(port, path):
        with closing(HTTPConnection(LOOPBACK, port)) as connection:
            replies = []
            while not is_finished.wait(PAUSE_SECONDS):
                response, body = send_request(connection, path)
                replies.append((response, body))
                first_seen_at.setdefault(response.headers["Whyrec-Release"], time.time())
            return replies

    def time_switch():
        """Publish, and return the seconds from the release's creation to the first response from it."""
        number = publish_numbered_release(store)
        wait_until(lambda: str(number) in first_seen_at, lambda: f"Release {number} is not served.")
        return first_seen_at[str(number)] - store.read_release(number).published_at.timestamp()

    publish_numbered_release(store)
    with start_server(scratch, "whyrec", "serve", store.root) as port, ThreadPoolExecutor(len(paths)) as pool:
        futures = [pool.submit(send_requests, port, path) for path in paths]
        try:
            delays = [time_switch() for _ in range(PUBLISH_COUNT)]
            run_command("whyrec", "gc", store.root, "--keep", 1, "--grace-hours", 0, "--yes")
        finally:
            is_finished.set()
        replies_by_path = {path: future.result() for path, future in zip(paths, futures, strict=True)}
    statuses = [response.status for replies in replies_by_path.values() for response, _ in replies]
    failed_count = len(statuses) - statuses.count(200)
    mixed_count = sum(
        json.loads(body).get("summary") != response.headers["Whyrec-Release"]
        for response, body in replies_by_path[page_path]
    )
    print(
        f"{PUBLISH_COUNT} publishes and a gc: {len(statuses):,} requests, {failed_count} failed, "
        f"{mixed_count} pages not of their release; followed after at most {max(delays):.1f} s"
    )


BENCHMARKS = {
    "pages": benchmark_pages,
    "basket": benchmark_basket,
    "open": benchmark_open,
    "publishes": benchmark_publishes,
}

if __name__ == "__main__":
    for benchmark_name in sys.argv[2:] or BENCHMARKS:
        with tempfile.TemporaryDirectory() as temporary_directory:
            BENCHMARKS[benchmark_name](Store(sys.argv[1]), Path(temporary_directory))
