"""Each function with its PyTorch namesake, and well-conditioned input for the two."""

from collections import namedtuple
from dataclasses import dataclass, field

import numpy as np
import torch
import warpfactor

Polar = namedtuple("Polar", "U H")


def general(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape)


def spd(*shape):
    """Matrices of order `shape[-1]`, with eigenvalues that lie evenly between 1 and 2."""
    q = np.linalg.qr(general(*shape, shape[-1]))[0]
    a = (q * np.linspace(1, 2, shape[-1])) @ q.swapaxes(-1, -2)
    return (a + a.swapaxes(-1, -2)) / 2


def full_rank(*shape):
    m, n = shape[-2:]
    return general(*shape) / max(m, n, 1) ** 0.5 + 3 * np.eye(m, n)


def shuffled(*shape):
    """The same with its rows rotated, so that LU must swap them."""
    return np.roll(full_rank(*shape), 1, -2) / 3


@dataclass
class Case:
    name: str
    # From the batch dimensions and n.
    inputs: object
    options: dict = field(default_factory=dict)
    tag: str = ""

    def __str__(self):
        return "-".join(filter(None, [self.name, self.tag, *(f"{k}={v}" for k, v in self.options.items())]))

    def ours(self, *inputs, **more):
        return getattr(warpfactor, self.name)(*inputs, **self.options, **more)

    def theirs(self, *inputs):
        if self.name == "polar":
            u, values, vt = torch.linalg.svd(*inputs, full_matrices=False)
            return Polar(u @ vt, vt.mT * values[..., None, :] @ vt)
        return (getattr(torch.linalg, self.name, None) or getattr(torch, self.name))(*inputs, **self.options)

    def comparable(self, result):
        """The arrays of a result, with the signs that differ between libraries squared away."""
        arrays = list(result) if isinstance(result, tuple) else [result]
        if self.name == "eigh":
            arrays[1] = arrays[1] ** 2
        if self.name == "svd":
            u, values, vt = arrays
            k = values.shape[-1]
            # The gaps are 1/k, so a vector's error grows with k. Those past the kth are not unique.
            left, right = u[..., :k] ** 2 / max(k, 1), vt[..., :k, :] ** 2 / max(k, 1)
            arrays = [left, values, right, u[..., k:] * 0, vt[..., k:, :] * 0]
        return arrays


def symmetric(batch, n):
    return [spd(*batch, n)]


def factor(batch, n):
    """Both triangles hold values, of which only the named one may count."""
    return [full_rank(*batch, n, n)]


def with_columns(rows, columns):
    return lambda batch, n: [full_rank(*batch, n + rows, n + columns), general(*batch, n + rows, 3, seed=1)]


def shaped(rows, columns):
    return lambda batch, n: [full_rank(*batch, n + rows, n + columns)]


def spread(rows, columns):
    """Singular values that lie evenly between 1 and 2."""

    def inputs(batch, n):
        u, _, vt = np.linalg.svd(general(*batch, n + rows, n + columns), full_matrices=False)
        return [u * np.linspace(2, 1, u.shape[-1]) @ vt]

    return inputs


def b_then_factor(batch, n):
    return with_columns(0, 0)(batch, n)[::-1]


def with_rows(batch, n):
    return [full_rank(*batch, n, n), general(*batch, 3, n, seed=1)]


def reflectors(rows, columns, other=None):
    """A raw form and its τ, and a third matrix with the rows of Q on this side."""

    def inputs(batch, n):
        raw, tau = torch.geqrf(torch.tensor(full_rank(*batch, n + rows, n + columns)))
        shape = {None: [], "left": [(n + rows, 3)], "right": [(3, n + rows)]}[other]
        return [raw.contiguous().numpy(), tau.numpy(), *(general(*batch, *x, seed=1) for x in shape)]

    return inputs


def pivoting(rows=0, columns=0):
    return lambda batch, n: [shuffled(*batch, n + rows, n + columns)]


