"""Fitting the forward model by damped Gauss-Newton steps (Levenberg-Marquardt)."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jax.scipy.linalg import cho_factor, cho_solve

from jaxchan.link.detection.filters import convolve, convolve_each, shifts
from jaxchan.link.detection.forward import (
    ForwardModel,
    LearnedLink,
    Params,
    curve,
    linearize,
    whitened_taps,
)

_DAMPINGS = (0.04, 0.3, 2.0)  # tried in each step, as multiples of the last one
_WHITE_SHARE = 0.03  # of the noise is taken to be white, which bounds the whitener's gain
_SETTLED = 3  # steps in a row that gained less than ...
_SMALL_GAIN = 1e-3  # ... this share of the cost end the fit


class Examples(NamedTuple):
    """Chunks whose symbols are known or decided. A fixed number, of which `count` are in use."""

    sent: Any
    """`[chunks, channels, samples]`, like `received`."""
    received: Any
    trusted: Any
    """`[chunks, samples]`: 1 where a sample counts, and otherwise 0."""
    count: Any


class Progress(NamedTuple):
    """The state of a fit."""

    link: LearnedLink
    damping: Any
    stalls: Any


def jacobian(model: ForwardModel, link: LearnedLink, sent: jax.Array, weights: jax.Array) -> jax.Array:
    """The whitened output's derivatives, `[parameters, channels, samples]`, in the tree's order.

    Each stage's own derivatives are local in time, and are then carried through what follows.
    """
    bent, stages = linearize(model, link.params, sent)
    rows: list[jax.Array] = []
    for stage in stages:
        rows = [stage.onward(convolve(earlier, stage.params["taps"])) for earlier in rows]
        of_sample = jax.jacrev(functools.partial(curve, model))
        by_curve = jax.vmap(of_sample, (None, -1), -1)(stage.params, stage.filtered)
        seen = _delays(stage.given, model.memory)
        own = by_curve | {"taps": stage.by_filtered[:, :, None, None] * seen}
        leaves = [leaf.reshape(model.channels, -1, sent.shape[-1]) for leaf in jax.tree.leaves(own)]
        rows.append(jnp.concatenate(leaves, 1).swapaxes(0, 1))
    each = jnp.eye(model.channels)[..., None]
    by_offset = each * jnp.full_like(sent, link.whitener.sum())
    seen = _delays(convolve_each(bent, link.whitener), model.response)
    by_taps = (each[:, None, None] * seen[:, :, None]).reshape(-1, *sent.shape)
    by_stages = [convolve(row, whitened_taps(link)) for row in rows]
    return jnp.concatenate([weights * part for part in (by_offset, *by_stages, by_taps)])


@dataclass(frozen=True)
class GaussNewtonStep:
    """One step for `train` on the whitened error plus a Gaussian prior around `anchor`.

    The whitener is refitted to the error as it goes. Once the fit has settled, steps cost nothing.
    """

    model: ForwardModel

    def __call__(
        self, key: jax.Array, state: Progress, examples: Examples, prior: tuple[Params, Any]
    ) -> tuple[Progress, dict[str, jax.Array]]:
        busy = state.stalls < _SETTLED
        state = jax.lax.cond(busy, lambda: self._improve(state, examples, *prior), lambda: state)
        return state, {"loss": state.link.noise}

    def _improve(self, state: Progress, examples: Examples, anchor: Params, stiffness: Any) -> Any:
        link = state.link
        flat, unravel = ravel_pytree(link.params)
        centre, _ = ravel_pytree(anchor)
        gram, pull, covariance, samples = _total(self._normal_equations, link, examples)
        predictor = link.whitener[len(link.whitener) // 2 :]
        error = predictor @ covariance @ predictor
        ridge = stiffness * error / samples

        def attempt(damping: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
            matrix = gram + (ridge + damping * gram.diagonal().mean()) * jnp.eye(len(flat))
            moved = flat + cho_solve(cho_factor(matrix), pull - ridge * (flat - centre))
            left = _total(self._squared_error, link._replace(params=unravel(moved)), examples)
            cost = left + ridge * jnp.sum((moved - centre) ** 2)
            return moved, left, jnp.nan_to_num(cost, nan=jnp.inf)

        dampings = state.damping * jnp.array(_DAMPINGS)
        moved, left, costs = jax.lax.map(attempt, dampings)
        best = costs.argmin()
        gain = 1 - costs[best] / (error + ridge * jnp.sum((flat - centre) ** 2))
        link = LearnedLink(
            link.pulse,
            unravel(jnp.where(gain > 0, moved[best], flat)),
            _whitener(covariance),
            jnp.minimum(error, jnp.where(gain > 0, left[best], error)) / samples,
        )
        damping = jnp.where(gain > 0, dampings[best], 100 * state.damping).clip(1e-6, 1e3)
        return Progress(link, damping, jnp.where(gain < _SMALL_GAIN, state.stalls + 1, 0))

    def _error(self, link: LearnedLink, sent: jax.Array, received: jax.Array) -> jax.Array:
        return received - self.model.apply({"params": link.params}, sent)

    def _squared_error(
        self, link: LearnedLink, sent: jax.Array, received: jax.Array, trusted: jax.Array
    ) -> jax.Array:
        error = convolve_each(self._error(link, sent, received), link.whitener)
        return jnp.sum(trusted * error**2)

    def _normal_equations(
        self, link: LearnedLink, sent: jax.Array, received: jax.Array, trusted: jax.Array
    ) -> tuple[jax.Array, ...]:
        order = len(link.whitener) // 2
        rows = jacobian(self.model, link, sent, trusted)
        rows = rows.reshape(len(rows), -1)
        past = shifts(self._error(link, sent, received), -np.arange(order + 1)) * trusted
        past = past.swapaxes(0, 1).reshape(order + 1, -1)
        with jax.default_matmul_precision("highest"):
            pull = rows @ (link.whitener[order:] @ past)
            return rows @ rows.T, pull, past @ past.T, trusted.sum() * len(received)


def _total(term: Callable[..., Any], link: LearnedLink, examples: Examples) -> Any:
    """The sum of `term` over the chunks in use. Their number is no part of what is compiled."""
    one = jax.jit(lambda number: term(link, *(part[number] for part in examples[:3])))
    zero = jax.tree.map(jnp.zeros_like, one.eval_shape(jnp.int32(0)))
    return jax.lax.fori_loop(
        0, examples.count, lambda number, total: jax.tree.map(jnp.add, total, one(number)), zero
    )


def _whitener(covariance: jax.Array) -> jax.Array:
    """The error of linear prediction from past samples, as a centred filter."""
    eye = jnp.eye(len(covariance))
    taps = cho_solve(cho_factor(covariance / covariance[0, 0] + _WHITE_SHARE * eye), eye[0])
    return jnp.pad(taps / taps[0], (len(taps) - 1, 0))


def _delays(signal: jax.Array, length: int) -> jax.Array:
    """What each tap of a centred filter multiplies: `[channels, length, samples]`."""
    return shifts(signal, length // 2 - np.arange(length))
