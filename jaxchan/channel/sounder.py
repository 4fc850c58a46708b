"""A differentiable channel sounder: paths in, the impulse response that a VNA would show out.

The result is that of `dsp.sweep.impulse_response` on a sweep of `taps` points, referred to the
band's centre. It is computed in the delay domain, where a path is a Dirichlet kernel and a window
a filter of a few taps. Delays are in taps, and wrap around as they do in a sweep.
"""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np

from jaxchan.dsp.sweep import WINDOWS

_SINE = [(-1) ** k * math.pi ** (2 * k + 1) / math.factorial(2 * k + 1) for k in range(6)]
_OFF_TAP = 1e-7  # A path exactly on a tap would give 0 / 0.


@functools.partial(jax.jit, static_argnames=("taps", "window"))
def sound(
    key: jax.Array,
    gains: jax.Array,
    delay_taps: jax.Array,
    taps: int,
    window: str = "none",
    noise_power: jax.Array | float | None = None,
) -> jax.Array:
    """Complex `responses[..., taps]` of `gains[..., paths]` at `delay_taps[..., paths]`.

    `noise_power[...]` is the mean power of the noise on a tap, after the window.
    """
    responses = path_response(gains, delay_taps, taps)
    if noise_power is not None:
        level = jnp.sqrt(jnp.asarray(noise_power) / noise_bandwidth(window))[..., None]
        responses += level * jax.random.normal(key, responses.shape, jnp.complex64)
    return apply_window(responses, window)


def path_response(gains: jax.Array, delay_taps: jax.Array, taps: int) -> jax.Array:
    """Paths through the band alone. Delays `[paths]`, shared by all, cost one matrix product."""
    kernels = dirichlet(delay_taps, taps)
    parts = [
        jnp.einsum("...p,...pt->...t", x, kernels, precision="highest")
        for x in (gains.real, gains.imag)
    ]
    return jax.lax.complex(*parts)


def dirichlet(delay_taps: jax.Array, taps: int) -> jax.Array:
    """The real response `[..., taps]` to a unit path: sin(pi x) / (taps sin(pi x / taps))."""
    delay_taps = jnp.asarray(delay_taps, jnp.float32)[..., None]
    whole = jnp.round(delay_taps)
    part = delay_taps - whole
    part += jnp.where(jnp.abs(part) < _OFF_TAP, 2 * _OFF_TAP, 0)
    apart = whole - np.arange(taps, dtype=np.float32)
    turns = jnp.round(apart / taps)
    halves = (apart + turns) / 2
    sign = 1 - 4 * (halves - jnp.floor(halves))
    return sign * (_sin_pi(part) / taps) / _sin_pi((apart - turns * taps + part) / taps)


def apply_window(responses: jax.Array, window: str) -> jax.Array:
    """Weight the band of `responses[..., taps]`. A path on a tap keeps its gain."""
    centre, *sides = WINDOWS[window]
    wrap = 1 if responses.shape[-1] % 2 else -1  # An even band is centred between two points.
    windowed = responses
    for shift, weight in enumerate(sides, 1):
        later = jnp.concatenate([wrap * responses[..., -shift:], responses[..., :-shift]], -1)
        earlier = jnp.concatenate([responses[..., shift:], wrap * responses[..., :shift]], -1)
        windowed += weight / (2 * centre) * (later + earlier)
    return windowed


def noise_bandwidth(window: str) -> float:
    """The sum of a unit path's profile under this window, and its gain on white noise."""
    centre, *sides = WINDOWS[window]
    return 1 + sum(side**2 for side in sides) / (2 * centre**2)


def _sin_pi(x: jax.Array) -> jax.Array:
    """sin(pi x) for |x| up to a little over 1/2, in products that a CPU vectorises."""
    return x * functools.reduce(lambda total, term: total * (x * x) + term, _SINE[::-1])
