"""Merge the significant tests into alerts, one for each event, and attach their evidence. This runs on the driver."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from whyrec.nlp.opinion_labels import OVERALL, UNRANKED_TOPICS
from whyrec.schema.analysis_tables import RISING_COMPLAINTS
from whyrec.stages.analyse import categories, scoring
from whyrec.stages.analyse.periods import IS_RECENT, Calendar
from whyrec.stages.analyse.votes import IS_LOW_RATING
from whyrec.store.results import filter_by_keys
from whyrec.util.digests import digest_text

WORKING_TABLES = ("alert_candidates", "null_probabilities", "item_contributions", "recent_complaints")
MENTION_COLUMNS = ("review_id", "sentence_id", "topic", "polarity", "confidence")
_MIN_SHARED_REVIEWS = 1 / 3  # two tests are one event if they share this fraction of the smaller one's reviews
_MIN_NAMING_SHARE = 0.2  # a key point names an alert if it has this fraction of the alert's reviews
_MIN_NAMING_REVIEWS = 2
_MAX_REMAINDER_P_VALUE = 0.001  # for a category's rise without the items that might explain it
_MIN_WIDESPREAD_SHARE = 0.5  # a rise in this fraction of a category's items is the category's
_SEPARATE_EVENT_RATIO = 5  # an item whose rate rose this many times as much as its category's keeps its own alert
_MIN_EXCESS_SHARE = 0.1  # of the largest item's excess complaints, for an item to be behind a category's alert
_MAX_RATING_TOPICS = 3
_MAX_EXAMPLES = 5
_MAX_ITEMS = 10
_MAX_REVIEWS = 200


@dataclass
class Alert:
    """One event: its strongest test, and the topics of the tests that were merged into it."""

    test: dict[str, Any]  # a row of the candidates
    review_ids: list[int]  # the test's recent complaints, newest first
    item_ids: list[str]
    related_topics: list[str] = field(default_factory=list)

    @property
    def topics(self) -> list[str]:
        """Its distinct topics, the strongest first."""
        return list(dict.fromkeys([self.test["topic"], *self.related_topics]))

    @property
    def basis(self) -> str:
        if self.test["topic"] == OVERALL:
            return "rating"
        return "topic" if self.test["key_point_id"] is None else "key_point"

    @property
    def kind(self) -> str:
        if not self.test["earlier_complaining"] and self.basis != "rating":
            return "new"
        return "burst" if self.test["is_burst"] else "rise"

    @property
    def rate_increase(self) -> float:
        return float(self.test["recent_complaining"] / self.test["recent_reviews"] - self.test["expected_rate"])


def select_alerts(tables: Mapping[str, pl.LazyFrame], calendar: Calendar) -> pl.DataFrame:
    """Return `rising_complaints`. `tables` has `WORKING_TABLES` and `mentions`."""
    min_level = scoring.choose_min_level(
        tables["alert_candidates"], tables["null_probabilities"].collect(), calendar.settings.false_alarms
    )
    significant = tables["alert_candidates"].filter(pl.col("level") >= min_level).collect()
    if significant.is_empty():
        return RISING_COMPLAINTS.empty
    tests = significant.sort(-pl.col("score").round(6), "category", "item_id", "topic", "key_point_id", "since")
    specific_items = tests.remove(IS_LOW_RATING)["item_id"].drop_nulls().implode()
    item_tests = tests.drop_nulls("item_id").remove(IS_LOW_RATING & pl.col("item_id").is_in(specific_items))
    category_tests = tests.filter(pl.col("item_id").is_null())

    item_alerts = _merge_alerts(_create_item_alerts(item_tests, tables["recent_complaints"]))
    category_alerts = _merge_alerts(_create_category_alerts(category_tests, item_tests, tables, calendar))
    separate_alerts = [alert for alert in item_alerts if not _is_part_of_category_alert(alert, category_alerts)]
    alerts = sorted([*category_alerts, *separate_alerts], key=lambda alert: -round(alert.test["score"], 6))
    return _build_table(alerts, tables)


def _create_item_alerts(tests: pl.DataFrame, recent_complaints: pl.LazyFrame) -> list[Alert]:
    complaints = filter_by_keys(recent_complaints, "item_id", tests["item_id"]).collect()
    review_ids = _list_recent_reviews(tests, complaints, ["item_id", "topic", "key_point_id"])
    alerts = [Alert(test, ids, [test["item_id"]]) for test, ids in zip(tests.to_dicts(), review_ids, strict=True)]
    for alert in alerts:
        if alert.basis == "rating":
            alert.related_topics = _find_common_topics(complaints.filter(pl.col("review_id").is_in(alert.review_ids)))
    return alerts


def _find_common_topics(complaints: pl.DataFrame) -> list[str]:
    counts = complaints.remove(IS_LOW_RATING).group_by("topic").agg(count=pl.n_unique("review_id"))
    common = counts.filter(pl.col("count") >= _MIN_NAMING_REVIEWS).sort("count", "topic", descending=[True, False])
    return common["topic"].head(_MAX_RATING_TOPICS).to_list()


def _list_recent_reviews(tests: pl.DataFrame, complaints: pl.DataFrame, keys: Sequence[str]) -> list[list[int]]:
    """Return the ids of each test's recent complaints, newest first."""
    matches = tests.select(*keys, "since").with_row_index().join(complaints, on=keys, nulls_equal=True)
    newest_first = matches.filter(IS_RECENT).sort("reviewed_at", "review_id", descending=True)
    return newest_first.group_by("index").agg("review_id").sort("index")["review_id"].to_list()


