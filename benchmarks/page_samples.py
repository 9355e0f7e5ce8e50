"""python -m benchmarks.page_samples DIR COUNT [SEED] [REVIEWS]: print random pages of the store DIR, for a reader.

Each page is followed by up to REVIEWS of its item's reviews (default 30): the lowest ratings first, which are at most
half of them unless the item has no others. Every item with an English review can be drawn.
"""

import sys
import textwrap

import polars as pl

import whyrec
from whyrec.schema.types import IS_LIKED, IS_READ

MAX_REVIEW_CHARACTERS = 900
SIGNS = {"positive": "+", "negative": "-"}


def format_key_points(key_points):
    return [f"    {SIGNS[row['polarity']]} {row['label']} ({row['review_count']})" for row in key_points]


def format_page(page):
    lines = [
        f"=== {page['item_id']} {page['title'] or ''}",
        f"{page['reviews']} reviews, {page['reviews_read']} read, {page['reviews_incentivized']} incentivized",
        f"Summary: {page['summary'] or '(none)'}",
    ]
    for row in page["highlights"]:
        lines.append(f"  {row['topic']}: {row['verdict']}, {row['positive']} for, {row['negative']} against")
        lines += format_key_points(row["key_points"])
        lines += [
            f'    {SIGNS[quote["polarity"]]} "{quote["text"]}" (rating {quote["rating"]}, {quote["date"]})'
            for quote in row["quotes"]
        ]
    if page["other_key_points"]:
        lines += ["  other:", *format_key_points(page["other_key_points"])]
    return "\n".join(lines)


def format_reviews(reviews, max_count):
    """Return the rating histogram of `reviews`, and a sample of them. Ids are hashes, so their order is random."""
    is_low = ~IS_LIKED.fill_null(True)
    low = reviews.filter(is_low).sort("review_id")
    others = reviews.remove(is_low).sort("review_id")
    low = low.head(max(max_count // 2, max_count - len(others))).sort("rating", maintain_order=True)
    sample = pl.concat([low, others.head(max_count - len(low))])
    histogram = ", ".join(
        f"{rating}: {count}" for rating, count in reviews["rating"].value_counts().sort("rating").rows()
    )
    lines = [f"--- {len(sample)} of {len(reviews)} reviews. Ratings: {histogram}"]
    lines += [
        f"[{rating}] {textwrap.shorten(text, MAX_REVIEW_CHARACTERS)}"
        for rating, text in sample.select("rating", "text").rows()
    ]
    return "\n".join(lines)


def print_pages(directory, page_count, seed=0, review_count=30):
    release = whyrec.open(directory)
    item_ids = release.table("items").filter(pl.col("reviews_read") > 0).collect()["item_id"].sort()
    sampled_ids = item_ids.sample(min(page_count, len(item_ids)), seed=seed)
    reviews = release.table("reviews").filter(pl.col("item_id").is_in(sampled_ids.implode()), IS_READ).collect()
    for item_id in sampled_ids:
        print(format_page(release.get_page(item_id)))
        if review_count:
            print(format_reviews(reviews.filter(item_id=item_id), review_count), end="\n\n")


if __name__ == "__main__":
    print_pages(sys.argv[1], *map(int, sys.argv[2:]))
