"""The generator: a network that gives each tap's physics, and a sounder that makes it fade."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from jaxchan.channel.fewshot.tasks import DETAILS, OVERALL, Summary
from jaxchan.dsp.pdp import Array

_WIDTH = 48
_DEEPEST_FADE = 3e-4
_NEPERS_PER_DB = float(np.log(10) / 10)


class Physics(NamedTuple):
    """What varies slowly. Each field is `[..., taps]`."""

    mean_db: Array
    """A correction to the shrunk mean."""
    level_db: Array
    """Of the steady and the diffuse power together, over that mean."""
    k_factor: Array
    """The natural logarithm of the steady power over the diffuse."""
    echo_threshold: Array
    """A tap holds an echo if a standard normal number exceeds this."""
    echo_db: Array
    echo_slope_db: Array
    """How much stronger a rarer echo is."""
    band_width: Array
    """Where the sounder's window has fallen to 1/e, as a share of the grid's band."""
    band_edge: Array
    """The exponent of that fall: 2 is a Gaussian window, and a large one is none."""


class Generator(nn.Module):
    """The same small network on every tap, so its weights fit any grid."""

    @nn.compact
    def __call__(self, summary: Summary) -> Physics:
        features, details_db = summary
        x = _hidden(nn.Dense(_WIDTH)(features))
        x += _hidden(nn.Dense(_WIDTH)(x))
        outputs = nn.Dense(DETAILS + 5, kernel_init=nn.initializers.zeros)(x)
        level, k_factor, rarity, echo, slope = jnp.moveaxis(outputs[..., DETAILS:], -1, 0)
        x = _hidden(nn.Dense(16)(features[..., :1, -OVERALL:]))
        width, edge = jnp.moveaxis(nn.Dense(2, kernel_init=nn.initializers.zeros)(x), -1, 0)
        return Physics(
            mean_db=0.5 * (outputs[..., :DETAILS] * details_db).sum(-1),
            level_db=2 + 3 * level,
            k_factor=8 * jnp.tanh(0.3 * k_factor - 0.2),
            echo_threshold=1.5 + 2 * jnp.tanh(0.4 * rarity + 0.2),
            echo_db=60 * nn.sigmoid(echo - 2),
            echo_slope_db=20 * nn.sigmoid(slope - 1.5),
            band_width=jnp.broadcast_to(jnp.exp(2.5 * jnp.tanh(0.4 * width) - 0.4), level.shape),
            band_edge=jnp.broadcast_to(1.5 + 6 * nn.sigmoid(edge - 1), level.shape),
        )


def sound(physics: Physics, noise: Array) -> Array:
    """Fine structure `[..., rows, taps]` in dB, in NumPy or, differentiably, in JAX.

    `noise[3, ..., rows, taps]` is standard normal. One part places the echoes. The other two are
    the gains of the scatter, which passes through the window and beats with the steady part.
    """
    xp = noise.__array_namespace__()
    p = Physics(*(values[..., None, :] for values in physics))
    excess = noise[0] - p.echo_threshold
    present = (1 + xp.tanh(2.5 * excess)) / 2
    echo_db = present * p.echo_db + p.echo_slope_db * xp.maximum(excess, 0)
    steady = (1 + xp.tanh(p.k_factor / 2)) / 2
    scatter = xp.sqrt((xp.exp(_NEPERS_PER_DB * echo_db) - steady + 1e-6) / 2) * noise[1:]

    taps = noise.shape[-1]
    frequency = ((np.arange(taps // 2 + 1) + 0.25) * 2 / taps).astype(np.float32)
    fall = xp.exp(xp.minimum(p.band_edge[..., :1] * xp.log(frequency / p.band_width[..., :1]), 3))
    window = xp.exp(-fall)
    window /= xp.sqrt((window**2).mean(-1, keepdims=True))
    in_phase, quadrature = xp.fft.irfft(xp.fft.rfft(scatter) * window, taps)
    power = (xp.sqrt(steady) + in_phase) ** 2 + quadrature**2
    fading_db = xp.log(power + _DEEPEST_FADE) / _NEPERS_PER_DB
    return p.level_db + fading_db


@jax.jit
def describe(params: Any, summary: Summary) -> Physics:
    """The generator's physics for a summary."""
    physics: Any = Generator().apply({"params": params}, summary)
    return physics


def _hidden(x: jax.Array) -> jax.Array:
    return nn.leaky_relu(x, 0.1)
