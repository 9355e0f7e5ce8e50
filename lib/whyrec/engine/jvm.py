"""Launch the JVM of a Spark driver without its start-up messages, and tune it for a local master."""

import json
import os
import re
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Any

from py4j.protocol import Py4JError
from pyspark.java_gateway import launch_gateway

# What every start prints, before `spark.log.level` applies.
_START_UP_MESSAGE = re.compile(
    r"WARNING: (Using incubator modules|package sun\.)|Using Spark's default log4j profile"
    r"|Setting (default|Spark) log level|To adjust logging level"
    r"|\S+ \S+ WARN (NativeCodeLoader:|Utils: (Your hostname|Set SPARK_LOCAL_IP))"
)
_ROW_PACKAGES = (
    "arrow",
    "spark/unsafe",
    "spark/util/collection/unsafe",
    "spark/sql/execution",
    "spark/sql/catalyst/expressions/GeneratedClass",
)
_DIRECTIVES = [
    {"match": [f"org/apache/{package}*.*" for package in _ROW_PACKAGES], "c2": {"Exclude": False}},
    {"match": "*.*", "c2": {"Exclude": True}},
]


def launch_jvm() -> Any:
    """Return the Py4J gateway of a new JVM, or that of `spark-submit`. A new JVM's stderr is filtered."""
    read_descriptor, write_descriptor = os.pipe()
    Thread(target=_forward_messages, args=[read_descriptor], daemon=True).start()
    try:
        return launch_gateway(popen_kwargs={"stderr": write_descriptor})
    finally:
        os.close(write_descriptor)


def _forward_messages(descriptor: int) -> None:
    with os.fdopen(descriptor, errors="replace") as lines:
        for line in lines:
            if not _START_UP_MESSAGE.match(line):
                with suppress(OSError, ValueError):  # keep reading if stderr is closed, or the JVM would block
                    sys.stderr.write(line)


def tune_jvm(gateway: Any) -> None:
    """Restrict the C2 compiler to row processing. That saves a third of the JVM's CPU time in a short job.

    `spark-submit` has fixed its flags before our code runs, so this does what `jcmd Compiler.directives_add` does.
    """
    java = gateway.jvm
    java.System.setProperty("arrow.enable_unsafe_memory_access", "true")  # no second check of each value's bounds

    def create_array(element_class: Any, *values: Any) -> Any:
        array = gateway.new_array(element_class, len(values))
        array[:] = values
        return array

    with tempfile.TemporaryDirectory() as directory, suppress(Py4JError):  # only HotSpot has the command
        directive_path = Path(directory, "directive")
        directive_path.write_text(json.dumps(_DIRECTIVES))
        commands = java.javax.management.ObjectName("com.sun.management:type=DiagnosticCommand")
        arguments = create_array(java.Object, create_array(java.String, str(directive_path)))
        call = commands, "compilerDirectivesAdd", arguments, create_array(java.String, "[Ljava.lang.String;")
        # Invoke it through the interface, because the server's class is not accessible to Py4J.
        methods = java.Class.forName("javax.management.MBeanServer").getDeclaredMethods()
        invoke = next(method for method in methods if method.getName() == "invoke")
        invoke.invoke(
            java.java.lang.management.ManagementFactory.getPlatformMBeanServer(), create_array(java.Object, *call)
        )
