# Everything is installed into .venv, and again whenever pyproject.toml changes.
PYTHON ?= python3
BIN := .venv/bin
DEMO_READY := .venv/.demo-ready
READY := .venv/.ready
DESCRIBE_READY := .venv/.describe-ready
STUBS ?= clients
PROTOS := $(wildcard protos/clipmatch/v1/*.proto)
PROTOC := PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/python -m grpc_tools.protoc --proto_path=protos

.PHONY: bytecode demo install test test-deployed measure lint format stubs

demo: $(DEMO_READY)  ## Draws some footage and searches it; installs no development tools
	@$(BIN)/python -m examples.demo build/demo

install: bytecode

# pip leaves an editable package uncompiled. With PYTHONDONTWRITEBYTECODE set, every process would compile it again.
bytecode: $(READY)
	@$(BIN)/python -m compileall -q clients services

test: bytecode  ## Needs only Python and make
	$(BIN)/python -m pytest -m 'not (deployed or slow)' --numprocesses 2 --dist loadfile $(TESTS)

test-deployed: $(DESCRIBE_READY) bytecode  ## Needs Debian, root and micromamba; installs S3, Kubernetes, browsers and the larger models
	.ci/install-tools
	PATH="$(CURDIR)/.tools/bin:$$PATH" $(BIN)/python -m pytest -m 'deployed or slow' --numprocesses 2 --dist loadgroup $(TESTS)

measure: bytecode  ## Measures the benchmarks on FOOTAGE again; TOPICS picks some
	@$(MAKE) --file benchmarks/Makefile --no-print-directory --keep-going all

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/buf lint protos
	@rm -rf build/stubs && mkdir -p build/stubs && $(MAKE) --silent stubs STUBS=build/stubs
	@diff --recursive --brief --exclude='__*' build/stubs/clipmatch/v1 clients/clipmatch/v1 \
		|| { echo "The stubs have drifted from the protos: run make stubs."; exit 1; }

format: $(READY)
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

stubs: $(READY)  ## After any change to protos/
	$(PROTOC) --python_out=$(STUBS) --mypy_out=quiet:$(STUBS) $(PROTOS)
	$(PROTOC) --grpc_python_out=$(STUBS) --mypy_grpc_out=quiet:$(STUBS) $$(grep -l '^service ' $(PROTOS))

# Installs the package $(1) into .venv, which is made first if need be.
define install_package
@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14) and "Python 3.11 to 3.13 is needed: set PYTHON.")'
test -x $(BIN)/pip || $(PYTHON) -m venv .venv
$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable $(1)
endef

$(DEMO_READY): pyproject.toml
	$(call install_package,.)
	touch $@

$(READY): pyproject.toml
	$(call install_package,'.[dev]')
	touch $@ $(DEMO_READY)

# One version of PyTorch, so that a run does not fetch gigabytes for each new release.
$(DESCRIBE_READY): $(READY)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check torch==2.13.0 --editable '.[describe]'
	touch $@
