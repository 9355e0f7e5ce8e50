"""The roll-up of key points."""

import polars as pl

from whyrec.stages.analyse import levels


def test_synonymous_key_points_merge_within_a_level_and_count_each_review_once():
    rows = [
        ("a", "negative", 1, "too expensive", [1, 2, 3]),
        ("a", "negative", 2, "very pricey", [3, 4]),
        ("b", "negative", 3, "Expensive", [5, 6, 7, 8]),
        ("b", "negative", 4, "lid leaks", [5, 9]),
        ("c", "negative", 5, "too expensive", [10, 11]),
        ("d", "negative", 6, "lid leaks", [12, 13]),
    ]
    key_points = pl.DataFrame(rows, ["item_id", "polarity", "key_point_id", "label", "review_ids"], orient="row")
    key_points = key_points.with_columns(topic=pl.lit("value"), review_count=pl.col("review_ids").list.len().cast(int))
    items = pl.DataFrame({"item_id": list("abcd"), "category": "kettles", "brand": ["Alder", "Alder", "Birch", None]})
    merged = levels.merge_key_points(levels.assign_key_points(key_points, items))
    assert merged.select("value", "key_point_id", "items", "review_count", "key_point_ids").rows() == [
        ("Alder", 3, 2, 8, [3, 1, 2]),
        ("Alder", 4, 1, 2, [4]),
        ("Birch", 5, 1, 2, [5]),
        ("kettles", 3, 3, 10, [3, 1, 2, 5]),
        ("kettles", 4, 2, 4, [4, 6]),
    ]
