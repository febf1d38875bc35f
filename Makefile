PYTHON ?= python3
BIN := .venv/bin

# Packages are compiled as they are first imported, which is quicker than compiling all of torch.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test gpu

demo: .venv/.installed
	test -f demo/remap.toml || $(BIN)/remap init demo --example
	$(BIN)/remap run -C demo

test: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_WAIT_POLICY=passive $(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

# PROJECTS optionally lists real projects, which are trained on the GPU and rescored on the CPU.
gpu: .venv/.installed
	$(BIN)/pytest -m gpu
	$(BIN)/python benchmarks/gpu.py
	$(BIN)/python benchmarks/forward_pass.py
	for project in $(PROJECTS); do $(BIN)/python benchmarks/gpu_project.py "$$project" || exit; done

.venv/.installed: setup.cfg pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile -e '.[dev,ray]'
	touch $@
