# Each target sets up .venv by itself. EXTRAS=cuda12 or EXTRAS=tpu adds an accelerator; ARGS goes to the command.
PYTHON ?= python3
EXTRAS ?=
ARGS ?=
BIN := .venv/bin
PYTEST := $(BIN)/python -m pytest --numprocesses=2 --dist=worksteal
INSTALLED := .venv/installed$(EXTRAS:%=-%)

.PHONY: demo quickstart test test-all lint docs opengl

quickstart: opengl
	$(BIN)/python experiments/train.py --config=configs/quick.py $(ARGS)

# The policy is older than later edits to the networks' code. A test checks that it still plays as it did.
demo: opengl
	$(BIN)/crespjax evaluate docs/results/fast_cartpole/*-seeds_0 --episodes=4 --output=runs/demo --allow-changed-code $(ARGS)

test: opengl
	$(PYTEST) -m "not exhaustive" $(ARGS)

test-all: opengl
	$(PYTEST) $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(INSTALLED)
	$(BIN)/python docs/settings_table.py

# Root on Debian or Ubuntu (a container, Colab) gets the missing libraries. Anyone else gets the command to run.
opengl: $(INSTALLED)
	@if [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null && ! $(BIN)/python -m crespjax.envs.startup 2>/dev/null; then \
		echo "Installing the OpenGL libraries."; \
		apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
			$$($(BIN)/python -c "from crespjax.envs.startup import GL_PACKAGES; print(GL_PACKAGES)"); \
	fi
	@$(BIN)/python -m crespjax.envs.startup

$(INSTALLED): setup.cfg pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 13) and "Python 3.13 or newer is needed: try make PYTHON=python3.14")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[dev$(EXTRAS:%=,%)]"
	$(BIN)/python -m crespjax.system.installation
	@touch $@
