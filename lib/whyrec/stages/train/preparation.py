"""Prepare Spark for `train` before the first stage of a run starts."""

from typing import TYPE_CHECKING

from whyrec.config.sections import Train

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def prepare_spark(settings: Train, spark: "SparkSession | None") -> None:
    if settings.gpus or settings.workers > 1:
        from whyrec.engine.placement import prepare_placement  # slow to import

        prepare_placement(settings, spark)
