"""How far drawn profiles lie from profiles measured at positions that the model never saw."""

from typing import NamedTuple

import numpy as np

from jaxchan.channel.folds import by_position, thinned
from jaxchan.channel.profiles import Profiles
from jaxchan.dsp.pdp import decibels, k_factor_db, rms_delay_spread, threshold

RANGE_DB = 70.0
"""Profiles are compared in dB, down to this far under the strongest fitted tap."""
SPREAD_RANGE_DB = 20.0

_MOST_MEASURED = 1024
_BLOCK = 4096
_SHARES = (np.arange(256) + 0.5) / 256


class Scores(NamedTuple):
    """The first five are errors. The last two are ratios, and best at one."""

    energy_db: float
    mean_rmse_db: float
    delay_spread_error: float
    k_factor_error_db: float
    power_error_db: float
    novelty: float
    roughness: float


TITLES = {
    "energy_db": "Energy distance (dB)",
    "mean_rmse_db": "Mean-profile RMSE (dB)",
    "delay_spread_error": "Delay-spread distance (relative)",
    "k_factor_error_db": "K-factor distance (dB)",
    "power_error_db": "Power distance (dB)",
    "novelty": "Novelty (0: copies, 1: as new as real)",
    "roughness": "Roughness (1: as real)",
}


class Traits(NamedTuple):
    """What the scores need of each of some profiles."""

    rows_db: np.ndarray
    spread_taps: np.ndarray
    k_factor_db: np.ndarray
    power_db: np.ndarray
    nearest_db: np.ndarray
    """The distance to the nearest fitted profile."""
    change_db: np.ndarray
    """The mean change from one tap to the next."""


class Comparison(NamedTuple):
    """Draws against held-out profiles, ready to be scored on any resample of the positions."""

    drawn: Traits
    drawn_mean_db: np.ndarray
    held: Traits
    position: np.ndarray
    """Of each held-out profile, from zero."""
    energy_db: np.ndarray
    """Each held-out position's part in the energy distance, which is their mean."""
    typical_spread_taps: float

    def scores(self, positions: np.ndarray | None = None) -> Scores:
        """On all held-out positions, or on these, each as often as it is named."""
        counts = np.ones(len(self.energy_db), int)
        if positions is not None:
            counts = np.bincount(positions, minlength=len(counts))
        rows = np.repeat(np.arange(len(self.position)), counts[self.position])
        drawn, held = self.drawn, Traits(*(values[rows] for values in self.held))
        spread_error = _wasserstein(drawn.spread_taps, held.spread_taps)
        return Scores(
            energy_db=float(np.average(self.energy_db, weights=counts)),
            mean_rmse_db=float(np.sqrt(np.mean((self.drawn_mean_db - held.rows_db.mean(0)) ** 2))),
            delay_spread_error=_ratio(spread_error, self.typical_spread_taps),
            k_factor_error_db=_wasserstein(drawn.k_factor_db, held.k_factor_db),
            power_error_db=_wasserstein(drawn.power_db, held.power_db),
            novelty=_ratio(np.median(drawn.nearest_db), np.median(held.nearest_db)),
            roughness=_ratio(drawn.change_db.mean(), held.change_db.mean()),
        )


