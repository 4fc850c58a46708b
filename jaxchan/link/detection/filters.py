"""Centred FIR filters of a few channels, as matrix products.

On a CPU these are several times faster than convolutions. Filters are `[outputs, inputs, length]`
with an odd length, and signals are zero beyond their ends.
"""

import jax
import jax.numpy as jnp
import numpy as np

ROW = 32
"""Samples in one row of the product. A signal's length is a multiple of it."""


def toeplitz(taps: jax.Array, rows: int, columns: int, start: int = 0) -> jax.Array:
    """The filters as matrices `[outputs, inputs, rows, columns]`.

    Row r makes output sample r, and column c takes input sample `start + c`.
    """
    length = taps.shape[-1]
    lags = np.arange(rows)[:, None] - np.arange(columns) - start + length // 2
    return taps[..., lags.clip(0, length - 1)] * ((lags >= 0) & (lags < length))


def convolve(signal: jax.Array, taps: jax.Array) -> jax.Array:
    """`[..., inputs, samples]` to `[..., outputs, samples]`."""
    *batch, inputs, samples = signal.shape
    reach = taps.shape[-1] // 2
    width = ROW + 2 * reach
    rows = _slices(_pad(signal, reach), np.arange(0, samples, ROW), width)
    rows = rows.swapaxes(-3, -2).reshape(-1, inputs * width)
    matrix = toeplitz(taps, ROW, width, -reach).transpose(1, 3, 0, 2).reshape(inputs * width, -1)
    product = jnp.matmul(rows, matrix, precision="highest").reshape(*batch, -1, len(taps), ROW)
    return product.swapaxes(-3, -2).reshape(*batch, len(taps), samples)


def convolve_each(signal: jax.Array, taps: jax.Array) -> jax.Array:
    """Every row of `[..., samples]` through the one filter `[length]`."""
    return convolve(signal[..., None, :], taps[None, None])[..., 0, :]


def shifts(signal: jax.Array, offsets: np.ndarray) -> jax.Array:
    """`[..., samples]` to `[..., offsets, samples]`, where row k is `offsets[k]` samples ahead."""
    reach = np.abs(offsets).max()
    return _slices(_pad(signal, reach), reach + offsets, signal.shape[-1])


def _slices(signal: jax.Array, starts: np.ndarray, length: int) -> jax.Array:
    def of_row(row: jax.Array) -> jax.Array:
        return jax.vmap(lambda start: jax.lax.dynamic_slice_in_dim(row, start, length))(starts)

    rows = signal.reshape(-1, signal.shape[-1])
    return jax.vmap(of_row)(rows).reshape(*signal.shape[:-1], -1, length)


def _pad(signal: jax.Array, reach: int) -> jax.Array:
    # XLA fuses jnp.pad with its neighbours into loops that it cannot vectorise.
    zeros = jnp.zeros((*signal.shape[:-1], reach))
    return jnp.concatenate([zeros, signal, zeros], -1)
