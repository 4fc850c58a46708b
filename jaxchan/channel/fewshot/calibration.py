"""Corrections that hold a model's mean, clipped share, delay spreads and power to the measured."""

from typing import Any

import numpy as np

from jaxchan.channel.fewshot.alignment import Aligned, Alignment, Places
from jaxchan.channel.fewshot.levels import Levels, clipping_level_db, to_power, with_shared_peak
from jaxchan.channel.fewshot.shadowing import Shadowing, fit_shadowing, with_shadowing
from jaxchan.channel.fewshot.shrinkage import shrunk_effect
from jaxchan.channel.fewshot.spreads import Prices, fit_prices, with_spreads
from jaxchan.channel.folds import by_position
from jaxchan.channel.scores import delay_spread_taps
from jaxchan.dsp.pdp import k_factor_db


def calibrate(
    rng: np.random.Generator, aligned: Aligned, places: Places, trial_db: np.ndarray
) -> dict[str, Any]:
    """The corrections, from comparing `trial_db[draws, taps]` at `places` with the measurements."""
    levels, profiles = aligned.levels, aligned.profiles
    measured_db = by_position(aligned.measured_db, profiles.position_index)
    offset_db = shrunk_effect(measured_db - with_shared_peak(levels, trial_db).mean(0))
    trial_db = with_shared_peak(levels, trial_db + offset_db)
    clipping_db = clipping_level_db(levels, trial_db)
    prices = fit_prices(trial_db, clipping_db, delay_spread_taps(profiles.pdps))
    spread_db = with_spreads(rng, trial_db, clipping_db, prices)
    rise_db = (spread_db - trial_db).mean()
    one_each = np.unique(profiles.position_index, return_index=True)[1]
    shadowing = fit_shadowing(
        (aligned.alignment.effects(places), spread_db - rise_db),
        (aligned.alignment.effects(aligned.places)[one_each], aligned.measured_db[one_each]),
    )
    k_db = k_factor_db(profiles.pdps)
    return {
        "k_range_db": np.array([k_db.min() - k_db.std(), k_db.max() + k_db.std()]),
        "offset_db": offset_db - rise_db,
        "clipping_db": np.array(clipping_db - rise_db),
        "prices": prices._asdict(),
        "shadowing": shadowing._asdict(),
    }


def corrected(
    rng: np.random.Generator, params: dict[str, Any], places: Places, drawn_db: np.ndarray
) -> np.ndarray:
    """A model's finished profiles, in linear power."""
    calibration, levels = params["calibration"], Levels(**params["levels"])
    clipping_db, prices = calibration["clipping_db"], Prices(**calibration["prices"])
    drawn_db = with_shared_peak(levels, drawn_db + calibration["offset_db"])
    drawn_db = with_spreads(rng, drawn_db, clipping_db, prices)
    if not levels.peak_power:
        effects = Alignment(**params["alignment"]).effects(places)
        drawn_db = with_shadowing(effects, drawn_db, Shadowing(**calibration["shadowing"]))
    return to_power(levels, drawn_db, clipping_db)


def is_stray(calibration: dict[str, Any], pdps: np.ndarray) -> np.ndarray:
    """Which draws lie a deviation or more outside the measured delay spreads or K-factors."""
    spreads, priced = delay_spread_taps(pdps), Prices(**calibration["prices"]).spreads_taps
    k_db, (low_db, high_db) = k_factor_db(pdps), calibration["k_range_db"]
    return (spreads < priced[0]) | (spreads > priced[-1]) | (k_db < low_db) | (k_db > high_db)
