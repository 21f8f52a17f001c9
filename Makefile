# Everything is installed into .venv, and again whenever pyproject.toml changes.
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
STUBS ?= clients
PROTOS := $(wildcard protos/clipmatch/v1/*.proto)

.PHONY: stubs

$(READY): pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@

PROTOC := PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/python -m grpc_tools.protoc --proto_path=protos

stubs: $(READY)
	$(PROTOC) --python_out=$(STUBS) --mypy_out=quiet:$(STUBS) $(PROTOS)
	$(PROTOC) --grpc_python_out=$(STUBS) --mypy_grpc_out=quiet:$(STUBS) $$(grep -l '^service ' $(PROTOS))
