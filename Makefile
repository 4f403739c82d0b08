PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: setup demo docs test bench gpu

setup: $(INSTALLED)

# Python is installed in place; the C++ is compiled again when it changes.
$(INSTALLED): pyproject.toml CMakeLists.txt $(wildcard nitlift/kernels/cpu/* ofx_bridge/CMakeLists.txt ofx_bridge/plugin/* ofx_bridge/host/*.cpp ofx_bridge/host/*.h)
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

demo: setup
	$(BIN)/nitlift demo

docs: setup
	$(BIN)/mkdocs build --strict

test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist worksteal

bench: setup
	$(BIN)/nitlift bench

# Needs only torch, CuPy and pytest in $(PYTHON).
gpu:
	$(PYTHON) -m tests.gpu
