"""First arrivals, and the echoes that do not move with them."""

import numpy as np

from jaxchan.channel.fewshot.shrinkage import shrunk_effect, shrunk_mean
from jaxchan.channel.folds import by_position
from jaxchan.dsp.pdp import threshold

_RANGES_DB = (12, 0, 6, 20, 30)
_SLOPES = (-1, 0)  # As the first arrival grows, an echo from ahead nears and crosstalk stays.


def first_arrivals(pdps: np.ndarray, profiles_db: np.ndarray) -> np.ndarray:
    """The tap of each profile's first path: the same for all, unless moving them makes them agree.

    A first path is the first peak within some range of the strongest. The range is the one that
    leaves the least variance between the moved profiles.
    """
    levelled = profiles_db - profiles_db.mean(1, keepdims=True)
    falling = pdps >= np.roll(pdps, -1, 1)
    tried = [((threshold(pdps, range_db) > 0) & falling).argmax(1) for range_db in _RANGES_DB]
    variances = [roll(levelled, -arrivals).var(0).mean() for arrivals in tried]
    chance = np.sqrt(2 / pdps.shape[1]) / len(pdps)
    if min(variances) < levelled.var(0).mean() * (1 - 4 * chance):
        return tried[np.argmin(variances)]
    return np.full(len(pdps), int(np.median(tried[0])))


def other_echoes(profiles_db: np.ndarray, shifts: np.ndarray, position: np.ndarray) -> np.ndarray:
    """What the aligned mean leaves, stacked along each other slope: `[slopes, taps]` in dB."""
    echoes_db = np.zeros((len(_SLOPES), profiles_db.shape[1]))
    for index, slope in list(enumerate(_SLOPES)) * (2 if shifts.any() else 0):
        rows_db = roll(profiles_db - place_echoes(echoes_db, shifts), -shifts)
        left_db = roll(rows_db - shrunk_mean(by_position(rows_db, position)), (1 - slope) * shifts)
        echoes_db[index] = shrunk_effect(by_position(left_db, position) + echoes_db[index])
    return echoes_db


def place_echoes(echoes_db: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """The sum of those echoes in profiles whose first arrivals are `shifts` taps late."""
    shape = (len(shifts), echoes_db.shape[1])
    tracks = zip(echoes_db, _SLOPES, strict=True)
    return np.add(*(roll(np.broadcast_to(echo, shape), slope * shifts) for echo, slope in tracks))


def roll(rows: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Delay each row by its own number of taps, around the end as a sweep does.

    >>> roll(np.array([[1, 2, 3], [1, 2, 3]]), np.array([1, -1])).tolist()
    [[3, 1, 2], [2, 3, 1]]
    """
    if not shifts.any():
        return rows
    taps = rows.shape[1]
    turns = np.lib.stride_tricks.sliding_window_view(np.tile(rows, 2), taps, axis=1)
    return turns[np.arange(len(rows)), -shifts % taps]
