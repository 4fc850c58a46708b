"""Windows of samples, and the products of a Volterra series in them."""

from itertools import combinations_with_replacement
from typing import TypeVar

import jax
import numpy as np

Array = TypeVar("Array", np.ndarray, jax.Array)


def windows(samples: np.ndarray, taps: int, step: int = 1, spacing: int = 1) -> np.ndarray:
    """A view `[rows, taps]`: row n is centred on sample `n * step`, with zeros past the ends.

    The centre is tap `taps // 2`, and taps lie `spacing` samples apart.

    >>> windows(np.arange(1, 6), taps=3, step=2)
    array([[0, 1, 2],
           [2, 3, 4],
           [4, 5, 0]])
    """
    padded = np.pad(samples, (taps // 2 * spacing, (taps - 1) // 2 * spacing))
    view = np.lib.stride_tricks.sliding_window_view(padded, (taps - 1) * spacing + 1)
    return view[::step, ::spacing]


def volterra_indices(memory: int, order: int, conjugate: bool = False) -> np.ndarray:
    """The taps of each distinct product: `[order, terms]`.

    With `conjugate` the last factor is conjugated, so it does not commute with the others.

    >>> volterra_indices(memory=11, order=2).shape
    (2, 66)
    """
    if conjugate:
        plain = combinations_with_replacement(range(memory), order - 1)
        terms = [(*taps, last) for taps in plain for last in range(memory)]
    else:
        terms = list(combinations_with_replacement(range(memory), order))
    return np.array(terms, int).reshape(-1, order).T


def volterra_terms(rows: Array, order: int, conjugate: bool = False) -> Array:
    """Each distinct product of `order` taps: `[..., memory]` to `[..., terms]`, in NumPy or JAX.

    A complex envelope wants `conjugate` at order 3: only `x x conj(x)` stays in the band.

    >>> volterra_terms(np.array([2, 3]), order=3)
    array([ 8, 12, 18, 27])
    """
    *others, last = volterra_indices(rows.shape[-1], order, conjugate)
    terms = rows[..., last].conj() if conjugate else rows[..., last]
    for taps in others:
        terms = terms * rows[..., taps]
    return terms
