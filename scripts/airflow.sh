#!/usr/bin/env bash
# scripts/airflow.sh ARGUMENT...: Airflow with whyrec's DAGs, on loopback.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)

# Airflow's Spark provider brings a spark-submit of its own that cannot run jobs, so whyrec's comes first.
export PATH="${WHYREC_BIN:-$root/.venv/bin}:$root/.venv/bin:$root/.venv-airflow/bin:$PATH"
export AIRFLOW_HOME="${AIRFLOW_HOME:-$root/out/airflow}"
export AIRFLOW__CORE__DAGS_FOLDER="$root/airflow_dags" AIRFLOW__CORE__LOAD_EXAMPLES=false
export AIRFLOW__API__HOST=127.0.0.1
# Airflow's hook always passes its connection's host as --master, so take the one in spark-defaults.conf from there.
defaults=${SPARK_CONF_DIR:-${SPARK_HOME:-.}/conf}/spark-defaults.conf
master=$([ ! -f "$defaults" ] || sed -nE 's/^\s*spark\.master[[:space:]=:]+(\S+).*/\1/p' "$defaults" | tail -n 1)
connection="{\"conn_type\": \"spark\", \"host\": \"${master:-local[*]}\"}"
export AIRFLOW_CONN_SPARK_DEFAULT=${AIRFLOW_CONN_SPARK_DEFAULT:-$connection}

if [ ! -e "$AIRFLOW_HOME/ready" ]; then
  airflow db migrate
  airflow pools set gpus 1 "whyrec's training"
  touch "$AIRFLOW_HOME/ready"
fi
if [ "$1" != local ]; then
  exec airflow "$@"
fi
# `airflow standalone`, without the log servers, which listen on every interface.
export AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS=admin:admin
echo "http://127.0.0.1:8080: the password of admin is in $AIRFLOW_HOME/simple_auth_manager_passwords.json.generated"
trap 'kill $(jobs -p) 2>/dev/null' EXIT
airflow api-server &
airflow dag-processor &
airflow scheduler --skip-serve-logs &
wait -n
