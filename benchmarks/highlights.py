"""python -m benchmarks.highlights COMMAND: measure the item pages.

pages DIR...          coverage, balance and consistency of the pages of existing stores
quotes DIR...         100 random quotes of each polarity from each store, to be read and labelled
stability [FILE]      the pages whose text changes when the latest 0.5% of the reviews arrive; by default on hotels
"""

import re
import statistics
import sys
import tempfile
from collections import Counter
from pathlib import Path

import duckdb
import polars as pl

import whyrec
from benchmarks.data import HOTELS
from benchmarks.measure import time_call
from whyrec.nlp.markup import strip_markup

SAMPLE_SIZE = 100
NEW_REVIEW_SHARE = 0.005
MISMATCH_QUERY = """
    SELECT count(*) FROM highlights LEFT JOIN (
        SELECT item_id, topic, count(DISTINCT review_id) FILTER (polarity = 'positive') AS praising,
            count(DISTINCT review_id) FILTER (polarity = 'negative') AS complaining
        FROM mentions GROUP BY ALL
    ) USING (item_id, topic) WHERE (positive, negative) IS DISTINCT FROM (praising, complaining)
"""


def list_shown_quotes(release):
    highlights = release.table("highlights").collect()
    ids = pl.col("sentence_ids", "review_ids").list
    return pl.concat(
        highlights.drop_nulls(column).select("item_id", "topic", quote_ids, column=pl.lit(column), quote=column)
        for column, quote_ids in (("praise", ids.first()), ("complaint", ids.last()))
    ).rename({"sentence_ids": "sentence_id", "review_ids": "review_id"})


def print_shares(rows, conditions):
    """Print the share of `rows` that meets each condition, among those that are eligible for it."""
    for label, (is_eligible, condition) in conditions.items():
        is_met = rows.filter(is_eligible).select(condition).to_series()
        print(f"  {label}: {is_met.sum()} of {len(is_met)}, {is_met.mean() or 0:.1%}")


def report_rows(release):
    labelled = release.table("page_key_points").group_by("item_id", "topic").agg(has_key_point=True)
    rows = release.table("highlights").join(labelled, on=["item_id", "topic"], how="left").collect()
    quote_count = pl.col("sentence_ids").list.len()
    is_contested = (pl.col("verdict") == "mixed") & (pl.min_horizontal("positive", "negative") >= 3)
    conditions = {
        "mixed rows with three reviewers on each side that quote both": (is_contested, quote_count == 2),
        "rows with no quote": (True, quote_count == 0),
        "rows with neither a quote nor a key point": (True, (quote_count == 0) & pl.col("has_key_point").is_null()),
    }
    print_shares(rows, conditions)


def report_coverage(release):
    pages = release.table("highlights").group_by("item_id").agg(rows=pl.len(), complaints=pl.count("complaint"))
    summaries = release.table("justifications").select("item_id", "summary")
    items = release.table("items").join(summaries, on="item_id").join(pages, on="item_id", how="left").fill_null(0)
    candidates = release.table("candidates").group_by("item_id").agg(has_candidate=True)
    items = items.join(candidates, on="item_id", how="left")
    review_count = pl.col("reviews_read")
    is_disliked = pl.col("unfavourable") >= (0.3 * pl.col("reviews")).clip(3)
    conditions = {
        "items with 5 reviews that have a highlight": (review_count >= 5, pl.col("rows") > 0),
        "the same, with a summary": (review_count >= 5, pl.col("summary").is_not_null()),
        "the same, with a quote for a recommendation": (review_count >= 5, pl.col("has_candidate").is_not_null()),
        "items with 20 reviews that have three highlights": (review_count >= 20, pl.col("rows") >= 3),
        "disliked items that quote a complaint": (is_disliked, pl.col("complaints") > 0),
    }
    print_shares(items.collect(), conditions)


def report_pages(*directories):
    for directory in directories:
        print(directory)
        release = whyrec.open(directory)
        report_rows(release)
        report_coverage(release)
        quotes = list_shown_quotes(release).join(release.table("reviews").collect(), on=["review_id", "item_id"])
        as_one_line = strip_markup(quotes["text"]).str.replace_all(r"[ \t]*[\r\n]\s*", " ")
        print(
            f"  verbatim quotes: {as_one_line.str.contains(quotes['quote'], literal=True).sum():,} of {len(quotes):,}"
        )
        database = duckdb.connect().execute(Path(directory, "views.sql").read_text())
        print("  counts that differ from a query on mentions:", database.sql(MISMATCH_QUERY).fetchall()[0][0])
        seconds = [time_call(release.get_page, item_id)[0] for item_id in quotes["item_id"].sample(SAMPLE_SIZE, seed=0)]
        print(f"  one get_page call: {statistics.median(seconds) * 1000:.2f} ms")


def print_quote_sample(*directories):
    for directory in directories:
        quotes = list_shown_quotes(whyrec.open(directory)).sort("sentence_id")
        for (column,), rows in quotes.partition_by("column", as_dict=True).items():
            print(f"{directory}, {column}")
            sample = rows.sample(min(SAMPLE_SIZE, len(rows)), seed=0)
            for number, row in enumerate(sample.select("topic", "quote").rows(), 1):
                print(number, *row, sep=" | ")


def read_page_texts(release):
    """Return the words of each part of each item's page, without the counts."""
    texts = {}
    for item_id in release.table("items").collect()["item_id"]:
        page = release.get_page(item_id)
        rows = page["highlights"]
        key_points = [*(key_point for row in rows for key_point in row["key_points"]), *page["other_key_points"]]
        texts[item_id] = {
            "summary": re.sub(r"\d[\d,]*", "", page["summary"] or ""),
            "topics or their order": [row["topic"] for row in rows],
            "verdicts": [row["verdict"] for row in rows],
            "key points": [key_point["label"] for key_point in key_points],
            "quotes": [quote["text"] for row in rows for quote in row["quotes"]],
        }
    return texts


def report_stability(path=HOTELS):
    reviews = pl.read_parquet(path).sort("time", nulls_last=False, maintain_order=True)
    pages = []
    with tempfile.TemporaryDirectory() as directory:
        for row_count in (round(len(reviews) * (1 - NEW_REVIEW_SHARE)), len(reviews)):
            reviews.head(row_count).write_parquet(input_path := Path(directory, "reviews.parquet"))
            pages.append(read_page_texts(whyrec.run(input_path, Path(directory, "out"), last="justify")))
    before, after = pages
    changes = [
        [part for part, text in page.items() if text != after[item_id][part]] for item_id, page in before.items()
    ]
    changed_count = sum(map(bool, changes))
    print(f"{changed_count} of {len(before)} pages change, {changed_count / len(before):.1%}")
    print(Counter(part for parts in changes for part in parts).most_common())


if __name__ == "__main__":
    {"pages": report_pages, "quotes": print_quote_sample, "stability": report_stability}[sys.argv[1]](*sys.argv[2:])
