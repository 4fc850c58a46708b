"""The symbols of one chunk, found through the forward model.

Each round linearizes the model at the current soft symbols, moves those that explain the samples
badly by least squares, and then passes messages.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxchan.link.detection import pairs
from jaxchan.link.detection.couplings import Couplings, couple
from jaxchan.link.detection.filters import convolve_each
from jaxchan.link.detection.forward import ForwardModel, LearnedLink
from jaxchan.link.detection.messages import Belief, Prior, pass_messages

# Powers are in units of the link's noise.
_CALM = 1.0  # a residual above this is in excess
_COOLEST = 1.8  # the noise assumed without an excess, with room for the model's own error
_HEAT = 4.0  # the noise added for each unit of excess
_SLACK, _MOST_SLACK = 200, 500  # how far each unit of excess lets a symbol leap, and the limit
_SETTLED = 0.1  # a round that moves the signal by less is the last
_HOTTEST = 0.03  # the largest residual that counts, as a share of the signal's power
_FINE_SPACING = 0.31  # points further apart than 64-QAM's take more heat to leave
_NEARBY = np.exp(-0.5 * (np.arange(-6, 7, dtype=np.float32) / 2) ** 2)


class Finding(NamedTuple):
    """What the search found in one chunk."""

    values: Any
    """`[2, symbols]`: each symbol plus noise, not drawn towards the constellation."""
    means: Any
    doubt: Any
    """The energy that each symbol's posterior variance has at the receiver."""
    explained: Any
    """`[channels, samples]` behind the whitener, like `residual`."""
    residual: Any
    rounds: Any


@functools.partial(jax.jit, static_argnames=("model", "blind"))
def search(
    model: ForwardModel,
    link: LearnedLink,
    received: jax.Array,
    prior: Prior,
    rounds: int,
    blind: int,
) -> Finding:
    """At most `rounds` rounds. The samples of `blind` symbols at either end are left out."""
    count = len(prior.outside)
    target = convolve_each(received - link.params["offset"], link.whitener)
    seen = np.pad(np.ones(count - 2 * blind), blind).repeat(received.shape[-1] // count)
    improve = _improve_waveform if prior.points is None else _improve_symbols

    def one_round(state: tuple[Belief, Finding, Any]) -> tuple[Belief, Finding, Any]:
        belief, last, _ = state
        local = couple(model, link, belief.means, target, seen)
        belief = improve(belief, local, prior, link.noise)
        own, moved = pairs.diagonal(local.band), belief.means - local.guess
        doubt = jnp.sum(own * belief.covariance, (0, 1))
        finding = Finding(
            belief.values, belief.means, doubt, local.explained, local.residual, last.rounds + 1
        )
        change = jnp.mean((moved * pairs.times(own, moved))[:, 2 * blind : -2 * blind])
        return belief, finding, (change > _SETTLED * link.noise) & (finding.rounds < rounds)

    means, covariance = jnp.nan_to_num(prior.known), 0.1 * pairs.EYE * jnp.isnan(prior.known)
    belief = Belief(means, covariance, means, jnp.zeros_like(means), jnp.ones(count))
    nothing = Finding(means, means, jnp.zeros(count), target, target, 0)
    return jax.lax.while_loop(lambda state: state[2], one_round, (belief, nothing, True))[1]


def _improve_symbols(belief: Belief, local: Couplings, prior: Prior, noise: jax.Array) -> Belief:
    """Where the residual is large, leap and then doubt more. It falls, so the search anneals.

    Clipping ties neighbours together, and none of them can reach its true point alone.
    """
    channels, count = len(local.residual), len(prior.outside)
    power = jnp.mean(local.residual.reshape(channels, count, -1) ** 2, (0, 2))
    hottest = _HOTTEST * jnp.mean((local.explained + local.residual) ** 2)
    nearby = convolve_each(power, jnp.asarray(_NEARBY / _NEARBY.sum()))
    excess = jnp.maximum(jnp.minimum(nearby, hottest) / noise - _CALM, 0)
    curvature = pairs.diagonal(local.band)[0, 0].mean()
    slack = jnp.sqrt(jnp.minimum(_SLACK * excess, _MOST_SLACK) / curvature)
    leap = pairs.solve(local.band, slack * jnp.isnan(prior.known), local.pull)
    leapt = belief._replace(means=belief.means + leap)
    heat = _HEAT * jnp.clip(prior.spacing / _FINE_SPACING, 1, 2) ** 2
    return pass_messages(leapt, local, prior, noise * (_COOLEST + heat * excess))


def _improve_waveform(belief: Belief, local: Couplings, prior: Prior, noise: jax.Array) -> Belief:
    """A Gauss-Newton step towards the most probable values."""
    ratio = (prior.power[:, None] + 1e-9) / noise
    slack = jnp.sqrt(ratio) * jnp.ones_like(belief.means)
    means = belief.means + pairs.solve(local.band, slack, local.pull - belief.means / ratio)
    return belief._replace(means=means, values=means)
