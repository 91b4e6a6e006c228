"""Plots the calls that `sweep.py --json` has written: the gain of each against PyTorch's time for it."""

import argparse
import json
from pathlib import Path

import matplotlib.pyplot as plt

# An operator belongs to the first family that has a word of its name.
FAMILIES = {
    "LU and its uses": ("_lu_", "solve_ex", "inv_ex", "det"),
    "solves and inverses": ("solve", "inverse"),
    "Cholesky": ("cholesky",),
    "eigendecomposition": ("eigh",),
    "SVD": ("svd",),
    "QR and least squares": ("qr", "householder", "lstsq"),
}


def family_of(operator: str) -> str:
    return next(name for name, words in FAMILIES.items() if any(word in operator for word in words))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("calls", type=Path)
    parser.add_argument("picture", type=Path)
    args = parser.parse_args()
    rows = json.loads(args.calls.read_text())

    figure, axes = plt.subplots(figsize=(8, 4.5), layout="constrained")
    for family in FAMILIES:
        own = [row for row in rows if family_of(row["operator"]) == family]
        times, gains = [row["theirs"] for row in own], [row["theirs"] / row["ours"] for row in own]
        axes.plot(times, gains, ".", markersize=4, alpha=0.7, label=family)
    axes.axhline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", yscale="log", xlabel="PyTorch's time, µs", ylabel="times as fast under the patch")
    axes.legend(markerscale=2)
    figure.savefig(args.picture, dpi=120)


if __name__ == "__main__":
    main()
