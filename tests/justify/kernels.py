"""Run both kernels of `justify` on given opinions, so that a test of a page rule needs no engine and no model."""

from dataclasses import dataclass
from datetime import UTC, datetime

import polars as pl

from whyrec.config.sections import Annotate, Exclude, Justify
from whyrec.nlp.annotator import annotate_texts
from whyrec.schema.tables import TABLES
from whyrec.schema.types import IS_LIKED
from whyrec.serving.pages import PageTables
from whyrec.stages.justify import near_copies, page_kernel, partition_kernel
from whyrec.util.hashing import compute_content_id

REVIEW_TIME = datetime(2024, 6, 1, tzinfo=UTC)
UNPRINTABLE = "Is it really so?"


def build_opinions(count, topic, polarity, text=UNPRINTABLE, label=None, **columns):
    """Return `count` reviews of one sentence, with one opinion. Those with the same `label` form a key point."""
    opinion = {
        "item_id": "item",
        "category": "goods",
        "topic": topic,
        "polarity": polarity,
        "text": text,
        "label": label,
        "rating": 5 if polarity == "positive" else 1,
        "has_incentive": False,
        "confidence": 0.99,
        "specificity": 0.5,
    }
    return [opinion | columns] * count


def build_praise(count, topic, **columns):
    return build_opinions(count, topic, "positive", **{"text": f"The {topic} is excellent."} | columns)


def build_complaints(count, topic, **columns):
    return build_opinions(count, topic, "negative", **{"text": f"The {topic} is poor."} | columns)


@dataclass(frozen=True)
class Pages:
    tables: dict[str, pl.DataFrame]

    def get_page(self, item_id="item"):
        return PageTables(*(self.tables[name] for name in PageTables.__annotations__)).get_page(item_id)

    def get_rows(self, item_id="item"):
        """Return the page's rows by topic, with the texts of their quotes and the labels of their key points."""
        return {
            row["topic"]: row
            | {"texts": [quote["text"] for quote in row["quotes"]]}
            | {"labels": [key_point["label"] for key_point in row["key_points"]]}
            for row in self.get_page(item_id)["highlights"]
        }


def _fill_table(name, rows):
    table = TABLES[name]
    return table.conform(pl.concat([table.empty, rows], how="diagonal_relaxed")).select(table.names)


def build_input_tables(opinions):
    rows = pl.DataFrame(opinions, infer_schema_length=None).cast({"label": pl.String})
    rows = rows.with_columns(
        user_id=pl.format("{} {} {}", "item_id", "text", pl.int_range(pl.len()).over("item_id", "text"))
    )
    annotated = annotate_texts(rows["text"], Annotate())
    rows = rows.hstack(annotated.select("tags", "english")).with_columns(
        sentiment=0.0,
        **dict.fromkeys(("sentence_id", "review_id", "author"), compute_content_id(rows["user_id"])),
        aspect="topic",
        text_polarity="polarity",
        liking=(pl.col("rating") - 1) / 4,
        reviewed_at=REVIEW_TIME,
        is_pasted=False,
        topic_confidence=1.0,
        clarity=1.0,
    )
    is_praise = pl.col("polarity") == "positive"
    items = rows.group_by("item_id", "category").agg(
        reviews=pl.len(),
        reviews_read=pl.len(),
        reviews_pasted=0,
        reviews_incentivized=pl.sum("has_incentive"),
        favourable=IS_LIKED.sum(),
        unfavourable=(~IS_LIKED).sum(),
        last_reviewed_at=pl.max("reviewed_at"),
    )
    item_aspects = rows.group_by("item_id", "topic", "aspect").agg(
        positive=is_praise.sum(), negative=(~is_praise).sum()
    )
    key_points = (
        rows.drop_nulls("label")
        .group_by("item_id", "polarity", "label")
        .agg(
            pl.first("topic"),
            review_count=pl.len(),
            unfavourable_count=(~IS_LIKED).sum(),
            sentence_ids="sentence_id",
            label_sentence_id=pl.first("sentence_id"),
        )
    )
    key_points = key_points.with_columns(
        key_point_id=compute_content_id(key_points["label"]), is_generic=pl.col("label").str.starts_with("great")
    )
    tables = dict.fromkeys(("reviews", "sentences", "mentions"), rows)
    tables |= {"items": items.sort("item_id"), "item_aspects": item_aspects, "key_points": key_points}
    return {name: _fill_table(name, table) for name, table in tables.items()}


def _select_columns(tables, columns_by_table):
    return {name: tables[name].select(columns) for name, columns in columns_by_table.items() if name in tables}


def build_pages(opinions, previous=None, exclude=None, **settings):
    """Return the `Pages` of `opinions`. `previous` is the result of an earlier call."""
    settings = Justify(**settings)
    exclude = exclude or Exclude()
    tables = build_input_tables(opinions)
    if previous:
        tables |= {f"previous_{name}": rows for name, rows in previous.tables.items()}
    partition = _select_columns(tables, partition_kernel.PARTITION_COLUMNS | partition_kernel.JOINED_COLUMNS)
    pulled = near_copies.select_pulled_quotes(exclude, tables["sentences"])
    outputs = partition_kernel.process_partition(settings, exclude, pulled, **partition).tables
    by_item = _select_columns(tables, page_kernel.INPUT_COLUMNS)
    by_item |= {name: outputs[name] for name in ("languages", "sides", "shortlist")}
    page_tables = page_kernel.build_pages(settings, exclude, None, None, **by_item).tables
    conformed = {name: TABLES[name].conform(rows) for name, rows in page_tables.items()}
    return Pages(conformed | {"items": tables["items"], "quotes": outputs["quotes"]})
