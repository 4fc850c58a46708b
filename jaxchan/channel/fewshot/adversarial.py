"""One step of the few-shot WGAN-GP. Pre-training and fine-tuning differ only in their tasks."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.flatten_util import ravel_pytree

from jaxchan.channel.fewshot.generator import Generator, describe, sound
from jaxchan.channel.fewshot.tasks import DETAILS, FEATURES, ROWS, TILE_TAPS, Summary, Tasks
from jaxchan.channel.wgan import Mlp, critic_pass

_BATCH = 8
_PATCH_TAPS, _PATCH_DB = 16, 10.0
_CRITIC_WIDTHS = (32, 32, 1)
_CRITIC_SEES = np.array([26, 31, 33, 34, 35])
_PENALTY = 10.0
_NOISE_POOL = 2**18
_AVERAGING = 0.03
CRITIC_WEIGHT = 0.5
MEAN_WEIGHT = 1.0

_OPTIMIZER = optax.flatten(
    optax.chain(optax.clip_by_global_norm(5.0), optax.scale_by_adam(0.8, 0.98))
)


class Networks(NamedTuple):
    """The parameters that transfer."""

    generator: Any
    critic: Any


class State(NamedTuple):
    """The networks as they move, and the generator's running average, which is the one used."""

    networks: Networks
    optimizers: Networks
    average: Any
    step: np.ndarray


class Schedule(NamedTuple):
    """What all members of a training share."""

    rate: np.ndarray
    """At the first step. It falls to a tenth over `steps`."""
    steps: np.ndarray
    pull: np.ndarray
    """The share of the way back to `source` that the generator is moved, for a rate of one."""
    source: Any
    noise: np.ndarray
    """Standard normal numbers. Reading a stretch costs far less than drawing it."""


@jax.jit
def initial_networks(key: jax.Array) -> Networks:
    """Untrained networks, whose generator draws little more than fading about the shrunk mean."""
    generator_key, critic_key = jax.random.split(key)
    summary = Summary(np.zeros((1, FEATURES)), np.zeros((1, DETAILS)))
    patch = np.zeros(_PATCH_TAPS + len(_CRITIC_SEES))
    critic = Mlp(_CRITIC_WIDTHS).init(critic_key, patch)["params"]
    return Networks(Generator().init(generator_key, summary)["params"], critic)


def start(networks: Networks) -> State:
    """The state before the first step."""
    shapes = jax.eval_shape(lambda: Networks(*map(_OPTIMIZER.init, networks)))
    optimizers = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)
    return State(networks, optimizers, networks.generator, np.zeros((), np.float32))


def schedule(
    rng: np.random.Generator, rate: float, steps: int, pull: float, source: Any
) -> Schedule:
    """Settings as arrays, so that other values compile nothing."""
    rate_, steps_, pull_ = (np.array(x, np.float32) for x in (rate, steps, pull))
    return Schedule(rate_, steps_, pull_, source, rng.standard_normal(_NOISE_POOL, np.float32))


def step(
    key: jax.Array, state: State, tasks: Tasks, plan: Schedule
) -> tuple[State, dict[str, jax.Array]]:
    """Move both networks once, on a batch of tasks."""
    shape = (3, _BATCH, ROWS, TILE_TAPS)
    chances = jax.random.uniform(key, (_BATCH + 1 + _BATCH * ROWS * TILE_TAPS // _PATCH_TAPS,))
    picks, offset, mix = jnp.split(chances, [_BATCH, _BATCH + 1])
    batch = jax.tree.map(lambda x: x[(picks * len(x)).astype(int)], tasks)
    first = (offset[0] * (_NOISE_POOL - np.prod(shape))).astype(int)
    noise = jax.lax.dynamic_slice_in_dim(plan.noise, first, np.prod(shape)).reshape(shape)

    def losses(generator: Any) -> tuple[jax.Array, Any]:
        physics = describe(generator, batch.summary)
        fake_db = sound(physics, batch.envelopes_db.mT, noise)
        real_db = batch.real_db.mT - jax.lax.stop_gradient(physics.mean_db)[:, None]
        real, fake = (_patches(rows_db, batch.summary) for rows_db in (real_db, fake_db))
        weights = jnp.full(len(real), 1 / len(real))
        info, critic_gradient, at_fake = jax.lax.stop_gradient(
            critic_pass(
                state.networks.critic,
                real,
                jax.lax.stop_gradient(fake),
                mix[:, None],
                weights,
                _PENALTY,
            )
        )
        info["energy_score"] = _energy_score(real_db, fake_db)
        error = (physics.mean_db - batch.mean_db) ** 2
        info["mean_loss"] = (error.mean(1) / jnp.sqrt(1 + (batch.mean_db**2).mean(1))).mean()
        total = (
            CRITIC_WEIGHT * (at_fake * fake).sum()
            + info["energy_score"]
            + MEAN_WEIGHT * info["mean_loss"]
        )
        return total, (info, critic_gradient)

    gradient, (info, critic_gradient) = jax.grad(losses, has_aux=True)(state.networks.generator)
    return _moved(state, Networks(gradient, critic_gradient), plan), info


def _moved(state: State, gradients: Networks, plan: Schedule) -> State:
    rate = plan.rate * jnp.minimum(1.1 - state.step / plan.steps, (1 + state.step) / 10)
    moves, optimizers = zip(*map(_OPTIMIZER.update, gradients, state.optimizers), strict=True)
    generator, critic = jax.tree.map(lambda x, m: x - rate * m, state.networks, Networks(*moves))
    generator = optax.incremental_update(plan.source, generator, rate * plan.pull)
    average = optax.incremental_update(generator, state.average, _AVERAGING)
    return State(Networks(generator, critic), Networks(*optimizers), average, state.step + 1)


def _patches(rows_db: jax.Array, summary: Summary) -> jax.Array:
    """What the critic judges: short stretches of rows, each with a few features of its taps."""
    patches = rows_db.reshape(_BATCH, ROWS, -1, _PATCH_TAPS) / _PATCH_DB
    features = summary.features[:, None, _PATCH_TAPS // 2 :: _PATCH_TAPS, _CRITIC_SEES]
    features = jnp.broadcast_to(features, (*patches.shape[:-1], len(_CRITIC_SEES)))
    return jnp.concatenate([patches, features], -1).reshape(-1, _PATCH_TAPS + len(_CRITIC_SEES))


def _energy_score(real_db: jax.Array, fake_db: jax.Array) -> jax.Array:
    """A proper score, E|X - Y| - E|X - X'| / 2, of each tap, change, local mean and local peak."""

    def views(rows_db: jax.Array) -> list[jax.Array]:
        blocks = rows_db.reshape(_BATCH, ROWS, -1, _PATCH_TAPS)
        peaks = blocks.max(-1)
        return [rows_db, jnp.diff(rows_db), blocks.mean(-1), peaks, peaks.max(-1, keepdims=True)]

    def score(real: jax.Array, fake: jax.Array) -> jax.Array:
        return (jnp.abs(fake - real) - jnp.abs(fake - jnp.roll(fake, 1, 1)) / 2).mean()

    scores = jnp.stack([score(*pair) for pair in zip(views(real_db), views(fake_db), strict=True)])
    return scores @ np.array([1, 1, 0.5, 0.5, 0.2], np.float32)
