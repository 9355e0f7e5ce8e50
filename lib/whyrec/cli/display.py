"""Terminal output of the commands. Review text is sanitized, so that it cannot inject escape sequences."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import polars as pl
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from whyrec.schema.tables import TABLES
from whyrec.store.exclusions import Exclusions, build_exclude
from whyrec.store.releases import Release
from whyrec.store.results import Result
from whyrec.util.errors import UserError, strip_control_characters

if TYPE_CHECKING:
    from whyrec.stages.ingest.inspection import Inspection

_MAX_CELL_LENGTH = 100
# The sizes of the demo's samples, which are to fit on one or two screens.
_SAMPLE_EXPLANATION_COUNT = 12
_SAMPLE_ITEM_COUNT = 2
_SAMPLE_USER_COUNT = 2
_MAX_SAMPLE_RANK = 4
_MAX_SCANNED_RECOMMENDATIONS = 2000
_MAX_USER_TOPICS = 4
_POLARITY_STYLES = {"positive": ("+", "green"), "negative": ("-", "red")}
_METRIC_GROUPS = (
    ("perplexity", "FMR", "FCR", "DIV", "USR", "BLEU-1", "BLEU-4", "ROUGE-1-F", "ROUGE-2-F"),
    ("RMSE", "MAE"),
    ("item recall@10", "item NDCG@10", "item coverage@10", "item top share@10"),
    ("explanation recall@10", "explanation NDCG@10"),
)

_console = Console(highlight=False, markup=False, emoji=False)


def sanitize_text(text: str, style: str = "") -> Text:
    """Return `text` on one line, without control characters. Markup in it is not interpreted."""
    return Text(strip_control_characters(text).replace("\n", " "), style)


def _create_table(*columns: str | Column) -> Table:
    return Table(*columns, box=None, header_style="dim", pad_edge=False)


def print_results(results: Sequence[Result], stale: Sequence[Result] = ()) -> None:
    """Print the row counts, counters and test metrics of `results`, and mark those that are in `stale`."""
    table = _create_table("stage", Column("count", justify="right"), "of")
    for result in results:
        manifest = result.manifest
        state = "stale" if result in stale else f"{manifest.seconds:.1f} s"
        label = f"{manifest.stage} ({state})"
        for name, size in manifest.tables.items():
            table.add_row(label, f"{size.rows:,}" if name in TABLES else "", name, style="bold")
            label = ""
        for counter, count in sorted(manifest.counts.items(), key=lambda pair: -pair[1]):
            table.add_row("", f"{count:,}", f"  {counter}")
    _console.print(table)
    for result in results:
        if "metrics" in result.tables:
            _print_test_metrics(result.tables["metrics"].read())


def _print_test_metrics(metrics: pl.DataFrame) -> None:
    for names in _METRIC_GROUPS:
        group = metrics.filter(pl.col("metric").is_in(names), split="test")
        by_system = group.partition_by("system", as_dict=True)
        print_scores({system: dict(rows.select("metric", "value").rows()) for (system,), rows in by_system.items()})


def print_inspection(inspection: "Inspection") -> None:
    for line in (*map(str, inspection.summaries), *inspection.notes):
        _console.print(sanitize_text(line), soft_wrap=True)
    counts = _create_table(Column("count", justify="right"), "of")
    for counter, count in inspection.counts.most_common():
        counts.add_row(f"{count:,}", sanitize_text(counter))
    _console.print("", counts)
    for rows in filter(len, (inspection.valid_rows, inspection.rejects)):
        populated = rows.select(column for column in rows if column.count())
        table = _create_table(*(Column(name, overflow="fold") for name in populated.columns))
        cells = populated.cast(pl.String).fill_null("").select(pl.all().str.head(_MAX_CELL_LENGTH))
        for row in cells.rows():
            table.add_row(*map(sanitize_text, row))
        _console.print("", table)


def print_exclusions(exclusions: Exclusions) -> None:
    if exclusions.erased:
        _console.print(f"Erased users: {len(exclusions.erased):,}")
    for kind, entries in build_exclude(exclusions.pulled):
        if entries:
            _console.print(sanitize_text(f"Pulled {kind}: {', '.join(map(repr, entries))}"))


def print_scores(scores: Mapping[Any, Mapping[str, float]]) -> None:
    """Print `scores` with a column for each system and a row for each metric."""
    table = _create_table("metric", *(Column(sanitize_text(system), justify="right") for system in scores))
    for metric in dict.fromkeys(metric for values in scores.values() for metric in values):
        table.add_row(metric, *(f"{values[metric]:.3f}" if metric in values else "" for values in scores.values()))
    if scores:
        _console.print("", table)


def print_samples(release: Release) -> None:
    """Print the largest explanation groups, the most reviewed items and a few users' recommendations."""
    _print_explanations(release)
    _print_sample_items(release)
    _print_sample_users(release)


