"""The teachers' labels, kept in a working directory because they take half an hour to make."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from distil import sample, teachers

TAGGED, JUDGED, RELAYED = 260_000, 40_000, 500_000


@dataclass(frozen=True)
class Labels:
    tagged: pl.DataFrame
    judged: pl.DataFrame
    relayed: pl.DataFrame


def _load_or_compute(path: Path, make: Callable[[], pl.DataFrame]) -> pl.DataFrame:
    if not path.exists():
        make().write_parquet(path, mkdir=True)
    return pl.read_parquet(path)


def label_reviews(reviews: pl.DataFrame, work: Path) -> Labels:
    drawn = _load_or_compute(work / "drawn.parquet", lambda: sample.sample_sentences(reviews, JUDGED + RELAYED, seed=0))
    tagged = _load_or_compute(work / "tagged.parquet", lambda: teachers.tag_texts(drawn["text"].head(TAGGED).to_list()))
    judged = _load_or_compute(work / "judged.parquet", lambda: teachers.label_with_teacher(drawn.head(JUDGED)))
    relayed = _load_or_compute(
        work / "relayed.parquet", lambda: teachers.label_with_assistant(judged, drawn.slice(JUDGED))
    )
    return Labels(tagged, judged, relayed)
