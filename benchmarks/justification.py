"""python -m benchmarks.justification: aspects and justify on hotels and games, for speed, distinctness and coverage.

It also prints 200 random quoted sentences and 100 complaints, to be read and labelled.
"""

import tempfile

import polars as pl

from benchmarks import plain_musto
from benchmarks.data import GAMES, HOTELS
from benchmarks.measure import submit_job, time_call

SAMPLED_ITEMS = 40


def compute_top_ten_overlap(item_aspects):
    """Return the mean number of top-ten aspects that two items share, over all pairs of items."""
    top = item_aspects.filter(pl.col("rank") <= 10)
    item_count = top["item_id"].n_unique()
    aspect_counts = top["aspect"].value_counts()["count"].cast(pl.Float64)
    return (aspect_counts * (aspect_counts - 1)).sum() / (item_count * (item_count - 1))


def estimate_baseline_seconds(reviews):
    items = reviews["item"].unique().sort().sample(SAMPLED_ITEMS, seed=0)
    sample = reviews.filter(pl.col("item").is_in(items.implode()))
    seconds, _ = time_call(plain_musto.justify_items, sample.select("item", "text").rows())
    total_megabytes, sample_megabytes = (rows["text"].str.len_bytes().sum() / 1e6 for rows in (reviews, sample))
    estimated_seconds = seconds * total_megabytes / sample_megabytes
    print(f"plain script: {sample_megabytes:.1f} MB in {seconds:.1f} s, so {estimated_seconds:.0f} s")
    return estimated_seconds


def report_quality(output_directory, corpora, label):
    def read_table(name):
        return pl.read_parquet(f"{output_directory}/current/{name}")

    hotels = pl.col("item_id").is_in(corpora["hotels"]["item"].unique().implode())
    print(
        f"{label}: two hotels share "
        f"{compute_top_ten_overlap(read_table('item_aspects').filter(hotels)):.2f} of their top 10"
    )
    liked = read_table("reviews").group_by("item_id").agg(reviews=pl.len(), liked=(pl.col("liking") > 2 / 3).mean())
    eligible = liked.filter(pl.col("reviews") >= 20, pl.col("liked") > 0.5).join(
        read_table("justifications"), on="item_id"
    )
    for name, rows in {"hotels": eligible.filter(hotels), "games": eligible.filter(~hotels)}.items():
        print(f"{label}: {rows['text'].count() / len(rows):.1%} of {len(rows)} {name} are justified")
    return read_table("justifications"), read_table("quotes")


def main():
    corpora = {corpus.name: pl.read_parquet(corpus) for corpus in (HOTELS, GAMES)}
    baseline_seconds = estimate_baseline_seconds(pl.concat(corpora.values()))
    with tempfile.TemporaryDirectory() as output_directory:
        catalogue = pl.concat(rows.select("item", category=pl.lit(name)).unique() for name, rows in corpora.items())
        catalogue.write_csv(f"{output_directory}/items.csv")
        extraction, *_ = submit_job(
            "extract_explanations.py",
            HOTELS,
            GAMES,
            "--items",
            f"{output_directory}/items.csv",
            "--out",
            output_directory,
        )
        print(f"ingest to group: {extraction:.1f} s")
        for label, options in (("paper", ("--config", "paper")), ("defaults", ())):
            seconds, peak, _ = submit_job("justify_items.py", "--out", output_directory, *options)
            print(f"{label}: {seconds:.1f} s, {baseline_seconds / seconds:.0f}x the plain script, peak {peak:.1f} GB")
            print(f"{label}: {baseline_seconds / (extraction + seconds):.0f}x with ingest to group added")
            justifications, quotes = report_quality(output_directory, corpora, label)
    for column, count in (("sentence_ids", 200), ("complaint_sentence_ids", 100)):
        ids = justifications[column].explode(empty_as_null=False).sort().sample(count, seed=0)
        print(
            f"\n{column}:",
            *quotes.filter(pl.col("sentence_id").is_in(ids.implode())).sort("sentence_id")["text"],
            sep="\n",
        )


if __name__ == "__main__":
    main()
