# Each target installs what it needs, into ~/.cache/warpfactor.
.PHONY: setup demo test lint pack

# The cargo profile of `make pack`.
PROFILE ?= release

setup:
	@scripts/setup.sh

demo: setup
	cargo run --locked --quiet --example covariances -- target/covariances.npy
	cargo run --locked --quiet --bin warpfactor -- cholesky target/covariances.npy -o target/factors.npy

test: setup
	cargo test --locked --workspace --no-fail-fast

lint: setup
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --locked --workspace --no-deps --quiet
	scripts/lint-device.sh

pack: setup
	scripts/pack.sh $(PROFILE)