class Referee:
    """Compares any draws with `held`, given that their model was fitted to `fitted`.

    The energy distance needs the mean distance between real profiles. It is taken among the
    held-out ones, or among `everyone` if a fold alone is too small for that.
    """

    def __init__(self, fitted: Profiles, held: Profiles, everyone: Profiles | None = None) -> None:
        self._floor = fitted.pdps.max() * 10 ** (-RANGE_DB / 10)
        self._fitted, self._fitted_db = fitted, decibels(fitted.pdps, self._floor)
        held = thinned(held, _MOST_MEASURED)
        self._held, self._position = self._traits(held.pdps), held.position_index
        peers = held if everyone is None else thinned(everyone, _MOST_MEASURED)
        peers_db, peer_position = decibels(peers.pdps, self._floor), peers.position_index
        between = _by_positions(distances(peers_db, peers_db), peer_position, peer_position)
        to_peers = distances(self._held.rows_db, peers_db)
        to_peers = _by_positions(to_peers, self._position, peer_position)
        own = to_peers.min(1)  # Nothing is nearer to a position than itself.
        others = (to_peers.sum(1) - own) / max(peers.positions - 1, 1)
        self._real_db = 2 * others - _off_diagonal_mean(between)
        self._spread_taps = delay_spread_taps(peers.pdps).mean()

    def drawn(self, pdps: np.ndarray) -> Comparison:
        """For independent draws from a model."""
        traits = self._traits(pdps)
        return self._compare(traits, _off_diagonal_mean(distances(traits.rows_db, traits.rows_db)))

    def replay(self) -> Comparison:
        """For the fitted profiles, drawn again and again."""
        traits = self._traits(thinned(self._fitted, _MOST_MEASURED).pdps)
        traits = traits._replace(nearest_db=0 * traits.nearest_db)
        return self._compare(traits, distances(traits.rows_db, traits.rows_db).mean())

    def real(self) -> Comparison:
        """For the fitted profiles as one real sample: none is compared with its own position."""
        fitted = thinned(self._fitted, _MOST_MEASURED)
        traits, position = self._traits(fitted.pdps), fitted.position_index
        apart = np.where(position[:, None] == position, np.nan, 1)
        between = distances(traits.rows_db, traits.rows_db) * apart
        traits = traits._replace(nearest_db=np.nanmin(between, 1))
        return self._compare(traits, np.nanmean(between))

    def _compare(self, drawn: Traits, within_db: float) -> Comparison:
        across_db = distances(self._held.rows_db, drawn.rows_db).mean(1)
        energy_db = 2 * by_position(across_db, self._position) - within_db - self._real_db
        mean_db = drawn.rows_db.mean(0)
        return Comparison(drawn, mean_db, self._held, self._position, energy_db, self._spread_taps)

    def _traits(self, pdps: np.ndarray) -> Traits:
        rows_db = decibels(pdps, self._floor)
        blocks = np.split(self._fitted_db, range(_BLOCK, len(self._fitted_db), _BLOCK))
        nearest_db = np.min([distances(rows_db, block).min(1) for block in blocks], 0)
        change_db = np.abs(np.diff(rows_db)).mean(1)
        figures = delay_spread_taps(pdps), k_factor_db(pdps), decibels(pdps.sum(1))
        return Traits(rows_db, *figures, nearest_db, change_db)


def score(drawn: np.ndarray, fitted: Profiles, held: Profiles) -> Scores:
    """The scores of `drawn[n, taps]`, in linear power, on two or more held-out positions."""
    return Referee(fitted, held).drawn(drawn).scores()


def delay_spread_taps(pdps: np.ndarray) -> np.ndarray:
    """The RMS delay spread of the taps within `SPREAD_RANGE_DB` of each profile's peak."""
    return rms_delay_spread(threshold(pdps, SPREAD_RANGE_DB, None), 1.0)


def distances(a_db: np.ndarray, b_db: np.ndarray) -> np.ndarray:
    """The RMS difference between each row of one array and each row of the other."""
    a_db, b_db = a_db - b_db[0], b_db - b_db[0]
    squares = (a_db**2).sum(1)[:, None] + (b_db**2).sum(1) - 2 * a_db @ b_db.T
    return np.sqrt(np.maximum(squares, 0) / a_db.shape[1])


def _by_positions(values: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return by_position(by_position(values, rows).T, columns).T


def _off_diagonal_mean(values: np.ndarray) -> float:
    return float((values.sum() - values.trace()) / max(values.size - len(values), 1))


def _wasserstein(a: np.ndarray, b: np.ndarray) -> float:
    """The mean gap between two samples' quantiles."""
    first, second = (np.sort(x)[(_SHARES * len(x)).astype(int)] for x in (a, b))
    return float(np.abs(first - second).mean())


def _ratio(a: float, b: float) -> float:
    return float(a / max(b, 1e-3))
