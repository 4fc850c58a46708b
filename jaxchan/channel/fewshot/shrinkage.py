"""A mean over few positions that keeps only the detail which they agree on."""

import functools

import numpy as np
from scipy.fft import dct, idct
from scipy.ndimage import uniform_filter1d

WIDTHS_TAPS = 0.7 * 2.0 ** np.arange(7)
"""The deviations of the Gaussian filters that part one band of detail from the next."""

_REACH = 1.6
_VARIANCE_ROWS = 64  # More would cost time and tell little.
_CAUTION_ON_MEAN, _CAUTION_ON_EFFECT = 1.8, 3.0


def bands(rows: np.ndarray) -> np.ndarray:
    """`rows[..., taps]` as a sum of `[..., bands, taps]`, from the finest detail to the trend."""
    passed = _gaussians(rows.shape[-1], (0, *WIDTHS_TAPS))
    return idct(dct(rows)[..., None, :] * -np.diff(passed, axis=0, append=0))


def band_statistics(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of `rows[positions, taps]` in each band, and that mean's variance."""
    some = rows[:: -(-len(rows) // _VARIANCE_ROWS)]
    variance = bands(some).var(0) * len(some) / max(len(some) - 1, 1)
    return bands(rows.mean(0)), variance / len(rows)


def local_mean(values: np.ndarray, reach: float = _REACH) -> np.ndarray:
    """Average each band of positive `values[..., bands, taps]` over `reach` of its own widths."""
    widths = tuple(reach * (1.25 + np.r_[WIDTHS_TAPS, WIDTHS_TAPS[-1]]))
    return np.maximum(idct(dct(values) * _gaussians(values.shape[-1], widths)), 1e-12)


def blur(values: np.ndarray, taps: int) -> np.ndarray:
    """A triangular average along the last axis, `taps` wide at half its height."""
    return uniform_filter1d(uniform_filter1d(values, taps), taps)


def shrunk_mean(rows: np.ndarray) -> np.ndarray:
    """The mean of `rows[positions, taps]`, smoothed wherever its detail could be chance."""
    mean, variance = band_statistics(rows)
    return (_gains(mean, _CAUTION_ON_MEAN * variance) * mean)[:-1].sum(0) + mean[-1]


def shrunk_effect(rows: np.ndarray) -> np.ndarray:
    """As `shrunk_mean`, for an effect that is most often absent: its trend is in doubt too."""
    mean, variance = band_statistics(rows)
    return (_gains(mean, _CAUTION_ON_EFFECT * variance) * mean).sum(0)


def _gains(mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Wiener's gain on each band and tap: the share of the mean's power that is not chance."""
    chance, power = local_mean(np.stack([variance, mean**2]))
    return np.maximum(1 - chance / power, 0)


@functools.lru_cache(maxsize=16)
def _gaussians(taps: int, widths: tuple[float, ...]) -> np.ndarray:
    """The filters' responses to the cosine transform."""
    return np.exp(-0.5 * np.outer(widths, np.pi * np.arange(taps) / taps) ** 2)