def _print_explanations(release: Release) -> None:
    explanations = release.get_table("explanations").read()
    if explanations.is_empty():
        _console.print("\nNo explanation group has enough reviewers. Try --set group.min_size=3 with `whyrec run`.")
        return
    table = _create_table(Column("people", justify="right"), Column("items", justify="right"), "explanation")
    largest = explanations.sort("size", "text", descending=[True, False]).head(_SAMPLE_EXPLANATION_COUNT)
    for row in largest.iter_rows(named=True):
        table.add_row(f"{row['size']:,}", f"{row['items']:,}", sanitize_text(row["text"]))
    _console.print("", table)


def _print_sample_items(release: Release) -> None:
    justifications = release.get_table("justifications").scan().drop_nulls("text")
    items = justifications.join(release.get_table("items").scan(), on="item_id")
    top_items = items.sort("reviews", "item_id", descending=[True, False]).head(_SAMPLE_ITEM_COUNT).collect()
    for item_id in top_items["item_id"]:
        _console.print()
        print_item(release, item_id)


def _print_sample_users(release: Release) -> None:
    recommendations = release.get_table("recommendations").scan().head(_MAX_SCANNED_RECOMMENDATIONS)
    top_ranked = recommendations.filter(pl.col("rank") <= _MAX_SAMPLE_RANK).collect()
    personal_share = (pl.col("source") == "personal").mean().over("user_id")
    by_user = top_ranked.sort(-personal_share, maintain_order=True).partition_by("user_id", as_dict=True)
    for (user_id,), rows in list(by_user.items())[:_SAMPLE_USER_COUNT]:
        _console.print()
        print_recommendations(release, user_id, rows.to_dicts())


def print_item(release: Release, item_id: str) -> None:
    """Print the page, justification and complaints of `item_id`. Raise `UserError` if the id is unknown."""
    from whyrec.serving.pages import PageTables  # slow to import

    justifications = release.get_table("justifications").scan()
    paragraphs = justifications.filter(item_id=item_id).collect()
    page = PageTables.read(release.tables, item_id).get_page(item_id)
    if paragraphs.is_empty() or page is None:
        example_ids = justifications.head(3).collect()["item_id"]
        raise UserError(
            f"There is no item {item_id!r}. Use an item id from the input, such as {', '.join(map(repr, example_ids))}."
        )
    _print_page(page)
    item = paragraphs.row(0, named=True)
    _console.print(sanitize_text("Why: ", "green") + sanitize_text(item["text"] or f"(none, as {item['reason']})"))
    _console.print(sanitize_text("But: ", "red") + sanitize_text(item["complaints"] or "(no complaint to show)"))
    if release.is_stale(release.results["justify"]):
        _console.print("This is stale: the stage justify has not run since the reviews or settings changed.")


def _print_page(page: Mapping[str, Any]) -> None:
    _console.print(sanitize_text(f"{page['title'] or page['item_id']}, {page['reviews'] or 0:,} reviews", "bold"))
    if page["reviews_read"] != page["reviews"]:
        _console.print(f"{page['reviews_read']:,} were read. The others are not in English.")
    if page["reviews_incentivized"]:
        _console.print(f"{page['reviews_incentivized']:,} were incentivized. They are counted, and never quoted.")
    if page["summary"]:
        _console.print(sanitize_text(page["summary"]))
    count_columns = (Column(name, justify="right") for name in ("praise", "complain"))
    table = _create_table("topic", "verdict", *count_columns, "")
    for row in page["highlights"]:
        counts = (f"{row[polarity]:,}" for polarity in _POLARITY_STYLES)
        evidence = _format_evidence(row["key_points"], row["quotes"])
        table.add_row(sanitize_text(row["topic"], "bold"), row["verdict"], *counts, evidence)
    if page["other_key_points"]:
        table.add_row(sanitize_text("other", "bold"), "", "", "", _format_evidence(page["other_key_points"], []))
    if table.rows:
        _console.print(table)


