"""Corrections that hold a model's mean, clipped share, delay spreads and power to the measured."""

from typing import Any

import numpy as np

from jaxchan.channel.fewshot.alignment import Aligned, Alignment, Places
from jaxchan.channel.fewshot.levels import Levels, clipping_level_db, to_power, with_shared_peak
from jaxchan.channel.fewshot.shadowing import Shadowing, fit_shadowing, with_shadowing
from jaxchan.channel.fewshot.shrinkage import shrunk_effect
from jaxchan.channel.fewshot.spreads import Prices, fit_prices, with_spreads
from jaxchan.channel.folds import by_position
from jaxchan.channel.scores import SPREAD_RANGE_DB, delay_spread_taps
from jaxchan.dsp.pdp import k_factor_db

_FEWEST_KEPT = 0.3  # If fewer trial draws pass, most strays survive their redraws too.


def calibrate(
    rng: np.random.Generator, aligned: Aligned, places: Places, trial_db: np.ndarray
) -> dict[str, Any]:
    """The corrections, from comparing `trial_db[draws, taps]` at `places` with the measurements."""
    levels, profiles, effects = aligned.levels, aligned.profiles, aligned.alignment.effects(places)
    one_each = np.unique(profiles.position_index, return_index=True)[1]
    known = aligned.alignment.effects(aligned.places)[one_each], aligned.measured_db[one_each]
    measured_db = by_position(aligned.measured_db, profiles.position_index)
    trial_mean_db = with_shared_peak(levels, trial_db).mean(0)
    offset_db = shrunk_effect(measured_db - trial_mean_db)
    peaks = fit_shadowing((effects, trial_db + offset_db), known)
    shaped_db = _with_peaks(levels, effects, trial_db + offset_db, peaks)
    if not levels.peak_power:  # Lower peaks lower the mean, which the other taps make up for.
        offset_db += trial_mean_db + offset_db - shaped_db.mean(0)
        peaks = fit_shadowing((effects, trial_db + offset_db), known)
        shaped_db = _with_peaks(levels, effects, trial_db + offset_db, peaks)
    clipping_db = clipping_level_db(levels, shaped_db)
    prices = fit_prices(shaped_db, clipping_db, delay_spread_taps(profiles.pdps))
    spread_db = with_spreads(rng, shaped_db, clipping_db, prices)
    rise_db, k_db = (spread_db - shaped_db).mean(), k_factor_db(profiles.pdps)
    calibration = {
        "offset_db": offset_db - rise_db,
        "clipping_db": np.array(clipping_db - rise_db),
        "peaks": peaks._asdict(),
        "prices": prices._asdict(),
        "k_range_db": np.array([k_db.min() - k_db.std(), k_db.max() + k_db.std()]),
    }
    kept = ~is_stray(calibration, to_power(levels, spread_db, clipping_db))
    kept |= kept.mean() < _FEWEST_KEPT
    shadowing = fit_shadowing((effects[kept], spread_db[kept]), known)
    return calibration | {"shadowing": shadowing._asdict()}


def corrected(
    rng: np.random.Generator, params: dict[str, Any], places: Places, drawn_db: np.ndarray
) -> np.ndarray:
    """A model's finished profiles, in linear power."""
    calibration, levels = params["calibration"], Levels(**params["levels"])
    clipping_db, prices = calibration["clipping_db"], Prices(**calibration["prices"])
    peaks, shadowing = (Shadowing(**calibration[name]) for name in ("peaks", "shadowing"))
    effects = Alignment(**params["alignment"]).effects(places)
    drawn_db = _with_peaks(levels, effects, drawn_db + calibration["offset_db"], peaks)
    drawn_db = with_spreads(rng, drawn_db, clipping_db, prices)
    if not levels.peak_power:  # What the echoes' gain added is taken back, at the same spread.
        drawn_db = with_shadowing(effects, drawn_db, shadowing, SPREAD_RANGE_DB)
    return to_power(levels, drawn_db, clipping_db)


def _with_peaks(
    levels: Levels, effects: np.ndarray, drawn_db: np.ndarray, law: Shadowing
) -> np.ndarray:
    if levels.peak_power:
        return with_shared_peak(levels, drawn_db)
    return with_shadowing(effects, drawn_db, law, 0.0)


def is_stray(calibration: dict[str, Any], pdps: np.ndarray) -> np.ndarray:
    """Which draws lie a deviation or more outside the measured delay spreads or K-factors."""
    spreads, priced = delay_spread_taps(pdps), Prices(**calibration["prices"]).spreads_taps
    k_db, (low_db, high_db) = k_factor_db(pdps), calibration["k_range_db"]
    return (spreads < priced[0]) | (spreads > priced[-1]) | (k_db < low_db) | (k_db > high_db)
