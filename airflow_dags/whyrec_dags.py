"""whyrec's two DAGs. Each Spark task is one file of jobs/, and the tasks of a DAG run share one `--run` name."""

import hashlib
import html
import json
import os
import shlex
import subprocess
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.request import Request, urlopen

from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.sdk import DAG, Asset, Param, Variable, chain, task

JOBS_DIRECTORY = Path(os.environ.get("WHYREC_JOBS", Path(__file__).resolve().parents[1] / "jobs"))
RELEASE = Asset("whyrec_release")
# Only one run of a DAG is active at a time, so a stuck job would block all later ones.
TIMEOUT = timedelta(hours=float(os.environ.get("WHYREC_TIMEOUT_HOURS", 5)))
TRAINING_TIMEOUT = timedelta(hours=float(os.environ.get("WHYREC_TRAINING_TIMEOUT_HOURS", 36)))
TIMEOUTS_PER_RUN = 4  # three attempts at one task, and the other tasks; by default, less than either DAG's period
RETRY_DELAY = timedelta(seconds=int(os.environ.get("WHYREC_RETRY_SECONDS", 300)))
ALERT_WEBHOOK = os.environ.get("WHYREC_ALERT_WEBHOOK")  # not a parameter, because the URL is a secret
WEBHOOK_TIMEOUT = timedelta(seconds=60)
ALERT_EXPIRY = timedelta(days=30)  # an alert that returns after a longer absence is forwarded again
MAX_MESSAGE_LINES = 20


class SparkJobOperator(SparkSubmitOperator):
    """A SparkSubmitOperator whose connection id is a template."""

    template_fields = (*SparkSubmitOperator.template_fields, "_conn_id")


def create_run_task(
    name: str, file: str, leading_args: list[str], reads_input: bool = False, **options: object
) -> SparkJobOperator:
    """Return a task that submits `file` with `leading_args`, the output directory and the DAG run's parameters."""

    def build_arguments(context: dict, jinja_env: object) -> list[str]:
        params = context["params"]
        arguments = [*leading_args, params["out"], "--run", f"{context['dag'].dag_id}-{context['run_id']}"]
        if params["config"]:
            arguments += ["--config", params["config"]]
        if name == "train":
            for key in ("workers", "gpus"):
                if params[key] is not None:
                    arguments += ["--set", f"train.{key}={params[key]}"]
        if reads_input:
            if params["items"]:
                arguments += ["--items", params["items"]]
            for path in params["events"]:
                arguments += ["--events", path]
            arguments += ["--", *params["inputs"]]
        return arguments

    return create_submit_task(name, file, build_arguments, **options)


def create_gc_task() -> SparkJobOperator:
    return create_submit_task("gc", "collect_garbage.py", ["{{ params.out }}", "--keep", "{{ params.keep }}", "--yes"])


def create_submit_task(name: str, file: str, arguments: object, **options: object) -> SparkJobOperator:
    return SparkJobOperator(
        task_id=name,
        name=f"whyrec {name}",
        application=str(JOBS_DIRECTORY / file),
        application_args=arguments,
        conn_id="{{ params.spark_connection }}",
        **options,
    )


@task(task_id="alerts")
def forward_alerts(params: dict) -> None:
    """Post the alerts of the latest release to `ALERT_WEBHOOK`, except those that an earlier DAG run has posted."""
    status = subprocess.run(["whyrec", "status", "--json", "--", params["out"]], stdout=subprocess.PIPE, check=True)
    alerts = json.loads(status.stdout)["alerts"]
    variable = f"whyrec_alerts_{hashlib.sha256(params['out'].encode()).hexdigest()[:16]}"
    now = time.time()
    last_seen_times = {
        alert_id: last_seen
        for alert_id, last_seen in Variable.get(variable, {}, deserialize_json=True).items()
        if now - last_seen < ALERT_EXPIRY.total_seconds()
    }
    if new_alerts := [alert for alert in alerts if alert["alert_id"] not in last_seen_times]:
        post_alerts(new_alerts)
    Variable.set(variable, last_seen_times | {alert["alert_id"]: now for alert in alerts}, serialize_json=True)


