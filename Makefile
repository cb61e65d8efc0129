# Every target builds the environment that it needs. To use one of your own, such as the conda
# environment from environment.yml, name its folder: make test ENV="$CONDA_PREFIX"
PYTHON ?= python3
ENV ?= .venv
BIN := $(abspath $(ENV))/bin
READY := $(if $(filter .venv,$(ENV)),.venv/ready)

export PATH := $(BIN):$(CURDIR)/.tools/bin:$(PATH)
export JUPYTER_PREFER_ENV_PATH := 1
# Containers often set this, and each of the tests' many processes would then compile anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: report lab test acceptance tools bench trials outputs pins

report: $(READY)
	"$(BIN)/httpstudy" report $(if $(STUDY),"$(STUDY)") --out build/report

lab: $(READY)
	"$(BIN)/jupyter" lab notebooks --LabApp.default_url=/lab/tree/start.ipynb \
		$(if $(filter 0,$(shell id -u)),--allow-root)

# The testbed's tests need idle cores, and those that load a server or a link run alone.
ALONE := tests/testbed/test_links.py tests/testbed/test_measure.py tests/testbed/test_gate.py
SLOW := agreement anova claims figures handshake loss persistence ranking saturation servers stacks winner
SLOW_NOTEBOOKS := $(SLOW:%=notebooks/%.ipynb)
PARALLEL := OPENBLAS_NUM_THREADS=1 "$(BIN)/pytest" -n auto --maxprocesses 4 --dist loadfile
test: $(READY)
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	$(PARALLEL) -m "not acceptance" --nbval --nbval-current-env tests notebooks \
		--ignore tests/testbed $(addprefix --ignore=,$(SLOW_NOTEBOOKS))
	"$(BIN)/pytest" -n 2 --dist loadfile -m "not acceptance" tests/testbed $(addprefix --ignore=,$(ALONE))

acceptance: $(READY)
	$(PARALLEL) -m acceptance
	$(PARALLEL) --nbval --nbval-current-env $(SLOW_NOTEBOOKS)
	"$(BIN)/pytest" $(ALONE)

# The servers and probes that `httpstudy measure` uses.
tools: $(READY)
	scripts/install-tools

bench: $(READY)
	"$(BIN)/python" benchmarks/run.py
	"$(BIN)/python" benchmarks/tables.py
	"$(BIN)/python" benchmarks/anova.py
	"$(BIN)/python" benchmarks/waiting.py
	"$(BIN)/python" benchmarks/redraw.py

# How often the gate, the searches and the predictions are right.
# The real trials take three hours on an idle machine, and need Go.
trials: $(READY)
	"$(BIN)/python" benchmarks/verdicts.py
	"$(BIN)/python" benchmarks/search.py
	"$(BIN)/python" benchmarks/studies.py
	"$(BIN)/python" benchmarks/false_alarms.py
	"$(BIN)/python" benchmarks/slices.py
	"$(BIN)/python" benchmarks/history.py
	"$(BIN)/python" benchmarks/soak.py
	"$(BIN)/python" benchmarks/ramp.py
	"$(BIN)/python" benchmarks/gate.py python
	"$(BIN)/python" benchmarks/gate.py go

# What is committed but computed: each study's reduced table, and the notebooks' outputs.
outputs: $(READY)
	"$(BIN)/python" scripts/refresh_outputs.py

# The newest versions that pyproject.toml allows, for every platform and Python from 3.11. Needs uv.
pins:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --upgrade \
		--no-header --no-annotate --quiet --output-file constraints.txt

.venv/ready: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit("httpstudy needs Python 3.11 or later: make PYTHON=..." if sys.version_info < (3, 11) else 0)'
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --constraint constraints.txt --editable ".[test,bench]"
	touch $@
