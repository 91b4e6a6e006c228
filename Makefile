# Each target installs what it needs, into ~/.cache/warpfactor.
.PHONY: setup setup-python demo test test-rust test-python test-install lint wheel pack
# Cargo counts its own jobs.
unexport MAKEFLAGS MFLAGS

# The cargo profile of `make pack` and `make wheel`.
PROFILE ?= release
# To test with CuPy, or with PyTorch or JAX on a GPU, name a Python that has them and pytest.
PYTHON ?= $(OWN_PYTHON)

OWN_PYTHON := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/warpfactor/python/bin/python
BUILT := $(or $(CARGO_TARGET_DIR),target)/debug
# With the whole workspace and an example, cargo picks the features that the tests have, and builds nothing twice.
BUILD := cargo build --locked --workspace --example covariances

setup:
	@scripts/setup.sh

setup-python:
	@$(if $(filter $(OWN_PYTHON),$(PYTHON)),scripts/setup-python.sh)

demo: setup
	$(BUILD) --bin warpfactor
	$(BUILT)/examples/covariances $(BUILT)/covariances.npy
	$(BUILT)/warpfactor cholesky $(BUILT)/covariances.npy -o $(BUILT)/factors.npy

test: test-rust test-python

test-rust: setup
	cargo test --locked --workspace --no-fail-fast

test-python: setup setup-python
	$(BUILD) --lib
	install $(BUILT)/lib_native.so python/warpfactor/_native.abi3.so
	PYTHONPATH=$(CURDIR)/python $(PYTHON) -m pytest --quiet

test-install: setup setup-python
	scripts/check-install.sh $(PYTHON)

lint: setup setup-python
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cargo clippy --locked --package host -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --locked --workspace --no-deps --quiet
	scripts/lint-device.sh
	$(PYTHON) -m ruff format --check python
	$(PYTHON) -m ruff check python
	$(PYTHON) -m mypy

wheel: setup setup-python
	$(PYTHON) -m maturin build --profile $(PROFILE) --strip --out dist

pack: setup
	scripts/pack.sh $(PROFILE)
