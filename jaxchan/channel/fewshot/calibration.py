"""Corrections that hold a model's mean, clipped share and delay spreads to the measured ones."""

from typing import Any

import numpy as np

from jaxchan.channel.fewshot.alignment import Aligned
from jaxchan.channel.fewshot.levels import Levels, clipping_level_db, to_power, with_shared_peak
from jaxchan.channel.fewshot.shrinkage import shrunk_effect
from jaxchan.channel.fewshot.spreads import Prices, fit_prices, with_spreads
from jaxchan.channel.folds import by_position
from jaxchan.channel.scores import delay_spread_taps


def calibrate(rng: np.random.Generator, aligned: Aligned, trial_db: np.ndarray) -> dict[str, Any]:
    """The corrections, from comparing `trial_db[draws, taps]` with the measurements."""
    levels, profiles = aligned.levels, aligned.profiles
    measured_db = by_position(aligned.measured_db, profiles.position_index)
    offset_db = shrunk_effect(measured_db - with_shared_peak(levels, trial_db).mean(0))
    trial_db = with_shared_peak(levels, trial_db + offset_db)
    clipping_db = clipping_level_db(levels, trial_db)
    prices = fit_prices(trial_db, clipping_db, delay_spread_taps(profiles.pdps))
    some_db = trial_db[: len(trial_db) // 4]
    rise_db = (with_spreads(rng, some_db, clipping_db, prices) - some_db).mean()
    return {
        "offset_db": offset_db - rise_db,
        "clipping_db": np.array(clipping_db - rise_db),
        "prices": prices._asdict(),
    }


def corrected(
    rng: np.random.Generator, calibration: dict[str, Any], levels: Levels, drawn_db: np.ndarray
) -> np.ndarray:
    """Finished profiles in linear power."""
    clipping_db, prices = calibration["clipping_db"], Prices(**calibration["prices"])
    drawn_db = with_shared_peak(levels, drawn_db + calibration["offset_db"])
    return to_power(levels, with_spreads(rng, drawn_db, clipping_db, prices), clipping_db)


def is_stray(calibration: dict[str, Any], pdps: np.ndarray) -> np.ndarray:
    """Which draws no gain could bring to within a deviation of the measured delay spreads."""
    spreads, priced = delay_spread_taps(pdps), Prices(**calibration["prices"]).spreads_taps
    return (spreads < priced[0]) | (spreads > priced[-1])
