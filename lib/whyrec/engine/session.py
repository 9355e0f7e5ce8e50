"""Start Apache Spark. The settings of `spark-submit` and spark-defaults.conf override the defaults here."""

import os
import shutil
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from threading import Lock, Thread
from weakref import WeakSet

import pyspark
from pyspark.errors import PySparkRuntimeError
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from whyrec.util.errors import UserError

DYNAMIC_ALLOCATION = "spark.dynamicAllocation.enabled"
EXECUTOR_GPUS = "spark.executor.resource.gpu.amount"
TASK_GPUS = "spark.task.resource.gpu.amount"

_WORKER_ENVIRONMENT = {
    # Spark runs one task on each core, so a library's thread pool would oversubscribe the cores.
    **dict.fromkeys(("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"),
    # Each batch reuses the memory that the previous one freed, so do not return it to the operating system.
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(4 << 30),
    "_RJEM_MALLOC_CONF": "dirty_decay_ms:5000",
    "POLARS_THP": "1",
}
_DEFAULTS = {
    "spark.master": "local[*]",
    "spark.app.name": "whyrec",
    "spark.sql.execution.arrow.maxRecordsPerBatch": "50000",
    "spark.sql.execution.arrow.maxBytesPerBatch": str(2**31 - 1),  # or Spark 4 measures the batch after every row
    "spark.sql.ui.explainMode": "simple",
    "spark.sql.codegen.cache.maxEntries": "2000",  # one run compiles more classes than the default of 100
    "spark.python.sql.dataFrameDebugging.enabled": "false",  # several calls to the JVM for each column expression
    "spark.python.daemon.module": "whyrec.engine.daemon",
    **{f"spark.executorEnv.{name}": value for name, value in _WORKER_ENVIRONMENT.items()},
}
_LOCAL_DEFAULTS = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.authenticate": "true",  # other users can reach those ports; Spark generates the secret
    "spark.shuffle.compress": "false",  # no block crosses a network
    "spark.sql.adaptive.enabled": "false",  # the stages choose their partitions and joins themselves
    "spark.sql.shuffle.partitions": "4",  # only the minimum partition count of a join
    "spark.ui.enabled": "false",
    "spark.log.level": "OFF",  # an error reaches Python with its message; the log would repeat it as a JVM trace
}
_CLUSTER_DEFAULTS: dict[str, str] = {}
_started_contexts: WeakSet[object] = WeakSet()  # those that whyrec started, as opposed to the user
_start_lock = Lock()
_MAX_CORES = 10_000
_ASSUMED_EXECUTOR_CORES = 8  # a standalone executor takes all of its worker's cores, which the driver cannot count
_INSTALL_JAVA = "brew install openjdk@25" if sys.platform == "darwin" else "sudo apt-get install default-jre-headless"


def require_java() -> str:
    """Return the path of the `java` executable, or raise `UserError`."""
    java_home = os.environ.get("JAVA_HOME")
    java = shutil.which("java", path=f"{java_home}/bin" if java_home else None)
    if not java:
        location = f"in JAVA_HOME ({java_home})" if java_home else "on the PATH"
        raise UserError(f"Spark needs Java 17, 21 or 25, and there is none {location}. Install it: {_INSTALL_JAVA}")
    return java


def require_local_spark() -> None:
    """Raise `UserError` unless Spark itself and Java are installed."""
    if not hasattr(pyspark, "SparkContext"):
        raise UserError(
            "Only Spark's client, pyspark-client, is installed. Replace it with pyspark: `make install` does that"
        )
    require_java()


def request_executor_gpus() -> None:
    """Request a GPU for each executor, if whyrec has yet to start the session and its master is a cluster."""
    _CLUSTER_DEFAULTS[EXECUTOR_GPUS] = "1"


def start_spark() -> SparkSession:
    """Return the active session unchanged, or start a session if there is none."""
    with _start_lock:
        with suppress(PySparkRuntimeError):
            return SparkSession.active()
        warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")  # whyrec does not use it
        if "SPARK_REMOTE" not in os.environ:
            _start_context()
        return SparkSession.builder.getOrCreate()


def has_user_session() -> bool:
    """Return whether this process has a Spark context or a Spark Connect session that whyrec did not start."""
    with _start_lock:
        context = hasattr(pyspark, "SparkContext") and pyspark.SparkContext._active_spark_context
        if context:
            return context not in _started_contexts
    connect_module = sys.modules.get("pyspark.sql.connect.session")
    if connect_module:
        with suppress(PySparkRuntimeError):
            return bool(connect_module.SparkSession.active())
    return False


def start_spark_in_background() -> None:
    """Start Spark in a background thread. An error is raised later, when the caller requests the session."""

    def try_start_spark() -> None:
        with suppress(Exception):
            start_spark()

    Thread(target=try_start_spark, daemon=True).start()


def _start_context() -> None:
    require_local_spark()
    from whyrec.engine.jvm import launch_jvm, tune_jvm  # pyspark-client lacks what it imports

    gateway = launch_jvm()
    get_setting = gateway.jvm.System.getProperty  # set by spark-submit, or in spark-defaults.conf
    is_local = not is_cluster_master(get_setting("spark.master"))
    defaults = _DEFAULTS | (_LOCAL_DEFAULTS if is_local else get_gpu_defaults(get_setting))
    conf = pyspark.SparkConf().setAll([(key, value) for key, value in defaults.items() if get_setting(key) is None])
    conf.set("spark.ui.showConsoleProgress", "false")  # it would overwrite whyrec's progress bar
    if is_local:
        os.environ["PYSPARK_PYTHON"] = sys.executable
        tune_jvm(gateway)
    _started_contexts.add(pyspark.SparkContext(conf=conf, gateway=gateway))


def get_gpu_defaults(get_setting: Callable[[str], str | None]) -> dict[str, str]:
    """Return the GPU settings of a cluster's session. `get_setting` returns what the user has configured.

    Under dynamic allocation, a task with its own resource profile needs a new executor, and would wait for a GPU that
    an idle one holds. There each task gets its core's fraction of the GPU instead, which limits no stage.
    """
    has_gpus = float(get_setting(EXECUTOR_GPUS) or _CLUSTER_DEFAULTS.get(EXECUTOR_GPUS, 0)) > 0
    if not has_gpus or (get_setting(DYNAMIC_ALLOCATION) or "").strip().lower() != "true":
        return _CLUSTER_DEFAULTS
    core_count = int(get_setting("spark.executor.cores") or _ASSUMED_EXECUTOR_CORES)
    return _CLUSTER_DEFAULTS | {TASK_GPUS: str(1 / core_count)}


def is_cluster_master(master: str | None) -> bool:
    return (master or "local").partition("[")[0] != "local"


def count_cores(spark: SparkSession) -> int:
    with suppress(AttributeError, NotImplementedError):
        return spark.sparkContext.defaultParallelism
    # Spark Connect has no SparkContext, but a range has one partition for each core.
    return spark.range(_MAX_CORES).select(F.spark_partition_id()).tail(1)[0][0] + 1
