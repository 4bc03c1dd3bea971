# TABLES is a folder of real tables for the benchmarks: see docs/performance.md. ARGS passes them more options.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo compiled test lint bounds oldest installed bench bench-rest bench-explaining bench-files bench-exports bench-shapes bench-rare bench-checks bench-features bench-intervals bench-cluster accuracy small-trees criteria swap-in

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile --editable ".[dev]"
	touch $@

.venv-bench/ready: pyproject.toml bench/peers.txt
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/python -m pip install --quiet --editable . --requirement bench/peers.txt
	touch $@

demo: .venv/ready
	$(BIN)/whytree fit examples/penguins.csv --target species -o penguins.whytree

# The test processes would each compile both searches. This compiles them once, side by side.
compiled: .venv/ready
	$(BIN)/whytree fit examples/penguins.csv --target species >/dev/null 2>&1 & \
	$(BIN)/whytree fit examples/penguins.csv --target species --forest >/dev/null 2>&1; wait

test: compiled
	$(BIN)/pytest --numprocesses auto --dist worksteal

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The tests that reach the kernels' edge cases, again with every index checked and for the plainest processor.
# Those kernels need a cache of their own.
BOUNDS := tests/kernels tests/features/test_coding.py tests/explain/test_shap.py tests/explain/test_importance.py \
	$(addprefix tests/learn/test_,binned_search.py blanks_and_categories.py growing.py multiway.py numbers.py small_nodes.py small_trees.py) \
	tests/features/test_words.py::test_every_split_is_the_best_of_all_words
bounds: .venv/ready
	cache=$$(mktemp -d) && trap 'rm -rf $$cache' EXIT && \
	NUMBA_BOUNDSCHECK=1 NUMBA_CPU_NAME=generic NUMBA_CACHE_DIR=$$cache $(BIN)/pytest $(BOUNDS)

# The tests, with each dependency at the lowest version that pyproject.toml allows.
oldest:
	away=$$(mktemp -d) && trap 'rm -rf $$away' EXIT && $(PYTHON) -m venv $$away/env && \
	sed -n '/^dependencies/,/^dev/p' pyproject.toml | grep -o '"[^"]*>=[^"]*"' | \
	sed 's/"//g; s/\[.*\]//; s/>=/==/' >$$away/lowest.txt && \
	$$away/env/bin/python -m pip install --quiet --constraint $$away/lowest.txt --editable ".[dev]" && \
	NUMBA_CACHE_DIR=$$away/cache $$away/env/bin/pytest

# Install the package away from the checkout with only what it declares, and use it there.
installed:
	away=$$(mktemp -d) && trap 'rm -rf $$away' EXIT && \
	$(PYTHON) -m venv $$away/env && cp examples/penguins.csv $$away && \
	$$away/env/bin/python -m pip install --quiet --no-compile . && cd $$away && \
	env/bin/whytree fit penguins.csv --target species -o m.whytree >/dev/null && \
	env/bin/whytree predict m.whytree penguins.csv -o predictions.csv && \
	env/bin/whytree export m.whytree -o m.py

bench: .venv-bench/ready
	.venv-bench/bin/python bench/speed.py $(TABLES) $(ARGS)
	.venv-bench/bin/python bench/floors.py $(TABLES)

accuracy: .venv/ready
	$(BIN)/python bench/accuracy.py $(TABLES) $(ARGS)

small-trees: .venv-bench/ready
	.venv-bench/bin/python bench/small_trees.py $(TABLES) $(ARGS)

bench-rest: .venv/ready
	$(BIN)/python bench/rest.py $(ARGS)

criteria: .venv/ready
	$(BIN)/python bench/criteria.py $(TABLES)

bench-explaining: .venv/ready
	$(BIN)/python bench/explaining.py $(TABLES)

bench-files: .venv/ready
	$(BIN)/python bench/files.py

bench-exports: .venv/ready
	$(BIN)/python bench/exports.py $(TABLES)

bench-shapes: .venv/ready
	$(BIN)/python bench/shapes.py

bench-rare: .venv/ready
	$(BIN)/python bench/rare.py

bench-checks: .venv/ready
	$(BIN)/python bench/checks.py $(TABLES)

bench-features: .venv/ready
	$(BIN)/python bench/features.py $(TABLES) $(ARGS)

bench-intervals: .venv-bench/ready
	.venv-bench/bin/python bench/intervals.py $(TABLES)

bench-cluster: .venv/ready
	$(BIN)/python bench/cluster.py

# scikit-learn's own tests of its trees and forests, on whytree's classes. docs/scikit-learn.md says why some fail.
swap-in: compiled
	$(BIN)/python bench/swap_in.py $(ARGS)
