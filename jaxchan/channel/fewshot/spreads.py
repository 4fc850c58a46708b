"""Holding the draws' delay spreads to the measured distribution, at the least change.

A spread hangs on a few strong echoes, so a gain on those moves it and leaves the rest of a profile
alone. Each draw picks its gain by the change that it makes and by a price on the spread that it
gives. The prices are those under which trial draws meet the measurements: an optimal transport.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, softmax

from jaxchan.channel.fewshot.marginals import SCORES, own_quantiles
from jaxchan.channel.scores import SPREAD_RANGE_DB

_GAINS_DB = np.array([0, -1, 1, -2, 2, -3.5, 3.5, -6, 6, 9, 12, 16])
_RAMP_DB = 2.0
_SOFTNESS_DB2 = 0.05  # Options whose costs differ by less are about as likely.
_STEEPEST_DB2 = 20.0  # The most mean squared change that moving a spread by its mean is worth.
_GRID, _ROUNDS, _RATE, _MOMENTUM = 48, 120, 0.1, 0.8


class Prices(NamedTuple):
    """What a draw pays for its spread, in dB squared."""

    spreads_taps: np.ndarray
    prices_db2: np.ndarray
    typical_taps: np.ndarray
    """Echoes so far from the peak get the whole gain, and nearer ones a part."""


class _Echoes:
    """The taps of each draw that can count towards its spread."""

    def __init__(self, drawn_db: np.ndarray, clipping_db: np.ndarray, typical_taps: np.ndarray):
        under_db = drawn_db - drawn_db.max(1, keepdims=True)
        near = under_db > -(SPREAD_RANGE_DB + _GAINS_DB.max() + _RAMP_DB)
        self.row, self.tap = np.nonzero(near & (drawn_db >= clipping_db) | (under_db == 0))
        self._starts = np.searchsorted(self.row, np.arange(len(drawn_db)))
        self._delay = (self.tap - drawn_db.argmax(1)[self.row]).astype(float)
        self._level_db, self._taps = under_db[self.row, self.tap], drawn_db.shape[1]
        self._lateness = np.minimum(np.abs(self._delay) / typical_taps, 1)

    def changes_db(self, gain_db: np.ndarray) -> np.ndarray:
        """Only taps that count, before or after, are moved."""
        counts = 1 + (self._level_db + SPREAD_RANGE_DB + np.maximum(gain_db, 0)) / _RAMP_DB
        return gain_db * self._lateness * counts.clip(0, 1)

    def options(self) -> np.ndarray:
        """The spread in taps and the cost of each gain on each draw, `[2, gains, draws]`."""
        return np.stack([self._outcome(gain_db) for gain_db in _GAINS_DB], 1)

    def _outcome(self, gain_db: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        change_db, starts = self.changes_db(gain_db), self._starts
        tried_db = self._level_db + change_db
        tried_db -= np.maximum.reduceat(tried_db, starts)[self.row]
        power = np.exp(np.log(10) / 10 * tried_db) * (tried_db >= -SPREAD_RANGE_DB)
        total, first, second = (np.add.reduceat(power * self._delay**k, starts) for k in range(3))
        spread = np.sqrt(np.maximum(second / total - (first / total) ** 2, 0))
        cost_db2 = np.add.reduceat(change_db**2, starts) / self._taps
        return spread, cost_db2 + _SOFTNESS_DB2 * np.abs(gain_db) / 2


def fit_prices(trial_db: np.ndarray, clipping_db: np.ndarray, measured_taps: np.ndarray) -> Prices:
    """By ascent on the transport's dual: where too many draws lie below, higher gets cheaper."""
    typical_taps = np.array(np.median(measured_taps) + 1)
    spreads, costs_db2 = _Echoes(trial_db, clipping_db, typical_taps).options()
    quantiles = own_quantiles(np.sqrt(measured_taps)) ** 2
    deviation = measured_taps.std() + 0.01
    grid = np.linspace(max(quantiles[0] - deviation, 0), quantiles[-1] + deviation, _GRID)
    wanted = np.interp(grid, quantiles, ndtr(SCORES), 0, 1)
    cell, width = np.searchsorted(grid, spreads), (grid[1] - grid[0]) / deviation
    steepest = _STEEPEST_DB2 * deviation / (measured_taps.mean() + 0.01)
    slopes, velocity, prices_db2 = np.zeros(_GRID), np.zeros(_GRID), np.zeros(_GRID + 1)
    for _ in range(_ROUNDS):
        chances = softmax(-(costs_db2 + prices_db2[cell]) / _SOFTNESS_DB2, 0)
        below = np.bincount(cell.ravel(), chances.ravel(), _GRID + 1).cumsum()[:-1] / len(trial_db)
        velocity = _MOMENTUM * velocity + _RATE * (below - wanted)
        slopes = np.clip(slopes + velocity, -steepest, steepest)
        prices_db2 = -width * np.r_[0, slopes.cumsum()]
    return Prices(grid, prices_db2, typical_taps)


def with_spreads(
    rng: np.random.Generator, drawn_db: np.ndarray, clipping_db: np.ndarray, prices: Prices
) -> np.ndarray:
    """The draws, each with the gain on its echoes that it picks."""
    echoes = _Echoes(drawn_db, clipping_db, prices.typical_taps)
    spreads, costs_db2 = echoes.options()
    costs_db2 += prices.prices_db2[np.searchsorted(prices.spreads_taps, spreads)]
    picked = np.argmin(costs_db2 / _SOFTNESS_DB2 - rng.gumbel(size=costs_db2.shape), 0)
    drawn_db = drawn_db.copy()
    drawn_db[echoes.row, echoes.tap] += echoes.changes_db(_GAINS_DB[picked][echoes.row])
    return drawn_db
