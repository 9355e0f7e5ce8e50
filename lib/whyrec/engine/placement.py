"""Schedule the tasks that run PETER with torch: training, and the text generation of `evaluate`.

Only these tasks request a GPU, by stage-level scheduling. Every other task runs on all of an executor's cores.
"""

import os
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from pyspark import TaskContext
from pyspark.resource import ResourceProfileBuilder, TaskResourceRequests
from pyspark.sql import DataFrame, SparkSession

from whyrec.config.sections import Train
from whyrec.engine.adapter import Context, Kernel, KernelInput
from whyrec.engine.selection import detect_user_spark
from whyrec.engine.session import (
    DYNAMIC_ALLOCATION,
    EXECUTOR_GPUS,
    TASK_GPUS,
    count_cores,
    is_cluster_master,
    request_executor_gpus,
    start_spark,
)
from whyrec.util.errors import UserError, require_torch
from whyrec.util.processes import call_in_subprocess

_VISIBLE_GPUS = "CUDA_VISIBLE_DEVICES"
_IGNORE_SSL = "pytorch.spark.distributor.ignoreSsl"


def is_under_torchrun() -> bool:
    return "WORLD_SIZE" in os.environ


def prepare_placement(settings: Train, spark: SparkSession | None) -> None:
    """Request the GPUs that `settings` need, and refuse a session that cannot train, before any stage runs.

    `spark` is the session of the caller's DataFrames, if any.
    """
    if is_under_torchrun() or (settings.workers == 1 and settings.in_driver):
        return
    if settings.gpus:
        request_executor_gpus()
    if settings.workers == 1 and not (spark or detect_user_spark()):  # the driver trains, so Spark is not needed
        return
    spark = spark or start_spark()
    if settings.gpus and not has_gpus(spark) and (settings.workers > 1 or _is_cluster(spark)):
        raise UserError(
            f"train.gpus is 1, but this Spark session has no GPU resource. Start it with {EXECUTOR_GPUS}=1, "
            "or start the job with torchrun."
        )
    if settings.workers > 1:
        _check_barrier_stage(spark, settings.workers)
    if settings.gpus and _is_allocation_dynamic(spark) and not _get_amount(spark, TASK_GPUS):
        raise UserError(
            "train.gpus is 1, but under dynamic allocation only the session can give a task a GPU. "
            f"Start it with {TASK_GPUS} set to 1 / spark.executor.cores, such as 0.25 for 4 cores."
        )


def _check_barrier_stage(spark: SparkSession, worker_count: int) -> None:
    if _is_allocation_dynamic(spark):
        raise UserError(
            f"train.workers is {worker_count}, and Spark cannot start several workers together under dynamic "
            f"allocation. Set {DYNAMIC_ALLOCATION}=false for this job, or train.workers=1."
        )
    if _is_enabled(spark, "spark.ssl.enabled") and not _is_enabled(spark, _IGNORE_SSL):
        raise UserError(
            f"train.workers is {worker_count} and spark.ssl.enabled is true, but workers exchange gradients without "
            f"encryption. Set {_IGNORE_SSL}=true to accept that, or train.workers=1."
        )
    if not _is_cluster(spark):  # a cluster's executors may still be registering
        slot_count = int(count_cores(spark) / (_get_amount(spark, "spark.task.cpus") or 1))
        if slot_count < worker_count:
            raise UserError(
                f"train.workers is {worker_count}, and Spark has only {slot_count} slots. "
                "Lower it, or give Spark more cores."
            )


def create_model_task(context: Context, function: Callable[[], Any]) -> tuple[KernelInput, Kernel]:
    """Return the input and the kernel of one ordinary task that calls `function`, on a GPU if the session has any."""
    kernel = partial(_call_on_assigned_gpu, pickle.dumps(function), _is_cluster(context.spark))
    return context.for_each_partition(_create_task_rows(context.spark, 1)), kernel


