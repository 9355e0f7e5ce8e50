#!/usr/bin/env bash
# scripts/pack.sh ARCHIVE EXTRAS: a Python environment with whyrec in it, for spark-submit --archives.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

.venv/bin/uv venv --quiet --relocatable --python .venv/bin/python "$scratch/env"
.venv/bin/uv pip install --quiet --compile-bytecode --link-mode copy --python "$scratch/env/bin/python" \
  --constraint constraints.txt --reinstall-package whyrec ".[$2]"
# The demo leaves Numba's machine code in the environment, so that no executor has to compile it.
PATH="$scratch/env/bin:$PATH" whyrec demo --out "$scratch/demo" >/dev/null
mkdir -p "$(dirname "$1")"
# A cluster has its own jars, and does not use the embedded engine.
tar --create --exclude '*/pyspark/jars' --exclude '*/pysail' --exclude '*/pysail-*' --directory "$scratch/env" . | gzip -1 >"$1"
