#!/usr/bin/env bash
# Installs what the device build needs beyond cargo, into the user's cache folder, where simt-build looks:
# the source of Rust's standard library, and NVIDIA's assembler and disassemblers. Neither needs a GPU.
set -euo pipefail
cd "$(dirname "$0")/.."

cache="${XDG_CACHE_HOME:-$HOME/.cache}/warpfactor"
library=lib/rustlib/src/rust/library
version=$(rustc --version | cut -d' ' -f2)

# Installs conda-forge packages into a folder, which appears whole or not at all.
from_conda_forge() {
  local folder=$1 tool
  shift
  tool=$(command -v micromamba || command -v mamba || command -v conda) || return 1
  mkdir -p "$cache"
  rm -rf "$folder" "$folder.partial"
  "$tool" create --quiet --yes --prefix "$folder.partial" --channel conda-forge --no-deps "$@" || return 1
  mv "$folder.partial" "$folder"
}

if [ ! -d "$(rustc --print sysroot)/$library/core" ] && [ ! -d "$cache/rust-src-$version/$library/core" ] &&
  [ -z "${SIMT_RUST_SRC:-}" ]; then
  echo "installing the source of Rust $version's standard library"
  timeout 120 rustup component add rust-src || from_conda_forge "$cache/rust-src-$version" "rust-src=$version" || {
    echo "error: rust-src could not be installed with rustup, micromamba or conda;" \
      "set SIMT_RUST_SRC to its library folder" >&2
    exit 1
  }
fi

if [ ! -x "$cache/cuda-tools/bin/ptxas" ] && [ -z "${SIMT_PTXAS:-}" ] && ! command -v ptxas >/dev/null; then
  echo "installing ptxas"
  from_conda_forge "$cache/cuda-tools" cuda-nvcc-tools=13.0.88 cuda-cuobjdump=13.0.85 cuda-nvdisasm=13.0.85 ||
    echo "note: without ptxas, the driver compiles each kernel on its first use and the spill test is skipped;" \
      "install micromamba or the CUDA toolkit to get it" >&2
fi
