"""Approximate message passing between the symbols of a linearized link."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxchan.link.detection import pairs
from jaxchan.link.detection.couplings import Couplings

SWEEPS = 8
_LEAK = 0.75  # of the neighbours' doubt acts as noise: the rest cancels, as they err together
_STEP = 1.6  # over a bound on the largest eigenvalue of the normalised band


class Prior(NamedTuple):
    """What is known of a chunk's symbols beforehand."""

    points: Any
    """The constellation, `[2, points]`. None stands for white Gaussian values."""
    power: Any
    """The mean power of I and of Q: `[2]`."""
    known: Any
    """`[2, symbols]`, and NaN where unknown."""
    outside: Any
    """`[symbols]`: beyond the frame, where a point or nothing may have been sent."""
    spacing: Any = 0.0
    """The least distance between points."""


class Belief(NamedTuple):
    """What is thought of each symbol."""

    means: jax.Array
    covariance: jax.Array
    values: jax.Array
    """The centre of its likelihood, which owes nothing to its own prior."""
    pull: jax.Array
    """From the mean towards that centre, times the curvature."""
    noise: jax.Array
    """The receiver's, and its neighbours' doubt."""


def posterior(
    prior: Prior, precision: jax.Array, weighted_mean: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Each symbol's mean and covariance, given a Gaussian likelihood in its natural parameters."""
    i, q = jnp.pad(prior.points, [(0, 0), (0, 1)])
    silence = jnp.zeros(len(i)).at[-1].set(1)
    features = jnp.stack([i, q, i * i, i * q, q * q, silence, jnp.ones(len(i))])
    quadratic = -precision[0, 0] / 2, -precision[0, 1], -precision[1, 1] / 2
    natural = jnp.stack([*weighted_mean, *quadratic, jnp.where(prior.outside, 0, -1e12)])
    logits = jnp.matmul(features[:-1].T, natural, precision="highest")
    weights = jnp.exp(jnp.maximum(logits - logits.max(0), -30))  # subnormal numbers are slow
    sums = jnp.matmul(features, weights, precision="highest")
    i, q, ii, iq, qq = sums[:5] / sums[-1]
    means = jnp.stack([i, q])
    covariance = jnp.array([[ii, iq], [iq, qq]]) - means[:, None] * means
    unknown = jnp.isnan(prior.known)
    return jnp.where(unknown, means, prior.known), covariance * unknown


def pass_messages(belief: Belief, local: Couplings, prior: Prior, noise: jax.Array) -> Belief:
    """Damped sweeps over all symbols at once, with `noise` around each."""
    lags, own = len(local.band), pairs.diagonal(local.band)
    crosstalk = jnp.sum(local.band**2, 1) * (jnp.arange(lags) != lags // 2)[:, None, None]
    spread = jnp.sqrt(crosstalk.sum(1) / jnp.sum(own**2, (0, 1))).sum(0)
    step = jnp.minimum(_STEP / (1 + spread), 0.8)

    def sweep(_: int, belief: Belief) -> Belief:
        variances = jnp.stack([belief.covariance[0, 0], belief.covariance[1, 1]])
        leak = jnp.sum(crosstalk * pairs.neighbours(variances, lags), (0, 1))
        leak *= _LEAK / (own[0, 0] + own[1, 1])
        pull = local.pull - pairs.band_times(local.band, belief.means - local.guess)
        # Onsager's correction gives back what the neighbours took up of this symbol's last error.
        pull += jnp.clip(leak / belief.noise, 0, 0.9) * belief.pull
        total = noise + jnp.maximum(leak, 0)
        weighted_mean = (pull + pairs.times(own, belief.means)) / total
        means, covariance = posterior(prior, own / total, weighted_mean)
        return Belief(
            belief.means + step * (means - belief.means),
            belief.covariance + step * (covariance - belief.covariance),
            belief.means + pairs.times(pairs.inverse(own), pull),
            pull,
            total,
        )

    return jax.lax.fori_loop(0, SWEEPS, sweep, belief)
