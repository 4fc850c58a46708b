"""A mean over few positions that keeps only the detail which they agree on."""

import functools

import numpy as np
from scipy.fft import dct, idct
from scipy.ndimage import uniform_filter1d

WIDTHS_TAPS = 0.7 * 2.0 ** np.arange(7)
"""The deviations of the Gaussian filters that part one band of detail from the next."""

_REACH = 4
_CAUTION_ON_MEAN, _CAUTION_ON_EFFECT = 1.5, 3.0


def bands(rows: np.ndarray) -> np.ndarray:
    """`rows[..., taps]` as a sum of `[..., bands, taps]`, from the finest detail to the trend."""
    return idct(dct(rows)[..., None, :] * _responses(rows.shape[-1]))


def band_statistics(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of `rows[positions, taps]` in each band, and that mean's variance."""
    parts = bands(rows)
    return parts.mean(0), parts.var(0) / max(len(rows) - 1, 1)


def local_mean(values: np.ndarray, reach: float = _REACH) -> np.ndarray:
    """Average each band of `values[bands, taps]` over `reach` times its own width."""
    sizes = 2 * np.round(reach * (1 + np.r_[WIDTHS_TAPS, WIDTHS_TAPS[-1]]) / 2).astype(int) + 1
    return np.stack([blur(band, size) for band, size in zip(values, sizes, strict=True)])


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
    return np.clip(1 - local_mean(variance) / np.maximum(local_mean(mean**2), 1e-12), 0, 1)


@functools.lru_cache(maxsize=8)
def _responses(taps: int) -> np.ndarray:
    frequency = np.pi * np.arange(taps) / taps
    passed = np.exp(-0.5 * np.outer(np.r_[0, WIDTHS_TAPS], frequency) ** 2)
    return -np.diff(passed, axis=0, append=0)
