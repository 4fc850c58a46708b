import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from skimage.metrics import structural_similarity

from jaxchan.dsp import pdp
from jaxchan.dsp.similarity import rmse, ssim

profiles = arrays(float, (3, 40), elements=st.floats(1e-6, 1))
scales = st.floats(-20, 20).map(lambda exponent: 10**exponent)


@given(st.floats(-1e3, 1e3), st.floats(-1e3, 1e3))
def test_power_is_the_squared_magnitude(real, imaginary):
    response = np.array([complex(real, imaginary)])
    np.testing.assert_allclose(pdp.power_delay_profile(response), np.abs(response) ** 2, atol=1e-99)


@given(st.floats(-300, 300))
def test_decibels_invert_and_respect_their_floor(level_db):
    power = np.array([10 ** (level_db / 10), 0])
    assert pdp.decibels(power)[0] == pytest.approx(level_db, abs=1e-9)
    assert np.isfinite(pdp.decibels(power)).all()
    assert pdp.decibels(power, 1e-3).min() == pytest.approx(-30)


@given(st.integers(0, 40), st.integers(2, 50), st.floats(0.01, 0.99), scales)
def test_two_paths_have_their_closed_forms(first, apart, share, scale):
    profile = np.zeros(100)
    profile[[first, first + apart]] = scale * (1 - share), scale * share
    assert pdp.mean_delay(profile, 2.0) == pytest.approx(2 * (first + share * apart))
    spread = apart * np.sqrt(share * (1 - share))
    assert pdp.rms_delay_spread(profile, 2.0) == pytest.approx(2 * spread)
    k_db = abs(10 * np.log10(share / (1 - share)))
    assert pdp.k_factor_db(profile) == pytest.approx(k_db, abs=1e-9)


@given(st.floats(-120, 0), st.integers(0, 2**32))
def test_the_noise_floor_ignores_the_paths(noise_db, seed):
    profile = np.random.default_rng(seed).exponential(10 ** (noise_db / 10), 4000)
    profile[100:2000] += 1000
    assert pdp.decibels(pdp.noise_floor(profile)) == pytest.approx(noise_db, abs=1)


@pytest.mark.parametrize("noise_db", [-40, -33])
def test_thresholding_undoes_what_noise_does_to_a_delay_spread(noise_db):
    noise = np.random.default_rng(0).exponential(10 ** (noise_db / 10), (50, 401))
    noisy = np.exp(-np.arange(401) / 10) + noise
    assert np.median(pdp.rms_delay_spread(noisy, 1.0)) > 16
    assert np.median(pdp.rms_delay_spread(pdp.threshold(noisy), 1.0)) == pytest.approx(10, rel=0.12)


@given(profiles, st.floats(0, 60))
def test_thresholding_keeps_the_peak_and_only_zeroes(pdps, range_db):
    kept = pdp.threshold(pdps, range_db)
    np.testing.assert_array_equal(kept.max(-1), pdps.max(-1))
    assert np.all((kept == pdps) | (kept == 0))
    assert not kept[pdps < pdps.max(-1, keepdims=True) * 10 ** (-range_db / 10)].any()


def test_jax_gives_what_numpy_gives():
    def statistics(pdps):
        strong = pdp.threshold(pdps)
        return pdp.rms_delay_spread(strong, 1.0), pdp.k_factor_db(strong), ssim(pdps, pdps[0])

    pdps = np.random.default_rng(0).exponential(size=(4, 64)) * np.exp(-np.arange(64) / 4)
    np.testing.assert_allclose(jax.jit(statistics)(pdps), statistics(pdps), rtol=1e-3)


def test_an_empty_profile_has_no_spread():
    assert pdp.rms_delay_spread(pdp.threshold(np.zeros(40)), 1e-9) == 0


@given(profiles, profiles)
def test_ssim_is_scikit_images(a, b):
    theirs = [structural_similarity(x, y, data_range=1) for x, y in zip(a, b, strict=True)]
    np.testing.assert_allclose(ssim(a, b), theirs, atol=1e-9)


@given(profiles, st.floats(-5, 5))
def test_rmse_of_an_offset_is_the_offset(a, offset):
    np.testing.assert_allclose(rmse(a, a + offset), abs(offset), atol=1e-12)
