"""Random calls of each function that `patch_torch` replaces: shapes, types, layouts and flags.

The inputs are well conditioned, so two right answers agree to a small multiple of eps.
"""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import torch
import warpfactor
from torch import Tensor

MOST_MATRICES = 500_000
# For the functions that PyTorch runs once for each matrix, which would take seconds.
MOST_IN_A_LOOP = 200


class Call(NamedTuple):
    run: partial[Any]
    # The matrices by which the results are compared.
    compared: Callable[[Any], list[Tensor]] = lambda x: [x] if isinstance(x, Tensor) else list(x)


@dataclass
class Draw:
    """Draws shapes from `rng`, and entries from PyTorch's generator."""

    rng: random.Random
    device: str
    dtype: torch.dtype
    most_order: int
    most_elements: int

    def flag(self) -> bool:
        return self.rng.random() < 0.5

    def between(self, low: int, high: int) -> int:
        """Log-uniform."""
        return int(math.exp(self.rng.uniform(math.log(low), math.log(max(low, high) + 1))))

    def order(self) -> int:
        return self.between(2, self.most_order)

    def sides(self) -> tuple[int, int]:
        """The long one and the short one. A quarter are square."""
        if self.rng.random() < 0.25:
            return (n := self.order()), n
        short = self.between(1, min(1000, self.most_order))
        return self.between(short, min(10**7, self.most_elements // short)), short

    def vectors(self, n: int) -> int:
        wanted = self.rng.choice([1, self.rng.randint(2, 64), n, self.between(1, 200_000)])
        return max(1, min(wanted, self.most_elements // n))

    def count(self, elements: int, loops: bool = False) -> int:
        most = max(1, min(self.most_elements // elements, MOST_IN_A_LOOP if loops else MOST_MATRICES))
        return min(most, self.rng.choice([1, self.rng.randint(2, 7), self.between(1, most), most]))

    def normal(self, count: int, m: int, n: int) -> Tensor:
        if self.flag():
            return torch.randn(count, m, n, dtype=self.dtype, device=self.device)
        return torch.randn(count, n, m, dtype=self.dtype, device=self.device).mT

    def general(self, count: int, m: int, n: int) -> Tensor:
        """The identity plus noise of norm ½ or so. Its triangles are well conditioned too."""
        a = self.normal(count, m, n).clamp_(-2, 2).mul_(0.25 / math.sqrt(max(m, n)))
        a.diagonal(0, -2, -1).add_(1)
        return a

    def shuffled(self, count: int, m: int, n: int) -> Tensor:
        """The same with its rows in any order, so that LU must swap them."""
        a = self.general(count, m, n)
        return a.copy_(a[:, torch.randperm(m, device=self.device)])

    def square(self) -> Tensor:
        n = self.order()
        return self.shuffled(self.count(n * n), n, n)

    def general_system(self, left: bool) -> tuple[Tensor, Tensor]:
        n = self.order()
        k = self.vectors(n)
        count = self.count(n * max(n, k))
        return self.shuffled(count, n, n), self.normal(count, *((n, k) if left else (k, n)))

    def definite(self, count: int, n: int) -> Tensor:
        a = self.general(count, n, n)
        return a.add_(a.mT.clone())

    def triangular(self, count: int, n: int, upper: bool) -> Tensor:
        a = self.general(count, n, n)
        return a.triu_() if upper else a.tril_()

    def system(self, upper: bool, left: bool = True) -> tuple[Tensor, Tensor]:
        """A triangular matrix, and right-hand sides."""
        n = self.order()
        k = self.vectors(n)
        count = self.count(n * max(n, k))
        return self.triangular(count, n, upper), self.normal(count, *((n, k) if left else (k, n)))

    def rectangles(self, loops: bool) -> Tensor:
        long, short = self.sides()
        m, n = (long, short) if self.flag() else (short, long)
        return self.general(self.count(m * n, loops or m > 256), m, n)


def cholesky(draw: Draw, function: Callable[..., Any]) -> Call:
    n = draw.order()
    return Call(partial(function, draw.definite(draw.count(n * n), n), upper=draw.flag()))


def cholesky_solve(draw: Draw) -> Call:
    factor, b = draw.system(upper := draw.flag())
    return Call(partial(torch.cholesky_solve, b, factor, upper=upper))


def cholesky_inverse(draw: Draw) -> Call:
    n, upper = draw.order(), draw.flag()
    return Call(partial(torch.cholesky_inverse, draw.triangular(draw.count(n * n), n, upper), upper=upper))


def solve_triangular(draw: Draw) -> Call:
    upper, left, unit = draw.flag(), draw.flag(), draw.flag()
    a, b = draw.system(upper, left)
    return Call(partial(torch.linalg.solve_triangular, a, b, upper=upper, left=left, unitriangular=unit))


def triangular_solve(draw: Draw) -> Call:
    upper, transpose, unit = draw.flag(), draw.flag(), draw.flag()
    a, b = draw.system(upper)
    return Call(partial(torch.triangular_solve, b, a, upper=upper, transpose=transpose, unitriangular=unit))


def geqrf(draw: Draw) -> Call:
    return Call(partial(torch.geqrf, draw.rectangles(loops=False)))


def qr(draw: Draw) -> Call:
    mode = draw.rng.choice(["reduced", "r", "complete"])
    a = draw.rectangles(loops=mode != "r")
    is_too_large = mode == "complete" and len(a) * a.shape[-2] ** 2 > draw.most_elements
    return Call(partial(torch.linalg.qr, a, mode="reduced" if is_too_large else mode))


def householder_product(draw: Draw) -> Call:
    m, n = draw.sides()
    raw, tau = warpfactor.geqrf(draw.general(draw.count(m * n, loops=True), m, n))
    return Call(partial(torch.linalg.householder_product, raw, tau))


def ormqr(draw: Draw) -> Call:
    (m, n), left = draw.sides(), draw.flag()
    k = draw.vectors(m)
    count = draw.count(m * max(n, k), loops=True)
    raw, tau = warpfactor.geqrf(draw.general(count, m, n))
    other = draw.normal(count, *((m, k) if left else (k, m)))
    return Call(partial(torch.ormqr, raw, tau, other, left=left, transpose=draw.flag()))


def lstsq(draw: Draw) -> Call:
    long, short = draw.sides()
    (m, n), k = (long, short) if draw.flag() else (short, long), draw.vectors(long)
    count = draw.count(long * max(short, k), loops=m > 256 or m < n)
    a, b = draw.general(count, m, n), draw.normal(count, m, k)
    return Call(partial(torch.linalg.lstsq, a, b, driver="gels"))


def eigh(draw: Draw) -> Call:
    n = draw.between(2, draw.most_order // 2)
    a = draw.definite(draw.count(n * n, loops=n > 32) if n <= 512 else 1, n)
    triangle = draw.rng.choice("LU")
    if draw.flag():
        return Call(partial(torch.linalg.eigvalsh, a, UPLO=triangle))

    def compared(result: tuple[Tensor, Tensor]) -> list[Tensor]:
        """Eigenvectors are not unique, but what they give back is."""
        values, vectors = (x.double() for x in result)
        return [values, vectors * values[..., None, :] @ vectors.mT, vectors.mT @ vectors]

    return Call(partial(torch.linalg.eigh, a, UPLO=triangle), compared)


def svd(draw: Draw) -> Call:
    long, short = draw.sides()
    if long == short:
        long = short = draw.between(2, draw.most_order // 4)
    m, n = (long, short) if draw.flag() else (short, long)
    count = draw.count(m * n, loops=long > 32)
    # PyTorch's loop takes about a millisecond for each 16 columns of each matrix.
    a = draw.general(min(count, max(1, 2000 // short)) if long > 32 else count, m, n)
    form = draw.rng.choice(["reduced", "complete", "values", "pinv"])
    if form == "values":
        return Call(partial(torch.linalg.svdvals, a))
    if form == "pinv":
        # The default tolerance grows with the longer side, until in f32 no singular value is left.
        return Call(partial(torch.linalg.pinv, a, rtol=1e-3))

    def compared(result: tuple[Tensor, Tensor, Tensor]) -> list[Tensor]:
        """Singular vectors are not unique, but what they give back is."""
        u, values, vt = (x.double() for x in result)
        return [values, u[..., :short] * values[..., None, :] @ vt[..., :short, :], u.mT @ u, vt @ vt.mT]

    is_complete = form == "complete" and len(a) * long**2 <= draw.most_elements
    return Call(partial(torch.linalg.svd, a, full_matrices=is_complete), compared)


def lu_factor(draw: Draw) -> Call:
    function = draw.rng.choice([torch.linalg.lu_factor, torch.linalg.lu_factor_ex])
    long, short = draw.sides()
    m, n = (long, short) if draw.flag() else (short, long)
    return Call(partial(function, draw.shuffled(draw.count(m * n, loops=m != n), m, n)))


def lu_solve(draw: Draw) -> Call:
    a, b = draw.general_system(left := draw.flag())
    lu, pivots = warpfactor.lu_factor(a)
    return Call(
        partial(
            torch.linalg.lu_solve, torch.empty_like(a).copy_(lu), pivots, b, left=left, adjoint=draw.flag()
        )
    )


def solve(draw: Draw) -> Call:
    a, b = draw.general_system(left := draw.flag())
    return Call(partial(draw.rng.choice([torch.linalg.solve, torch.linalg.solve_ex]), a, b, left=left))


# By the operator that the patch replaces.
CALLS: dict[str, Callable[[Draw], Call]] = {
    "linalg_cholesky_ex": lambda draw: cholesky(
        draw, draw.rng.choice([torch.linalg.cholesky, torch.linalg.cholesky_ex])
    ),
    "cholesky": lambda draw: cholesky(draw, torch.cholesky),
    "cholesky_solve": cholesky_solve,
    "cholesky_inverse": cholesky_inverse,
    "linalg_solve_triangular": solve_triangular,
    "triangular_solve": triangular_solve,
    "geqrf": geqrf,
    "linalg_qr": qr,
    "linalg_householder_product": householder_product,
    "ormqr": ormqr,
    "linalg_lstsq": lstsq,
    "_linalg_eigh": eigh,
    "_linalg_svd": svd,
    "linalg_lu_factor_ex": lu_factor,
    "linalg_lu_solve": lu_solve,
    "_linalg_solve_ex": solve,
    "linalg_inv_ex": lambda draw: Call(
        partial(draw.rng.choice([torch.linalg.inv, torch.linalg.inv_ex]), draw.square())
    ),
    "_linalg_det": lambda draw: Call(partial(torch.linalg.det, draw.square())),
    "_linalg_slogdet": lambda draw: Call(partial(torch.linalg.slogdet, draw.square())),
}
