"""Holding the draws' total power to the measured path-loss law and its shadowing.

Taps are modelled in dB, where a few strong ones weigh little. They carry nearly all the power,
though, and a link budget rests on that.
"""

from typing import NamedTuple

import numpy as np

from jaxchan.channel.fewshot.marginals import fit_quantiles, own_quantiles
from jaxchan.dsp.pdp import decibels

_RAMP_DB = 10.0


class Shadowing(NamedTuple):
    """The total power against the place: a line, and quantiles of what that leaves."""

    drawn_line_db: np.ndarray
    drawn_db: np.ndarray
    measured_line_db: np.ndarray
    measured_db: np.ndarray


def fit_shadowing(
    drawn: tuple[np.ndarray, np.ndarray], measured: tuple[np.ndarray, np.ndarray]
) -> Shadowing:
    """From `effects[n, :]` of the place and `rows_db[n, taps]`, of trial draws and of positions."""
    (drawn_line, drawn_db), (measured_line, measured_db) = _line(*drawn), _line(*measured)
    return Shadowing(drawn_line, own_quantiles(drawn_db), measured_line, fit_quantiles(measured_db))


def with_shadowing(
    effects: np.ndarray, drawn_db: np.ndarray, law: Shadowing, top_db: float
) -> np.ndarray:
    """Each draw at the measured power of its own rank, so that correlations are kept.

    The taps within `top_db` of the peak share one gain, which fades out under them.
    """
    design, total_db = _design(effects), _total_db(drawn_db)
    left_db = np.interp(total_db - design @ law.drawn_line_db, law.drawn_db, law.measured_db)
    gain_db = (design @ law.measured_line_db + left_db - total_db)[:, None]
    under_db = drawn_db - drawn_db.max(1, keepdims=True) + top_db
    return drawn_db + gain_db * (1 + under_db / (_RAMP_DB + 2 * np.abs(gain_db))).clip(0, 1)


def _line(effects: np.ndarray, rows_db: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Least squares, and its residuals widened for the freedom that it took."""
    design, total_db, n = _design(effects), _total_db(rows_db), len(rows_db)
    line_db, _, rank, _ = np.linalg.lstsq(design, total_db, 1e-6)
    return line_db, (total_db - design @ line_db) * np.sqrt((n - 1) / max(n - rank, 1))


def _design(effects: np.ndarray) -> np.ndarray:
    return np.c_[np.ones(len(effects)), effects]


def _total_db(rows_db: np.ndarray) -> np.ndarray:
    return decibels(np.exp(np.log(10) / 10 * rows_db).sum(1))
