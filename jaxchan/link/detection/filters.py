"""Centred FIR filters of a few channels, as matrix products.

On a CPU these are several times faster than convolutions. Filters are `[outputs, inputs, length]`
with an odd length, and signals are zero beyond their ends.
"""

import jax
import jax.numpy as jnp

ROW = 32
"""Samples in one row of the product. A signal's length is a multiple of it."""


def toeplitz(taps: jax.Array, rows: int, columns: int, start: int = 0) -> jax.Array:
    """The filters as matrices `[outputs, inputs, rows, columns]`.

    Row r makes output sample r, and column c takes input sample `start + c`.
    """
    length = taps.shape[-1]
    lags = jnp.arange(rows)[:, None] - jnp.arange(columns) - start + length // 2
    return jnp.where((lags >= 0) & (lags < length), taps[..., lags.clip(0, length - 1)], 0)


def convolve(signal: jax.Array, taps: jax.Array) -> jax.Array:
    """`[..., inputs, samples]` to `[..., outputs, samples]`."""
    *batch, inputs, samples = signal.shape
    reach = taps.shape[-1] // 2
    blocks = -(-2 * reach // ROW) + 1
    padded = _pad(signal, reach, (blocks - 1) * ROW - reach).reshape(*batch, inputs, -1, ROW)
    wide = jnp.concatenate([padded[..., n : n + samples // ROW, :] for n in range(blocks)], -1)
    matrix = toeplitz(taps, ROW, blocks * ROW, -reach)
    product = jnp.einsum("...irw,oicw->...orc", wide, matrix, precision="highest")
    return product.reshape(*batch, -1, samples)


def convolve_each(signal: jax.Array, taps: jax.Array) -> jax.Array:
    """Every row of `[..., samples]` through the one filter `[length]`."""
    return convolve(signal[..., None, :], taps[None, None])[..., 0, :]


def shifts(signal: jax.Array, first: int, count: int) -> jax.Array:
    """`[..., samples]` to `[..., count, samples]`, where row k is `first + k` samples ahead."""
    padded = _pad(signal, max(-first, 0), max(first + count - 1, 0))

    def row(start: jax.Array) -> jax.Array:
        return jax.lax.dynamic_slice_in_dim(padded, start, signal.shape[-1], -1)

    return jax.vmap(row, out_axes=-2)(max(first, 0) + jnp.arange(count))


def _pad(signal: jax.Array, before: int, after: int) -> jax.Array:
    return jnp.pad(signal, [(0, 0)] * (signal.ndim - 1) + [(before, after)])
