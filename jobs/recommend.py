"""spark-submit jobs/recommend.py --out DIR, after justify_items.py. It uses the published model, if there is one."""

from whyrec.cli import run_stage_job

run_stage_job(first="recommend", last="recommend")
