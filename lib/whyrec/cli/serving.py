"""The command that serves an output directory over HTTP."""

import os
from importlib.util import find_spec
from typing import Annotated

from typer import Option

from whyrec.cli.options import StoreDirectory
from whyrec.util.errors import UserError
from whyrec.util.messages import log_warning

_EXTRA_MODULES = ("fastapi", "fastapi_offline", "httptools", "jinja2", "uvicorn")


def serve(
    output_directory: StoreDirectory,
    host: Annotated[str, Option(help="The address to bind. Beyond loopback, users need WHYREC_TOKEN.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="The TCP port.")] = 8000,
    worker_count: Annotated[int, Option("--workers", min=1, help="The number of processes.")] = 1,
    allowed_hosts: Annotated[
        list[str] | None,
        Option(
            "--allow-host", metavar="NAME", help="A host name that a proxy passes to a loopback server. Repeatable."
        ),
    ] = None,
) -> None:
    """Serve pages and recommendations over read-only HTTP, always from the latest release."""
    from whyrec.serving.web.settings import MIN_TOKEN_LENGTH, TOKEN_VARIABLE, ServerSettings, is_loopback
    from whyrec.store.releases import Store

    if not all(map(find_spec, _EXTRA_MODULES)):
        raise UserError("`whyrec serve` needs the extra `serve`. In whyrec's directory, run: pip install '.[serve]'")
    token = os.environ.get(TOKEN_VARIABLE)
    if token is not None and len(token) < MIN_TOKEN_LENGTH:
        raise UserError(f"{TOKEN_VARIABLE} must have at least {MIN_TOKEN_LENGTH} characters. Try: openssl rand -hex 32")
    Store(output_directory).require_published_release()
    if not token and not is_loopback(host):
        log_warning(f"{TOKEN_VARIABLE} is not set, so requests for a user's recommendations are refused.")

    from whyrec.serving.web.server import run_server

    settings = ServerSettings(
        output_directory=output_directory, host=host, allowed_hosts=tuple(allowed_hosts or ()), token=token
    )
    run_server(settings, port, worker_count)
