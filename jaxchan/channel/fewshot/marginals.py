"""The distribution of one number, such as a first arrival, from a few values of it."""

import numpy as np
from scipy.special import ndtr, ndtri, softmax

SCORES = np.linspace(-2.6, 2.6, 53)
"""The normal scores at which a distribution is tabulated."""

_SKEWS = (-0.5, 1e-3, 0.5)


def fit_quantiles(values: np.ndarray) -> np.ndarray:
    """The quantiles at `SCORES`: an average of a few shapes, by how well each fits.

    The shapes are the uniform, the normal, two log-normals, and the values' own smoothed
    distribution, which takes over where they are many, tied or in groups.
    """
    values, n = np.sort(values), len(values)
    low, high = values[0], values[-1]
    if low == high:
        return np.full(len(SCORES), float(low))
    gap = (high - low) / (n - 1)
    tables = [low - gap + (high - low + 2 * gap) * ndtr(SCORES)]
    for skew in _SKEWS:
        slope, offset = np.polyfit(np.expm1(skew * _expected_scores(n)), values, 1)
        tables.append(offset + slope * np.expm1(skew * SCORES))
    tables.append(own_quantiles(values))
    freedom = np.array([0, 1, 0.5, 1, np.log(n)])  # What each shape gains by chance alone.
    return softmax([_spacing_score(values, table) for table in tables] - freedom) @ tables


def own_quantiles(values: np.ndarray) -> np.ndarray:
    """The values' own quantiles at `SCORES`, each averaged with its neighbours."""
    scores, nodes = _expected_scores(len(values)), np.linspace(-2, 2, 9)
    near = np.clip(SCORES, scores[0], scores[-1])[:, None] + 0.7 * len(values) ** -0.3 * nodes
    return np.interp(near, scores, np.sort(values)) @ softmax(-(nodes**2) / 2)


def quantile(table: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The values that lie at these normal scores."""
    return np.interp(scores, SCORES, table)


def _expected_scores(n: int) -> np.ndarray:
    """Blom's means of `n` sorted normal numbers."""
    return ndtri((np.arange(n) + 0.625) / (n + 0.25))


def _spacing_score(values: np.ndarray, table: np.ndarray) -> float:
    """The log of the product of the probabilities between neighbouring values."""
    gaps = np.diff(np.interp(values, table, ndtr(SCORES)), prepend=0, append=1)
    return float(np.log(gaps + 0.05 / len(gaps)).sum())
