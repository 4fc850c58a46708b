import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import ndtr
from scipy.stats import wasserstein_distance

from jaxchan.channel.fewshot.alignment import align, unalign
from jaxchan.channel.fewshot.arrivals import first_arrivals, other_echoes, place_echoes
from jaxchan.channel.fewshot.marginals import SCORES, fit_quantiles
from jaxchan.channel.fewshot.selection import choose
from jaxchan.channel.fewshot.shrinkage import bands, shrunk_effect, shrunk_mean
from jaxchan.channel.fewshot.spreads import fit_prices, with_spreads
from jaxchan.channel.profiles import Profiles
from jaxchan.channel.scores import delay_spread_taps

LEVELS = st.floats(-100, 100, width=32)
ARRIVALS = np.random.default_rng(0).integers(10, 60, 21)


def moving(arrivals, seed=0):
    """Noise, a direct path, and an echo from a wall ahead."""
    pdps = np.random.default_rng(seed).exponential(size=(len(arrivals), 200))
    pdps[range(len(arrivals)), arrivals] = 1e4
    pdps[range(len(arrivals)), 180 - arrivals] = 1e3
    return pdps


@given(arrays(float, st.tuples(st.integers(1, 4), st.integers(8, 70)), elements=LEVELS))
def test_bands_add_up_and_rows_that_agree_are_not_shrunk(rows):
    np.testing.assert_allclose(bands(rows).sum(-2), rows, atol=1e-9)
    np.testing.assert_allclose(shrunk_mean(rows[[0, 0, 0]]), rows[0], atol=1e-3)


def test_shrinkage_removes_chance_and_keeps_a_real_peak():
    true = -0.1 * np.arange(400) + 20 * (np.arange(400) == 100)
    noise = np.random.default_rng(0).normal(0, 5, (20, 400))
    error = shrunk_mean(true + noise) - true
    assert np.mean(error**2) < 0.25 * 5**2 / 20
    assert abs(error[100]) < 4
    assert np.mean(shrunk_effect(noise) ** 2) < 0.03 * 5**2 / 20


@given(arrays(float, st.integers(1, 30), elements=LEVELS))
def test_quantiles_rise_and_follow_a_shift(values):
    table = fit_quantiles(values)
    assert np.all(np.diff(table) > -1e-9)
    assert values.min() - 1e-9 <= np.median(table) <= values.max() + 1e-9


@pytest.mark.parametrize(("true", "share"), [(ndtr, 0.9), (np.positive, 0.9), (np.exp, 1.1)])
def test_fitted_quantiles_beat_the_values_own_or_lose_little(true, share):
    samples = true(np.random.default_rng(0).normal(size=(100, 21)))
    fitted = [fit_quantiles(values) for values in samples]
    own = np.quantile(samples, ndtr(SCORES), 1, method="inverted_cdf").T
    errors = [np.abs(x - true(SCORES)).mean(0) @ np.exp(-(SCORES**2) / 2) for x in (fitted, own)]
    assert errors[0] < share * errors[1]


def test_moving_arrivals_are_found_and_fading_is_not_taken_for_movement():
    pdps = moving(ARRIVALS)
    np.testing.assert_array_equal(first_arrivals(pdps, 10 * np.log10(pdps)), ARRIVALS)
    delay = np.arange(200) - 20
    dense = np.random.default_rng(0).exponential(size=(21, 200)) * (
        1e-4 + (delay >= 0) * 0.95**delay
    )
    assert np.ptp(first_arrivals(dense, 10 * np.log10(dense))) == 0


def test_an_echo_from_ahead_is_placed_at_a_new_position():
    echoes_db = other_echoes(10 * np.log10(moving(ARRIVALS)), ARRIVALS - 30, np.arange(21))
    [placed_db] = place_echoes(echoes_db, np.array([42 - 30]))
    assert placed_db.argmax() == 180 - 42
    assert placed_db.max() > 20


def test_alignment_loses_nothing():
    label = np.where(np.arange(21) % 3, "los", "nlos")
    aligned = align(Profiles(moving(ARRIVALS), 1e-9, distance_m=0.3 * ARRIVALS, label=label))
    restored_db = unalign(aligned.alignment, aligned.places, aligned.rows_db)
    np.testing.assert_allclose(restored_db, 10 * np.log10(moving(ARRIVALS)), atol=1e-9)


def test_echoes_that_are_too_weak_get_the_measured_spreads_and_nothing_else_moves():
    rng, clipping_db = np.random.default_rng(0), np.array(-np.inf)
    rows_db = rng.normal(-60, 3, (1100, 200))
    rows_db[:, 10], rows_db[range(1100), rng.integers(60, 150, 1100)] = 0, rng.normal(-20, 4, 1100)
    drawn_db = rows_db[100:] - 6 * (np.arange(200) > 10)
    measured = delay_spread_taps(10 ** (rows_db[:100] / 10))
    mended_db = with_spreads(
        rng, drawn_db, clipping_db, fit_prices(drawn_db, clipping_db, measured)
    )
    before, after = (delay_spread_taps(10 ** (x / 10)) for x in (drawn_db, mended_db))
    assert wasserstein_distance(before, measured) > 0.7 * measured.mean()
    assert wasserstein_distance(after, measured) < 0.15 * measured.mean()
    assert (mended_db != drawn_db).sum(1).max() == 1


def test_a_fold_has_no_say_in_its_own_choice():
    pdps = np.random.default_rng(0).exponential(size=(212, 64))
    folds = [np.arange(12) % 2 == number for number in range(2)]
    right, wrong, far = pdps[12:], 3 * pdps[12:], 30 * pdps[12:]
    assert choose(Profiles(pdps[:12], 1e-9), folds, [[right, far], [wrong, right]]) == [0, 1, 0]