def _create_category_alerts(
    tests: pl.DataFrame, item_tests: pl.DataFrame, tables: Mapping[str, pl.LazyFrame], calendar: Calendar
) -> Iterable[Alert]:
    """Yield an alert for each of `tests` that single items do not explain."""
    for test in tests.to_dicts():
        subject = {"category": test["category"], "topic": test["topic"]}
        excess = (pl.col("recent_complaining") - pl.col("expected_complaining")).round(6)
        contributions = tables["item_contributions"].filter(**subject).sort(-excess, "item_id").collect()
        alerted_items = item_tests.filter(**subject)["item_id"].to_list()
        if not _is_category_wide(test, contributions, alerted_items, calendar):
            continue
        complaints = filter_by_keys(tables["recent_complaints"].filter(**subject), "item_id", contributions["item_id"])
        counted = complaints.filter(~pl.col("is_pasted"), pl.col("key_point_id").is_null()).collect()
        (review_ids,) = _list_recent_reviews(tests.filter(**subject), counted, ["topic"])
        yield Alert(
            test, review_ids, contributions.filter(excess >= _MIN_EXCESS_SHARE * excess.max())["item_id"].to_list()
        )


def _is_category_wide(
    test: Mapping[str, Any], contributions: pl.DataFrame, alerted_items: Sequence[str], calendar: Calendar
) -> bool:
    """Return whether the rise remains without its largest item, and without those that have an alert of their own."""
    is_alerted = contributions["item_id"].is_in(alerted_items)
    compared_items = test["compared_items"]
    if is_alerted.sum() > 1 and is_alerted.sum() >= compared_items * _MIN_WIDESPREAD_SHARE:
        return True
    is_removed = is_alerted.scatter(0, True)
    removed = contributions.filter(is_removed)
    remainder = contributions.remove(is_removed).select(
        pl.sum(*categories.COMPLAINT_COUNT_COLUMNS),
        **{name: pl.lit(test[name] - removed[name].sum()) for name in ("recent_reviews", "earlier_reviews")},
        category=pl.lit(test["category"]),
        topic=pl.lit(test["topic"]),
        compared_items=compared_items,
    )
    scored = scoring.score_category_tests(categories.build_category_tests(remainder, calendar))
    return any(scored.candidates["p_value"] <= _MAX_REMAINDER_P_VALUE)


def _merge_alerts(alerts: Iterable[Alert]) -> list[Alert]:
    """Merge each of `alerts`, which are sorted by descending score, into a stronger one about the same event."""
    events_by_scope = defaultdict[tuple[str, str | None], list[Alert]](list)
    for alert in alerts:
        events = events_by_scope[alert.test["category"], alert.test["item_id"]]
        if event := next((event for event in events if _is_same_event(event, alert)), None):
            event.related_topics.append(alert.test["topic"])
        else:
            events.append(alert)
    return [event for events in events_by_scope.values() for event in events]


