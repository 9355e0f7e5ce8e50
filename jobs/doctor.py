"""spark-submit jobs/doctor.py DIR: `whyrec doctor`, with the cluster's own workers."""

from whyrec.cli import run_standalone_command
from whyrec.cli.doctor import doctor

run_standalone_command(doctor)
