"""Weights `w` for which `rows @ w` comes closest to a target, real or complex."""

import jax
import jax.numpy as jnp
import numpy as np


def least_squares(rows: np.ndarray, target: np.ndarray, ridge: float = 1e-7) -> np.ndarray:
    """The optimum, in float64. `ridge` is relative to the columns' mean energy.

    >>> least_squares(np.array([[1, 0], [0, 2j], [1, 2j]]), np.array([3, 2, 5])).round(4) + 0
    array([3.+0.j, 0.-1.j])
    """
    rows = np.ascontiguousarray(rows, np.result_type(rows, np.float64))
    adjoint = rows.conj().T if np.iscomplexobj(rows) else rows.T
    gram = adjoint @ rows
    gram[np.diag_indices_from(gram)] += ridge * gram.diagonal().real.mean() + 1e-30
    return np.linalg.solve(gram, adjoint @ target)


def normalised_lms(rows: np.ndarray, target: np.ndarray, step: float, passes: int) -> np.ndarray:
    """The weights after `passes` over the rows from zero, with `step` halved after each."""
    return np.asarray(_lms(rows, target, step / 2.0 ** np.arange(passes)))


@jax.jit
def _lms(rows: jax.Array, target: jax.Array, steps: jax.Array) -> jax.Array:
    energy = jnp.sum(jnp.abs(rows) ** 2, axis=1)
    scales = 1 / (energy + energy.mean())

    def one_pass(weights: jax.Array, step: jax.Array) -> tuple[jax.Array, None]:
        def update(weights: jax.Array, example: tuple[jax.Array, ...]) -> tuple[jax.Array, None]:
            row, wanted, scale = example
            return weights + step * scale * (wanted - jnp.sum(row * weights)) * row.conj(), None

        return jax.lax.scan(update, weights, (rows, target, scales))[0], None

    start = jnp.zeros(rows.shape[1], jnp.result_type(rows, target))
    return jax.lax.scan(one_pass, start, steps)[0]