def _call_on_assigned_gpu(pickled_function: bytes, is_cluster: bool, *_: Any) -> Any:
    """Spark reuses its Python workers, so a subprocess selects the GPU before CUDA starts, and frees it at its exit."""
    require_torch("Running PETER on a cluster")
    task = TaskContext.get()
    gpu = task.resources().get("gpu") if task else None
    environment = {}
    if gpu:
        environment[_VISIBLE_GPUS] = resolve_gpu_address(gpu.addresses[0], os.environ.get(_VISIBLE_GPUS))
    elif is_cluster:  # any GPU of this host belongs to another application
        environment[_VISIBLE_GPUS] = ""
    return call_in_subprocess(pickled_function, environment)


def resolve_gpu_address(address: str, visible_devices: str | None) -> str:
    """Return the CUDA device of Spark's `address`, which is an index into `visible_devices` where those are set."""
    if visible_devices and address.isdigit():
        with suppress(IndexError):  # the discovery script reported the device's own number
            return visible_devices.split(",")[int(address)]
    return address


def run_on_workers(context: Context, function: Callable[[], Any], worker_count: int) -> Any:
    """Call `function` in a torch process group of `worker_count` ranks. Return the result of rank 0."""
    from pyspark.ml.torch.distributor import TorchDistributor  # slow to import

    class Distributor(TorchDistributor):
        def _get_num_tasks(self) -> int:
            """The base class requires an integer in `TASK_GPUS`, which would apply to every task of the session."""
            return worker_count

    context.for_each_task([None]).collect(lambda _: require_torch("Training on a cluster"))
    distributor = Distributor(worker_count, local_mode=False, use_gpu=has_gpus(context.spark))
    try:
        # `run` takes no resource profile, and a barrier stage inherits that of its input.
        return distributor._train_on_dataframe(function, _create_task_rows(context.spark, worker_count))
    except Exception as error:
        if "SPARK-24819" in str(error):  # a barrier stage needs all its slots at once
            raise UserError(
                f"train.workers is {worker_count}, and Spark has fewer slots. Lower it, or add executors."
            ) from None
        raise


def _create_task_rows(spark: SparkSession, task_count: int) -> DataFrame:
    """Return `task_count` partitions, whose tasks each get a GPU if the executors have any."""
    rows = spark.range(0, task_count, 1, task_count)
    # A fraction of a GPU is all of it for a single task, but several ranks would be put on the same one.
    is_requested = _get_amount(spark, TASK_GPUS) > 0 if task_count == 1 else _get_amount(spark, TASK_GPUS) == 1
    if is_requested or _is_allocation_dynamic(spark) or not (_is_cluster(spark) and has_gpus(spark)):
        return rows
    profile = ResourceProfileBuilder().require(TaskResourceRequests().resource("gpu", 1)).build
    with suppress(AttributeError, NotImplementedError):  # Spark Connect has no RDDs
        indexes = spark.sparkContext.parallelize([(index,) for index in range(task_count)], task_count)
        return spark.createDataFrame(indexes.withResources(profile), rows.schema)
    return rows.mapInArrow(lambda batches: batches, rows.schema, profile=profile)  # Spark 3.5 has no `profile`


def _is_cluster(spark: SparkSession) -> bool:
    return is_cluster_master(spark.conf.get("spark.master", None))


def _is_allocation_dynamic(spark: SparkSession) -> bool:
    return _is_cluster(spark) and _is_enabled(spark, DYNAMIC_ALLOCATION)


def has_gpus(spark: SparkSession) -> bool:
    return any(_get_amount(spark, key) for key in (EXECUTOR_GPUS, TASK_GPUS))


def _get_amount(spark: SparkSession, key: str) -> float:
    return float(spark.conf.get(key, None) or 0)


def _is_enabled(spark: SparkSession, key: str) -> bool:
    return (spark.conf.get(key, None) or "").strip().lower() == "true"
