"""spark-submit jobs/build_examples.py --out DIR, after justify_items.py. With INPUT, it starts at ingest."""

from whyrec.cli import run_stage_job

run_stage_job(first="examples", last="examples")
