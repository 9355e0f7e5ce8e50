# The embedded engine does not support Python 3.15 yet.
PYTHON ?= $(if $(shell python3.14 -V 2>/dev/null),python3.14,python3)
BIN := .venv/bin
EXTRAS ?= s3
TOOLS ?= $(or $(TMPDIR),/tmp)/whyrec-test-tools
WORKERS ?= 2
# The tests start hundreds of short-lived processes, which share the cores.
SHORT_LIVED := OMP_WAIT_POLICY=PASSIVE SPARK_SUBMIT_OPTS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=256m"
OLDEST := $(TOOLS)/oldest
# uv trusts the system's certificates, as pip does behind a company's proxy.
export UV_SYSTEM_CERTS := 1
# The environment belongs to this checkout, so Python may cache bytecode in it.
unexport PYTHONDONTWRITEBYTECODE
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt
PYSPARK_VERSION = $(shell sed -n 's/^pyspark==//p' constraints.txt)
CAN_EMBED = $(BIN)/python -c 'from whyrec.engine.selection import EngineSelector; exit(bool(EngineSelector().find_spark_reason()))'

.PHONY: quick quick-run demo install test test-all test-oldest test-cluster airflow environment lint bench models kernel-signatures constraints java

DEMO = $(BIN)/whyrec demo $(if $(INPUT),"$(INPUT)" --out out/own --force)

# Your own input may be large enough to need Spark. A second process compiles kernels while the demo runs.
quick: $(if $(INPUT)$(wildcard .venv/installed),.venv/installed,.venv/without-spark)
	@test -e .venv/installed || $(CAN_EMBED) || $(MAKE) install
	@$(MAKE) --silent --jobs 2 .venv/kernels quick-run

quick-run:
	@$(DEMO) --no-train

demo: .venv/with-train
	@$(DEMO)

install: .venv/installed

RUN_TESTS = $(SHORT_LIVED) $(BIN)/pytest --numprocesses $(WORKERS) --dist loadfile

test: .venv/for-tests
	$(RUN_TESTS) -m 'not slow' $(PYTEST)

test-all: .venv/for-tests java
	$(RUN_TESTS) $(PYTEST)

# The same tests, on the oldest Python, Java and libraries that whyrec supports.
test-oldest: .venv/installed $(OLDEST)
	$(BIN)/uv venv --quiet --clear --python $(OLDEST)/bin/python .venv-oldest
	$(BIN)/uv pip compile --quiet --python .venv-oldest/bin/python pyproject.toml --extra train --extra s3 --extra serve --resolution lowest-direct >.venv-oldest/pins.txt
	$(BIN)/uv pip install --quiet --python .venv-oldest/bin/python --constraint .venv-oldest/pins.txt '.[train,s3,serve,test]'
	JAVA_HOME=$(OLDEST)/lib/jvm .venv-oldest/bin/pytest

$(OLDEST):
	micromamba create --quiet --yes --prefix $@ -c conda-forge python=3.11 openjdk=17

# In a network namespace of its own, since TorchDistributor's rendezvous listens on every interface.
test-cluster: .venv/for-tests .venv-airflow/installed $(OLDEST) environment
	scripts/test-environments.sh "$(TOOLS)"
	$(SHORT_LIVED) WHYREC_TOOLS="$(TOOLS)" unshare $(if $(filter 0,$(shell id -u)),,--map-root-user) --net \
		sh -c 'ip link set lo up && exec $(BIN)/pytest tests/cluster $(PYTEST)'

airflow: .venv/with-train .venv/with-s3 .venv-airflow/installed java
	scripts/airflow.sh local

environment: .venv/installed
	scripts/pack.sh dist/whyrec-env.tar.gz "$(EXTRAS)"

lint: .venv/for-tests .venv/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npx --yes @biomejs/biome@2.6.13 ci

bench: .venv/for-tests .venv/with-bench

# Rebuilds the shipped models from the corpora and the gold in DATA; see docs/annotator.md.
models: .venv/with-distil
	PYTHONPATH=lib $(BIN)/python -m distil "$(DATA)" out/labels $(MODELS)

kernel-signatures: .venv/installed
	$(BIN)/python scripts/kernels.py record

constraints: .venv/installed
	$(BIN)/uv pip compile --quiet pyproject.toml --extra train --extra test --extra lint --extra bench --extra s3 --extra serve --extra connect --extra spacy --universal \
		--upgrade --python-version 3.11 --no-header --no-annotate --output-file constraints.txt
	printf 'apache-airflow>=3\napache-airflow-providers-apache-spark\n' | $(BIN)/uv pip compile --quiet - \
		--upgrade --python-version 3.14 --no-header --no-annotate --output-file airflow_dags/requirements.txt

java: .venv/installed
	@$(BIN)/python -c 'from whyrec.cli import main; from whyrec.engine.session import require_java; main(require_java)'

.venv-airflow/installed: airflow_dags/requirements.txt | .venv/installed
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-airflow
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv-airflow/bin/python --requirement $<
	@touch $@

.venv/for-tests: .venv/installed
	$(INSTALL) --compile-bytecode --editable '.[train,s3,serve,connect,test]'
	@touch $@

.venv/with-%: .venv/installed
	$(INSTALL) --editable '.[$*]'
	@touch $@

.venv/kernels: .venv/created
	$(BIN)/python scripts/kernels.py compile
	@touch $@

.venv/installed: .venv/created
	$(BIN)/uv pip uninstall --quiet --python $(BIN)/python pyspark-client
	$(INSTALL) --editable .
	@touch $@

# The embedded engine needs only Spark's client, which is 2 MB. Spark itself is 450 MB, and takes long to install.
.venv/without-spark: .venv/created
	echo pyspark | $(INSTALL) --excludes /dev/stdin --editable . pyspark-client==$(PYSPARK_VERSION)
	@touch $@

.venv/created: pyproject.toml setup.py constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv==0.14.1
	@touch $@
