"""spark-submit jobs/explain_pairs.py DIR PAIRS RESULT: `whyrec explain` for large sets of pairs."""

from whyrec.cli import run_standalone_command
from whyrec.cli.explaining import explain_pairs

run_standalone_command(explain_pairs)
