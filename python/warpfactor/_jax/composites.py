"""The functions that are made of several operations, with their closed-form derivatives."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy

from .. import _composites
from .._operations import Array
from . import LIBRARY
from .derivatives import symmetric_part
from .product import product

Arrays = Sequence[Array]


def _constant(status: Array) -> Array:
    return numpy.zeros(status.shape, jax.dtypes.float0)


@jax.custom_jvp
def _log_prob(covariance: Array, residual: Array) -> Arrays:
    value, _, _, status = _composites.log_prob(LIBRARY, covariance, residual)
    return value, status


@_log_prob.defjvp
def _log_prob_jvp(inputs: Arrays, tangents: Arrays) -> tuple[Arrays, Arrays]:
    value, factor, whitened, status = _composites.log_prob(LIBRARY, *inputs)
    column, inverse = _composites.weights(LIBRARY, factor, whitened), _composites.inverse(LIBRARY, factor)
    weights, stretched = column[..., 0], product(tangents[0], column)[..., 0]
    change = (weights * (0.5 * stretched - tangents[1])).sum(-1) - 0.5 * (inverse * tangents[0]).sum((-2, -1))
    return (value, status), (change, _constant(status))


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _power(exponent: float, least: float, a: Array) -> Arrays:
    result, _, _, status = _composites.power(LIBRARY, a, exponent, least)
    return result, status


@_power.defjvp
def _power_jvp(exponent: float, least: float, inputs: Arrays, tangents: Arrays) -> tuple[Arrays, Arrays]:
    result, values, vectors, status = _composites.power(LIBRARY, inputs[0], exponent, least)
    slopes = _composites.slopes(LIBRARY, values, exponent, least)
    change = product(vectors, slopes * product(vectors.mT, symmetric_part(tangents[0]), vectors), vectors.mT)
    return (result, status), (change, _constant(status))


COMPOSITES: dict[str, Callable[..., Any]] = {"gaussian_log_prob": _log_prob, "symmetric_power": _power}
