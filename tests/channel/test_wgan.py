import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxchan.channel.wgan import Mlp, Recipe, WganStep, critic_pass
from jaxchan.training.loop import train

KEY = jax.random.key(0)
REAL, FAKE = np.random.default_rng(0).normal(size=(2, 6, 4)).astype(np.float32)
MIX = np.linspace(0, 1, 6, dtype=np.float32)[:, None]
WEIGHTS = np.array([0.2] * 5 + [0], np.float32)
fast_pass = jax.jit(critic_pass)


def initial(widths, features):
    return jax.jit(Mlp(widths).init)(KEY, np.zeros(features))["params"]


def linear(weights):
    return {"Dense_0": {"kernel": np.float32(weights)[:, None], "bias": np.ones(1, np.float32)}}


def test_a_linear_critics_penalty_has_its_closed_form():
    w, gap = np.array([3.0, 0, 4, 0]), WEIGHTS @ (FAKE - REAL)
    losses, gradient, _ = fast_pass(linear(w), REAL, FAKE, MIX, WEIGHTS, 10.0)
    assert losses["critic_loss"] == pytest.approx(gap @ w + 10 * (5 - 1) ** 2, rel=1e-5)
    np.testing.assert_allclose(gradient["Dense_0"]["kernel"][:, 0], gap + 16 * w, rtol=1e-5)


def test_the_penalty_is_finite_at_a_zero_gradient():
    losses, gradient, _ = fast_pass(linear(np.zeros(4)), REAL, FAKE, MIX, WEIGHTS, 10.0)
    assert losses["critic_loss"] == pytest.approx(10, rel=1e-4)
    assert np.isfinite(gradient["Dense_0"]["kernel"]).all()


def test_the_written_out_gradients_are_those_of_automatic_differentiation():
    critic = jax.tree.map(lambda x: np.asarray(x) * 3 + 0.1, initial((16, 8, 1), 4))

    def score(params, rows):
        return Mlp((16, 8, 1)).apply({"params": params}, rows)[:, 0]

    def loss(params):
        slopes = jax.grad(lambda rows: score(params, rows).sum())(REAL + MIX * (FAKE - REAL))
        excess = jnp.linalg.norm(slopes, axis=1) - 1
        return WEIGHTS @ (score(params, FAKE) - score(params, REAL) + 10 * excess**2)

    losses, gradient, at_fake = fast_pass(critic, REAL, FAKE, MIX, WEIGHTS, 10.0)
    ours = [(losses["critic_loss"], gradient), (losses["generator_loss"], at_fake)]
    theirs = [
        jax.jit(jax.value_and_grad(loss))(critic),
        jax.jit(jax.value_and_grad(lambda rows: -WEIGHTS @ score(critic, rows)))(FAKE),
    ]
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-3, atol=1e-4), ours, theirs)


def shift_and_scale(params, latents):
    return params["mean"] + params["deviation"] * latents


def test_another_generator_learns_a_gaussian():
    rows = np.random.default_rng(0).normal([2, -1], 0.5, (1000, 2)).astype(np.float32)
    recipe = Recipe(
        generator_optimizer="adam", generator_rate=5e-3, critic_rate=5e-3, critic_steps=2, penalty=1
    )
    step = WganStep(shift_and_scale, 2, recipe)
    state = step.start({"mean": jnp.zeros(2), "deviation": jnp.ones(2)}, initial((32, 32, 1), 2))
    learned = train(step, KEY, state, steps=2000, shared=rows, chunk=500).state.generator
    np.testing.assert_allclose(learned["mean"], [2, -1], atol=0.25)
    np.testing.assert_allclose(learned["deviation"], 0.5, atol=0.2)