def _format_evidence(key_points: Sequence[Mapping[str, Any]], quotes: Sequence[Mapping[str, Any]]) -> Text:
    """Return a line for the key points of each polarity, and one for its quote with the review's rating and date."""
    lines = []
    for polarity, (sign, style) in _POLARITY_STYLES.items():
        labels = [f"{row['label']} ({row['review_count']:,})" for row in key_points if row["polarity"] == polarity]
        if labels:
            lines.append(sanitize_text(f"{sign} {'; '.join(labels)}", f"bold {style}"))
        for quote in (quote for quote in quotes if quote["polarity"] == polarity):
            rating = None if quote["rating"] is None else f"rated {quote['rating']:g}"
            source = ", ".join(filter(None, (rating, quote["date"])))
            lines.append(sanitize_text(f"{sign} “{quote['text']}” ", style) + sanitize_text(source, "dim"))
    return Text("\n").join(lines)


def print_changes(title: str, changes: pl.DataFrame) -> None:
    """Print `changes` under `title` as a diff, with the reason for each change."""
    _console.print(
        sanitize_text(f"{title}: {len(changes):,} changes to {changes['item_id'].n_unique():,} items", "bold")
    )
    for row in changes.iter_rows(named=True):
        key = ", ".join(filter(None, (row["item_id"], row["topic"], row["field"])))
        lines = [sanitize_text(f"{key}: {row['reason']}")]
        if row["before"]:
            lines.append(sanitize_text(f"  - {row['before']}", "red"))
        if row["after"]:
            lines.append(sanitize_text(" ".join(["  +", row["after"], *row["sentence_ids"]]), "green"))
        _console.print(Text("\n").join(lines), soft_wrap=True)


def print_recommendations(release: Release, user_id: str, rows: Sequence[Mapping[str, Any]]) -> None:
    """Print the main topics of `user_id`, then each of the `rows` of `recommendations` with its explanation."""
    titles = _read_item_titles(release, rows)
    profile = release.get_table("tastes").scan().filter(user_id=user_id)
    topic_lists = profile.select(pl.col("topics").list.head(_MAX_USER_TOPICS).list.join(", ")).collect()
    interests = "".join(f", who writes about {topics}" for (topics,) in topic_lists.rows())
    _console.print(sanitize_text(f"For {user_id}", "bold") + sanitize_text(interests))
    user_sentences = _read_user_sentences(release, rows)
    for row in rows:
        if liked_item_id := row.get("because_item_id"):
            sentence = user_sentences.get(row["because_sentence_id"])
            citation = f", where you wrote “{sentence}”" if sentence else ""
            _console.print(
                sanitize_text(f"Because you liked {titles.get(liked_item_id) or liked_item_id}{citation}", "dim")
            )
        title = titles.get(row["item_id"]) or row["item_id"]
        quote = f": “{row['explanation']}”" if row["explanation"] else " (nothing to quote)"
        support = f" ({row.get('topic') or row['aspect']}: praised by {row['support']:,})" if row["aspect"] else ""
        _console.print(sanitize_text(f"Try {title}", "green") + sanitize_text(quote) + sanitize_text(support, "dim"))
    if not rows:
        _console.print("Nothing is left to recommend.")


def _read_item_titles(release: Release, recommendations: Sequence[Mapping[str, Any]]) -> dict[str, str | None]:
    item_ids = [row[name] for row in recommendations for name in ("item_id", "because_item_id") if row.get(name)]
    items = release.get_table("items").scan().filter(pl.col("item_id").is_in(item_ids))
    return dict(items.select("item_id", "title").collect().rows())


def _read_user_sentences(release: Release, recommendations: Sequence[Mapping[str, Any]]) -> dict[int, str]:
    """Return the text of each `because_sentence_id` in `recommendations`."""
    sentence_ids = [row["because_sentence_id"] for row in recommendations if row.get("because_sentence_id")]
    sentences = release.get_table("sentences").scan().select("sentence_id", "text")
    return dict(sentences.filter(pl.col("sentence_id").is_in(sentence_ids)).collect().rows()) if sentence_ids else {}
