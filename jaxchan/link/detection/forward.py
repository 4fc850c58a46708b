"""The forward model of a link: from symbols to received samples.

Symbols are `[2, symbols]`, I and Q. Signals are `[channels, samples]`, with one channel if the
capture is real and two if it is complex.
"""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxchan.link.detection.filters import convolve

Params = dict[str, Any]


class LearnedLink(NamedTuple):
    """All that is known of a link."""

    pulse: jax.Array
    """`[channels, 2, length]`: the sent waveform of a symbol's I and of its Q."""
    params: Params
    """Of the `ForwardModel`."""
    whitener: jax.Array
    """The filter that makes white what the model leaves unexplained."""
    noise: jax.Array
    """The power of that, behind the whitener, in each channel."""


class Stage(nn.Module):
    """A few short filters, then a smooth curve of their outputs. It starts as nearly a wire."""

    channels: int
    memory: int
    filters: int
    units: int

    def setup(self) -> None:
        def taps(key: jax.Array) -> jax.Array:
            wire = _wire(self.filters, self.channels, self.memory)
            near = jnp.exp(-0.5 * jnp.abs(jnp.arange(self.memory) - self.memory // 2))
            spare = jnp.arange(self.filters)[:, None, None] >= self.channels
            return wire + 0.5 * spare * near * jax.random.normal(key, wire.shape)

        def weights(key: jax.Array) -> jax.Array:
            own = jnp.eye(self.channels, self.filters)[jnp.arange(self.units) % self.channels]
            return 2 * own + 0.7 * jax.random.normal(key, own.shape)

        self.taps = self.param("taps", taps)
        self.weights = self.param("weights", weights)
        self.knees = self.param("knees", lambda _: jnp.linspace(-4, 4, self.units))
        self.bends = self.param("bends", nn.initializers.normal(0.01), (self.channels, self.units))
        self.through = self.param("through", lambda _: jnp.eye(self.channels, self.filters))

    def curve(self, filtered: jax.Array) -> jax.Array:
        """`[filters, ...]` to `[channels, ...]`: a sum of hyperbolas, which goes on straight."""
        knees = self.knees.reshape(-1, *(1,) * (filtered.ndim - 1))
        bent = jnp.sqrt(1 + (_mix(self.weights, filtered) + knees) ** 2) - jnp.sqrt(1 + knees**2)
        return _mix(self.through, filtered) + _mix(self.bends, bent) / 4

    def __call__(self, signal: jax.Array) -> jax.Array:
        return self.curve(convolve(signal, self.taps))


class ForwardModel(nn.Module):
    """Nonlinear stages in a row, then one long filter and an offset."""

    channels: int
    stages: int
    memory: int
    filters: int
    units: int
    response: int

    def setup(self) -> None:
        sizes = self.channels, self.memory, self.filters, self.units
        self.stage = [Stage(*sizes) for _ in range(self.stages)]
        self.taps = self.param("taps", lambda _: _wire(self.channels, self.channels, self.response))
        self.offset = self.param("offset", nn.initializers.zeros, (self.channels, 1))

    def bend(self, sent: jax.Array) -> jax.Array:
        """What the long filter is given."""
        for stage in self.stage:
            sent = stage(sent)
        return sent

    def __call__(self, sent: jax.Array) -> jax.Array:
        return convolve(self.bend(sent), self.taps) + self.offset


class Slopes(NamedTuple):
    """One stage around the signal that it was given."""

    given: jax.Array
    taps: jax.Array
    by_filtered: jax.Array
    """The curve's derivatives: `[channels, filters, samples]`."""
    by_params: Params
    """The same by each of its parameters: `[channels, ..., samples]`."""

    def onward(self, change: jax.Array) -> jax.Array:
        """A change `[n, filters, ...]` of the filters' outputs, after the curve."""
        filters = range(1, len(self.taps))
        terms = (self.by_filtered[:, r] * change[:, None, r] for r in filters)
        return sum(terms, self.by_filtered[:, 0] * change[:, None, 0])


def linearize(
    model: ForwardModel, params: Params, sent: jax.Array
) -> tuple[jax.Array, list[Slopes]]:
    """What the long filter is given, and each stage's derivatives on the way there."""
    stage = Stage(model.channels, model.memory, model.filters, model.units, parent=None)

    def curve(own: Params, filtered: jax.Array) -> Any:
        return stage.apply({"params": own}, filtered, method="curve")

    slopes = []
    for number in range(model.stages):
        own = params[f"stage_{number}"]
        filtered = convolve(sent, own["taps"])
        by_params = jax.vmap(jax.jacrev(curve), (None, -1), -1)(own, filtered)
        _, along = jax.linearize(lambda filtered, own=own: curve(own, filtered), filtered)
        nudges = jnp.eye(model.filters)[..., None] * jnp.ones_like(filtered)
        slopes.append(Slopes(sent, own["taps"], jax.vmap(along, out_axes=1)(nudges), by_params))
        sent = curve(own, filtered)
    return sent, slopes


def modulate(symbols: jax.Array, pulse: jax.Array, sps: int) -> jax.Array:
    """The sent waveform. Symbol n is centred on sample `n * sps`."""
    spaced = jax.lax.pad(symbols, 0.0, [(0, 0, 0), (0, sps - 1, sps - 1)])
    return convolve(spaced, pulse)


def whitened_taps(link: LearnedLink) -> jax.Array:
    """The long filter and the whitener as one."""
    join = jnp.vectorize(lambda taps: jnp.convolve(taps, link.whitener), signature="(a)->(b)")
    return join(link.params["taps"])


def _wire(outputs: int, inputs: int, length: int) -> jax.Array:
    return jnp.eye(outputs, inputs)[..., None] * (jnp.arange(length) == length // 2)


def _mix(matrix: jax.Array, rows: jax.Array) -> jax.Array:
    """`matrix @ rows`, spelt out so that the compiler makes one loop of a whole curve."""
    columns = matrix.T.reshape(*matrix.T.shape, *(1,) * (rows.ndim - 1))
    return sum((columns[n] * rows[n] for n in range(1, len(rows))), columns[0] * rows[0])
