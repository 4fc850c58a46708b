"""Profiles with what is known of each place taken out, and the way back.

Taken out are the first arrival and the trend with range and label. What remains is alike at all
positions, so a few of them tell much about it.
"""

from typing import NamedTuple

import numpy as np

from jaxchan.channel.fewshot.arrivals import first_arrivals, other_echoes, place_echoes, roll
from jaxchan.channel.fewshot.levels import Levels, to_decibels
from jaxchan.channel.fewshot.marginals import fit_quantiles, quantile
from jaxchan.channel.fewshot.shrinkage import shrunk_effect
from jaxchan.channel.folds import by_position, thinned
from jaxchan.channel.profiles import Profiles

_MOST_PROFILES = 1024


class Alignment(NamedTuple):
    """How a profile depends on its place."""

    label_shares: np.ndarray
    ranges: np.ndarray
    """Quantiles of the range for each label."""
    log_range: np.ndarray
    """The offset inside the logarithm of a range, and that logarithm's mean."""
    trend_db: np.ndarray
    """The effect of each label and of the logarithm of range, `[labels + 1, taps]`."""
    echoes_db: np.ndarray
    """The echoes that do not follow the first arrival."""
    arrival_line: np.ndarray
    """The first arrival in taps: its offset for each label, and its slope with range."""
    arrival_scatter: np.ndarray
    """Quantiles of what that line leaves."""
    onset: np.ndarray
    """The tap of the first arrival in an aligned row."""

    def effects(self, places: "Places") -> np.ndarray:
        """What a trend is linear in, `[places, labels + 1]`."""
        return _design(places, self.label_shares, self.log_range)


class Places(NamedTuple):
    """Where each of some profiles lies."""

    label: np.ndarray
    """An index into the sorted labels."""
    range: np.ndarray
    """The distance in metres where that was given, and otherwise the first arrival."""
    arrival: np.ndarray
    """In taps."""


class Aligned(NamedTuple):
    """Measurements that are ready to be modelled."""

    profiles: Profiles
    levels: Levels
    alignment: Alignment
    places: Places
    measured_db: np.ndarray
    rows_db: np.ndarray
    """`[profiles, taps]`, aligned and without the trend."""


def align(profiles: Profiles) -> Aligned:
    """Find what sets the profiles apart, and take it out."""
    profiles = thinned(profiles, _MOST_PROFILES)
    position = profiles.position_index
    levels, measured_db = to_decibels(profiles.pdps)
    arrival = first_arrivals(profiles.pdps, measured_db)
    onset = int(np.median(arrival))
    shifts = arrival - onset
    echoes_db = other_echoes(measured_db, shifts, position)
    rows_db = roll(measured_db - place_echoes(echoes_db, shifts), -shifts)

    names = np.zeros(len(profiles)) if profiles.label is None else profiles.label
    label = np.unique(names, return_inverse=True)[1]
    dummies = np.eye(label.max() + 1)[label]
    if profiles.distance_m is None:
        ranges, offset, line = arrival * 1.0, 1 + arrival.std(), np.r_[0 * dummies[0], 1]
    else:
        ranges, offset = profiles.distance_m, 0.0
        line = _arrival_line(dummies, ranges, arrival)
    places = Places(label, ranges, arrival)

    shares = by_position(dummies, position).mean(0)
    log_range = np.array([offset, by_position(np.log(ranges + offset), position).mean()])
    design = _design(places, shares, log_range)
    tables = [fit_quantiles(by_position(ranges[own], position[own])) for own in dummies.T > 0]
    alignment = Alignment(
        label_shares=shares,
        ranges=np.maximum(tables, ranges.min() / 2),
        log_range=log_range,
        trend_db=_trend(by_position(design, position), by_position(rows_db, position)),
        echoes_db=echoes_db,
        arrival_line=line,
        arrival_scatter=fit_quantiles(arrival - np.c_[dummies, ranges] @ line),
        onset=np.array(onset),
    )
    rows_db = rows_db - design @ alignment.trend_db
    return Aligned(profiles, levels, alignment, places, measured_db, rows_db)


def draw_places(
    rng: np.random.Generator,
    alignment: Alignment,
    n: int,
    label: np.ndarray | None = None,
    ranges: np.ndarray | None = None,
) -> Places:
    """`n` new places. What is not given varies as in the measurements."""
    if label is None:
        label = rng.choice(len(alignment.label_shares), n, p=alignment.label_shares)
    if ranges is None:
        scores = rng.normal(size=n)
        ranges = np.stack([quantile(table, scores) for table in alignment.ranges])[label, range(n)]
    arrival = alignment.arrival_line[label] + alignment.arrival_line[-1] * ranges
    arrival += quantile(alignment.arrival_scatter, rng.normal(size=n))
    return Places(label, ranges, np.round(arrival).astype(int))


def unalign(alignment: Alignment, places: Places, rows_db: np.ndarray) -> np.ndarray:
    """Give aligned rows the trend and the first arrival of their places."""
    shifts = places.arrival - alignment.onset
    moved_db = roll(rows_db + alignment.effects(places) @ alignment.trend_db, shifts)
    return moved_db + place_echoes(alignment.echoes_db, shifts)


def _design(places: Places, label_shares: np.ndarray, log_range: np.ndarray) -> np.ndarray:
    dummies = np.eye(len(label_shares))[places.label] - label_shares
    return np.c_[dummies, np.log(places.range + log_range[0]) - log_range[1]]


def _trend(design: np.ndarray, rows_db: np.ndarray) -> np.ndarray:
    """Least squares on each tap, keeping what stands out from the positions' scatter."""
    n, rows_db = len(design), rows_db - rows_db.mean(0)
    solver = np.linalg.pinv(np.where(np.ptp(design, axis=0) > 1e-9, design, 0), 1e-6)
    effects = solver @ rows_db
    freedom = max(n - 1 - np.trace(design @ solver), 0.5)
    left_db = (rows_db - design @ effects) * np.sqrt((n - 1) / freedom)
    errors = np.sqrt(n * (solver**2).sum(1))
    pairs = zip(effects, errors, strict=True)
    return np.stack([shrunk_effect(effect + error * left_db) for effect, error in pairs])


def _arrival_line(dummies: np.ndarray, distance_m: np.ndarray, arrival: np.ndarray) -> np.ndarray:
    centre_m = distance_m.mean()
    *offsets, slope = np.linalg.lstsq(np.c_[dummies, distance_m - centre_m], arrival, 1e-9)[0]
    return np.r_[np.array(offsets) - slope * centre_m, slope]
