#!/usr/bin/env bash
# Makes the Python environment of the tests and the linters in the user's cache folder, unless it is up to date.
set -euo pipefail
cd "$(dirname "$0")/.."

folder="${XDG_CACHE_HOME:-$HOME/.cache}/warpfactor/python"
wanted=$(cat python/requirements-dev.txt scripts/setup-python.sh | sha256sum)
[ "$(cat "$folder/installed" 2>/dev/null)" = "$wanted" ] && exit

echo "installing the Python test environment"
rm -rf "$folder"
# conda-forge's PyTorch for the CPU is a fifth of the size of the one that pip installs, with its CUDA libraries.
if tool=$(command -v micromamba || command -v mamba || command -v conda); then
  "$tool" create --quiet --yes --prefix "$folder" --channel conda-forge python=3.12 pytorch-cpu=2.10.0 pip
else
  python3 -m venv "$folder"
fi
"$folder/bin/python" -m pip install --quiet --no-compile torch==2.10.0 --requirement python/requirements-dev.txt
# NumPy's LAPACK is the reference of some tests. conda-forge's is MKL, whose errors vary twofold with the CPU.
"$folder/bin/python" -m pip install --quiet --no-compile --force-reinstall --no-deps "$(grep ^numpy== python/requirements-dev.txt)"
echo "$wanted" >"$folder/installed"
