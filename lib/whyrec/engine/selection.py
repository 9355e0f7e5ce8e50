"""Choose between Spark and the embedded engine. PySpark is imported only when a stage has to be computed."""

import os
import re
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from whyrec.util.errors import UserError
from whyrec.util.messages import log_info

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from whyrec.engine.interface import Engine

# Of uncompressed input. The embedded engine holds a shuffle in memory, and the largest is 1.3 times the input. With a
# copy of that and four kernels of 1.5 GB each, the process stays under 12 GB.
MAX_EMBEDDED_BYTES = 1 << 30
_SAIL_HINT = "Or use --set spark.engine=sail, which needs about 3 times the input's size plus 7 GB of memory."
_SAIL_PYSPARK_VERSION = "4.2"
_SPARK_VARIABLES = ("SPARK_REMOTE", "PYSPARK_SUBMIT_ARGS", "MASTER")
_PROPERTY_LINE = re.compile(rb"^\s*spark\.", re.MULTILINE)


@dataclass
class EngineSelector:
    """Chooses a job's engine once, before the first stage that has to be computed, and reports the choice."""

    setting: str = "auto"  # `spark.engine`
    spark: "SparkSession | None" = None  # the session of the user's DataFrames
    spark_feature: str | None = None  # a feature of the job that only Spark has
    is_quiet: bool = False
    _uses_spark: bool | None = None

    def create_engine(self, input_bytes: int = 0) -> "Engine":
        """Return an engine for one stage. Only the first call uses `input_bytes`, the job's uncompressed input size."""
        from whyrec.engine.sail import SailEngine
        from whyrec.engine.spark import SparkEngine

        if self._uses_spark is None:
            reason = self.find_spark_reason(input_bytes)
            if reason and not (self.spark or detect_user_spark()):
                self._require_local_spark(reason)
            if not self.is_quiet:
                log_info(f"engine: {describe_engine(reason)}")
            self._uses_spark = bool(reason)
        return SparkEngine(self.spark) if self._uses_spark else SailEngine()

    def _require_local_spark(self, spark_reason: str) -> None:
        from whyrec.engine.session import require_local_spark

        try:
            require_local_spark()
        except UserError as error:
            is_size_the_only_reason = self.find_spark_reason() is None
            alternative = f". {_SAIL_HINT}" if is_size_the_only_reason else ""
            raise UserError(f"This run uses {describe_engine(spark_reason)}. {error}{alternative}") from None

    def find_spark_reason(self, input_bytes: int = 0) -> str | None:
        """Return why Spark must be used, or None if the embedded engine can be."""
        if self.setting == "spark":
            return "spark.engine is spark"
        feature = "a DataFrame input" if self.spark else self.spark_feature
        requirement = feature and f"{feature} needs Spark"
        if self.setting == "sail":
            if obstacle := requirement or _check_sail_installation():
                raise UserError(f"spark.engine is sail, but {obstacle}. Use spark.engine=auto.")
            return None
        if reason := requirement or detect_user_spark() or _check_sail_installation():
            return reason
        if input_bytes > MAX_EMBEDDED_BYTES:
            return (
                f"the input, about {input_bytes >> 20:,} MB uncompressed, "
                f"exceeds the embedded engine's limit of {MAX_EMBEDDED_BYTES >> 20:,} MB"
            )
        return None


def describe_engine(spark_reason: str | None) -> str:
    return f"Spark, because {spark_reason}" if spark_reason else "Sail (embedded)"


def detect_user_spark() -> str | None:
    """Return the evidence that the user has started or configured Spark, if there is any."""
    from whyrec.engine.session import has_user_session

    if "PYSPARK_GATEWAY_PORT" in os.environ:
        return "spark-submit started this job"
    if has_user_session():
        return "a Spark session is active"
    for name in _SPARK_VARIABLES:
        if os.environ.get(name):
            return f"{name} is set"
    if "-Dspark." in os.environ.get("SPARK_SUBMIT_OPTS", ""):
        return "SPARK_SUBMIT_OPTS configures it"
    configuration_file = _find_spark_configuration()
    return f"{configuration_file} configures it" if configuration_file else None


def _find_spark_configuration() -> Path | None:
    import pyspark

    spark_home = os.environ.get("SPARK_HOME") or Path(pyspark.__file__).parent
    directory = Path(os.environ.get("SPARK_CONF_DIR") or Path(spark_home, "conf"))
    defaults_file = directory / "spark-defaults.conf"
    if defaults_file.is_file() and _PROPERTY_LINE.search(defaults_file.read_bytes()):
        return defaults_file
    hive_file = directory / "hive-site.xml"
    return hive_file if hive_file.is_file() else None


def _check_sail_installation() -> str | None:
    """Return why the embedded engine cannot run in this environment, or None if it can."""
    import pyspark

    from whyrec.engine import private_socket

    if not private_socket.is_supported():
        return "the embedded engine needs Linux 5.7 or later, to keep other users away from its port"
    if not find_spec("pysail"):
        return "pysail is not installed (it supports Python 3.14 and older)"
    if not pyspark.__version__.startswith(f"{_SAIL_PYSPARK_VERSION}."):
        return f"the embedded engine needs PySpark {_SAIL_PYSPARK_VERSION}, not {pyspark.__version__}"
    return None
