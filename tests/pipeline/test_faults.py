"""The latest release stays complete under kills, full disks, concurrent readers and concurrent writers."""

import errno
import itertools
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import duckdb
import pandas as pd
import polars as pl
import pytest

import whyrec as package
from tests.conftest import Tables, publish_results
from whyrec.store.releases import Store
from whyrec.util.errors import UserError


@pytest.fixture
def versions(whyrec, tmp_path):
    """Return a function that runs input version 1 or 2, and the store's path.

    An input has 100 * `version` rows, so a run of version 1 after version 2 needs --force.
    """
    for version in (1, 2):
        rows = {"user": range(100 * version), "item": "i", "rating": version, "text": f"Version {version} is good."}
        pl.DataFrame(rows).write_csv(tmp_path / f"{version}.csv")

    def run_version(version, *arguments, to="annotate"):
        return whyrec("run", tmp_path / f"{version}.csv", "--out", tmp_path / "out", "--to", to, "--force", *arguments)

    return run_version, tmp_path / "out"


def read_published_versions(out):
    """Return the input versions in `current` and in the views, and assert that each is complete and consistent."""
    views = duckdb.connect().execute((out / "views.sql").read_text())
    readers = (Tables(out, []).__getitem__, lambda name: views.sql(f"SELECT rating FROM {name}").pl())
    summaries = [
        {(*set(read(name)["rating"]), len(read(name))) for name in ("reviews", "sentences")} for read in readers
    ]
    assert all(tables in ({(1, 100)}, {(2, 200)}) for tables in summaries)
    return [tables.pop()[0] for tables in summaries]


class Killed(BaseException):
    pass


@pytest.mark.slow
@pytest.mark.parametrize("fault", [Killed(), OSError(errno.ENOSPC, "No space left on device")], ids=["kill", "full"])
def test_a_fault_at_any_step_of_committing_and_publishing_loses_nothing(versions, monkeypatch, whyrec, fault):
    run_version, out = versions
    run_version(1)
    for step in itertools.count():
        call_counter = itertools.count()

        def inject_fault(function, step=step, call_counter=call_counter):
            def call_or_raise(*arguments, **options):
                call_index = next(call_counter)
                # A killed process does not clean up either, so every later step fails too.
                if call_index == step or (call_index > step and isinstance(fault, Killed)):
                    raise fault
                return function(*arguments, **options)

            return call_or_raise

        with monkeypatch.context() as patch:
            for name in ("replace", "symlink", *(("unlink", "rmdir") if isinstance(fault, Killed) else ())):
                patch.setattr(os, name, inject_fault(getattr(os, name)))
            with suppress(Killed, OSError, UserError):
                run_version(2)
        if (
            next(call_counter) <= step
        ):  # the run ended before the fault; it may also survive one, as in an optional hard link
            break
        read_published_versions(out)
        run_version(2)
        assert read_published_versions(out) == [2, 2]
        run_version(1)
        if step < 8:  # from then on both stages have been committed, and need not be computed again
            whyrec("gc", out, "--keep", 1, "--grace-hours", 0, "--yes")
    assert step > 8


def test_a_publisher_process_that_is_killed_leaves_no_lock(versions):
    run_version, out = versions
    run_version(1)
    script = f"from whyrec.store.releases import Store\nwith Store({str(out)!r}).lock(): print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        holder.kill()
    run_version(2)
    assert read_published_versions(out) == [2, 2]


def summarize_ratings(rows):
    return tuple(rows["rating"].agg(["count", "sum"]))


@pytest.mark.slow
def test_readers_never_get_wrong_data_during_publishes(versions):
    run_version, out = versions
    store = Store(out)
    releases = []
    finished = threading.Event()
    for version in (1, 2):
        run_version(version)
        releases.append(list(store.read_latest_release().results.values()))
    readers = [
        lambda: (
            duckdb.connect().execute(f"SELECT count(*), sum(rating) FROM '{out}/current/reviews/*.parquet'").fetchone()
        ),
        lambda: (
            duckdb.connect()
            .execute((out / "views.sql").read_text() + "SELECT count(*), sum(rating) FROM reviews")
            .fetchone()
        ),
        lambda: summarize_ratings(pl.read_parquet(out / "current" / "reviews" / "*.parquet").to_pandas()),
        lambda: summarize_ratings(package.open(out).table("reviews").collect().to_pandas()),
        lambda: summarize_ratings(pd.read_parquet((out / "current" / "reviews").resolve())),
    ]

    def collect_responses(read):
        responses = set()
        while not finished.is_set():
            # A read that overlaps a publish may fail, but must not return wrong data.
            with suppress(OSError, duckdb.IOException, pl.exceptions.ComputeError):
                responses.add(read())
        return responses

    with ThreadPoolExecutor() as pool:
        futures = [pool.submit(collect_responses, read) for read in readers]
        for index in range(20):
            publish_results(store, releases[index % 2])
            time.sleep(0.1)
        finished.set()
    assert [future.result() for future in futures] == [{(100, 100), (200, 400)}] * len(readers)


