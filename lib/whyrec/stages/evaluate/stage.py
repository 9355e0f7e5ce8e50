"""The stage `evaluate`: score the model, quote selector and ranker into `predictions`, `metrics` and `mix`."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from whyrec.config.sections import Evaluate, Recommend
from whyrec.engine.adapter import Context
from whyrec.engine.calls import TASK
from whyrec.engine.placement import create_model_task
from whyrec.schema.model_tables import METRICS, TRAINING_TABLES
from whyrec.schema.types import IS_LIKED
from whyrec.stages.evaluate.extra import compute_ranking_metrics
from whyrec.stages.evaluate.ranker_metrics import ScoreSums, compute_ranker_metrics, merge_score_sums, sum_scores
from whyrec.stages.evaluate.selector_metrics import Corpus
from whyrec.stages.recommend.ranking import Ranker
from whyrec.stages.recommend.stage import BYTES_PER_ROW, fit_neighbours, fit_pagerank, read_history
from whyrec.store.output import Output, Tables
from whyrec.store.results import StoredTable
from whyrec.util.errors import InsufficientDataError
from whyrec.util.hashing import add_task_column

if TYPE_CHECKING:
    from whyrec.stages.evaluate.model_metrics import Scores


def evaluate(
    context: Context, settings: Evaluate, model: StoredTable, examples: StoredTable, **tables: StoredTable
) -> None:
    if tables["example_tokens"].select("split").scan().filter(split="test").head(1).collect().is_empty():
        raise InsufficientDataError(
            "No example is in the test split, so PETER cannot be evaluated. It needs more reviews."
        )
    score = partial(_evaluate_text, settings, model, examples, tables)
    if context.is_on_cluster:
        task, kernel = create_model_task(context, score)
        task.write(kernel)
    else:  # with all the driver's cores
        context.write_output(score())
    ranker_scores = compute_item_ranking_metrics(context, tables) if "reviews" in tables else {}
    context.write_output(
        Output({"metrics": _to_metric_rows({(system, "test"): values for system, values in ranker_scores.items()})})
    )


def _evaluate_text(settings: Evaluate, model: StoredTable, examples: StoredTable, tables: Tables) -> Output:
    # Imported lazily, so that the driver of a cluster does not load torch.
    from whyrec.model.data import Dataset, ExampleFiles, Vocabularies
    from whyrec.model.saved import Model
    from whyrec.stages.evaluate import model_metrics

    trained = Model.load(model.directory)
    vocabularies = Vocabularies(trained.words["word"], trained.users, trained.items)
    data = Dataset(
        ExampleFiles(*(tables[name].parts for name in TRAINING_TABLES)), vocabularies, trained.network.config.words
    )
    scans = {name: table.scan() for name, table in tables.items()}
    corpus = Corpus(examples.scan(), scans.get("mentions"), scans.get("explanation_members"))
    predictions, scores, mix = model_metrics.evaluate(trained, data, corpus, settings)
    if corpus.members is not None:
        for system, values in compute_ranking_metrics(corpus.members, scans["explanations"], settings.max_rows).items():
            scores.setdefault((system, "test"), {}).update(values)
    weights = pl.DataFrame({"with_model": False, "signal": list(mix), "weight": list(mix.values())})
    return Output({"predictions": predictions, "metrics": _to_metric_rows(scores), "mix": weights})


def _to_metric_rows(scores: "Scores") -> pl.DataFrame:
    return pl.DataFrame(
        [(*key, *metric) for key, values in scores.items() for metric in values.items()], METRICS.schema, orient="row"
    )


def compute_item_ranking_metrics(context: Context, tables: Tables) -> dict[str, dict[str, float]]:
    """Return each ranker's metrics. All are fitted on the training split; the default is tuned on validation."""
    reviews = tables["reviews"]
    items = tables["items"]
    tasks = context.choose_partition_count(reviews.size.rows * BYTES_PER_ROW)
    held_out = context.for_each_part(rows=reviews.select("user_id", "item_id", "liking", "split")).map(
        lambda rows: add_task_column(tasks, rows.filter(IS_LIKED.fill_null(True), split="test").drop_nulls("user_id")),
        {TASK: pl.Int32, "user_id": pl.String, "item_id": pl.String},
    )
    history = read_history(context, tasks, items, reviews, None, ["train", "validation"])
    neighbours = fit_neighbours(context, history, tables.get("mentions"), Recommend(), ["train"])
    pagerank = fit_pagerank(context, history._replace(rows=history.rows.filter("NOT held_out")))
    without_validation = {
        "neighbours": replace(neighbours.ranker, prefix="fit_"),
        "popularity": Ranker(neighbours.ranker.items, "fit_"),
    }
    available_item_count = items.select("available").read().sum().item()
    totals: dict[str, ScoreSums] = {}
    for fitted, rankers in ((neighbours, without_validation), (pagerank, {"pagerank": pagerank.ranker})):
        parts = context.for_each_part(history=fitted.history, related=fitted.related, test=held_out).collect(
            partial(sum_scores, rankers)
        )
        totals |= {system: merge_score_sums(part[system] for part in parts) for system in rankers}
    return compute_ranker_metrics(totals, available_item_count)
