"""python -m benchmarks.report [DIR...]: the report's size, contents, writing time and load time in each browser.

Each DIR is an output directory, whose report is written again. Without one, hotels and games are run to `justify`.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import whyrec
from benchmarks.data import GAMES, HOTELS
from benchmarks.measure import time_call
from tests.report.browsers import launch_chromium, launch_firefox, wait_for_element
from tests.report.chunks import read_chunks, read_item_rows, read_sentence_lists
from whyrec.report import write_report
from whyrec.store.releases import Store

TRIAL_COUNT = 3


def measure_writing(output_directory):
    store = Store(output_directory)
    release = store.require_published_release()
    (output_directory / "current" / "report.html").unlink(missing_ok=True)
    cpu_start = time.process_time()
    seconds, path = time_call(write_report, store, release)
    cpu_seconds = time.process_time() - cpu_start
    print(f"{output_directory.name}: {path.stat().st_size / 1e6:.1f} MB in {seconds:.1f} s ({cpu_seconds:.1f} CPU s)")
    return path


def describe_contents(path):
    chunks = read_chunks(path)
    sizes = chunks["summary"]["sizes"]
    pages = read_item_rows(chunks, "items")
    lists = read_sentence_lists(chunks)
    reviews = [row["reviews"] for row in read_item_rows(chunks, "reviews").values() if row["reviews"]]
    complete_count = sum(sum(columns["is_complete"]) for columns in reviews)
    sentence_count = sum(len(sentences) for columns in reviews for sentences in columns["sentences"])
    key_point_count = sum(len(page["key_points"]["label"]) for page in pages.values() if page["key_points"])
    topics = [page["topics"] for page in pages.values() if page["topics"]]
    count_total = sum(count > 0 for columns in topics for count in (*columns["positive"], *columns["negative"]))
    sampled_key_points = sum(name.startswith("key_point:") for _, name in lists)
    sampled_counts = sum(name.startswith(("positive:", "negative:")) for _, name in lists)
    print(f"  {len(pages):,} of {sizes['items']:,} items; {key_point_count:,} of {sizes['key_points']:,} key points")
    print(f"  with a sentence: {sampled_key_points:,} key points; {sampled_counts:,} of {count_total:,} counts")
    print(f"  {sentence_count:,} sentences; {complete_count:,} of {sizes['reviews']:,} reviews are complete")


def time_first_visit(page, path):
    """Return the seconds until the list of items is shown, and then until the most reviewed item's page is."""
    page.goto("about:blank")
    started = time.perf_counter()
    page.goto(f"{path.as_uri()}#/items")
    wait_for_element(page, "td a")
    loaded = time.perf_counter()
    page.evaluate("() => document.querySelector('td a').click()")
    wait_for_element(page, ".justification")
    return loaded - started, time.perf_counter() - loaded


def print_load_times(browser_name, page, path):
    trials = [time_first_visit(page, path) for _ in range(TRIAL_COUNT)]
    load_seconds, item_seconds = map(statistics.median, zip(*trials, strict=True))
    print(f"  {browser_name}: usable after {load_seconds:.2f} s; an item's page after {item_seconds:.2f} s more")


def measure_loading(path):
    with launch_chromium() as chromium:
        print_load_times("Chromium", chromium.new_page(), path)
    with launch_firefox() as page:
        print_load_times("Firefox", page, path)


def run_corpora(directory):
    for corpus in (HOTELS, GAMES):
        whyrec.run(corpus, directory / corpus.name, last="justify")
        yield directory / corpus.name


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for directory in list(map(Path, sys.argv[1:])) or run_corpora(Path(scratch)):
            report_path = measure_writing(directory)
            describe_contents(report_path)
            measure_loading(report_path)
