"""spark-submit jobs/justify_items.py --out DIR, after extract_explanations.py. With INPUT, it starts at ingest."""

from whyrec.cli import run_stage_job

run_stage_job(first="aspects", last="justify")
