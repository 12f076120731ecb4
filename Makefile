PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

NATIVE := $(shell find shim structure/native analysis/native -type f)
C_SOURCES := $(filter %.c,$(NATIVE))
ALL_C := $(shell find shim structure analysis tests benchmarks examples -name '*-v[0-9]*' -prune -o \( -name '*.[ch]' -o -name '*.cpp' \) -print)
NVIDIA_HEADERS = $(addprefix -isystem ,$(wildcard $(VENV)/lib/*/site-packages/nvidia/cu13/include))
C_FLAGS = $(shell grep -v '^\#' compile.flags) -Werror -Ishim -Istructure/native $(NVIDIA_HEADERS)
MPI_HEADERS = $(patsubst -I%,-isystem %,$(filter -I%,$(shell mpicc.mpich -compile_info)))
NVTX_HEADERS = $(addprefix -isystem ,$(wildcard $(VENV)/lib/*/site-packages/nvidia/cu13/include/nvtx3))
TEST_PROGRAM_FLAGS = $(NVIDIA_HEADERS) $(NVTX_HEADERS) $(MPI_HEADERS) -D_GNU_SOURCE -DBODY=body -Ishim -Istructure/native -Itests/programs/shim -Isrc/hpcscope/include

.PHONY: demo install test test-full test-gpu bench lint format clean

demo: install
	mkdir -p build
	$(CC) -O2 -g -pthread examples/heat.c -o build/heat -lm
	rm -rf build/heat-measurements
	$(BIN)/pyrun -t -o build/heat-measurements build/heat
	$(BIN)/pystruct build/heat-measurements
	$(BIN)/pyprof build/heat-measurements
	@echo; echo "To type those commands, first run: . $(BIN)/activate"

install: $(VENV)/installed

# The commands that an older pip writes import `re`, which adds half to pyrun's start-up.
$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --upgrade pip

$(VENV)/installed: pyproject.toml setup.py compile.flags $(NATIVE) | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[all,test]'
	$(BIN)/python -m compileall -q src/hpcscope/*.py src/hpcscope/*/
	touch $@

# By name, since installing the extra would build the C again.
LINTERS = $(shell $(BIN)/python -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["optional-dependencies"]["lint"])')

$(VENV)/linters: pyproject.toml | install
	$(BIN)/pip install --quiet --disable-pip-version-check $(LINTERS)
	touch $@

node_modules/installed: package.json
	npm install --silent --no-audit --no-fund --no-package-lock
	touch $@

# Tests of where time goes get the machine to themselves. The others run two at a time.
TIMED_TESTS := $(patsubst %,tests/shim/test_%.py,counters pausing realtime sampling) tests/test_lammps.py \
    tests/scoring/test_estimates.py tests/studies/test_scaling_programs.py

test: SELECTION := -m 'not full and not hardware'
test-full: SELECTION := -m 'not hardware'
test test-full: install
ifdef TESTS
	$(BIN)/pytest $(SELECTION) $(TESTS)
else
	$(BIN)/pytest $(SELECTION) -n 2 --dist loadfile --no-loadscope-reorder $(addprefix --ignore=,$(TIMED_TESTS))
	$(BIN)/pytest $(SELECTION) $(TIMED_TESTS)
endif

test-gpu: install
	mkdir -p build
	$(BIN)/pytest -m hardware tests/gpu/hardware --gpu-report build/gpu-report.md
	@cat build/gpu-report.md

bench: install
	export PYTHONPATH=tests XDG_STATE_HOME=$(CURDIR)/build/state; \
	for benchmark in benchmarks/*.py; do echo "== $$benchmark"; $(BIN)/python $$benchmark || exit; done

LINT_GROUPS := lint-python lint-page lint-c lint-test-programs
.PHONY: $(LINT_GROUPS)

lint: $(VENV)/linters node_modules/installed
	@$(MAKE) --no-print-directory --jobs 2 --output-sync $(LINT_GROUPS)

lint-python:
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/mypy setup.py
	$(BIN)/lint-imports

lint-page:
	node_modules/.bin/biome ci --error-on-warnings
	node_modules/.bin/tsc --checkJs
	shellcheck .ci/run

lint-c:
	@clang-format --dry-run --Werror $(ALL_C)
	@for compiler in gcc clang; do $$compiler $(C_FLAGS) -fsyntax-only $(C_SOURCES) || exit; done
	@printf '%s\n' $(C_SOURCES) | xargs -P 2 -I {} clang-tidy --quiet {} -- -fno-caret-diagnostics $(C_FLAGS)

lint-test-programs:
	@printf '%s\n' $(filter-out $(C_SOURCES) %.h,$(ALL_C)) | \
	    xargs -P 2 -I {} clang-tidy --quiet --config-file=tests/.clang-tidy {} -- -fno-caret-diagnostics $(TEST_PROGRAM_FLAGS)

format: $(VENV)/linters node_modules/installed
	node_modules/.bin/biome check --write
	$(BIN)/ruff format
	$(BIN)/ruff check --fix
	@clang-format -i $(ALL_C)

clean:
	rm -rf $(VENV) node_modules build dist src/*.egg-info src/hpcscope/_native/*.so src/hpcscope/_native/*_ffi.py
