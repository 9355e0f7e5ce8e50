"""Apply `justify.corrections` to mentions and key points.

A correction names its target as `mentions` and `key_points` do, in any letter case. An item's correction replaces its
category's correction of the same target.
"""

from collections.abc import Sequence

import polars as pl

from whyrec.config.corrections import Correction
from whyrec.schema.types import UNCATEGORISED

_SCHEMA = {
    **dict.fromkeys(("item", "category", "topic", "key_point", "rename", "polarity"), pl.String),
    "hide": pl.Boolean,
}


class Corrector:
    """The corrections that apply to `items`, which has `item_id` and `category`."""

    def __init__(self, corrections: Sequence[Correction], items: pl.DataFrame) -> None:
        entries = pl.DataFrame([correction.model_dump() for correction in corrections], _SCHEMA).with_row_index()
        self._entries = entries.with_columns(pl.col("topic", "key_point").str.to_lowercase())
        self._categories = items.select("item_id", pl.col("category").fill_null(UNCATEGORISED))
        self.matched_indices: set[int] = set()  # of the `corrections` that have matched a row so far

    def apply_to_topics(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Return `rows` without hidden topics, and with the corrected `topic` and `polarity`."""
        if not self._entries["topic"].count():
            return rows
        edits = self._find_edits(rows, "topic", [rows["topic"]])
        corrected = rows.with_columns(
            has_hidden_topic=edits["hide"],
            topic=pl.coalesce(edits["rename"], "topic"),
            polarity=pl.coalesce(pl.when(pl.col("polarity") != "neutral").then(edits["polarity"]), "polarity"),
        )
        return corrected.remove("has_hidden_topic").drop("has_hidden_topic")

    def apply_to_key_points(self, key_points: pl.DataFrame) -> pl.DataFrame:
        """Return `key_points` with the corrected `label`, and with `is_hidden` and `corrected_polarity` added.

        The corrections of their topics are not applied.
        """
        names = [key_points["key_point_id"].cast(pl.String), key_points["label"]]
        edits = self._find_edits(key_points, "key_point", names)
        return key_points.with_columns(
            label=pl.coalesce(edits["rename"], "label"),
            is_hidden=edits["hide"].fill_null(False),
            corrected_polarity=edits["polarity"],
        )

    def list_visible_key_points(self, key_points: pl.DataFrame) -> pl.DataFrame:
        """Return the `key_points` that are not hidden, with all corrections applied."""
        return _apply_corrected_polarity(self.apply_to_topics(self.apply_to_key_points(key_points).remove("is_hidden")))

    def apply_to_mentions(self, mentions: pl.DataFrame, key_points: pl.DataFrame) -> pl.DataFrame:
        """Return the corrected `mentions`. `is_hidden` marks a hidden key point's members, which are still counted."""
        if not self._entries["key_point"].count():
            return self.apply_to_topics(mentions).with_columns(is_hidden=False)
        edited = self.apply_to_key_points(key_points).filter(
            pl.col("is_hidden") | pl.col("corrected_polarity").is_not_null()
        )
        members = edited.explode("sentence_ids", empty_as_null=False).group_by("polarity", sentence_id="sentence_ids")
        edits = members.agg(pl.col("is_hidden").any(), pl.max("corrected_polarity"))
        marked = mentions.join(edits, on=["sentence_id", "polarity"], how="left", maintain_order="left")
        return _apply_corrected_polarity(self.apply_to_topics(marked)).with_columns(
            pl.col("is_hidden").fill_null(False)
        )

    def _find_edits(self, rows: pl.DataFrame, target: str, names: Sequence[pl.Series]) -> pl.DataFrame:
        """Return, for each of `rows`, the entry whose `target` is one of its `names`, or nulls."""
        scopes = rows.select(item="item_id").join(
            self._categories, left_on="item", right_on="item_id", how="left", maintain_order="left"
        )
        indices = []
        for scope in ("item", "category"):
            entries = self._entries.select(scope, target, "index")
            for name in names:
                keys = scopes.select(scope, name.str.to_lowercase().alias(target))
                indices.append(keys.join(entries, on=[scope, target], how="left", maintain_order="left")["index"])
        self.matched_indices.update(pl.concat(indices).drop_nulls().unique())
        return self._entries.gather(pl.select(pl.coalesce(indices)).to_series())


def _apply_corrected_polarity(rows: pl.DataFrame) -> pl.DataFrame:
    """A key point's corrected polarity takes precedence over its topic's."""
    return rows.with_columns(polarity=pl.coalesce("corrected_polarity", "polarity")).drop("corrected_polarity")
