"""The query parameters, which are validated, and the response bodies, which the OpenAPI page describes."""

from collections.abc import Iterable
from types import GenericAlias
from typing import Annotated, Any, Literal

import polars as pl
from pydantic import BaseModel, ConfigDict, Field, StringConstraints, create_model

from whyrec.schema.ranker_tables import SIMILAR_ITEMS
from whyrec.schema.served_tables import RECOMMENDATIONS
from whyrec.schema.types import Column
from whyrec.serving.similar_items import COUNT_FIELDS, QUOTE_FIELDS
from whyrec.serving.web.settings import MAX_IDS, MAX_TOP

_Text = Annotated[str, StringConstraints(min_length=1)]
_Top = Annotated[int, Field(ge=1, le=MAX_TOP)]


class _Schema(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a misspelt filter must not be ignored


class _Filters(_Schema):
    category: _Text | None = Field(None, description="Recommend only the items of this category.")
    exclude: list[_Text] = Field([], max_length=MAX_IDS, description="The ids of items to leave out. Repeatable.")


class UserQuery(_Filters):
    top: _Top | None = Field(None, description="The number of items. Default: the setting `recommend.top`.")


class BasketQuery(_Filters):
    item_id: list[_Text] = Field(max_length=MAX_IDS, description="An item of the basket or session. Repeatable.")
    top: _Top = Field(10, description="The number of items.")


class SimilarItemsQuery(_Schema):
    better_on: _Text | None = Field(None, description="Keep only the items that are better on this topic.")
    top: _Top = Field(10, description="The number of items.")


class Error(_Schema):
    error: str
    field: str | None = Field(description="The invalid parameter, if any.")


class Health(_Schema):
    status: Literal["ok", "stale"] = Field(description="`stale` if the last poll of the store failed.")
    release: int
    published_at: str


class Quote(_Schema):
    polarity: Literal["positive", "negative"]
    text: str
    rating: float | None
    date: str | None
    review_id: str
    sentence_id: str


class KeyPoint(_Schema):
    key_point_id: str
    polarity: Literal["positive", "negative"]
    label: str
    review_count: int


class Highlight(_Schema):
    topic: str
    rank: int
    verdict: Literal["praised", "mixed", "criticised"]
    positive: int
    negative: int
    key_points: list[KeyPoint]
    quotes: list[Quote]


class Page(_Schema):
    item_id: str
    title: str | None
    reviews: int
    reviews_read: int
    reviews_incentivized: int | None
    summary: str | None
    highlights: list[Highlight]
    other_key_points: list[KeyPoint]


def get_list_type(element_type: type[BaseModel]) -> GenericAlias:
    """Return `list[element_type]`, which a type checker rejects for a class that is created at run time."""
    return GenericAlias(list, element_type)


def _describe_columns(columns: Iterable[Column]) -> dict[str, Any]:
    """Return the field definitions of `columns`, as `encode_json` writes their values."""
    return {column.name: (_get_json_type(column) | None, Field(description=column.description)) for column in columns}


def _get_json_type(column: Column) -> Any:
    if column.name.endswith("_ids"):
        return list[str]
    return str if column.name.endswith("_id") else pl.Schema({"value": column.type}).to_python()["value"]


Recommendation = create_model("Recommendation", __base__=_Schema, **_describe_columns(RECOMMENDATIONS.columns))
UserRecommendation = create_model(
    "UserRecommendation",
    __base__=Recommendation,
    because_text=(str | None, Field(description="The user's own sentence. Show it only to that user.")),
)
_COUNT_DEFINITIONS: dict[str, Any] = {
    prefix + name: (int | None, Field(None, description=f"With `better_on`: the count of `{prefix}item_id`."))
    for prefix in ("", "similar_")
    for name in COUNT_FIELDS
}
SimilarItem = create_model(
    "SimilarItem",
    __base__=_Schema,
    **_describe_columns(SIMILAR_ITEMS.columns),
    **_describe_columns(column for column in RECOMMENDATIONS.columns if column.name in QUOTE_FIELDS),
    **_COUNT_DEFINITIONS,
)
