"""Linear power to dB and back, keeping the marks of processing: a clipped floor, a fixed peak."""

from typing import NamedTuple

import numpy as np

from jaxchan.channel.scores import RANGE_DB
from jaxchan.dsp.pdp import decibels

_DEEPEST_DB = 80.0  # Under the weakest peak. Only a simulation without noise goes lower.
_CLIPPED_DROP_DB, _TOP_DB = 10.0, 15.0


class Levels(NamedTuple):
    """How the measurements were clipped and scaled."""

    clipped_share: np.ndarray
    clipped_power: np.ndarray
    """What a clipped tap holds, such as zero."""
    weakest_power: np.ndarray
    """Of the other taps. Zero if none is clipped."""
    peak_power: np.ndarray
    """The peak that all profiles share, or zero."""
    total_power: np.ndarray
    """The sum that all profiles share, or zero."""


def to_decibels(pdps: np.ndarray) -> tuple[Levels, np.ndarray]:
    """The profiles in dB. Clipped taps lie well under the rest, so that they stay apart."""
    lowest = max(pdps.min(), pdps.max(1).min() * 10 ** (-_DEEPEST_DB / 10))
    clipped = pdps <= lowest * (1 + 1e-6)
    profiles_db, weakest = decibels(pdps, lowest), 0.0
    if 2 < clipped.sum() < clipped.size:
        weakest = pdps[~clipped].min()
        visible_db = max(profiles_db.min(), profiles_db.max() - RANGE_DB)
        profiles_db[clipped] = min(profiles_db[~clipped].min() - _CLIPPED_DROP_DB, visible_db)
    share = clipped.mean() if weakest else 0.0
    facts = (
        share,
        lowest if pdps.all() else 0.0,
        weakest,
        _shared(pdps.max(1)),
        _shared(pdps.sum(1)),
    )
    return Levels(*map(np.array, facts)), profiles_db


def with_shared_peak(levels: Levels, drawn_db: np.ndarray) -> np.ndarray:
    """Move each draw's top to the shared peak, if any. Scaling it whole would shake its floor."""
    if not levels.peak_power:
        return drawn_db
    top_db = drawn_db.max(1, keepdims=True)
    gain_db = decibels(np.asarray(levels.peak_power)) - top_db
    nearness = 1 + (drawn_db - top_db) / (_TOP_DB + 2 * np.abs(gain_db))
    return drawn_db + gain_db * nearness.clip(0)


def clipping_level_db(levels: Levels, drawn_db: np.ndarray) -> np.ndarray:
    """The level under which the same share of the draws lies as was clipped."""
    if not levels.clipped_share:
        return np.array(drawn_db.min() - _DEEPEST_DB)
    return np.array(np.quantile(drawn_db, levels.clipped_share))


def to_power(levels: Levels, profiles_db: np.ndarray, clipping_db: np.ndarray) -> np.ndarray:
    """Linear power, scaled and clipped as the measurements were. A peak is never clipped."""
    pdps = np.exp(np.log(10) / 10 * profiles_db)
    kept = profiles_db >= np.minimum(clipping_db, profiles_db.max(1, keepdims=True))
    if levels.peak_power:
        pdps *= levels.peak_power / pdps.max(1, keepdims=True)
    pdps = np.where(kept, np.maximum(pdps, levels.weakest_power), levels.clipped_power)
    if levels.total_power:
        pdps *= levels.total_power / pdps.sum(1, keepdims=True)
    return pdps


def _shared(values: np.ndarray) -> float:
    return float(values.mean()) if np.ptp(values) < 1e-4 * values.mean() else 0.0
