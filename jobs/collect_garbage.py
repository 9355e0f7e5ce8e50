"""spark-submit jobs/collect_garbage.py DIR, with the options of `whyrec gc`."""

from whyrec.cli import run_standalone_command
from whyrec.cli.releases import gc

run_standalone_command(gc)
