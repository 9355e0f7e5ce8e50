"""Sample a few users and their recommendations, under pseudonyms."""

import polars as pl

from whyrec.moderation.classifier import mask_harmful
from whyrec.report.rows import Rows, as_rows, group_rows_by_key
from whyrec.report.tables import ReportTables
from whyrec.store.results import filter_by_keys

_MAX_USERS = 6
_MAX_USER_TOPICS = 5
_MAX_RANK = 4
_MAX_SCANNED_RECOMMENDATIONS = 20_000


def sample_users(tables: ReportTables) -> Rows:
    """Return the users with the most complete profiles among the first rows of `recommendations`.

    Sentences that these users wrote are private to them, and are omitted.
    A pseudonym is the user's rank in this sample. It is not derived from the id, so trying ids cannot reverse it.
    """
    recommended = (
        tables.scan("recommendations").head(_MAX_SCANNED_RECOMMENDATIONS).filter(pl.col("rank") <= _MAX_RANK).collect()
    )
    profiles = filter_by_keys(tables.scan("tastes"), "user_id", recommended["user_id"]).with_columns(
        total_share=pl.col("shares").list.sum()
    )
    candidates = recommended.lazy().select("user_id").unique().join(profiles, on="user_id", how="left")
    sampled_users = (
        candidates.sort("total_share", "user_id", descending=[True, False], nulls_last=True).head(_MAX_USERS).collect()
    )
    rows = filter_by_keys(recommended.lazy(), "user_id", sampled_users["user_id"]).sort("rank").collect()
    rows = mask_harmful(rows, "explanation")
    columns = "user_id", "item_id", "because_item_id", "explanation", "support", "source"
    items_by_user = group_rows_by_key("user_id", rows.select(*columns, "topic"))
    user_rows = as_rows(
        sampled_users.select("user_id", topics=pl.col("topics").list.head(_MAX_USER_TOPICS).list.join(", "))
    )
    return [
        {"pseudonym": f"User {rank}", "topics": row["topics"], "items": items_by_user[row["user_id"]]}
        for rank, row in enumerate(user_rows, 1)
    ]
