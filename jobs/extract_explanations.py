"""spark-submit jobs/extract_explanations.py INPUT... --out DIR, with the options of `whyrec run`."""

from whyrec.cli import run_stage_job

run_stage_job(first="ingest", last="group")
