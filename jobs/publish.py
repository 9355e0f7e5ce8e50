"""spark-submit jobs/publish.py DIR, with the options of `whyrec publish`."""

from whyrec.cli import run_standalone_command
from whyrec.cli.releases import publish

run_standalone_command(publish)
