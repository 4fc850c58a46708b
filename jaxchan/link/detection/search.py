"""The symbols of one chunk, by approximate message passing through the forward model.

A round linearizes the model at the current soft symbols. Within it, each sweep gives every symbol
a Gaussian likelihood, with its neighbours' doubt counted as noise, and takes the posterior over
the constellation. Vectors are `[2, symbols]` and matrices `[2, 2, symbols]`.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxchan.link.detection.couplings import Couplings, couple
from jaxchan.link.detection.filters import convolve_each, shifts
from jaxchan.link.detection.forward import ForwardModel, LearnedLink

SWEEPS = 4
_LEAK = 0.75  # of the neighbours' doubt acts as noise: the rest cancels, as they err together
_HEAT = 3.0  # where the residual is large the noise is taken as larger still, to free wrong symbols
_NOISE_MARGIN = 1.8  # the model's error is larger on new samples than on those it was fitted to
_MOST_NOISE = 0.03  # of the signal's power
_STEP = 1.6  # over a bound on the largest eigenvalue of the normalised band
_SETTLED = 0.01  # a round that moves the signal by less than this share of the noise is the last
_CALM = 1.2
_SLACK = 10.0
_MOST_SLACK = 100.0
_LEAP_STEPS = 14
_NEARBY = np.exp(-0.5 * (np.arange(-6, 7) / 2) ** 2)
_EYE = np.eye(2, dtype=np.float32)[..., None]


class Prior(NamedTuple):
    """What is known of a chunk's symbols beforehand."""

    points: Any
    """The constellation, `[2, points]`. None stands for a Gaussian waveform."""
    power: Any
    """The mean power of I and of Q: `[2]`."""
    known: Any
    """`[2, symbols]`, and NaN where unknown."""
    outside: Any
    """`[symbols]`: beyond the frame, where anything or nothing may have been sent."""


class Finding(NamedTuple):
    """What the search found in one chunk."""

    values: Any
    """Extrinsic: the symbol plus noise, and not drawn towards the constellation."""
    means: Any
    doubt: Any
    """The energy that each symbol's posterior variance has at the receiver."""
    explained: Any
    residual: Any
    rounds: Any


class _Belief(NamedTuple):
    means: jax.Array
    covariance: jax.Array
    values: jax.Array
    pull: jax.Array
    """The likelihood's gradient, had the symbol's own past estimate not misled its neighbours."""
    noise: jax.Array


@functools.partial(jax.jit, static_argnames=("model", "blind"))
def search(
    model: ForwardModel,
    link: LearnedLink,
    received: jax.Array,
    prior: Prior,
    rounds: int,
    blind: int,
) -> Finding:
    """At most `rounds` rounds. `blind` samples at either end depend on symbols beyond the chunk."""
    target = convolve_each(received - link.params["offset"], link.whitener)
    seen = jnp.pad(jnp.ones(received.shape[-1] - 2 * blind), blind)
    count = len(prior.outside)
    edge = blind * count // len(seen)

    def one_round(state: tuple[_Belief, Finding, Any]) -> tuple[_Belief, Finding, Any]:
        before, last, _ = state
        local = couple(model, link, before.means, target, seen)
        own = _own(local)
        excess = _excess(local, link.noise)
        leap = _leap(local, excess, jnp.isnan(prior.known))
        noise = link.noise * (_NOISE_MARGIN + _HEAT * excess)
        after = _sweeps(before, leap, local, prior, noise)
        finding = Finding(
            after.means if prior.points is None else after.values,
            after.means,
            jnp.sum(own * after.covariance, (0, 1)),
            local.explained,
            local.residual,
            last.rounds + 1,
        )
        moved = (after.means - before.means)[:, 2 * edge : -2 * edge]
        change = jnp.mean(moved * _times(own[..., 2 * edge : -2 * edge], moved))
        return after, finding, change > _SETTLED * link.noise

    means = jnp.nan_to_num(prior.known)
    belief = _Belief(means, 0.1 * _EYE * jnp.isnan(prior.known), means, 0 * means, jnp.ones(count))
    nothing = Finding(means, means, jnp.zeros(count), target, target, 0)
    return jax.lax.while_loop(
        lambda state: state[2] & (state[1].rounds < rounds), one_round, (belief, nothing, True)
    )[1]


