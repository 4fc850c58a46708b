"""How each symbol moves the received samples, and how much it is confused with its neighbours."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxchan.link.detection.filters import convolve, shifts, toeplitz
from jaxchan.link.detection.forward import (
    ForwardModel,
    LearnedLink,
    Slopes,
    linearize,
    modulate,
    whitened_taps,
)


class Couplings(NamedTuple):
    """The squared error around a guess, to second order. H is the model's Jacobian by symbols."""

    guess: jax.Array
    explained: jax.Array
    """The model's whitened output, less its offset: `[channels, samples]`."""
    residual: jax.Array
    pull: jax.Array
    """`H' residual`: `[2, symbols]`."""
    band: jax.Array
    """`H' H` of each symbol with its neighbours, itself in the middle: `[lags, 2, 2, symbols]`."""


def span(sps: int) -> int:
    """The symbol periods over which a symbol's response is followed: an even number."""
    return 2 * max(5, -(-12 // sps))


def couple(
    model: ForwardModel, link: LearnedLink, guess: jax.Array, target: jax.Array, seen: np.ndarray
) -> Couplings:
    """Linearize at the symbols `guess`. `target` is whitened, and counts only where it is `seen`.

    The residual is exact. Only the derivatives are cut to `span` symbols.
    """
    sps = target.shape[-1] // guess.shape[-1]
    bent, stages = linearize(model, link.params, modulate(guess, link.pulse, sps))
    explained = convolve(bent, whitened_taps(link))
    residual = (target - explained) * seen
    responses = _responses(link, stages, sps)
    pull = jnp.sum(responses * _around_symbols(residual, sps), (1, 2))
    return Couplings(guess, explained, residual, pull, _band(responses, sps))


def _responses(link: LearnedLink, stages: list[Slopes], sps: int) -> jax.Array:
    """The columns of H, each in its own window: `[2, channels, window, symbols]`."""
    width = span(sps) * sps

    def through(taps: jax.Array, change: jax.Array) -> jax.Array:
        matrix = toeplitz(taps, width, width).swapaxes(1, 2).reshape(len(taps) * width, -1)
        parts = change.reshape(2, -1, change.shape[-1])
        products = [jnp.matmul(matrix, part, precision="highest") for part in parts]
        return jnp.stack(products).reshape(2, len(taps), width, -1)

    first = link.pulse.shape[-1] // 2 + width // 2
    pulse = jnp.pad(link.pulse, [(0, 0), (0, 0), (width, width)])[..., first : first + width]
    change = pulse.swapaxes(0, 1)[..., None]
    for stage in stages:
        local = stage._replace(by_filtered=_around_symbols(stage.by_filtered, sps))
        change = local.onward(through(stage.params["taps"], change))
    return through(whitened_taps(link), change)


def _around_symbols(signal: jax.Array, sps: int) -> jax.Array:
    """`[..., samples]` to each symbol's window, `[..., window, symbols]`."""
    phases = signal.reshape(*signal.shape[:-1], -1, sps).swapaxes(-1, -2)
    windows = shifts(phases, np.arange(span(sps)) - span(sps) // 2).swapaxes(-3, -2)
    return windows.reshape(*signal.shape[:-1], -1, phases.shape[-1])


def _band(responses: jax.Array, sps: int) -> jax.Array:
    lags = span(sps)
    padded = jnp.pad(responses, [(0, 0), (0, 0), (lags * sps, 0), (0, lags)])

    def overlap(lag: jax.Array) -> tuple[jax.Array, jax.Array]:
        other = jax.lax.dynamic_slice(padded, (0, 0, (lags - lag) * sps, lag), responses.shape)
        later = jnp.sum(responses[:, None] * other, (2, 3))
        return later, jnp.roll(later.swapaxes(0, 1), lag, -1)

    later, earlier = jax.lax.map(overlap, jnp.arange(lags))
    return jnp.concatenate([earlier[:0:-1], later])
