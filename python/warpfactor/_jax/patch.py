"""Replaces the lowering of JAX's own linear-algebra primitives.

That sits below every transformation, so JAX's derivatives, batching and sharding rules work as before. JAX
also symmetrises the input before its primitive, and warpfactor's failed results are NaN, as JAX's are.
"""

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax._src.interpreters import ad, mlir
from jax._src.lax import linalg

from .._halves import first_half
from .._native import DeviceError
from .._operations import Array, Options
from .._patch import warn_once
from .._versions import is_at_least
from . import primitive
from .derivatives import change_of_factor
from .primitive import has_fixed_shape

Run = Callable[..., list[Array]]


class _Unsupported(Exception):
    """JAX's own lowering must take the call, or raise its own error."""


def _require_all_values(subset_by_index: tuple[int, int] | None, a: Array) -> None:
    if subset_by_index not in (None, (0, min(a.shape[-2:]))):
        raise _Unsupported


def _cholesky(run: Run, a: Array) -> list[Array]:
    return run("cholesky", Options(), a)[:1]


def _triangular_solve(run: Run, a: Array, b: Array, **form: bool) -> list[Array]:
    options = Options(
        not form["lower"], form["left_side"], form["unit_diagonal"], transpose=form["transpose_a"]
    )
    return run("trsm", options, a, b)


def _lu(run: Run, a: Array) -> list[Array]:
    lu, pivots, _ = run("lu_factor", Options(), a)
    return [lu, pivots - 1, linalg.lu_pivots_to_permutation(pivots - 1, a.shape[-2])]


def _geqrf(run: Run, a: Array) -> list[Array]:
    return run("geqrf", Options(), a)[:2]


def _householder_product(run: Run, raw: Array, tau: Array) -> list[Array]:
    return run("householder_product", Options(), raw, tau[..., None, :])[:1]


def _ormqr(run: Run, raw: Array, tau: Array, c: Array, *, left: bool, transpose: bool) -> list[Array]:
    return run("ormqr", Options(left=left, transpose=transpose), raw, tau[..., None, :], c)[:1]


def _eigh(run: Run, a: Array, *, lower: bool, subset_by_index: Any = None, **_: object) -> list[Array]:
    _require_all_values(subset_by_index, a)
    values, vectors, _status = run("eigh", Options(upper=not lower), a)
    return [vectors, values]


def _svd(
    run: Run, a: Array, *, full_matrices: bool, compute_uv: bool, subset_by_index: Any = None, **_: object
) -> list[Array]:
    _require_all_values(subset_by_index, a)
    if not compute_uv:
        return run("svdvals", Options(), a)[:1]
    u, values, vt, _status = run("svd", Options(complete=full_matrices), a)
    return [values, u, vt]


# `qr`, `solve`, `inv`, `det`, `lstsq`, `cho_solve` and many more are made of these.
RULES: dict[str, Callable[..., list[Array]]] = {
    "cholesky_p": _cholesky,
    "triangular_solve_p": _triangular_solve,
    "lu_p": _lu,
    "geqrf_p": _geqrf,
    "householder_product_p": _householder_product,
    "ormqr_p": _ormqr,
    "eigh_p": _eigh,
    "svd_p": _svd,
}


def _or_else(rule: Callable[..., list[Array]], original: Any, platform: str) -> Callable[..., Any]:
    function = functools.partial(rule, functools.partial(primitive.run_if_usable, platform))

    def lower(ctx: Any, *operands: Any, **parameters: Any) -> Any:
        if ctx.avals_in[0].dtype in ("float32", "float64"):
            try:
                with contextlib.suppress(_Unsupported):
                    return mlir.lower_fun(function, multiple_results=True)(ctx, *operands, **parameters)
            except (DeviceError, MemoryError) as error:
                warn_once("JAX", str(error))
        return getattr(original, "rule", original)(ctx, *operands, **parameters)

    return lower


def replace(platform: str) -> Callable[[], None]:
    """Returns what puts JAX's own rules back. Both drop what JAX has compiled."""
    table = mlir._platform_specific_lowerings[platform]
    rules = {getattr(linalg, name): rule for name, rule in RULES.items() if hasattr(linalg, name)}
    before = {key: table[key] for key in rules if key in table}
    for key, rule in rules.items():
        mlir.register_lowering(
            key, _or_else(rule, before.get(key) or mlir._lowerings[key], platform), platform
        )
    jax.clear_caches()

    def restore() -> None:
        for key in rules:
            del table[key]
        table.update(before)
        jax.clear_caches()

    return restore


def replace_derivative(_: str) -> Callable[[], None]:
    """Gives large Cholesky factorizations a quicker rule. A derivative is the same for all platforms."""
    original = ad.primitive_jvps[linalg.cholesky_p]
    divide = functools.partial(linalg.triangular_solve, lower=True, transpose_a=True)

    def rule(inputs: Sequence[Array], tangents: Sequence[Array]) -> Any:
        (a,), (change,) = inputs, tangents
        if a.dtype not in ("float32", "float64") or not has_fixed_shape(a) or not first_half(a.shape):
            return original(inputs, tangents)
        factor = jnp.tril(linalg.cholesky_p.bind(a))
        return factor, change_of_factor(factor, jnp.tril(change) + jnp.tril(change, -1).mT, divide)

    # Earlier versions read both triangles of a tangent, so their gradients of unsymmetrised input differ.
    if is_at_least(jax.__version__, "0.11.2"):
        ad.primitive_jvps[linalg.cholesky_p] = rule
    return lambda: ad.primitive_jvps.update({linalg.cholesky_p: original})