def posterior(
    prior: Prior, precision: jax.Array, weighted_mean: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Each symbol's mean and covariance, given a Gaussian likelihood in its natural parameters."""
    if prior.points is None:
        covariance = _inverse(precision + _EYE / (prior.power[:, None] + 1e-6))
        means = _times(covariance, weighted_mean)
    else:
        i, q = jnp.pad(prior.points, [(0, 0), (0, 1)])
        silence = jnp.zeros(len(i)).at[-1].set(1)
        features = jnp.stack([i, q, i * i, i * q, q * q, silence, jnp.ones(len(i))])
        quadratic = -precision[0, 0] / 2, -precision[0, 1], -precision[1, 1] / 2
        natural = jnp.stack([*weighted_mean, *quadratic, jnp.where(prior.outside, 0, -1e9)])
        logits = jnp.matmul(features[:-1].T, natural, precision="highest")
        weights = jnp.exp(jnp.maximum(logits - logits.max(0), -30))  # subnormal numbers are slow
        sums = jnp.matmul(features, weights, precision="highest")
        i, q, ii, iq, qq = sums[:5] / sums[-1]
        means = jnp.stack([i, q])
        covariance = jnp.array([[ii, iq], [iq, qq]]) - means[:, None] * means
    unknown = jnp.isnan(prior.known)
    return jnp.where(unknown, means, prior.known), covariance * unknown


def _sweeps(
    start: _Belief, leap: jax.Array, local: Couplings, prior: Prior, noise: jax.Array
) -> _Belief:
    lags, own = len(local.band), _own(local)
    crosstalk = jnp.sum(local.band**2, 1) * (jnp.arange(lags) != lags // 2)[:, None, None]
    spread = jnp.sqrt(crosstalk.sum(1) / jnp.sum(own**2, (0, 1))).sum(0)
    step = jnp.minimum(_STEP / (1 + spread), 0.8)

    def sweep(_: int, belief: _Belief) -> _Belief:
        doubts = _neighbours(jnp.stack([belief.covariance[0, 0], belief.covariance[1, 1]]), lags)
        leak = _LEAK * jnp.sum(crosstalk * doubts, (0, 1)) / (own[0, 0] + own[1, 1])
        pull = local.pull - _band_times(local.band, belief.means - start.means)
        pull += jnp.minimum(leak / belief.noise, 0.9) * belief.pull  # Onsager's correction
        total = noise + leak
        means, covariance = posterior(
            prior, own / total, (pull + _times(own, belief.means)) / total
        )
        return _Belief(
            belief.means + step * (means - belief.means),
            belief.covariance + step * (covariance - belief.covariance),
            belief.means + _times(_inverse(own), pull),
            pull,
            total,
        )

    return jax.lax.fori_loop(0, SWEEPS, sweep, start._replace(means=start.means + leap))


def _leap(local: Couplings, excess: jax.Array, free: jax.Array) -> jax.Array:
    """A joint least-squares move of the symbols where the residual is large.

    Clipping ties neighbours together, so that none of them can reach its true point alone.
    """
    own = _own(local)
    slack = free * jnp.sqrt(jnp.minimum(_SLACK * excess, _MOST_SLACK) / own[0, 0].mean())
    inverse = _inverse(_EYE + slack[:, None] * own * slack)
    solution, _ = jax.scipy.sparse.linalg.cg(
        lambda u: u + slack * _band_times(local.band, slack * u),
        slack * local.pull,
        M=functools.partial(_times, inverse),
        maxiter=_LEAP_STEPS,
    )
    return slack * solution


def _neighbours(vectors: jax.Array, lags: int) -> jax.Array:
    return shifts(vectors, np.arange(lags) - lags // 2).swapaxes(0, 1)


def _band_times(band: jax.Array, vectors: jax.Array) -> jax.Array:
    return jnp.sum(band * _neighbours(vectors, len(band))[:, None], (0, 2))


def _excess(local: Couplings, noise: jax.Array) -> jax.Array:
    """The noise around each symbol. It falls with the residual, which anneals the search."""
    own = _own(local)
    channels, symbols = len(local.residual), own.shape[-1]
    power = jnp.mean(local.residual.reshape(channels, symbols, -1) ** 2, (0, 2))
    most = _MOST_NOISE * jnp.mean((local.explained + local.residual) ** 2)
    nearby = convolve_each(power, jnp.asarray(_NEARBY / _NEARBY.sum(), jnp.float32))
    return jnp.maximum(jnp.minimum(nearby, most) / noise - _CALM, 0)


def _own(local: Couplings) -> jax.Array:
    """Each symbol's curvature, kept invertible where a direction is not seen at all."""
    own = local.band[len(local.band) // 2]
    return own + 1e-4 * own[0, 0].mean() * _EYE


def _times(matrices: jax.Array, vectors: jax.Array) -> jax.Array:
    return matrices[:, 0] * vectors[0] + matrices[:, 1] * vectors[1]


def _inverse(matrices: jax.Array) -> jax.Array:
    (a, b), (c, d) = matrices
    return jnp.array([[d, -b], [-c, a]]) / (a * d - b * c)
