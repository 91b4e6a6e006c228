"""Where the derivative of a Cholesky factorization is worth taking by halves.

Going through the steps of a factorization by halves skips the zeros of L, and the mirror image of a symmetric
matrix. That leaves a third of the work or less, but takes more calls.
"""

import math

from ._operations import Shape

# The least count·n³ of a batch that is cut, and what the first half's order is a multiple of.
LEAST_WORK = 1 << 33
STEP = 128


def first_half(shape: Shape) -> int:
    """Its order, or zero if the matrices should stay whole."""
    n = shape[-1]
    return n // (2 * STEP) * STEP if n >= 2 * STEP and math.prod(shape) * n >= LEAST_WORK else 0
