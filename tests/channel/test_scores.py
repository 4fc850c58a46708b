import jax
import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from scipy.stats import wasserstein_distance

from jaxchan.channel.evidence import compare, fit_with_evidence, learning_curve
from jaxchan.channel.folds import position_folds, thinned
from jaxchan.channel.generators import replay, statistical
from jaxchan.channel.profiles import Profiles
from jaxchan.channel.scores import Referee, delay_spread_taps, score
from jaxchan.settings import Settings

KEY, TAPS = jax.random.key(0), 128
ENVELOPE = np.exp(-np.arange(TAPS) / 20) + 0.01
RAYLEIGH_DB = 10 / np.log(10) * np.pi / np.sqrt(6)


def faded(n, seed):
    return ENVELOPE * np.random.default_rng(seed).exponential(size=(n, TAPS))


def measured(n, seed, position_id=None):
    return Profiles(faded(n, seed), 1e-9, position_id)


def test_scores_equal_their_definitions_and_repeats_are_not_pairs():
    position = np.arange(32) // 4
    drawn, fitted, held = 2 * faded(64, 0), measured(9, 1), measured(32, 2, position)
    floor = fitted.pdps.max() * 1e-7
    d, f, h = (10 * np.log10(np.maximum(x, floor)) for x in (drawn, fitted.pdps, held.pdps))
    energy = (
        2 * cdist(d, h).mean() - pdist(d).mean() - cdist(h, h)[position[:, None] != position].mean()
    )
    spreads = delay_spread_taps(drawn), delay_spread_taps(held.pdps)
    scores = score(drawn, fitted, held)
    assert scores.energy_db == pytest.approx(energy / np.sqrt(TAPS))
    assert scores.mean_rmse_db == pytest.approx(np.sqrt(np.mean((d.mean(0) - h.mean(0)) ** 2)))
    assert scores.delay_spread_error == pytest.approx(
        wasserstein_distance(*spreads) / spreads[1].mean()
    )
    assert scores.novelty == pytest.approx(
        np.median(cdist(d, f).min(1)) / np.median(cdist(h, f).min(1))
    )


def test_the_true_model_scores_zero_and_replay_the_mean_distance_over_its_positions():
    referee = Referee(measured(20, 0), measured(400, 1))
    true = referee.drawn(faded(400, 2)).scores()
    assert true.energy_db == pytest.approx(0, abs=0.02)
    assert (true.novelty, true.roughness) == pytest.approx((1, 1), abs=0.02)
    assert referee.replay().scores().energy_db == pytest.approx(2**0.5 * RAYLEIGH_DB / 20, rel=0.2)
    assert referee.real().scores().energy_db == pytest.approx(0, abs=0.07)


def test_the_interval_covers_the_true_models_energy_distance():
    covered = 0
    for seed in range(0, 30, 3):
        evidence = compare(KEY, faded(300, seed), measured(10, seed + 1), measured(20, seed + 2))
        covered += evidence.rows[0].low < 0 < evidence.rows[0].high
        assert evidence.beats_replay
    assert covered >= 7


def test_a_wrong_model_is_called_worse_than_replay():
    evidence = compare(KEY, 10 * faded(300, 0), measured(20, 1), measured(20, 2))
    assert not evidence.beats_replay
    assert "worse than replaying" in evidence.verdict


@pytest.mark.parametrize(("generator", "wins"), [(statistical, True), (replay, False)])
def test_cross_validation_tells_a_model_from_copies(generator, wins):
    _, evidence = fit_with_evidence(KEY, measured(15, 0), generator, Settings())
    assert (evidence.beats_replay, "copies" in evidence.verdict) == (wins, not wins)
    assert (evidence.positions, evidence.folds, len(evidence.rows)) == (15, 5, 21)
    assert all(row.low <= row.value <= row.high for row in evidence.rows)


def test_replay_improves_with_positions_and_stays_behind_the_model():
    points = learning_curve(KEY, measured(20, 0))
    model, copies = ([p.value for p in points if p.subject == s] for s in ("statistical", "replay"))
    assert np.all(np.diff(copies) < 0)
    assert np.all(np.less(model, copies))


def test_folds_hold_each_position_out_once_with_all_its_repeats():
    position = np.random.default_rng(0).permutation(np.arange(42) % 7 * 10)
    masks = position_folds(KEY, measured(42, 0, position))
    assert np.all(np.sum(masks, 0) == 1)
    assert not any(set(position[held]) & set(position[~held]) for held in masks)


def test_thinning_keeps_every_position_and_label():
    position, label = np.r_[np.zeros(90), np.arange(10)], np.r_[["rare"], ["usual"] * 99]
    kept = thinned(Profiles(faded(100, 0), 1e-9, position, label=label), 12)
    assert (len(kept), kept.positions, set(kept.label)) == (12, 10, {"rare", "usual"})
