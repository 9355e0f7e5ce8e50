"""A name that several people share identifies nobody, so its reviews are erased one by one."""

import shlex
from collections.abc import Collection

import polars as pl

from whyrec.exclusions.erased_reviews import REVIEW_COLUMNS
from whyrec.store.inventory import list_results, map_existing
from whyrec.store.releases import Store
from whyrec.store.results import Result
from whyrec.util.errors import UserError

_EXCERPT_LENGTH = 70
_MAX_LISTED_REVIEWS = 200


def find_shared_name_reviews(store: Store, names: Collection[str]) -> dict[str, pl.DataFrame]:
    """Return the stored reviews under each of the `names` that any stored result has found to be shared."""

    def read_reviews(result: Result) -> pl.DataFrame:
        reviews = result.tables["reviews"].select(*REVIEW_COLUMNS).scan()
        reviews = reviews.with_columns(name=pl.coalesce("shared_name", "user_id"))
        return reviews.filter(pl.col("name").is_in(list(names))).collect()

    if not (names and (frames := map_existing(read_reviews, list_results(store, "ingest")))):
        return {}
    reviews = pl.concat(frames).filter(pl.col("shared_name").is_not_null().any().over("name"))
    reviews = reviews.unique("review_id").sort("item_id", "reviewed_at", "review_id")
    return {name: rows for (name,), rows in reviews.partition_by("name", as_dict=True).items()}


def describe_reviews(name: str, reviews: pl.DataFrame) -> str:
    lines = reviews.head(_MAX_LISTED_REVIEWS).select(
        pl.concat_str(
            "review_id",
            "item_id",
            pl.col("reviewed_at").dt.date(),
            pl.col("text").str.replace_all(r"\s+", " ").str.head(_EXCERPT_LENGTH),
            separator="  ",
            ignore_nulls=True,
        )
    )
    omitted = ["... find the others in `reviews`, by `shared_name`."] if len(reviews) > len(lines) else []
    heading = f"Several people may share the name {name!r}. Its {len(reviews):,} reviews are:"
    return "\n".join([heading, *lines.to_series(), *omitted])


def build_shared_name_error(store: Store, name: str, reviews: pl.DataFrame) -> UserError:
    return UserError(
        f"{describe_reviews(name, reviews)}\nNothing was erased. Which of them are that person's? Name each one: "
        f"whyrec erase {store.quoted_root} --user {shlex.quote(name)} --review ID, or give --all. "
        "Leave the name out of exclude.users."
    )
