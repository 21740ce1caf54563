# `make demo` and `make test` each install what they need. Both want Python 3.11 or later.
PYTHON ?= python3
LABEL_STUDIO_VERSION = 1.23.2
PLUGIN = ls_backend/plugin
INSTALL = install -qq --disable-pip-version-check

# On Linux, PyPI's PyTorch brings several GB for NVIDIA cards. An empty TORCH_INDEX takes it all the same.
ifeq ($(shell uname)$(shell command -v nvidia-smi),Linux)
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu
endif

.PHONY: demo test test-browser test-rest lint install system-packages

demo: .venv/.installed .venv-label-studio/.installed
	@exec .venv/bin/python -m ls_backend.demo

test: install lint
	@$(MAKE) --no-print-directory -j2 test-browser test-rest

# Two halves of about the same length, side by side. Torch's idle threads must not spin on the other half's core.
PYTEST = OMP_WAIT_POLICY=passive .venv/bin/pytest --quiet --durations=10 -p no:cacheprovider

test-browser:
	$(PYTEST) tests/browser tests/paper

test-rest:
	$(PYTEST) --ignore tests/browser --ignore tests/paper

lint: .venv/.installed-dev $(PLUGIN)/node_modules/.package-lock.json
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports
	npm run --prefix $(PLUGIN) check

install: system-packages .venv-ml/.installed .venv-label-studio/.installed $(PLUGIN)/node_modules/.package-lock.json

system-packages:
	@.ci/system-packages

# pip is the last thing that venv writes, so an environment that failed halfway is made again.
.PRECIOUS: %/bin/pip
%/bin/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed. Name one, as in: make demo PYTHON=python3.12")'
	@$(PYTHON) -m venv $*

# From that index alone: a CPU build of torch from one source cannot load torchvision from another.
.venv/.torch: | .venv/bin/pip
ifneq ($(TORCH_INDEX),)
	@echo "Installing PyTorch for the CPU."
	@PIP_CONFIG_FILE=/dev/null PIP_FIND_LINKS= PIP_EXTRA_INDEX_URL= \
		.venv/bin/pip $(INSTALL) --retries 1 --timeout 15 --index-url $(TORCH_INDEX) torch torchvision 2>.venv/torch.log \
		|| echo "$(TORCH_INDEX) did not give it (see .venv/torch.log), so PyPI's larger build comes next."
endif
	@touch $@

.venv/.installed: pyproject.toml | .venv/.torch
	@echo "Installing Polysnap into .venv. This takes a few minutes."
	@.venv/bin/pip $(INSTALL) --editable .
	@touch $@

.venv/.installed-dev: pyproject.toml | .venv/.torch
	@echo "Installing Polysnap and the tools for its tests into .venv. This takes a few minutes."
	@.venv/bin/pip $(INSTALL) --editable ".[dev]"
	@touch .venv/.installed $@

# Label Studio gets an environment of its own, with no torch, as it has in production.
.venv-label-studio/.installed: | .venv-label-studio/bin/pip
	@echo "Installing Label Studio $(LABEL_STUDIO_VERSION) into .venv-label-studio. This takes a few minutes."
	@.venv-label-studio/bin/pip $(INSTALL) label-studio==$(LABEL_STUDIO_VERSION)
	@touch $@

# The extra `ml` pins an old Flask, so it gets one too, which borrows torch and the rest from .venv.
# Not attrs, which the extra's package `attr` would hide if it lay in the nearer folder alone.
.venv-ml/.installed: .venv/.installed-dev | .venv-ml/bin/pip
	@echo "Installing label-studio-ml into .venv-ml."
	@.venv-ml/bin/pip $(INSTALL) --ignore-installed attrs
	@echo "$(CURDIR)"/.venv/lib/python*/site-packages > $$(echo .venv-ml/lib/python*/site-packages)/borrowed.pth
	@.venv-ml/bin/pip $(INSTALL) --editable ".[ml]"
	@touch $@

$(PLUGIN)/node_modules/.package-lock.json: $(PLUGIN)/package-lock.json | system-packages
	@echo "Installing the plugin's linters."
	@npm ci --loglevel=error --no-audit --no-fund --prefix $(PLUGIN)
