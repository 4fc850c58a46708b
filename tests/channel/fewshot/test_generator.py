import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from jaxchan.channel.fewshot.generator import Physics, sound
from jaxchan.channel.fewshot.tasks import DETAILS, FEATURES, TILE_TAPS, simulated_tasks

NOISE = np.random.default_rng(0).standard_normal((3, 100, 128), np.float32)


def physics(k_factor=-20.0, band_width=100.0, echo_threshold=20.0):
    values = (0, 0, k_factor, echo_threshold, 40, 0, band_width, 2)
    return Physics(*(np.full(128, value, np.float32) for value in values))


@pytest.mark.parametrize("k_factor", [1e-8, 1.0, 10.0])
def test_a_tap_without_echoes_is_rician_with_unit_power(k_factor):
    amplitudes = 10 ** (sound(physics(np.log(k_factor)), NOISE).ravel() / 20)
    law = stats.rice(np.sqrt(2 * k_factor), scale=np.sqrt(0.5 / (1 + k_factor)))
    assert stats.kstest(amplitudes, law.cdf).pvalue > 0.01


def test_a_gaussian_window_correlates_neighbours_as_its_transform():
    power = 10 ** (sound(physics(band_width=0.4), NOISE) / 10)
    correlation = np.corrcoef(power[:, 2:].ravel(), power[:, :-2].ravel())[0, 1]
    assert correlation == pytest.approx(np.exp(-((np.pi * 0.4 * 2) ** 2) / 4), abs=0.04)


def test_echoes_come_at_the_rate_of_their_threshold():
    rows_db = sound(physics(k_factor=8, echo_threshold=1.5), NOISE)
    assert np.mean(rows_db > 18) == pytest.approx(stats.norm.sf(1.5), rel=0.15)


def test_the_sounder_is_the_same_in_jax():
    given = physics(0.0, 0.5, 1.0)
    np.testing.assert_allclose(
        jax.jit(sound)(given, jnp.array(NOISE)), sound(given, NOISE), atol=0.02
    )


def test_every_simulated_environment_gives_finite_tasks_of_moderate_size():
    tasks = simulated_tasks(np.random.default_rng(0), 40)
    assert [x.shape[1:] for x in tasks.summary] == [(TILE_TAPS, FEATURES), (TILE_TAPS, DETAILS)]
    assert np.abs(tasks.summary.features).max() < 15
    assert all(np.isfinite(x).all() for x in jax.tree.leaves(tasks))
