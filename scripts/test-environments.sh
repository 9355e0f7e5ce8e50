#!/usr/bin/env bash
# scripts/test-environments.sh FOLDER: what `make test-cluster` needs from the network. It needs micromamba and mvn.
set -euo pipefail
cd "$(dirname "$0")/.."
uv=$PWD/.venv/bin/uv pins=$PWD/constraints.txt python=$PWD/.venv/bin/python checkout=$PWD tools=$1
oldest=$tools/oldest/bin/python # Spark 3.5 and Petastorm do not run on the newest Python
install() {
  [ -d "$tools/$1" ] || "$uv" venv --quiet --python "$2" "$tools/$1"
  "$uv" pip install --quiet --python "$tools/$1/bin/python" "${@:3}"
}

mvn --quiet --batch-mode --file scripts/test-jars.xml dependency:copy-dependencies -DoutputDirectory="$tools/jars"

rm -rf "$tools/source" && mkdir -p "$tools/source"
tar --create --exclude __pycache__ --exclude '*.egg-info' pyproject.toml setup.py README.md lib conf | tar --extract -C "$tools/source"
cd "$tools/source"
git init --quiet && git add . && git -c user.name=test -c user.email=test@localhost commit --quiet --message source
"$uv" build --quiet --wheel

# From a wheel, with no extra and the oldest libraries that we declare; and from a git URL.
"$uv" pip compile --quiet --python "$oldest" --resolution lowest-direct pyproject.toml >"$tools/oldest.txt"
install wheel "$oldest" --constraint "$tools/oldest.txt" --reinstall-package whyrec dist/*.whl
# The latter has PySpark 4.3, which the embedded engine rejects, so it runs on Spark.
install git "$python" --constraint <(grep -v -e ^pyspark -e ^py4j "$pins") --override <(echo pyspark==4.3.0) \
  --reinstall-package whyrec "whyrec @ git+file://$tools/source"
# The checkout itself shares the kernels that Numba has compiled there.
install extras "$python" --constraint "$pins" --editable "${checkout}[train,spacy]" pytest hypothesis
install spark35 "$oldest" --constraint <(grep -v -e ^pyspark -e ^py4j "$pins") --editable "$checkout" \
  pyspark==3.5.10 spark-nlp==5.5.3 setuptools pytest hypothesis
install petastorm "$oldest" petastorm==0.12.1 pyarrow==14.0.2 'numpy<2' 'pandas<2.2' 'setuptools<70' pyspark==4.0.0
# PySpark comes as source. Behind a mirror uv may build it for every install, and it keeps each build of 1.4 GB.
"$uv" cache prune --quiet

[ -d "$tools/seaweedfs" ] || micromamba create --quiet --yes --prefix "$tools/seaweedfs" -c conda-forge seaweedfs
[ -d "$tools/spacy" ] || micromamba create --quiet --yes --prefix "$tools/spacy" -c conda-forge --no-deps spacy-model-en_core_web_sm
