PYTHON ?= python3
BIN := .venv/bin
ENVS ?= .envs
EXTRAS := torch,tf-cpu,jax,dev
INSTALLED := .venv/.installed
# The tests start hundreds of processes, each of which would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: bench demo test test-frameworks test-full test-legacy test-oldest lint docs setup

demo: setup
	$(BIN)/xref compare mul_no_nan --shape 2,3,2,2,2,2 --shape 1,3,1,2,1,2

# Many tests wait for a process, so two cores keep three busy. Idle threads must not spin.
test: setup
	OMP_WAIT_POLICY=PASSIVE OPENBLAS_THREAD_TIMEOUT=4 $(BIN)/pytest -q -n 3 --dist worksteal

# The generated cases of which `make test` takes only a sample.
test-full:
	XREF_FULL_TESTS=1 $(MAKE) test

test-frameworks: setup $(ENVS)/paddle/.installed $(ENVS)/mindspore/.installed
	ENVS=$(ENVS) $(BIN)/pytest -q -rP tests/frameworks

# Where TTK runs. Installing xref must change nothing there, and pip may bring no torch of its own.
test-legacy: setup $(ENVS)/legacy/.installed $(ENVS)/old-tf/.installed
	$(ENVS)/legacy/bin/pip list --format freeze | grep '^torch==' >$(ENVS)/legacy/torch.txt
	$(ENVS)/legacy/bin/pip install --quiet --constraint $(ENVS)/legacy/torch.txt --editable '.[torch,jax]' pytest
	ENVS=$(ENVS) XREF_NEWEST=$(abspath $(BIN))/python $(ENVS)/legacy/bin/pytest -q tests/legacy

# Each dependency at its lower bound, but for NumPy and SciPy, which the pinned frameworks decide.
test-oldest:
	$(PYTHON) -m venv $(ENVS)/oldest
	$(ENVS)/oldest/bin/pip install --quiet $$(grep '^torch==' constraints.txt)
	sed -n '/"numpy\|"scipy/d; /^dependencies/,/^]/s/ *"\(.*\)>=\(.*\)",/\1==\2/p' pyproject.toml >$(ENVS)/oldest.txt
	awk -F== '!seen[$$1]++' $(ENVS)/oldest.txt constraints.txt >$(ENVS)/pins.txt
	$(ENVS)/oldest/bin/pip install --quiet --constraint $(ENVS)/pins.txt --editable '.[$(EXTRAS)]'
	$(ENVS)/oldest/bin/pytest -q -n 2 --dist worksteal

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

bench: setup
	$(BIN)/python benchmarks/speed.py $(ARGS)

docs: setup
	$(BIN)/python docs/operator_table.py

setup: $(INSTALLED)

# torch goes first, pinned, so that no other requirement chooses its build.
$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $$(grep '^torch==' constraints.txt)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$(EXTRAS)]'
	touch $@

$(ENVS)/legacy/.installed:
	micromamba create --yes --quiet --prefix $(abspath $(@D)) --override-channels --channel conda-forge \
		python=3.10 numpy=1.26 'pytorch=2.1=cpu*' pip
	$(@D)/bin/pip install --quiet 'numpy<2' 'ml_dtypes<0.6' jax==0.4.35 jaxlib==0.4.35
	touch $@

$(ENVS)/paddle/.installed: PACKAGES := paddlepaddle==3.3.1 numpy==2.4.6 ml_dtypes==0.7.0
$(ENVS)/mindspore/.installed: PACKAGES := mindspore==2.10.0 numpy==1.26.4 ml_dtypes==0.5.1
# It aborts on import beside that JAX.
$(ENVS)/old-tf/.installed: PACKAGES := tensorflow-cpu==2.19.0 numpy==1.26.4 ml_dtypes==0.5.4
$(ENVS)/%/.installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet $(PACKAGES)
	touch $@
