"""The command-line interface. Commands import their dependencies lazily, so that `--help` is fast."""

import io
import sys
from collections.abc import Callable

import typer

from whyrec.cli import doctor, exchange, exclusions, explaining, reading, releases, rivals, running, serving, status
from whyrec.util.errors import UserError, strip_control_characters
from whyrec.util.garbage_collector import tune_garbage_collector
from whyrec.util.messages import log_to_stderr

app = typer.Typer(
    help="Turn reviews into explanations in real reviewers' words.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for _command in (
    running.run,
    running.inspect,
    running.demo,
    status.status,
    reading.show,
    rivals.compare,
    reading.diff,
    reading.report,
    explaining.explain,
    serving.serve,
    releases.publish,
    releases.gate,
    releases.rollback,
    exclusions.erase,
    exclusions.lift,
    releases.gc,
    doctor.doctor,
    exchange.import_,
    exchange.export,
    exchange.score,
):
    app.command(_command.__name__.rstrip("_"))(_command)


def main(command: Callable[[], object] = app) -> None:
    """Run `command`. On a `UserError` or an `OSError`, print one message and exit with status 2."""
    log_to_stderr()
    tune_garbage_collector()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # the terminal's encoding may lack characters of a review
    try:
        command()
    except (UserError, OSError) as error:
        print(f"whyrec: {strip_control_characters(str(error))}", file=sys.stderr)
        sys.exit(2)


def run_standalone_command(command: Callable[..., None], **defaults: str) -> None:
    """Run `command` as a standalone program for `spark-submit`, with `defaults` for its options."""
    program = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    program.command(context_settings={"default_map": defaults})(command)
    main(program)


def run_stage_job(first: str, last: str) -> None:
    """Run `whyrec run` up to the stage `last`: from `first`, or from ingest if the user passes input files."""
    run_standalone_command(running.run, last=last, without_input=first)