def system(left, is_factored=False):
    def inputs(batch, n):
        a, b = shuffled(*batch, n, n), general(*batch, *((n, 3) if left else (3, n)), seed=1)
        factors = [x.contiguous().numpy() for x in torch.linalg.lu_factor(torch.tensor(a))]
        return [*(factors if is_factored else [a]), b]

    return inputs


def as_type(arrays, dtype):
    """Pivots stay integers."""
    return [x.astype(dtype) if x.dtype.kind == "f" else x for x in arrays]


SHAPES = {"square": (0, 0), "tall": (3, 0), "wide": (0, 2)}
CASES = [
    *(
        Case(name, symmetric, {"upper": upper})
        for name in ["cholesky", "cholesky_ex"]
        for upper in [False, True]
    ),
    *(Case("cholesky_solve", b_then_factor, {"upper": upper}) for upper in [False, True]),
    *(Case("cholesky_inverse", factor, {"upper": upper}) for upper in [False, True]),
    Case("solve_triangular", with_columns(0, 0), {"upper": False}),
    Case("solve_triangular", with_columns(0, 0), {"upper": True, "unitriangular": True}),
    Case("solve_triangular", with_rows, {"upper": True, "left": False}),
    Case("solve_triangular", with_rows, {"upper": False, "left": False, "unitriangular": True}),
    *(Case("qr", shaped(*extra), tag=tag) for tag, extra in SHAPES.items()),
    Case("qr", shaped(3, 0), {"mode": "complete"}),
    Case("qr", shaped(3, 0), {"mode": "r"}),
    *(Case("geqrf", shaped(*extra), tag=tag) for tag, extra in SHAPES.items()),
    Case("householder_product", reflectors(0, 0), tag="square"),
    Case("householder_product", reflectors(3, 0), tag="tall"),
    Case("ormqr", reflectors(0, 2, "left"), {"transpose": True}, "wide"),
    Case("ormqr", reflectors(3, 0, "right"), {"left": False}),
    Case("ormqr", reflectors(0, 0, "right"), {"left": False, "transpose": True}),
    Case("ormqr", reflectors(3, 0, "left")),
    *(Case("lstsq", with_columns(*extra), {"driver": "gels"}, tag) for tag, extra in SHAPES.items()),
    *(Case(name, symmetric, {"UPLO": triangle}) for name in ["eigh", "eigvalsh"] for triangle in "LU"),
    Case("svd", spread(3, 0), tag="tall"),
    *(Case("svd", spread(*extra), {"full_matrices": False}, tag) for tag, extra in SHAPES.items()),
    Case("svdvals", spread(0, 2)),
    *(Case(name, spread(*SHAPES[tag]), tag=tag) for name in ["pinv", "polar"] for tag in ["wide", "tall"]),
    *(Case("lu_factor", pivoting(*SHAPES[tag]), tag=tag) for tag in ["wide", "tall"]),
    *(Case(name, pivoting()) for name in ["lu_factor_ex", "inv", "inv_ex", "det", "slogdet"]),
    Case("lu_solve", system(True, True), {"adjoint": True}),
    Case("lu_solve", system(False, True), {"left": False}),
    Case("solve", system(True)),
    Case("solve_ex", system(False), {"left": False}),
]
ONE_OF_EACH = list({case.name: case for case in CASES}.values())


def assert_close(actual, expected, eps=200):
    """Within `eps` units of the largest entry, in the type of `actual`."""
    actual, expected = (
        x.detach().cpu().numpy() if torch.is_tensor(x) else np.asarray(x) for x in (actual, expected)
    )
    assert actual.shape == expected.shape
    unit = np.finfo(actual.dtype).eps if actual.dtype.kind == "f" else 0
    np.testing.assert_allclose(
        actual, expected, rtol=0, atol=eps * unit * abs(expected).max(initial=1), equal_nan=False
    )


def assert_all_close(case, actual, expected):
    for x, y in zip(case.comparable(actual), case.comparable(expected), strict=True):
        assert_close(x, y)
