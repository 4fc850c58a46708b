"""One step of a Wasserstein GAN with gradient penalty, for any generator."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from pydantic import Field, PositiveFloat, PositiveInt

from jaxchan.settings import Settings
from jaxchan.training.devices import Share

SLOPE = 0.2
CRITIC_WIDTHS = (512, 256, 128, 64, 1)

_WHOLE = Share()
_TINY = 1e-12  # Keeps the norm of a zero gradient differentiable.


class Mlp(nn.Module):
    """Dense layers with leaky ReLU between them."""

    widths: tuple[int, ...]
    variance: float = 1 / 3
    """Of the initial weights, times their number of inputs. PyTorch has 1/3, and He 2."""

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        initial = nn.initializers.variance_scaling(self.variance, "fan_in", "uniform")
        for index, width in enumerate(self.widths):
            x = nn.Dense(width, kernel_init=initial)(nn.leaky_relu(x, SLOPE) if index else x)
        return x


class Recipe(Settings):
    """How the two networks are trained. By default as in the T-GAN paper."""

    batch: PositiveInt = 64
    generator_optimizer: Literal["sgd", "adam"] = "sgd"
    generator_rate: PositiveFloat = 2e-4
    critic_rate: PositiveFloat = 2e-4
    critic_steps: int = Field(1, ge=1, le=20)
    """For each step of the generator."""
    penalty: float = Field(10.0, ge=0)


class State(NamedTuple):
    """Both networks' parameters and their optimizers' states."""

    generator: Any
    critic: Any
    generator_optimizer: optax.OptState
    critic_optimizer: optax.OptState


@dataclass(frozen=True)
class WganStep:
    """A step for `training.loop.train`, whose shared data are the real rows.

    Both networks descend from one pass of the critic over the real, fake and mixed rows. A data
    set no larger than the batch is used whole; from a larger one rows are drawn with replacement.
    """

    generate: Callable[[Any, jax.Array], jax.Array]
    """From real parameters and standard normal `[rows, latent]` to `[rows, features]`."""
    latent: int
    recipe: Recipe

    def start(self, generator: Any, critic: Any) -> State:
        """The state before the first step. `critic` holds the parameters of an `Mlp`."""
        for_generator, for_critic = self._optimizers()
        return State(generator, critic, for_generator.init(generator), for_critic.init(critic))

    def __call__(
        self, key: jax.Array, state: State, own: None, rows: jax.Array, share: Share = _WHOLE
    ) -> tuple[State, dict[str, jax.Array]]:
        *critic_keys, key = jax.random.split(key, self.recipe.critic_steps)
        for critic_key in critic_keys:
            ahead, _ = self._update(critic_key, state, rows, share)
            state = state._replace(critic=ahead.critic, critic_optimizer=ahead.critic_optimizer)
        return self._update(key, state, rows, share)

    def _update(
        self, key: jax.Array, state: State, rows: jax.Array, share: Share
    ) -> tuple[State, dict[str, jax.Array]]:
        (real, latents, mix), weights = share.take(self._batch(key, rows))
        fake, pull_back = jax.vjp(lambda params: self.generate(params, latents), state.generator)
        losses, critic_gradient, fake_gradient = critic_pass(
            state.critic, real, fake, mix, weights, self.recipe.penalty
        )
        (generator_gradient,) = pull_back(fake_gradient)
        losses, *gradients = share.total((losses, generator_gradient, critic_gradient))
        for_generator, for_critic = self._optimizers()
        move, generator_optimizer = for_generator.update(gradients[0], state.generator_optimizer)
        generator = optax.apply_updates(state.generator, move)
        move, critic_optimizer = for_critic.update(gradients[1], state.critic_optimizer)
        critic = optax.apply_updates(state.critic, move)
        return State(generator, critic, generator_optimizer, critic_optimizer), losses

    def _batch(self, key: jax.Array, rows: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
        size = min(self.recipe.batch, len(rows))
        row_key, latent_key, mix_key = jax.random.split(key, 3)
        if size < len(rows):
            rows = rows[jax.random.randint(row_key, (size,), 0, len(rows))]
        latents = jax.random.normal(latent_key, (size, self.latent))
        return rows, latents, jax.random.uniform(mix_key, (size, 1))

    def _optimizers(self) -> tuple[optax.GradientTransformation, optax.GradientTransformation]:
        recipe = self.recipe
        if recipe.generator_optimizer == "sgd":
            return optax.sgd(recipe.generator_rate), _adam(recipe.critic_rate)
        return _adam(recipe.generator_rate), _adam(recipe.critic_rate)


def _adam(rate: float) -> optax.GradientTransformation:
    """Many biases have a gradient of zero. A smaller `eps` would blow up its rounding error."""
    return optax.adam(rate, b1=0.5, b2=0.9, eps=1e-5)


def critic_pass(
    critic: Any,
    real: jax.Array,
    fake: jax.Array,
    mix: jax.Array,
    weights: jax.Array,
    penalty: float,
) -> tuple[dict[str, jax.Array], Any, jax.Array]:
    """Both losses, the critic's gradient, and the gradient of the generator's loss at `fake`.

    The critic's loss is D(fake) - D(real) + penalty (|grad D(mixed)| - 1)^2, and the generator's
    is -D(fake), each summed over the rows with `weights`.

    An `Mlp` is linear between its kinks. So one backward pass gives every row's gradient at every
    layer, and the penalty's second derivative is one more forward pass. Written out, that takes a
    sixth less time than automatic differentiation.
    """
    names = [f"Dense_{index}" for index in range(len(critic))]
    kernels = [critic[name]["kernel"] for name in names]
    rows = len(real)

    inputs, slopes = [jnp.concatenate([real, fake])], []
    x = inputs[0] @ kernels[0] + critic[names[0]]["bias"]
    x = jnp.concatenate([x, x[:rows] + mix * (x[rows:] - x[:rows])])  # The first layer is linear.
    for name, kernel in zip(names[1:], kernels[1:], strict=True):
        slopes.append(jnp.where(x >= 0, 1, SLOPE))
        x *= slopes[-1]
        inputs.append(x[: 2 * rows])
        x = x @ kernel + critic[name]["bias"]

    deltas = [jnp.ones_like(x)]
    for kernel, slope in zip(kernels[:0:-1], slopes[::-1], strict=True):
        deltas.insert(0, deltas[0] @ kernel.T * slope)
    at_fake, at_mixed = jnp.split(deltas[0][rows:] @ kernels[0].T, 2)
    norm = jnp.sqrt((at_mixed**2).sum(-1) + _TINY)

    tangents = [(2 * penalty * weights * (1 - 1 / norm))[:, None] * at_mixed]
    for kernel, slope in zip(kernels[:-1], slopes, strict=True):
        tangents.append(tangents[-1] @ kernel * slope[2 * rows :])
    signed = jnp.concatenate([-weights, weights])
    gradient = {
        name: {
            "kernel": jnp.concatenate([given.T * signed, tangent.T], 1) @ delta,
            "bias": signed @ delta[: 2 * rows],
        }
        for name, given, tangent, delta in zip(names, inputs, tangents, deltas, strict=True)
    }
    losses = {
        "critic_loss": signed @ x[: 2 * rows, 0] + penalty * weights @ (norm - 1) ** 2,
        "generator_loss": -weights @ x[rows : 2 * rows, 0],
    }
    return losses, gradient, -weights[:, None] * at_fake
