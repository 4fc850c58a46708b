"""Aligned rows as a mean, an envelope that varies slowly with delay, and fine structure."""

from typing import NamedTuple

import numpy as np

from jaxchan.channel.fewshot.alignment import Places
from jaxchan.channel.fewshot.shrinkage import blur, shrunk_mean
from jaxchan.channel.folds import by_position

_BLUR = 0.6  # The deviation of the Gaussian part of a drawn envelope, as a share of the whole.
_NEAR = 0.3  # How far a neighbour lies, in deviations of range.


class Envelopes(NamedTuple):
    """How each measured row departs slowly from the mean."""

    basis: np.ndarray
    """Triangles that widen with the delay from the first arrival, `[knots, taps]`."""
    knots_db: np.ndarray
    """`[profiles, knots]`."""
    weights: np.ndarray
    """A share for each profile, such that all positions count alike."""


class Parts(NamedTuple):
    """`rows_db = mean_db + knots_db @ basis + fine_db`."""

    mean_db: np.ndarray
    envelopes: Envelopes
    fine_db: np.ndarray
    lobe_taps: int
    """The width of the sounder's pulse: the lag at which taps stop resembling each other."""


def take_apart(rows_db: np.ndarray, position: np.ndarray, onset: int) -> Parts:
    """Split `rows_db[profiles, taps]`, whose first arrivals lie on the tap `onset`."""
    counts = np.bincount(position)
    weights = 1 / (len(counts) * counts[position])
    centred_db = rows_db - weights @ rows_db
    change_db = lag_changes(centred_db, np.arange(1, min(17, rows_db.shape[1] // 2)))
    lobe_taps = 1 + int(np.argmax(change_db >= 0.8 * change_db[-1]))
    basis = _basis(rows_db.shape[1], onset, lobe_taps)
    variance = weights @ centred_db**2
    weighted = basis / (1 + np.minimum(blur(variance, 9), 2 * variance))
    knots_db = np.linalg.solve(weighted @ basis.T, weighted @ centred_db.T).T
    mean_db = shrunk_mean(by_position(rows_db, position))
    fine_db = rows_db - mean_db - knots_db @ basis
    return Parts(mean_db, Envelopes(basis, knots_db, weights), fine_db, lobe_taps)


def lag_changes(rows_db: np.ndarray, lags: np.ndarray) -> np.ndarray:
    """The mean change in dB from one tap to the one a lag later."""
    return np.array([np.abs(rows_db[:, lag:] - rows_db[:, :-lag]).mean() for lag in lags])


def draw_neighbours(
    rng: np.random.Generator, measured: Places, weights: np.ndarray, places: Places
) -> np.ndarray:
    """For each place a measured profile, of its label and near it in range."""
    gaps = (places.range[:, None] - measured.range) / (_NEAR * measured.range.std() + 1e-9)
    alike = places.label[:, None] == measured.label
    odds = np.where(alike, np.log(weights) - gaps**2 / 2, -np.inf)
    return (odds + rng.gumbel(size=odds.shape)).argmax(1)


def draw_envelopes(
    rng: np.random.Generator, envelopes: Envelopes, neighbours: np.ndarray
) -> np.ndarray:
    """New envelopes `[n, taps]`: each a neighbour's, blurred with a Gaussian of their covariance.

    They scatter a little more than the measured ones, by as much as their mean is in doubt.
    """
    basis, knots_db, weights = envelopes
    gaussian_db = rng.normal(size=(len(neighbours), len(weights))) * np.sqrt(weights) @ knots_db
    drawn_db = np.sqrt(1 - _BLUR**2) * knots_db[neighbours] + _BLUR * gaussian_db
    doubt = min((weights**2).sum(), 1 / 3)
    return np.sqrt((1 + doubt) / (1 - doubt)) * drawn_db @ basis


def _basis(taps: int, onset: int, lobe_taps: int) -> np.ndarray:
    steps = np.cumsum(2 * lobe_taps * 2 ** np.arange(20))
    knots = np.r_[onset - steps[1::2], onset + steps]
    inside = (knots > lobe_taps) & (knots < onset + 0.8 * (taps - onset))
    knots = np.unique(np.r_[0, knots[inside], onset, taps - 1])
    return np.stack([np.interp(np.arange(taps), knots, hat) for hat in np.eye(len(knots))])
