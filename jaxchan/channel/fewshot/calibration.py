"""Corrections that hold a model's draws to what was measured.

They mend the mean profile, the share of clipped taps and the distribution of the delay spread.
The spread hangs on a few strong echoes, so a decibel on those leaves the rest of a profile alone.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from jaxchan.channel.fewshot.alignment import Aligned
from jaxchan.channel.fewshot.levels import Levels, clipping_level_db, to_power, with_shared_peak
from jaxchan.channel.fewshot.marginals import SCORES, own_quantiles
from jaxchan.channel.fewshot.shrinkage import shrunk_effect
from jaxchan.channel.folds import by_position
from jaxchan.channel.scores import SPREAD_RANGE_DB, delay_spread_taps

_ECHO_GAINS_DB = np.array([0, -0.5, 0.5, -1, 1, -2, 2, -3.5, 3.5, -5, 5, -7, 7, 9, 12])
_RAMP_DB = 2.0
_ECHO_RANGE_DB = SPREAD_RANGE_DB + _ECHO_GAINS_DB.max() + _RAMP_DB
_COST = 0.35  # An RMS change of 1 dB must mend this share of the median spread.


class Calibration(NamedTuple):
    """What trial draws showed."""

    offset_db: np.ndarray
    """`[taps]`."""
    clipping_db: np.ndarray
    drawn_spreads: np.ndarray
    """Quantiles of the model's own delay spread, in taps."""
    measured_spreads: np.ndarray
    """The same quantiles of the measurements."""


def calibrate(aligned: Aligned, trial_db: np.ndarray) -> Calibration:
    """Compare `trial_db[draws, taps]` with the measurements."""
    measured_db = by_position(aligned.measured_db, aligned.profiles.position_index)
    offset_db = shrunk_effect(measured_db - with_shared_peak(aligned.levels, trial_db).mean(0))
    trial_db = with_shared_peak(aligned.levels, trial_db + offset_db)
    clipping_db = clipping_level_db(aligned.levels, trial_db)
    drawn = delay_spread_taps(to_power(aligned.levels, trial_db, clipping_db))
    measured = delay_spread_taps(aligned.profiles.pdps)
    wanted = own_quantiles(np.sqrt(measured)) ** 2
    return Calibration(offset_db, clipping_db, np.quantile(drawn, ndtr(SCORES)), wanted)


def corrected(calibration: Calibration, levels: Levels, drawn_db: np.ndarray) -> np.ndarray:
    """Finished profiles in linear power."""
    drawn_db = with_shared_peak(levels, drawn_db + calibration.offset_db)
    return to_power(levels, _with_spreads(drawn_db, calibration), calibration.clipping_db)


def _with_spreads(drawn_db: np.ndarray, calibration: Calibration) -> np.ndarray:
    """Give each profile's echoes the gain that takes its spread to the measured one of its rank."""
    under_db = drawn_db - drawn_db.max(1, keepdims=True)
    audible = (under_db > -_ECHO_RANGE_DB) & (drawn_db >= calibration.clipping_db)
    row, tap = np.nonzero(audible | (under_db == 0))
    starts = np.searchsorted(row, np.arange(len(drawn_db)))
    delay, level_db = tap - drawn_db.argmax(1)[row], under_db[row, tap]
    typical = np.median(calibration.measured_spreads) + 1
    lateness = np.minimum(np.abs(delay) / typical, 1)

    def moved_db(gain_db: np.ndarray) -> np.ndarray:
        """Only taps that count towards the spread, before or after, are moved."""
        counts = 1 + (level_db + SPREAD_RANGE_DB + np.maximum(gain_db, 0)) / _RAMP_DB
        return gain_db * lateness * counts.clip(0, 1)

    def outcome(gain_db: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        change_db = moved_db(gain_db)
        tried_db = level_db + change_db
        tried_db -= np.maximum.reduceat(tried_db, starts)[row]
        power = np.exp(np.log(10) / 10 * tried_db) * (tried_db >= -SPREAD_RANGE_DB)
        total, first, second = (np.add.reduceat(power * delay**k, starts) for k in range(3))
        spread = np.sqrt(np.maximum(second / total - (first / total) ** 2, 0))
        return spread, np.add.reduceat(change_db**2, starts) / drawn_db.shape[1]

    spreads, squares_db2 = np.stack([outcome(gain_db) for gain_db in _ECHO_GAINS_DB], 1)
    _, _, drawn, measured = calibration
    wanted = spreads[0] + np.interp(spreads[0], drawn, measured - drawn)
    best = np.argmin(np.abs(spreads - wanted) / typical + _COST * squares_db2, 0)
    drawn_db = drawn_db.copy()
    drawn_db[row, tap] += moved_db(_ECHO_GAINS_DB[best][row])
    return drawn_db
