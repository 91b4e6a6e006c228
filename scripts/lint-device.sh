#!/usr/bin/env bash
# Runs clippy on the code that only the GPU's target compiles.
set -euo pipefail
cd "$(dirname "$0")/.."

library=lib/rustlib/src/rust/library
source=${SIMT_RUST_SRC:-$(rustc --print sysroot)/$library}
[ -d "$source/core" ] ||
  source="${XDG_CACHE_HOME:-$HOME/.cache}/warpfactor/rust-src-$(rustc --version | cut -d' ' -f2)/$library"

RUSTC_BOOTSTRAP=1 __CARGO_TESTS_ONLY_SRC_ROOT=$source RUSTFLAGS="-Ctarget-cpu=sm_90a --cfg=simt_hopper" \
  cargo clippy --locked --target nvptx64-nvidia-cuda -Zbuild-std=core --target-dir target/lint-device \
  -p simt -p gpu-kernels -p probes -p kernels -- -D warnings