def test_concurrent_publishes_lose_no_result(demo, tmp_path, unreported):
    results = Store(demo.out).read_latest_release().results
    store = Store(tmp_path)
    store.data_directory.mkdir()
    store.results_directory.symlink_to(Store(demo.out).results_directory)
    opened_results = store.open_results({stage: result.directory.name for stage, result in results.items()}, {})
    with ThreadPoolExecutor(len(opened_results)) as pool:
        list(pool.map(lambda result: publish_results(Store(tmp_path), [result]), opened_results.values()))
    assert store.read_latest_release().results == opened_results
    assert {path.name for path in (tmp_path / "current").iterdir()} > set(store.read_latest_release().tables)


def test_rollback_goes_back_one_release_at_a_time_and_gc_keeps_what_is_needed(versions, whyrec):
    run_version, out = versions
    run_version(1)
    run_version(2)
    run_version(2, "--set", "ingest.split_seed=2")
    run_version(1, "--set", "ingest.split_seed=3", "--no-publish", "--run", "waiting")
    user_file = out / "notes.txt"
    user_file.write_text("mine")
    for version in (2, 1):
        whyrec("rollback", out)
        assert read_published_versions(out) == [version, version]
    with pytest.raises(UserError, match="no earlier release"):
        whyrec("rollback", out)
    run_version(2)
    initial_paths = sorted(out.rglob("*"))
    assert "Nothing was deleted" in whyrec("gc", out).out
    assert sorted(out.rglob("*")) == initial_paths
    whyrec("gc", out, "--yes")
    assert len(Store(out).list_release_numbers()) == 2
    assert (
        len(list(Store(out).results_directory.iterdir())) == 8
    )  # two releases, a waiting run, and what that builds on
    whyrec("rollback", out)
    assert read_published_versions(out) == [1, 1]
    whyrec("publish", out, "--run", "waiting", "--allow-older")
    assert user_file.read_text() == "mine"


def test_a_named_run_pins_its_input_files_and_isolates_its_results(versions, whyrec, tmp_path):
    run_version, out = versions
    input_directory = tmp_path / "in"
    input_directory.mkdir()
    (tmp_path / "1.csv").rename(input_directory / "1.csv")
    named_run = ("run", input_directory, "--out", out, "--no-publish", "--run", "nightly 02:00+00")
    whyrec(*named_run, "--to", "ingest")
    (input_directory / "late.csv").write_text("item,text\nj,Late.\n")
    run_version(2)
    assert "ingest: unchanged" in whyrec(*named_run, "--to", "annotate").err
    assert read_published_versions(out) == [2, 2]
    with pytest.raises(UserError, match="`reviews` fell from 200 rows to 100"):
        whyrec("publish", out, *named_run[-2:], "--allow-older")
    (input_directory / "1.csv").write_text("item,text\nj,Changed.\n")
    with pytest.raises(UserError, match="has changed since this run began"):
        whyrec(*named_run, "--to", "ingest", "--set", "ingest.split_seed=2")
    whyrec("publish", out, *named_run[-2:], "--allow-older", "--force")
    assert read_published_versions(out) == [1, 1]


def test_too_many_rejects_stop_a_checked_publish(whyrec, tmp_path):
    (tmp_path / "copies.csv").write_text("user,item,text\n" + "u,i,Fine.\n" * 4)
    whyrec("run", tmp_path / "copies.csv", "--out", tmp_path, "--to", "ingest", "--no-publish")
    with pytest.raises(UserError, match="75% of the rows were rejected"):
        whyrec("publish", tmp_path, "--check")
    assert not (tmp_path / "current").exists()
