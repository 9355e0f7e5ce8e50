"""Give each key point an id that it keeps from release to release."""

import polars as pl

from whyrec.util.hashing import compute_content_id

PREVIOUS_COLUMNS = ["item_id", "polarity", "key_point_id", "label", "label_sentence_id", "sentence_ids"]
_LABEL_KEY = ["item_id", "polarity", "label"]
_MIN_SHARED_SHARE = 0.5  # of the larger key point's sentences


def assign_ids(key_points: pl.DataFrame, previous: pl.DataFrame) -> pl.DataFrame:
    """Add `key_point_id`: that of the `previous` key point with the same label or mostly the same sentences."""
    same_label = key_points.join(
        previous.select(*_LABEL_KEY, "key_point_id"), on=_LABEL_KEY, how="left", maintain_order="left"
    )
    unmatched = same_label.filter(pl.col("key_point_id").is_null())
    relabelled = _match_by_sentences(unmatched, previous.join(key_points, on=_LABEL_KEY, how="anti"))
    matched = same_label.join(relabelled, on=_LABEL_KEY, how="left", maintain_order="left")

    label_columns = [matched[name] for name in _LABEL_KEY]
    label_ids = compute_content_id(*label_columns)
    # An earlier key point with this label may have passed the label's id on to its successor.
    is_unused = ~label_ids.is_in(previous["key_point_id"].implode())
    new_ids = label_ids.zip_with(is_unused, compute_content_id(*label_columns, matched["label_sentence_id"]))
    return matched.with_columns(key_point_id=pl.coalesce("key_point_id", "inherited_id", new_ids)).drop("inherited_id")


def _match_by_sentences(key_points: pl.DataFrame, previous: pl.DataFrame) -> pl.DataFrame:
    """Return the `inherited_id` of each of `key_points` that replaces one of `previous`. No id is used twice."""
    size = pl.col("sentence_ids").list.len()
    sentences = key_points.select(*_LABEL_KEY, "sentence_ids", size=size).explode("sentence_ids")
    previous_sentences = previous.select("polarity", "sentence_ids", inherited_id="key_point_id", previous_size=size)
    pairs = sentences.join(previous_sentences.explode("sentence_ids"), on=["polarity", "sentence_ids"])
    shared_share = pl.len() / pl.max_horizontal(pl.first("size"), pl.first("previous_size"))
    overlaps = pairs.group_by(*_LABEL_KEY, "inherited_id").agg(share=shared_share)
    ranked = overlaps.filter(pl.col("share") >= _MIN_SHARED_SHARE).sort(-pl.col("share"), "label", "inherited_id")
    one_per_id = ranked.unique("inherited_id", keep="first", maintain_order=True)
    return one_per_id.unique(_LABEL_KEY, keep="first").drop("share")
