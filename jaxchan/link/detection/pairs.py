"""Algebra on one I/Q pair a symbol: vectors `[2, symbols]` and matrices `[2, 2, symbols]`.

A band, `[lags, 2, 2, symbols]`, ties each symbol to its neighbours, with itself in the middle.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np

from jaxchan.link.detection.filters import shifts

EYE = np.eye(2, dtype=np.float32)[..., None]
SOLVER_STEPS = 20


def times(matrices: jax.Array, vectors: jax.Array) -> jax.Array:
    """Each symbol's matrix times its vector."""
    return matrices[:, 0] * vectors[0] + matrices[:, 1] * vectors[1]


def inverse(matrices: jax.Array) -> jax.Array:
    """Each symbol's inverse."""
    (a, b), (c, d) = matrices
    return jnp.array([[d, -b], [-c, a]]) / (a * d - b * c)


def neighbours(vectors: jax.Array, lags: int) -> jax.Array:
    """`[lags, 2, symbols]`, in the order of a band."""
    return shifts(vectors, np.arange(lags) - lags // 2).swapaxes(0, 1)


def band_times(band: jax.Array, vectors: jax.Array) -> jax.Array:
    """The banded matrix times the vectors of all symbols."""
    return jnp.sum(band * neighbours(vectors, len(band))[:, None], (0, 2))


def diagonal(band: jax.Array) -> jax.Array:
    """Each symbol's own matrix, kept invertible where a direction is not seen at all."""
    own = band[len(band) // 2]
    return own + 1e-4 * own[0, 0].mean() * EYE


def solve(band: jax.Array, slack: jax.Array, pull: jax.Array) -> jax.Array:
    """`(band + 1 / slack**2)^-1 pull` by conjugate gradients. No slack means no move."""
    solution, _ = jax.scipy.sparse.linalg.cg(
        lambda scaled: scaled + slack * band_times(band, slack * scaled),
        slack * pull,
        M=functools.partial(times, inverse(slack[:, None] * diagonal(band) * slack + EYE)),
        maxiter=SOLVER_STEPS,
    )
    return slack * solution
