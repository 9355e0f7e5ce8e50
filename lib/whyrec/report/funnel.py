"""The report's funnel. Each step has an input count, an output count and drop counts by reason, in one unit."""

from collections.abc import Iterable, Mapping
from typing import Any

from whyrec.moderation.classifier import Harm
from whyrec.report.funnel_reasons import EXPLANATIONS, FunnelReason
from whyrec.report.rows import Rows
from whyrec.schema.counters import CounterLabel
from whyrec.schema.drop_reasons import (
    DropReason,
    DropUnit,
    ExampleDropReason,
    ItemDropReason,
    RejectReason,
    ReviewDropReason,
    SentenceDropReason,
)
from whyrec.store.releases import Release


def build_steps(release: Release) -> Rows:
    """Return the funnel steps of `release`. Stale stages are skipped, because their input has been replaced."""
    counts = {
        stage: result.manifest.counts for stage, result in release.results.items() if not release.is_stale(result)
    }
    row_counts = {name: table.size.rows for name, table in release.tables.items()}
    funnel = []
    if counts.get("ingest"):
        funnel.append(_build_ingest_step(counts["ingest"], row_counts))
        funnel += _build_review_steps(counts["ingest"], row_counts["reviews"])
    if "annotate" in counts:
        funnel.append(_build_annotate_step(counts["annotate"], row_counts["reviews"]))
    if "justify" in counts:
        funnel += _build_justify_steps(counts["justify"], row_counts)
    if "examples" in counts and release.results["examples"].manifest.inputs:
        funnel.append(_build_examples_step(counts["examples"], row_counts))
    if "recommend" in counts:
        funnel.append(_build_recommend_step(counts["recommend"], row_counts["recommendations"]))
    return funnel


def _build_ingest_step(counts: Mapping[str, int], row_counts: Mapping[str, int]) -> dict[str, Any]:
    drops = _select_drops(counts, RejectReason)
    drops[FunnelReason.RATING_ONLY] = counts.get(CounterLabel.RATINGS_WITHOUT_TEXT, 0)
    return _build_step(
        name="Input rows to reviews",
        description="Each valid row with a text becomes a review. The table rejects has the invalid ones.",
        unit="rows",
        input_count=counts[CounterLabel.INPUT_ROWS],
        output_count=row_counts["reviews"],
        drops=drops,
        remainder_reason=FunnelReason.ERASED_USER,
    )


def _build_review_steps(counts: Mapping[str, int], review_count: int) -> Rows:
    """Return a step for each of ingest's `counts` of flagged reviews that is above zero."""
    step_names = {
        CounterLabel.REPLIES_REMOVED: "Reviews to reviews without a shop's reply",
        CounterLabel.NOT_ENGLISH: "Reviews to reviews that are read",
        CounterLabel.PASTED: "Reviews to reviews that are not pasted",
        CounterLabel.INCENTIVIZED: "Reviews to reviews without an incentive",
    }
    description = "These reviews stay in the table reviews, and are flagged there."
    return [
        _build_step(name, description, "reviews", review_count, review_count - count, {label.value: count})
        for label, name in step_names.items()
        if (count := counts.get(label))
    ]


def _build_annotate_step(counts: Mapping[str, int], review_count: int) -> dict[str, Any]:
    empty_count = counts.get(CounterLabel.REVIEWS_WITHOUT_SENTENCE, 0)
    return _build_step(
        name="Reviews to reviews with a sentence",
        description="Each review is split into sentences.",
        unit="reviews",
        input_count=review_count,
        output_count=review_count - empty_count,
        drops={FunnelReason.NO_SENTENCE: empty_count},
    )


def _build_justify_steps(counts: Mapping[str, int], row_counts: Mapping[str, int]) -> Rows:
    sentence_step = _build_step(
        name="Sentences to quotes",
        description="A quote may be printed on a product page. Every opinion counts, even if it is not quoted.",
        unit="sentences",
        input_count=row_counts["sentences"],
        output_count=row_counts["quotes"],
        drops=_select_drops(counts, SentenceDropReason, DropUnit.SENTENCES),
        remainder_reason=SentenceDropReason.NO_OPINION.value,
    )
    item_step = _build_step(
        name="Items to items with a justification",
        description="A justification is a paragraph of an item's best praise.",
        unit="items",
        input_count=row_counts["justifications"],
        output_count=counts.get(CounterLabel.ITEMS_WITH_JUSTIFICATION, 0),
        drops=_select_drops(counts, ItemDropReason),
    )
    return [sentence_step, item_step]


def _build_examples_step(counts: Mapping[str, int], row_counts: Mapping[str, int]) -> dict[str, Any]:
    return _build_step(
        name="Reviews to PETER's examples",
        description="PETER is trained and tested on at most one clause of each review.",
        unit="reviews",
        input_count=row_counts["reviews"],
        output_count=row_counts["examples"],
        drops=_select_drops(counts, ReviewDropReason) | _select_drops(counts, ExampleDropReason, DropUnit.EXAMPLES),
        remainder_reason=FunnelReason.NO_CANDIDATE_CLAUSE,
    )


def _build_recommend_step(counts: Mapping[str, int], recommendation_count: int) -> dict[str, Any]:
    unexplained_count = counts.get(CounterLabel.UNEXPLAINED, 0)
    return _build_step(
        name="Recommendations to explained ones",
        description="An explanation quotes another reviewer's praise of the recommended item.",
        unit="recommendations",
        input_count=recommendation_count,
        output_count=recommendation_count - unexplained_count,
        drops={FunnelReason.NO_QUOTE: unexplained_count},
    )


def _select_drops(
    counts: Mapping[str, int], reasons: Iterable[DropReason], harm_unit: DropUnit | None = None
) -> dict[str, int]:
    """Return the `counts` of `reasons`, and of each `Harm` in `harm_unit`, by reason and in the order of `counts`."""
    reason_by_label = {reason.label: reason.value for reason in reasons}
    if harm_unit:
        reason_by_label |= {harm_unit.format_label(harm): harm.value for harm in Harm}
    return {reason_by_label[label]: count for label, count in counts.items() if label in reason_by_label}


def _build_step(
    name: str,
    description: str,
    unit: str,
    input_count: int,
    output_count: int,
    drops: dict[str, int],
    remainder_reason: str = "",
) -> dict[str, Any]:
    """Return one funnel step. Drops that the stage does not count are attributed to `remainder_reason`."""
    if remainder_reason:
        remainder = input_count - output_count - sum(drops.values())
        drops[remainder_reason] = drops.get(remainder_reason, 0) + remainder
    largest_first = sorted(((reason, count) for reason, count in drops.items() if count), key=lambda drop: -drop[1])
    return {
        "name": name,
        "description": description,
        "unit": unit,
        "before": input_count,
        "after": output_count,
        "drops": largest_first,
        "explanations": {reason: EXPLANATIONS[reason] for reason, _ in largest_first if reason in EXPLANATIONS},
    }
