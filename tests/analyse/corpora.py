"""Build reviews with known complaints, for the kernels of `analyse`."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from benchmarks.alerts import Corpus, run_kernels

END = datetime(2024, 6, 30, tzinfo=UTC)


class CorpusBuilder:
    def __init__(self):
        self.likings = {}  # by review id; the other reviews have no rating
        self._reviews = []
        self._mentions = []
        self._categories = {}
        self._key_points = []

    def add_reviews(self, item_id, count, days=(700, 0), category="kettles", **complaint_counts):
        """Add `count` reviews, evenly spaced between two ages in `days`, and return their ids.

        The complaints about each topic of `complaint_counts` are evenly spaced too. With `days=None` there is no date.
        """
        self._categories[item_id] = category
        review_ids = list(range(len(self._reviews), len(self._reviews) + count))
        times = [END - timedelta(days=age) for age in np.linspace(*days, count)] if days else [None] * count
        self._reviews += zip(review_ids, [item_id] * count, times, strict=True)
        for topic, complaint_count in complaint_counts.items():
            indices = ((np.arange(complaint_count) + 0.5) * count / complaint_count).astype(int)
            self.add_opinions([review_ids[index] for index in indices], topic)
        return review_ids

    def add_opinions(self, review_ids, topic, polarity="negative"):
        self._mentions += [(review_id, topic, polarity) for review_id in review_ids]

    def add_key_point(self, key_point_id, topic, review_ids, is_generic=False):
        item_id = self._reviews[review_ids[0]][1]
        row = {"item_id": item_id, "topic": topic, "key_point_id": key_point_id, "is_generic": is_generic}
        self._key_points.append(row | {"polarity": "negative", "review_ids": review_ids, "sentence_ids": review_ids})

    def add_steady_items(self, count=8, category="kettles"):
        for index in range(count):
            self.add_reviews(f"{category} {index}", 200, category=category, lid=6, noise=20)
        return self

    def build(self):
        schema = {"review_id": pl.Int64, "item_id": pl.String, "reviewed_at": pl.Datetime("us", "UTC")}
        reviews = pl.DataFrame(self._reviews, schema, orient="row")
        mentions = pl.DataFrame(self._mentions, ["review_id", "topic", "polarity"], orient="row")
        return Corpus(
            reviews.with_columns(
                rating=3.0,
                liking=pl.Series([self.likings.get(review_id) for review_id in reviews["review_id"]], dtype=pl.Float32),
                is_english=True,
                is_pasted=False,
            ),
            mentions.with_columns(sentence_id="review_id", text_polarity="polarity", confidence=0.9),
            pl.DataFrame({"item_id": self._categories.keys(), "category": self._categories.values()}),
            pl.DataFrame(self._key_points) if self._key_points else None,
        )

    def find_alerts(self):
        return run_kernels(self.build())["rising_complaints"].to_dicts()
