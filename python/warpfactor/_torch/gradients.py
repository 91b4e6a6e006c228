"""The backward formula of each operation. They are made of differentiable calls, so they have gradients too.

Each takes the gradients of the results, and returns those of the inputs. As in PyTorch, the gradient of a
symmetric matrix is symmetric, though only one triangle of it was read.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from .._halves import first_half
from .._operations import Options


class Saved(NamedTuple):
    options: Options
    inputs: Sequence[Tensor]
    results: Sequence[Tensor]
    # For each input, whether its gradient is needed.
    wanted: Sequence[bool]


Gradients = list[Tensor | None]


def _run(name: str, options: Options, *inputs: Tensor) -> Tensor:
    x: Tensor = getattr(torch.ops.warpfactor, name)(*inputs, *options, False)[0]
    return x


def _product(*factors: Tensor) -> Tensor:
    """PyTorch's own `@` would obey `allow_tf32` and autocast."""
    return functools.reduce(torch.ops.warpfactor.product, factors)


def _lower_product(a: Tensor, b: Tensor) -> Tensor:
    """The lower triangle of A·B, for half the work."""
    return torch.ops.warpfactor.lower_product(a, b)  # type: ignore[no-any-return]


def _solve(a: Tensor, b: Tensor, *, upper: bool, left: bool = True) -> Tensor:
    return _run("solve_triangular", Options(upper, left), a, b)


