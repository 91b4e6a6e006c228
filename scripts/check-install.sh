#!/usr/bin/env bash
# Installs warpfactor in each of its three ways, and runs the main job outside the checkout.
# The two by git take the last commit. The argument is a Python that has maturin.
set -euo pipefail
cd "$(dirname "$0")/.."
python=$1 root=$PWD url="file://$PWD" commit=$(git rev-parse HEAD)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The three share what they can, and do not optimise the host's code, which would take most of the time.
export CARGO_TARGET_DIR=$root/target/install SIMT_BUILD_DIR=$root/target/simt
export CARGO_PROFILE_RELEASE_OPT_LEVEL=0 CARGO_PROFILE_RELEASE_STRIP=true
export CARGO_PROFILE_RELEASE_LTO=false CARGO_PROFILE_RELEASE_CODEGEN_UNITS=16

factors_a_file() {
  printf '4,2\n2,10\n' >a.csv
  rm -f l.csv
  "$1" cholesky a.csv -o l.csv
  [ "$(cat l.csv)" = $'2.0,0.0\n1.0,3.0' ]
}

echo "== the wheel, from the source distribution"
"$python" -m maturin sdist --out "$work/source" >/dev/null 2>&1
cd "$work"
tar -xf source/*.tar.gz --directory source
(cd source/*/ && "$python" -m maturin build --quiet --release --out "$work/wheel")
"$python" -m venv environment
environment/bin/pip install --quiet wheel/*-abi3-*.whl
environment/bin/python -c '
import numpy, warpfactor
assert warpfactor.cholesky(numpy.array([[4.0, 2.0], [2.0, 10.0]])).tolist() == [[2, 0], [1, 3]]'
factors_a_file environment/bin/warpfactor

echo "== the same wheel with the oldest JAX that it supports, whose interface for custom calls differs"
environment/bin/pip install --quiet --no-compile jax==0.6.2
environment/bin/python -W ignore -c '
import jax, warpfactor
assert jax.jit(jax.grad(lambda a: warpfactor.cholesky(a).trace()))(4 * jax.numpy.eye(2))[0, 0] == 0.25'

echo "== cargo install"
cargo install --quiet --locked --git "$url" --rev "$commit" --root installed warpfactor
factors_a_file installed/bin/warpfactor

echo "== a new crate: the tutorial's, with the README's example as a second program"
cp -r "$root/tutorial" crate
cd crate
dependency="{ git = \"$url\", rev = \"$commit\" }"
sed -i "s|{ path = \"\.\./[^\"]*\" }|$dependency|" Cargo.toml kernels/Cargo.toml
printf '\n[patch.crates-io]\nfind_cuda_helper = %s\n' "$dependency" >>Cargo.toml
mkdir src/bin
sed -n '/^```rust/,/^```$/{/^```/!p}' "$root/README.md" >src/bin/readme.rs
cargo run --quiet --release --bin readme
cargo run --quiet --release --bin tutorial | grep -F '[0.600, 0.800] on '
