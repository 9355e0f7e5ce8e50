"""`whyrec doctor`: detect configuration errors before a long run."""

import os
import re
import secrets
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from whyrec.util.errors import UserError

_JAVA_VERSIONS = (17, 21, 25)
_EXTRAS = {"train": ("torch", "mlflow", "safetensors"), "s3": ("s3fs",), "spacy": ("spacy",)}


def doctor(
    out: Annotated[str | None, Argument(metavar="DIR", help="An output directory to check for write access.")] = None,
    spark: Annotated[bool, Option(help="Also run a task on the engine's workers.")] = True,
) -> None:
    """Check the engine, Java, the installed versions, write access to DIR, and the workers."""
    checks: dict[str, Callable[[], str]] = {"engine": _describe_engine, "Java": _check_java}
    checks |= {"packages": _list_packages, "extras": _list_extras}
    checks |= {"--out": partial(_check_writable, out)} if out else {}
    checks |= {"workers": partial(_check_workers, out)} if spark else {}
    for name, check in checks.items():
        print(f"{name}: {check()}", flush=True)


def _describe_engine() -> str:
    from whyrec.engine.selection import EngineSelector, describe_engine

    return describe_engine(EngineSelector().find_spark_reason())


def _check_java() -> str:
    from whyrec.engine.selection import EngineSelector

    try:
        return _get_java_version()
    except UserError as error:
        if EngineSelector().find_spark_reason():
            raise
        return f"not usable, so only the embedded engine can run. {error}"


def _get_java_version() -> str:
    from whyrec.engine.session import require_java

    output = subprocess.run([require_java(), "-version"], capture_output=True, text=True, check=False).stderr
    match = re.search(r'version "((\d+)[^"]*)', output)
    if not match or int(match[2]) not in _JAVA_VERSIONS:
        raise UserError(f"Spark needs Java 17, 21 or 25, and this is {match and match[1]}. Set JAVA_HOME to one.")
    return match[1]


def _list_packages() -> str:
    from importlib.metadata import distributions, version

    spark_distribution = "pyspark" if any(distributions(name="pyspark")) else "pyspark-client"
    versions = (f"{name} {version(name)}" for name in ("whyrec", spark_distribution, "polars", "pyarrow", "numba"))
    return ", ".join([f"Python {sys.version_info.major}.{sys.version_info.minor}", *versions])


def _list_extras() -> str:
    from importlib.metadata import PackageNotFoundError, version

    states = dict.fromkeys(_EXTRAS, "not installed")
    for extra, names in _EXTRAS.items():
        with suppress(PackageNotFoundError):
            states[extra] = ", ".join(f"{name} {version(name)}" for name in names)
    return "; ".join(f"{extra}: {state}" for extra, state in states.items())


def _check_writable(out: str) -> str:
    from whyrec.io import filesystem
    from whyrec.store.releases import Store

    store = Store(out)
    store.prepare()
    probe = store.data_directory / f".doctor-{secrets.token_hex(4)}"
    try:
        filesystem.create_exclusive(probe, "first")
        with suppress(FileExistsError):
            filesystem.create_exclusive(probe, "second")
            filesystem.try_remove_path(probe)
            raise UserError(
                f"{store.root} ignores conditional writes, so one of two concurrent publishes could be lost."
            )
    except OSError as error:
        raise UserError(f"Cannot write to {store.root}: {error.strerror or error}.") from None
    try:
        filesystem.remove_path(probe)
    except PermissionError as error:
        raise UserError(f"{error} Without it, gc cannot free space or delete an erased user's old rows.") from None
    return f"{store.root} is writable"


def _probe_worker(probe: Path | None, _: int) -> tuple[str, str]:
    from whyrec.io import filesystem

    if probe:
        filesystem.write_text(probe / str(os.getpid()), "")
    return _list_packages(), _list_extras()


def _check_workers(out: str | None) -> str:
    from whyrec.engine.adapter import Context
    from whyrec.engine.selection import EngineSelector
    from whyrec.io import filesystem
    from whyrec.store.releases import Store

    probe = Store(out).data_directory / f".doctor-{secrets.token_hex(4)}" if out else None
    selector = EngineSelector(is_quiet=True)
    context = Context(Store(out or ".").create_uncommitted_result("doctor", "workers"), selector.create_engine())
    try:
        with context.engine.activate():
            extras_by_packages = dict(
                context.for_each_task(range(context.core_count)).collect(partial(_probe_worker, probe))
            )
    except Exception as error:
        cause = re.findall(r"^.*(?:Error|Exception)\b.*", str(error), re.MULTILINE)[:3]
        raise UserError(f"A task failed. Do the workers have whyrec's environment and credentials? {cause}") from None
    worker_packages = extras_by_packages.keys()
    if worker_packages != {_list_packages()}:
        raise UserError(
            f"The workers have {' or '.join(worker_packages)}. Give them the driver's environment: make environment."
        )
    if probe:
        if not filesystem.list_files(probe):
            raise UserError(f"The driver does not see what workers write to {out}. Use S3, or a shared mount.")
        filesystem.remove_path(probe)
    master = context.spark.conf.get("spark.master", "Spark Connect") if selector.find_spark_reason() else "Sail"
    return f"{context.core_count} slots on {master}, with the same packages; {extras_by_packages[_list_packages()]}"
