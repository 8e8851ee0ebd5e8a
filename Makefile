PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test kernels sanitize check tools bench clean

install: .venv/.installed

.venv/.installed: pyproject.toml setup.py bpf/table.h $(wildcard interlock/native/*.[ch])
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/.dev: .venv/.installed
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/interlock demo

test: .venv/.dev
	$(BIN)/python -m pytest --numprocesses auto --dist loadfile

# Real leaks on Debian 12's kernels, 6.1 and 6.12, under emulation.
kernels: .venv/.dev
	$(BIN)/python tests/kernels/boot.py

# The C under ASan and UBSan. It is built beside the checkout's own copy, which stays as it is.
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all
sanitize: .venv/.dev
	rm -rf build/sanitize
	CC=gcc CFLAGS='-O1 -g $(SANITIZERS)' $(BIN)/python setup.py --quiet build --build-base build/sanitize --build-lib build/sanitize/lib
	LD_PRELOAD=$$(gcc -print-file-name=libasan.so) ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc INTERLOCK_TEST_REQUIRE_ALL=1 \
		$(BIN)/python -m pytest -o pythonpath='build/sanitize/lib .' --capture=sys --numprocesses auto tests/native

check: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Real clients and servers for the tests that need Node or the 1.x Python SDK, and real agent frameworks.
tools: .tools/frameworks .tools/node_modules .tools/mcp1 .tools/clients/node_modules

.tools/node_modules: tests/package.json
.tools/clients/node_modules: tests/agents/package.json
.tools/node_modules .tools/clients/node_modules:
	mkdir -p $(@D)
	cp $^ $(@D)/
	cd $(@D) && npm install --no-package-lock --no-audit --no-fund --loglevel=error
	touch $@

.tools/mcp1:
	$(PYTHON) -m venv $@
	$@/bin/python -m pip install --quiet --disable-pip-version-check 'mcp>=1.30,<2'

.tools/frameworks:
	$(PYTHON) -m venv $@
	$@/bin/python -m pip install --quiet --disable-pip-version-check \
		langchain==1.7.1 langgraph==1.3.6 openai-agents==0.30.0 pydantic-ai-slim==2.85.0

bench: install .tools/fastmcp .tools/mcp-gateway
	$(BIN)/python benchmarks/latency --peers .tools

.tools/mitmproxy:
	$(PYTHON) -m venv $@
	$@/bin/python -m pip install --quiet --disable-pip-version-check mitmproxy

.tools/fastmcp:
	$(PYTHON) -m venv $@
	$@/bin/python -m pip install --quiet --disable-pip-version-check fastmcp

.tools/mcp-gateway:
	$(PYTHON) -m venv $@
	$@/bin/python -m pip install --quiet --disable-pip-version-check mcp-gateway 'mcp<2'

clean:
	rm -rf .venv .tools build dist *.egg-info
