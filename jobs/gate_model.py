"""spark-submit jobs/gate_model.py DIR, with the options of `whyrec gate`."""

from whyrec.cli import run_standalone_command
from whyrec.cli.releases import gate

run_standalone_command(gate)
