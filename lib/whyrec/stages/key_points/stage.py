"""Build `key_points` from `mentions`: encode each partition's opinions, and then group each item's."""

from functools import partial

from whyrec.config.sections import Exclude, KeyPoints
from whyrec.engine.adapter import Context
from whyrec.engine.calls import Join
from whyrec.stages.key_points import opinions
from whyrec.stages.key_points.grouping import build_key_points
from whyrec.stages.key_points.identity import PREVIOUS_COLUMNS
from whyrec.store.results import StoredTable

_BYTES_PER_MENTION = 50


def find_key_points(
    context: Context,
    settings: KeyPoints,
    exclude: Exclude,
    reviews: StoredTable,
    sentences: StoredTable,
    mentions: StoredTable,
    items: StoredTable,
    key_points: StoredTable | None = None,
) -> None:
    """Run the stage. `key_points` are those of the previous release."""
    first_opinion = mentions.select("opinion", "topic").scan().filter(opinions.IS_SPECIFIC_OPINION).head(1)
    if first_opinion.collect(engine="streaming").is_empty():  # as with `aspects.sentiment = "sentence"`
        return

    encoded = context.for_each_part(
        mentions=mentions.select(*opinions.MENTION_COLUMNS),
        sentences=sentences.select(*opinions.SENTENCE_COLUMNS),
        reviews=reviews.select(*opinions.REVIEW_COLUMNS),
        items=Join(items.select(*opinions.ITEM_COLUMNS), ["item_id"]),
    ).map(partial(opinions.encode_opinions, exclude), opinions.ENCODED_SCHEMA)

    inputs = {"opinions": encoded}
    if key_points and key_points.size.rows:
        inputs["previous"] = context.read_table(key_points.select(*PREVIOUS_COLUMNS))
    partition_count = context.choose_partition_count(mentions.size.rows * _BYTES_PER_MENTION)
    context.group_by_key("item_id", partition_count, **inputs).write(partial(build_key_points, settings))
