# `make demo` and `make test` each install what they need. Both want Python 3.11 or later.
# `make test` also wants Node.js, nginx and Chromium.
PYTHON ?= python3
LABEL_STUDIO_VERSION = 1.23.2
PLUGIN = ls_backend/plugin

.PHONY: demo test lint install

demo: .venv/.installed .venv-label-studio/.installed
	@exec .venv/bin/python -m ls_backend.demo

test: install lint
	.venv/bin/pytest --durations=10

lint: .venv/.installed-dev $(PLUGIN)/node_modules/.package-lock.json
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports
	npm run --prefix $(PLUGIN) check

install: .venv/.installed-dev .venv-label-studio/.installed .venv-ml/.installed $(PLUGIN)/node_modules/.package-lock.json

# pip is the last thing that venv writes, so an environment that failed halfway is made again.
.PRECIOUS: %/bin/pip
%/bin/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed. Name one, as in: make demo PYTHON=python3.12")'
	$(PYTHON) -m venv $*

.venv/.installed: pyproject.toml | .venv/bin/pip
	.venv/bin/pip install --editable .
	touch $@

.venv/.installed-dev: pyproject.toml | .venv/bin/pip
	.venv/bin/pip install --editable ".[dev]"
	touch .venv/.installed $@

# Label Studio gets an environment of its own, with no torch, as it has in production.
.venv-label-studio/.installed: | .venv-label-studio/bin/pip
	.venv-label-studio/bin/pip install label-studio==$(LABEL_STUDIO_VERSION)
	touch $@

# The extra `ml` pins an old Flask, so it gets one too, which borrows torch and the rest from .venv.
# Not attrs, which the extra's package `attr` would hide if it lay in the nearer folder alone.
.venv-ml/.installed: .venv/.installed-dev | .venv-ml/bin/pip
	.venv-ml/bin/pip install --ignore-installed attrs
	echo $(CURDIR)/.venv/lib/python*/site-packages > $$(echo .venv-ml/lib/python*/site-packages)/borrowed.pth
	.venv-ml/bin/pip install --editable ".[ml]"
	touch $@

$(PLUGIN)/node_modules/.package-lock.json: $(PLUGIN)/package-lock.json
	npm ci --prefix $(PLUGIN)
