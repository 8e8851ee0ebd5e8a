PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test check tools bench clean

install: .venv/.installed

.venv/.installed: pyproject.toml setup.py bpf/table.h $(shell find interlock -name '*.[ch]')
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/.dev: .venv/.installed
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/interlock demo

test: .venv/.dev
	$(BIN)/python -m pytest

check: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Real clients and servers for the tests that need Node or the 1.x Python SDK.
tools: .tools/node_modules .tools/mcp1

.tools/node_modules: tests/package.json
	mkdir -p .tools
	cp $< .tools/
	cd .tools && npm install --no-package-lock --no-audit --no-fund --loglevel=error
	touch $@

.tools/mcp1:
	$(PYTHON) -m venv $@
	$@/bin/python -m pip install --quiet --disable-pip-version-check 'mcp>=1.30,<2'

bench: install .tools/fastmcp .tools/mcp-gateway
	$(BIN)/python benchmarks/latency --peers .tools

.tools/fastmcp:
	$(PYTHON) -m venv $@
	$@/bin/python -m pip install --quiet --disable-pip-version-check fastmcp

.tools/mcp-gateway:
	$(PYTHON) -m venv $@
	$@/bin/python -m pip install --quiet --disable-pip-version-check mcp-gateway 'mcp<2'

clean:
	rm -rf .venv .tools build dist *.egg-info