def post_alerts(alerts: list[dict]) -> None:
    """Post `alerts` as JSON. `text` is for a chat webhook, and is escaped so that a review cannot mention a channel."""
    lines = [html.escape(alert["message"], quote=False) for alert in alerts[:MAX_MESSAGE_LINES]]
    if len(alerts) > MAX_MESSAGE_LINES:
        lines.append(f"{len(alerts) - MAX_MESSAGE_LINES} more in the report.")
    body = json.dumps({"text": "\n".join(lines), "mrkdwn": False, "alerts": alerts}).encode()
    request = Request(ALERT_WEBHOOK, body, {"Content-Type": "application/json"})
    urlopen(request, timeout=WEBHOOK_TIMEOUT.total_seconds()).close()


def create_dag(name: str, schedule: str, run_timeout: timedelta, **params: Param) -> DAG:
    return DAG(
        name,
        schedule=schedule,
        start_date=datetime(2026, 1, 1, tzinfo=UTC),
        catchup=False,
        max_active_runs=1,
        dagrun_timeout=run_timeout,  # for a task that never starts, as when its pool is full
        default_args={"retries": 2, "retry_delay": RETRY_DELAY, "execution_timeout": TIMEOUT},
        params={
            "out": Param(os.environ.get("WHYREC_OUT", "out/scheduled"), type="string", description="As --out."),
            "config": Param(os.environ.get("WHYREC_CONFIG"), type=["null", "string"], description="As --config."),
            "keep": Param(
                int(os.environ.get("WHYREC_KEEP", 7)), type="integer", minimum=1, description="As gc's --keep."
            ),
            "spark_connection": Param(
                "spark_default", type="string", description="The connection to the Spark master."
            ),
            **params,
        },
        tags=["whyrec"],
    )


STAGE_ARGS = ["--no-publish", "--out"]

with create_dag(
    "whyrec_nightly",
    "0 2 * * *",
    run_timeout=TIMEOUTS_PER_RUN * TIMEOUT,
    inputs=Param(
        shlex.split(os.environ.get("WHYREC_INPUTS", "")), type="array", description="Files, directories or globs."
    ),
    items=Param(os.environ.get("WHYREC_ITEMS"), type=["null", "string"], description="As --items."),
    events=Param(shlex.split(os.environ.get("WHYREC_EVENTS", "")), type="array", description="As --events."),
) as nightly:
    chain(
        create_run_task("extract", "extract_explanations.py", STAGE_ARGS, reads_input=True),
        create_run_task("justify", "justify_items.py", STAGE_ARGS),
        create_run_task("recommend", "recommend.py", STAGE_ARGS),
        create_run_task("publish", "publish.py", [], outlets=[RELEASE]),
        [create_gc_task(), *([forward_alerts()] if ALERT_WEBHOOK else [])],
    )


def create_count_param(variable: str, description: str) -> Param:
    """Return an optional integer parameter whose default is the environment variable `variable`."""
    default = os.environ.get(variable)
    return Param(int(default) if default else None, type=["null", "integer"], minimum=0, description=description)


with create_dag(
    "whyrec_weekly",
    "0 6 * * 0",
    run_timeout=TIMEOUTS_PER_RUN * max(TIMEOUT, TRAINING_TIMEOUT),
    workers=create_count_param("WHYREC_WORKERS", "As train.workers."),
    gpus=create_count_param("WHYREC_GPUS", "As train.gpus: 1 asks Spark for a GPU for each worker."),
) as weekly:
    chain(
        create_run_task("examples", "build_examples.py", STAGE_ARGS),
        create_run_task(
            "train", "train_peter.py", ["--to", "train", *STAGE_ARGS], pool="gpus", execution_timeout=TRAINING_TIMEOUT
        ),
        create_run_task("evaluate", "train_peter.py", ["--from", "evaluate", *STAGE_ARGS]),
        create_run_task("gate", "gate_model.py", []),
        create_run_task("publish", "publish.py", []),
        create_gc_task(),
    )
