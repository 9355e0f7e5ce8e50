"""spark-submit jobs/train_peter.py --out DIR, after build_examples.py or `whyrec import`. torchrun can start it too."""

from whyrec.cli import run_stage_job

run_stage_job(first="train", last="evaluate")
