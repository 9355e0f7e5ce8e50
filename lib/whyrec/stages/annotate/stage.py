"""Build `sentences` from `reviews`, partition by partition. There is no shuffle unless Spark NLP is the annotator."""

from functools import partial
from typing import TYPE_CHECKING

import polars as pl
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from whyrec.config.sections import Annotate
from whyrec.engine.adapter import Context
from whyrec.engine.calls import TASK
from whyrec.stages.annotate.sentences import REVIEW_COLUMNS, annotate_reviews, clean_uncached_texts
from whyrec.store.results import StoredTable
from whyrec.util.errors import UserError

if TYPE_CHECKING:
    from pyspark.ml import PipelineModel


def annotate(context: Context, settings: Annotate, reviews: StoredTable) -> None:
    inputs: dict[str, StoredTable | DataFrame] = {"reviews": reviews.select("text", "is_english", *REVIEW_COLUMNS)}
    if settings.spark_nlp_pipeline:
        texts = context.for_each_part(reviews=reviews.select("review_id", "text", "is_english")).map(
            partial(clean_uncached_texts, context.previous_cache), {TASK: pl.Int32, "row": pl.Int32, "text": pl.String}
        )
        inputs["syntax"] = annotate_with_spark_nlp(texts, _load_pipeline(context, settings.spark_nlp_pipeline))
    context.for_each_part(**inputs).write(partial(annotate_reviews, settings, context.previous_cache))


def _load_pipeline(context: Context, path: str) -> "PipelineModel":
    from pyspark.ml import PipelineModel  # slow to import

    try:
        return PipelineModel.read().session(context.spark).load(path)
    except Exception as error:
        cause = " ".join(str(error).splitlines()[:2])
        raise UserError(f"Cannot load annotate.spark_nlp_pipeline: {cause}. Does Spark have Spark NLP's jar?") from None


def annotate_with_spark_nlp(texts: DataFrame, pipeline: "PipelineModel") -> DataFrame:
    """Replace `text` with the start offsets of its sentences and tokens, and the tokens' tags."""
    annotated = pipeline.transform(texts)
    last_column_by_type = {field.metadata.get("annotatorType"): field.name for field in annotated.schema}
    documents = [field for field in annotated.schema if field.metadata.get("annotatorType") == "document"]
    if len(documents) < 2 or "pos" not in last_column_by_type:
        raise UserError("The Spark NLP pipeline must read the column `text`, detect sentences and tag parts of speech.")
    sentences = F.col(last_column_by_type["document"])
    tokens = F.col(last_column_by_type["pos"])
    return annotated.select(
        *texts.drop("text").columns,
        sentences["begin"].alias("sentence_starts"),
        tokens["begin"].alias("starts"),
        tokens["result"].alias("tags"),
    )