def _side_by_side(a: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """If the one matrix `a` served a whole batch, joins the batch's matrices, so that X·Yᵀ sums over it."""
    if a.ndim < x.ndim == y.ndim:
        width = math.prod(x.shape[:-2]) * x.shape[-1]
        x, y = (factor.movedim(-2, 0).reshape(factor.shape[-2], width) for factor in (x, y))
    return x, y


def _outer(a: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """X·Yᵀ, as a gradient of `a`."""
    x, y = _side_by_side(a, x, y)
    return _product(x, y.mT)


def product_gradients(saved: Saved, gradient: Tensor) -> Gradients:
    a, b = saved.inputs
    return [
        _outer(a, gradient, b) if saved.wanted[0] else None,
        _outer(b, a.mT, gradient.mT) if saved.wanted[1] else None,
    ]


def _mirror_lower(x: Tensor) -> Tensor:
    return x.tril() + x.tril(-1).mT


def _unit_lower(x: Tensor) -> Tensor:
    return x.tril(-1) + torch.eye(*x.shape[-2:], dtype=x.dtype, device=x.device)


def _through_cholesky(factor: Tensor, gradient: Tensor) -> Tensor:
    """L⁻ᵀ·S·L⁻¹, where S is half of Lᵀ·Ḡ's lower triangle, mirrored."""
    if not (k := first_half(factor.shape)):
        middle = _lower_product(factor.mT, gradient) * 0.5
        middle = middle + middle.tril(-1).mT
        return _solve(factor, _solve(factor.mT, middle, upper=True), upper=False, left=False)
    first, below = factor[..., :k, :k], factor[..., k:, :k]
    of_last = _through_cholesky(factor[..., k:, k:], gradient[..., k:, k:])
    of_below = torch.add(-_product(of_last, below), gradient[..., k:, :k], alpha=0.5)
    of_below = _solve(first, of_below, upper=False, left=False)
    of_first = torch.sub(gradient[..., :k, :k], _lower_product(of_below.mT, below), alpha=2)
    rows = [_through_cholesky(first, of_first), of_below.mT], [of_below, of_last]
    return torch.cat([torch.cat(row, -1) for row in rows], -2)


def _cholesky(saved: Saved, gradient: Tensor, *_jitter: Tensor) -> Gradients:
    """Any jitter counts as a constant."""
    factor = saved.results[0]
    return [
        _through_cholesky(factor.mT, gradient.mT)
        if saved.options.upper
        else _through_cholesky(factor, gradient)
    ]


def whole_cholesky_solve(saved: Saved, gradient: Tensor) -> Gradients:
    """−(B̄·Xᵀ + X·B̄ᵀ)·L. As in PyTorch, the factor counts as a full matrix."""
    factor, (x,), upper = saved.inputs[0], saved.results, saved.options.upper
    of_b = _run("cholesky_solve", saved.options, factor, gradient)
    if not saved.wanted[0]:
        return [None, of_b]
    lower, (x, y) = factor.mT if upper else factor, _side_by_side(factor, -x, of_b)
    if 3 * x.shape[-1] < x.shape[-2]:
        of_lower = _product(torch.cat([x, y], -1), _product(torch.cat([y, x], -1).mT, lower))
    else:
        half = _product(x, y.mT)
        of_lower = _product(half + half.mT, lower)
    return [of_lower.mT if upper else of_lower, of_b]


def whole_cholesky_inverse(saved: Saved, gradient: Tensor) -> Gradients:
    """−A⁻¹·(Ḡ + Ḡᵀ)·A⁻¹·L. As in PyTorch, the factor counts as a full matrix."""
    factor, (inverse,) = saved.inputs[0], saved.results
    both = _product(inverse, -(gradient + gradient.mT), inverse)
    return [_product(factor, both) if saved.options.upper else _product(both, factor)]


def _in_triangle(formula: Callable[[Saved, Tensor], Gradients], saved: Saved, gradient: Tensor) -> Gradients:
    """The same formula for a factor of which only the triangle counts."""
    triangle = torch.triu if saved.options.upper else torch.tril
    of_factor, *rest = formula(saved._replace(inputs=[triangle(saved.inputs[0])]), gradient)
    return [None if of_factor is None else triangle(of_factor), *rest]


def _solve_triangular(saved: Saved, gradient: Tensor) -> Gradients:
    options, a, (x,) = saved.options, saved.inputs[0], saved.results
    of_b = _run("solve_triangular", options._replace(transpose=not options.transpose), a, gradient)
    if not saved.wanted[0]:
        return [None, of_b]
    y, x = _side_by_side(a, -of_b, x) if options.left else _side_by_side(a, x.mT, -of_b.mT)
    of_lower = _lower_product(x, y.mT) if options.upper != options.transpose else _lower_product(y, x.mT)
    of_lower = of_lower.tril(-1) if options.unit_diagonal else of_lower
    return [of_lower.mT if options.upper else of_lower, of_b]


def _qr(saved: Saved, of_q: Tensor, of_r: Tensor) -> Gradients:
    """(Q̄ + Q·S)·R⁻ᵀ, where S is the lower triangle of R·R̄ᵀ − Q̄ᵀ·Q, mirrored.

    A wide A is [X | Y], with X = Q·U square and Y = Q·V.
    """
    (a,), (q, r) = saved.inputs, saved.results
    m, n = a.shape[-2:]
    if m > n and saved.options.complete:
        raise RuntimeError(
            "the complete Q of a tall matrix is not unique, so it has no gradient; use 'reduced'"
        )
    if m < n:
        of_v = of_r[..., m:]
        of_q, r, of_r = of_q + _product(a[..., m:], of_v.mT), r[..., :m], of_r[..., :m]
    middle = _mirror_lower(_product(r, of_r.mT) - _product(of_q.mT, q))
    of_x = _solve(r.mT, of_q + _product(q, middle), upper=False, left=False)
    return [torch.cat([of_x, _product(q, of_v)], -1) if m < n else of_x]


def _through_reflectors(raw: Tensor, tau: Tensor, c: Tensor, gradient: Tensor) -> Gradients:
    """The gradients of the raw form and of τ, from that of Q·C.

    With the reflectors as the columns of V, D = diag(τ) and S for the part of Vᵀ·V above its diagonal,
    Q·C is C − V·Z, where Z solves (I + D·S)·Z = D·Vᵀ·C. Nothing here divides by τ, which may be zero.
    """
    n, k = raw.shape[-1], tau.shape[-1]
    v = _unit_lower(raw.narrow(-1, 0, k))
    s, projected = _product(v.mT, v).triu(1), _product(v.mT, c)
    z = _run("solve_triangular", Options(upper=True, unit_diagonal=True), tau.mT * s, tau.mT * projected)
    w = _run("solve_triangular", Options(unit_diagonal=True), s.mT * tau, _product(v.mT, gradient))
    u = tau.mT * w
    of_s = _product(u, z.mT).triu(1)
    of_v = _product(v, of_s + of_s.mT) - _product(gradient, z.mT) - _product(c, u.mT)
    of_tau = (w * (_product(s, z) - projected)).sum(-1, keepdim=True).mT
    return [torch.nn.functional.pad(of_v.tril(-1), (0, n - k)), of_tau]


def _householder_product(saved: Saved, gradient: Tensor) -> Gradients:
    raw, tau = saved.inputs
    identity = torch.eye(*raw.shape[-2:], dtype=raw.dtype, device=raw.device)
    return _through_reflectors(raw, tau, identity, gradient)


def _ormqr(saved: Saved, gradient: Tensor) -> Gradients:
    options, (raw, tau, c) = saved.options, saved.inputs
    of_c = _run("ormqr", options._replace(transpose=not options.transpose), raw, tau, gradient)
    if not any(saved.wanted[:2]):
        return [None, None, of_c]
    if not options.left:
        c, gradient = c.mT, gradient.mT
    # ⟨Ḡ, Qᵀ·C⟩ is ⟨C, Q·Ḡ⟩.
    if options.transpose == options.left:
        c, gradient = gradient, c
    return [*_through_reflectors(raw, tau, c, gradient), of_c]


def _lstsq(saved: Saved, gradient: Tensor) -> Gradients:
    """The derivative of the pseudo-inverse, each product with which is a least-squares solve."""
    options, (a, b), (x,) = saved.options, saved.inputs, saved.results
    of_b = _run("lstsq", options, a.mT, gradient)
    if not saved.wanted[0]:
        return [None, of_b]
    of_a = -_outer(a, of_b, x)
    if a.shape[-2] > a.shape[-1]:
        of_a = of_a + _outer(a, b - _product(a, x), _run("lstsq", options, a, of_b))
    elif a.shape[-2] < a.shape[-1]:
        of_a = of_a + _outer(a, _run("lstsq", options, a.mT, x), gradient - _product(a.mT, of_b))
    return [of_a, of_b]


def _eigh(saved: Saved, of_values: Tensor, of_vectors: Tensor) -> Gradients:
    """V·(diag(λ̄) + T)·Vᵀ, where T is the skew part of Vᵀ·V̄ divided by the gaps λⱼ − λᵢ."""
    values, vectors = saved.results
    product = _product(vectors.mT, of_vectors)
    turn = _quotient((product - product.mT) * 0.5, values[..., None, :] - values[..., :, None])
    return [_product(vectors, turn + torch.diag_embed(of_values), vectors.mT)]


def _quotient(x: Tensor, y: Tensor) -> Tensor:
    """With 0/0 = 0: equal or zero values do no harm to a loss that does not care how their vectors turn."""
    return x / torch.where((x == 0) & (y == 0), 1, y)


def _through_svd(factors: Sequence[Tensor], inner: Tensor, of_u: Tensor, of_vt: Tensor) -> Tensor:
    """U·inner·Vᵀ, plus what the gradient of the longer vectors has outside their own span, over Σ."""
    u, values, vt = factors
    if u.shape[-2] < vt.shape[-1]:
        return _through_svd((vt.mT, values, u.mT), inner.mT, of_vt.mT, of_u.mT).mT
    left = _product(u, inner)
    if u.shape[-2] > vt.shape[-1]:
        left = left + _quotient(of_u - _product(u, _product(u.mT, of_u)), values[..., None, :])
    return _product(left, vt)


def _svd(saved: Saved, of_u: Tensor, of_values: Tensor, of_vt: Tensor) -> Gradients:
    """U and V turn together by the gaps σⱼ − σᵢ, and against each other by the sums.

    As in PyTorch, the vectors that complete a factor are not unique, and count as constants.
    """
    u, values, vt = saved.results
    k = values.shape[-1]
    u, of_u, vt, of_vt = (
        u.narrow(-1, 0, k),
        of_u.narrow(-1, 0, k),
        vt.narrow(-2, 0, k),
        of_vt.narrow(-2, 0, k),
    )
    left, right = ((x - x.mT) * 0.5 for x in (_product(u.mT, of_u), _product(vt, of_vt.mT)))
    rows, columns = values[..., :, None], values[..., None, :]
    inner = _quotient(left + right, columns - rows) + _quotient(left - right, columns + rows)
    return [_through_svd((u, values, vt), inner + torch.diag_embed(of_values), of_u, of_vt)]


def _polar(saved: Saved, of_orthogonal: Tensor, of_symmetric: Tensor) -> Gradients:
    """H is Uᵀ·A, and U turns by the sums σᵢ + σⱼ, so equal singular values do no harm."""
    (a,), (orthogonal, _) = saved.inputs, saved.results
    of_symmetric = (of_symmetric + of_symmetric.mT) * 0.5
    gradient = of_orthogonal + _product(a, of_symmetric)
    u, values, vt, _ = torch.ops.warpfactor.svd(a, *Options(), False)
    of_u, of_vt = _product(gradient, vt.mT), _product(u.mT, gradient)
    turn = _product(u.mT, of_u)
    inner = _quotient(turn - turn.mT, values[..., :, None] + values[..., None, :])
    return [_through_svd((u, values, vt), inner, of_u, of_vt) + _product(orthogonal, of_symmetric)]


def _through_pseudoinverse(a: Tensor, x: Tensor, gradient: Tensor) -> Tensor:
    """−Xᵀ·Ḡ·Xᵀ + (I − A·X)·Ḡᵀ·X·Xᵀ + Xᵀ·X·Ḡᵀ·(I − X·A), with no product that is long on both sides."""
    if a.shape[-2] < a.shape[-1]:
        return _through_pseudoinverse(a.mT, x.mT, gradient.mT).mT
    left, right = _product(gradient.mT, _product(x, x.mT)), _product(x.mT, _product(x, gradient.mT))
    outside = left - _product(a, _product(x, left)) + right - _product(right, _product(x, a))
    return outside - _product(x.mT, _product(gradient, x.mT))


def _pinv(saved: Saved, gradient: Tensor) -> Gradients:
    (a,), (x,) = saved.inputs, saved.results
    if not saved.options.hermitian:
        return [_through_pseudoinverse(a, x, gradient)]
    of_a = _through_pseudoinverse(_mirror_lower(a), x, gradient)
    return [(of_a + of_a.mT) * 0.5]


def _gelsd(saved: Saved, gradient: Tensor, *_constants: Tensor) -> Gradients:
    """X is A⁺·B."""
    a, b = saved.inputs
    inverse = _run("pinv", saved.options, a)
    of_a = _through_pseudoinverse(a, inverse, _outer(a, gradient, b)) if saved.wanted[0] else None
    return [of_a, _product(inverse.mT, gradient)]


def _permutation(lu: Tensor, pivots: Tensor) -> Tensor:
    """P with A = P·L·U."""
    permutation: Tensor = torch.lu_unpack(lu.detach(), pivots, unpack_data=False)[0]
    return permutation


def _lu_factor(saved: Saved, gradient: Tensor, _of_pivots: Tensor) -> Gradients:
    """P·L⁻ᵀ·S·U⁻ᵀ, where S is Lᵀ·L̄ below the diagonal and Ū·Uᵀ elsewhere.

    What lies past the leading square is a solve with L or with U, and adds to that factor's gradient.
    """
    lu, pivots = saved.results
    (m, n), k = lu.shape[-2:], pivots.shape[-1]
    square, of_square = (x.narrow(-2, 0, k).narrow(-1, 0, k) for x in (lu, gradient))
    with_lt = Options(upper=True, unit_diagonal=True)
    if m < n:
        of_rest = _run("solve_triangular", with_lt, square.mT, gradient.narrow(-1, k, n - k))
        of_square = of_square - _product(of_rest, lu[..., k:].mT).tril(-1)
    elif m > n:
        of_rest = _solve(square.mT, gradient.narrow(-2, k, m - k), upper=False, left=False)
        of_square = of_square - _product(lu[..., k:, :].mT, of_rest).triu()
    middle = _product(_unit_lower(square).mT, of_square.tril(-1)).tril(-1)
    middle = middle + _product(of_square.triu(), square.triu().mT).triu()
    of_a = _solve(square.mT, _run("solve_triangular", with_lt, square.mT, middle), upper=False, left=False)
    if m != n:
        of_a = torch.cat([of_a, of_rest], -1 if m < n else -2)
    return [_product(_permutation(lu, pivots), of_a)]


def _through_solve(options: Options, a: Tensor, x: Tensor, of_b: Tensor) -> Tensor:
    """The gradient of a general matrix, from the solution and the gradient of B."""
    of_a = -(_outer(a, of_b, x) if options.left else _outer(a, x.mT, of_b.mT))
    return of_a.mT if options.transpose else of_a


def _general_solve(saved: Saved, gradient: Tensor) -> Gradients:
    options, a, (x,) = saved.options, saved.inputs[0], saved.results
    of_b = _run("solve", options._replace(transpose=not options.transpose), a, gradient)
    return [_through_solve(options, a, x, of_b) if saved.wanted[0] else None, of_b]


def _lu_solve(saved: Saved, gradient: Tensor) -> Gradients:
    options, (lu, pivots, _), (x,) = saved.options, saved.inputs, saved.results
    of_b = _run("lu_solve", options._replace(transpose=not options.transpose), lu, pivots, gradient)
    if not saved.wanted[0]:
        return [None, None, of_b]
    of_product = _product(_permutation(lu, pivots[..., 0, :]).mT, _through_solve(options, lu, x, of_b))
    of_l, of_u = _product(of_product, lu.triu().mT), _product(_unit_lower(lu).mT, of_product)
    return [of_l.tril(-1) + of_u.triu(), None, of_b]


def _inv(saved: Saved, gradient: Tensor) -> Gradients:
    (inverse,) = saved.results
    return [-_product(inverse.mT, gradient, inverse.mT)]


def _det(saved: Saved, gradient: Tensor) -> Gradients:
    """The cofactors, det·A⁻ᵀ. They are continuous in A, so a tiny pivot can stand in for a zero."""
    (a,) = saved.inputs
    if not a.numel():
        return [torch.zeros_like(a)]
    lu, pivots, _ = torch.ops.warpfactor.lu_factor(a, *Options(), False)
    limits, n = torch.finfo(a.dtype), a.shape[-1]
    tiny = (limits.eps * lu.detach().triu().abs().amax((-2, -1))[..., None]).clamp(min=limits.tiny)
    lu = lu + torch.diag_embed(tiny * (lu.diagonal(0, -2, -1) == 0))
    diagonal = lu.diagonal(0, -2, -1).double()
    swaps = pivots != torch.arange(1, n + 1, device=a.device)
    scale = gradient * torch.where(swaps, -diagonal, diagonal).prod(-1).to(a.dtype)
    identity = torch.eye(n, dtype=a.dtype, device=a.device)
    return [
        _run("lu_solve", Options(transpose=True), lu, pivots[..., None, :], scale[..., None, None] * identity)
    ]


def _slogdet(saved: Saved, _of_sign: Tensor, gradient: Tensor) -> Gradients:
    return [gradient[..., None, None] * _run("inv", Options(), saved.inputs[0]).mT]


def no_gradient(saved: Saved, *gradients: Tensor) -> Gradients:
    """For each operation that has no formula."""
    raise RuntimeError("this form of the result has no gradient; use `qr`, `eigh` or `svd`")


FORMULAS: dict[str, Callable[..., Gradients]] = {
    "cholesky": _cholesky,
    "cholesky_jitter": _cholesky,
    "cholesky_solve": functools.partial(_in_triangle, whole_cholesky_solve),
    "cholesky_inverse": functools.partial(_in_triangle, whole_cholesky_inverse),
    "solve_triangular": _solve_triangular,
    "qr": _qr,
    "householder_product": _householder_product,
    "ormqr": _ormqr,
    "lstsq": _lstsq,
    "eigh": _eigh,
    "svd": _svd,
    "pinv": _pinv,
    "gelsd": _gelsd,
    "polar": _polar,
    "lu_factor": _lu_factor,
    "lu_solve": _lu_solve,
    "solve": _general_solve,
    "inv": _inv,
    "det": _det,
    "slogdet": _slogdet,
}
# The result of an operation that has no gradient, though it is of a floating type.
CONSTANTS = {"gelsd": 2, "slogdet": 0}