def _is_same_event(event: Alert, alert: Alert) -> bool:
    if alert.test["topic"] in event.topics:
        return True
    shared_count = len(set(event.review_ids).intersection(alert.review_ids))
    return shared_count >= _MIN_SHARED_REVIEWS * min(len(event.review_ids), len(alert.review_ids))


def _is_part_of_category_alert(alert: Alert, category_alerts: Sequence[Alert]) -> bool:
    return any(
        alert.test["item_id"] in category_alert.item_ids
        and not set(alert.topics).isdisjoint(category_alert.topics)
        and alert.rate_increase < _SEPARATE_EVENT_RATIO * category_alert.rate_increase
        for category_alert in category_alerts
    )


def _build_table(alerts: Sequence[Alert], tables: Mapping[str, pl.LazyFrame]) -> pl.DataFrame:
    first_items = pl.Series([alert.item_ids[0] for alert in alerts])
    members = filter_by_keys(tables["recent_complaints"], "item_id", first_items).drop_nulls("key_point_id").collect()
    members_by_item = members.partition_by("item_id", as_dict=True)
    rows = [
        alert.test
        | {
            "alert_id": digest_text(repr([alert.test[name] for name in ("category", "item_id", "topic")])),
            "rank": rank,
            "kind": alert.kind,
            "basis": alert.basis,
            "key_point_id": _choose_key_point(alert, members_by_item.get((alert.item_ids[0],), members.clear())),
            "related_topics": [topic for topic in alert.topics[1:] if topic not in UNRANKED_TOPICS],
            "item_ids": alert.item_ids[:_MAX_ITEMS],
            "review_ids": alert.review_ids[:_MAX_REVIEWS],
        }
        for rank, alert in enumerate(alerts, 1)
    ]
    return _add_examples(pl.DataFrame(rows, RISING_COMPLAINTS.schema), members, tables["mentions"])


def _choose_key_point(alert: Alert, members: pl.DataFrame) -> int | None:
    """Return the id of the key point that names `alert`, if any. `members` are those of its first item's key points."""
    if alert.test["key_point_id"] is not None:
        return int(alert.test["key_point_id"])
    # A long review has unrelated complaints too, so another topic's key point would misname the alert.
    topics = alert.related_topics if alert.basis == "rating" else [alert.test["topic"]]
    in_alert = members.filter(pl.col("review_id").is_in(alert.review_ids), pl.col("topic").is_in(topics))
    min_count = max(_MIN_NAMING_REVIEWS, _MIN_NAMING_SHARE * len(alert.review_ids))
    counts = Counter(in_alert["key_point_id"].sort())
    return next((key_point_id for key_point_id, count in counts.most_common(1) if count >= min_count), None)


def _add_examples(alerts: pl.DataFrame, members: pl.DataFrame, mentions: pl.LazyFrame) -> pl.DataFrame:
    """Set `sentence_ids`, at most one per review: the key point's sentences, then the most confident on the topic."""
    reviews = alerts.select("rank", "topic", "key_point_id", review_id="review_ids")
    reviews = reviews.explode("review_id", empty_as_null=False)
    complaints = filter_by_keys(mentions, "review_id", reviews["review_id"]).filter(polarity="negative")
    matches = reviews.join(complaints.rename({"topic": "mention_topic"}).collect(engine="streaming"), on="review_id")
    on_topic = matches.filter(IS_LOW_RATING | (pl.col("mention_topic") == pl.col("topic")))
    in_key_point = reviews.join(members, on=["review_id", "key_point_id"])
    ordered = pl.concat(
        [
            in_key_point.sort("member_rank").select("rank", "review_id", "sentence_id"),
            on_topic.sort(-pl.col("confidence"), "sentence_id").select("rank", "review_id", "sentence_id"),
        ]
    )
    distinct = ordered.unique(["rank", "review_id"], keep="first", maintain_order=True)
    examples = distinct.group_by("rank").agg(sentence_ids=pl.col("sentence_id").head(_MAX_EXAMPLES))
    return alerts.drop("sentence_ids").join(examples, on="rank", how="left", maintain_order="left")
