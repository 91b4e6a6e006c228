"""The derivative of each operation, in forward mode. JAX gets reverse mode by transposing the solves in them.

A rule takes the options, the inputs, the results and the inputs' tangents, and returns the results' tangents.
The rules are made of differentiable calls, so they have derivatives too. As in PyTorch, a symmetric matrix
changes by the symmetric part of its tangent, though only one triangle of it was read.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.interpreters import ad

from .._halves import first_half
from .._operations import Array, Options
from .primitive import PRIMITIVE, has_fixed_shape, run
from .product import product

Arrays = Sequence[Array]


def symmetric_part(x: Array) -> Array:
    return (x + x.mT) * 0.5


def _first(name: str, options: Options, *inputs: Array) -> Array:
    return run(name, options, *inputs)[0]


def _solve(a: Array, b: Array, *, upper: bool, left: bool = True, unit: bool = False) -> Array:
    return _first("solve_triangular", Options(upper, left, unit), a, b)


def _diagonal(x: Array) -> Array:
    return (x * _identity(x)).sum(-1)


def _identity(like: Array) -> Array:
    return jnp.eye(like.shape[-2], like.shape[-1], dtype=like.dtype)


def _unit_lower(x: Array) -> Array:
    return jnp.tril(x, -1) + _identity(x)


def _reciprocal(x: Array) -> Array:
    """With 1/0 = 0: equal or zero values do no harm to a loss that does not care how their vectors turn."""
    return jnp.where(x == 0, 0, 1 / jnp.where(x == 0, 1, x))


def _change_of_side(options: Options, da: Array, x: Array, db: Array) -> Array:
    """The right-hand side whose solution is the tangent of X."""
    da = da.mT if options.transpose else da
    return db - (product(da, x) if options.left else product(x, da))


def change_of_factor(factor: Array, change: Array, divide: Callable[[Array, Array], Array]) -> Array:
    """L times the lower triangle of L⁻¹·dA·L⁻ᵀ, with its diagonal halved. `divide(L, B)` is B·L⁻ᵀ."""
    if not (k := first_half(factor.shape) if has_fixed_shape(factor) else 0):
        middle = divide(factor, divide(factor, change).mT)
        return product(factor, jnp.tril(middle) - 0.5 * jnp.triu(jnp.tril(middle)))
    first, below = factor[..., :k, :k], factor[..., k:, :k]
    of_first = change_of_factor(first, change[..., :k, :k], divide)
    of_below = divide(first, change[..., k:, :k] - product(below, of_first.mT))
    of_rest = change[..., k:, k:] - 2 * symmetric_part(product(of_below, below.mT))
    of_last = change_of_factor(factor[..., k:, k:], of_rest, divide)
    return jnp.block([[of_first, jnp.zeros_like(below.mT)], [of_below, of_last]])


def _cholesky(options: Options, inputs: Arrays, results: Arrays, tangents: Arrays) -> Arrays:
    """Any jitter counts as a constant."""

    def divide(factor: Array, b: Array) -> Array:
        return _first("solve_triangular", Options(left=False, transpose=True), factor, b)

    change = change_of_factor(
        results[0].mT if options.upper else results[0], symmetric_part(tangents[0]), divide
    )
    return [change.mT if options.upper else change]


def _through_factor(options: Options, factor: Array, tangent: Array) -> Array:
    """The tangent of the matrix that a Cholesky factor stands for."""
    factor, tangent = (jnp.tril(x.mT if options.upper else x) for x in (factor, tangent))
    return 2 * symmetric_part(product(tangent, factor.mT))


def _cholesky_solve(options: Options, inputs: Arrays, results: Arrays, tangents: Arrays) -> Arrays:
    da = _through_factor(options, inputs[0], tangents[0])
    return [_first("cholesky_solve", options, inputs[0], tangents[1] - product(da, results[0]))]


def _cholesky_inverse(options: Options, inputs: Arrays, results: Arrays, tangents: Arrays) -> Arrays:
    return [-product(results[0], _through_factor(options, inputs[0], tangents[0]), results[0])]


def _solve_triangular(options: Options, inputs: Arrays, results: Arrays, tangents: Arrays) -> Arrays:
    (da, db), offset = tangents, int(options.unit_diagonal)
    da = jnp.triu(da, offset) if options.upper else jnp.tril(da, -offset)
    return [_first("solve_triangular", options, inputs[0], _change_of_side(options, da, results[0], db))]


def _qr(options: Options, inputs: Arrays, results: Arrays, tangents: Arrays) -> Arrays:
    """Q turns by the skew matrix that has the lower triangle of Qᵀ·dA·R⁻¹, where R is the leading square."""
    (q, r), (da,), k = results, tangents, min(inputs[0].shape[-2:])
    if q.shape[-1] > k:
        raise TypeError(
            "the complete Q of a tall matrix is not unique, so it has no derivative; use 'reduced'"
        )
    divided = _solve(r[..., :k], da[..., :k], upper=True, left=False)
    inside = product(q.mT, divided)
    turn = jnp.tril(inside, -1) - jnp.tril(inside, -1).mT
    return [product(q, turn - inside) + divided, jnp.triu(product(q.mT, da) - product(turn, r))]


def _reflect(raw: Array, tau: Array, c: Array, transpose: bool) -> Array:
    """Q·C as C − V·Z, where Z solves (I + D·S)·Z = D·Vᵀ·C, with D = diag(τ) and S the strict upper triangle
    of Vᵀ·V. For Qᵀ·C it is the lower one."""
    v = _unit_lower(raw[..., : tau.shape[-1]])
    z = _solve(tau.mT * product(v.mT, v), tau.mT * product(v.mT, c), upper=not transpose, unit=True)
    return c - product(v, z)


def _householder_product(options: Options, inputs: Arrays, results: Arrays, tangents: Arrays) -> Arrays:
    return [jax.jvp(lambda raw, tau: _reflect(raw, tau, _identity(raw), False), inputs, tangents)[1]]


def _ormqr(options: Options, inputs: Arrays, results: Arrays, tangents: Arrays) -> Arrays:
    def multiply(raw: Array, tau: Array, c: Array) -> Array:
        if options.left:
            return _reflect(raw, tau, c, options.transpose)
        return _reflect(raw, tau, c.mT, not options.transpose).mT

    return [jax.jvp(multiply, inputs, tangents)[1]]


def _lstsq(options: Options, inputs: Arrays, results: Arrays, tangents: Arrays) -> Arrays:
    """The derivative of the pseudo-inverse, each product with which is a least-squares solve."""
    (a, b), (x,), (da, db) = inputs, results, tangents
    solve, side = functools.partial(_first, "lstsq", options), db - product(da, x)
    if a.shape[-2] > a.shape[-1]:
        return [solve(a, side + solve(a.mT, product(da.mT, b - product(a, x))))]
    if a.shape[-2] == a.shape[-1]:
        return [solve(a, side)]
    turned = product(da.mT, solve(a.mT, x))
    return [solve(a, side - product(a, turned)) + turned]


def _eigh(options: Options, inputs: Arrays, results: Arrays, tangents: Arrays) -> Arrays:
    values, vectors = results
    inside = product(vectors.mT, symmetric_part(tangents[0]), vectors)
    return [
        _diagonal(inside),
        product(vectors, inside * _reciprocal(values[..., None, :] - values[..., None])),
    ]


def _svd_parts(factors: Arrays, da: Array) -> tuple[Array, Array, Array]:
    """Uᵀ·dA·V, and how U and Vᵀ leave their own spans."""
    u, values, vt = factors
    inside, scales = product(u.mT, da, vt.mT), _reciprocal(values)
    m, n = da.shape[-2:]
    of_u = (product(da, vt.mT) - product(u, inside)) * scales[..., None, :] if m > n else jnp.zeros_like(u)
    of_vt = (product(u.mT, da) - product(inside, vt)) * scales[..., None] if m < n else jnp.zeros_like(vt)
    return inside, of_u, of_vt


def _svd(options: Options, inputs: Arrays, results: Arrays, tangents: Arrays) -> Arrays:
    """U and V turn together by the gaps σⱼ − σᵢ, and against each other by the sums.

    The vectors that complete a factor are not unique, and count as constants.
    """
    (whole_u, values, whole_vt), k = results, results[1].shape[-1]
    u, vt = whole_u[..., :k], whole_vt[..., :k, :]
    inside, of_u, of_vt = _svd_parts((u, values, vt), tangents[0])
    rows, columns = values[..., None], values[..., None, :]
    together = symmetric_part(inside) * _reciprocal(columns - rows)
    against = (inside - inside.mT) * 0.5 * _reciprocal(columns + rows)
    of_u, of_vt = of_u + product(u, together + against), of_vt + product((together - against).mT, vt)
    return [
        jnp.concatenate([of_u, jnp.zeros_like(whole_u[..., k:])], -1),
        _diagonal(inside),
        jnp.concatenate([of_vt, jnp.zeros_like(whole_vt[..., k:, :])], -2),
    ]


def _polar(options: Options, inputs: Arrays, results: Arrays, tangents: Arrays) -> Arrays:
    """H is Uᵀ·A, and U turns by the sums σᵢ + σⱼ, so equal singular values do no harm."""
    (a,), (da,) = inputs, tangents
    u, values, vt, _ = run("svd", Options(), a)
    inside, of_u, of_vt = _svd_parts((u, values, vt), da)
    turn = (inside - inside.mT) * _reciprocal(values[..., None] + values[..., None, :])
    change = product(product(u, turn) + of_u, vt) + product(u, of_vt)
    return [change, symmetric_part(product(change.mT, a) + product(results[0].mT, da))]


def _through_pseudoinverse(a: Array, x: Array, da: Array) -> Array:
    """−X·dA·X + X·Xᵀ·dAᵀ·(I − A·X) + (I − X·A)·dAᵀ·Xᵀ·X, with no product that is long on both sides."""
    if a.shape[-2] < a.shape[-1]:
        return _through_pseudoinverse(a.mT, x.mT, da.mT).mT
    left, right = product(x, x.mT, da.mT), product(da.mT, x.mT, x)
    return left - product(left, a, x) + right - product(x, a, right) - product(x, da, x)


def _pinv(options: Options, inputs: Arrays, results: Arrays, tangents: Arrays) -> Arrays:
    (a,), (da,) = inputs, tangents
    if options.hermitian:
        a, da = jnp.tril(a) + jnp.tril(a, -1).mT, symmetric_part(da)
    return [_through_pseudoinverse(a, results[0], da)]


def _gelsd(options: Options, inputs: Arrays, results: Arrays, tangents: Arrays) -> Arrays:
    """X is A⁺·B. The singular values count as constants."""
    return [jax.jvp(lambda a, b: product(_first("pinv", options, a), b), inputs, tangents)[1]]


def _rows_of_factors(pivots: Array, rows: int) -> Array:
    """For each row of L·U, the row of A that it equals."""
    return jax.lax.linalg.lu_pivots_to_permutation(pivots - 1, rows)[..., None]


def _lu_factor(options: Options, inputs: Arrays, results: Arrays, tangents: Arrays) -> Arrays:
    """L and U share the two triangles of L⁻¹·P·dA·U⁻¹. What lies past the leading square is a solve."""
    (lu, pivots), k = results, results[1].shape[-1]
    da, square = jnp.take_along_axis(tangents[0], _rows_of_factors(pivots, lu.shape[-2]), -2), lu[..., :k, :k]
    middle = _solve(square, _solve(square, da[..., :k, :k], upper=False, unit=True), upper=True, left=False)
    of_l = product(_unit_lower(square), jnp.tril(middle, -1))
    of_u = product(jnp.triu(middle), jnp.triu(square))
    if lu.shape[-1] > k:
        rest = _solve(square, da[..., k:] - product(of_l, lu[..., k:]), upper=False, unit=True)
        return [jnp.concatenate([of_l + of_u, rest], -1)]
    if lu.shape[-2] > k:
        rest = _solve(square, da[..., k:, :] - product(lu[..., k:, :], of_u), upper=True, left=False)
        return [jnp.concatenate([of_l + of_u, rest], -2)]
    return [of_l + of_u]


def _lu_solve(options: Options, inputs: Arrays, results: Arrays, tangents: Arrays) -> Arrays:
    (lu, pivots, _), (dlu, _, db) = inputs, tangents
    change = product(jnp.tril(dlu, -1), jnp.triu(lu)) + product(_unit_lower(lu), jnp.triu(dlu))
    da = jnp.take_along_axis(change, jnp.argsort(_rows_of_factors(pivots[..., 0, :], lu.shape[-1]), -2), -2)
    return [_first("lu_solve", options, lu, pivots, _change_of_side(options, da, results[0], db))]


def _general_solve(options: Options, inputs: Arrays, results: Arrays, tangents: Arrays) -> Arrays:
    return [
        _first("solve", options, inputs[0], _change_of_side(options, tangents[0], results[0], tangents[1]))
    ]


def _inv(options: Options, inputs: Arrays, results: Arrays, tangents: Arrays) -> Arrays:
    return [-product(results[0], tangents[0], results[0])]


def _det(options: Options, inputs: Arrays, results: Arrays, tangents: Arrays) -> Arrays:
    """The cofactors are det·A⁻ᵀ. They are continuous in A, so a tiny pivot can stand in for a zero."""
    lu, pivots, _ = run("lu_factor", Options(), inputs[0])
    limits, identity = jnp.finfo(lu.dtype), _identity(lu)
    largest = jax.lax.stop_gradient(abs(jnp.triu(lu)).max((-2, -1), keepdims=True, initial=0))
    lu = lu + jnp.maximum(limits.eps * largest, limits.tiny) * identity * (lu == 0)
    signs = jnp.where(pivots != jnp.arange(1, lu.shape[-1] + 1), -1, 1) * jnp.sign(_diagonal(lu))
    stand_in = signs.prod(-1) * jnp.exp(jnp.log(abs(_diagonal(lu))).sum(-1))
    scale = jnp.where(results[0] == 0, stand_in, results[0])[..., None, None]
    cofactors = _first("lu_solve", Options(transpose=True), lu, pivots[..., None, :], scale * identity)
    return [(cofactors * tangents[0]).sum((-2, -1))]


def _slogdet(options: Options, inputs: Arrays, results: Arrays, tangents: Arrays) -> Arrays:
    return [None, (_first("inv", Options(), inputs[0]).mT * tangents[0]).sum((-2, -1))]


Rule = Callable[[Options, Arrays, Arrays, Arrays], Arrays]
_RULES: dict[str, Rule] = {
    "cholesky": _cholesky,
    "cholesky_jitter": _cholesky,
    "cholesky_solve": _cholesky_solve,
    "cholesky_inverse": _cholesky_inverse,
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
# An operation whose derivative needs the vectors that it leaves out: the one that has them, and its result.
_PARTS = {"qr_r": ("qr", 1), "eigvalsh": ("eigh", 0), "svdvals": ("svd", 1)}


def _jvp(inputs: Arrays, tangents: Arrays, *, name: str, options: Options) -> tuple[Arrays, Arrays]:
    if name in _PARTS:
        whole, index = _PARTS[name]
        outputs, changes = _jvp(inputs, tangents, name=whole, options=options)
        return [outputs[index], outputs[-1]], [changes[index], changes[-1]]
    if name not in _RULES:
        raise TypeError("this form of the result has no derivative; use `qr`")
    outputs = run(name, options, *inputs)
    if name in _SOLVES and all(type(x) is ad.Zero for x in tangents[:-1]):
        changes = [_first(name, options, *inputs[:-1], tangents[-1])]
    else:
        dense = tuple(map(ad.instantiate_zeros, tangents))
        changes = _RULES[name](options, tuple(inputs), outputs[:-1], dense)
    changes = [*changes, *[None] * (len(outputs) - len(changes))]
    zeros = [ad.Zero(jax.typeof(x).to_tangent_aval()) for x in outputs]
    return outputs, [zero if x is None else x for x, zero in zip(changes, zeros, strict=True)]


# These are linear in their last input.
_SOLVES = ("cholesky_solve", "solve_triangular", "ormqr", "lstsq", "lu_solve", "solve")


def _transpose(cotangents: Arrays, *inputs: Any, name: str, options: Options) -> Arrays:
    *matrices, _ = inputs
    if name == "lstsq":
        matrices = [matrices[0].mT]
    elif name != "cholesky_solve":
        options = options._replace(transpose=not options.transpose)
    return [*[None] * len(matrices), _first(name, options, *matrices, ad.instantiate_zeros(cotangents[0]))]


ad.primitive_jvps[PRIMITIVE] = _jvp
ad.primitive_transposes[PRIMITIVE] = _transpose
