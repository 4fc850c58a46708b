"""Band-limited interpolation at arbitrary times."""

import functools
import math

import numpy as np

_HALF = 20  # zero crossings on each side: flat to 0.44 of the sample rate, within 1e-3
_PHASES = 4096
_BLOCK = 1 << 17  # products held at once


def reach(stride: float = 1.0) -> int:
    """How many samples on each side of a time `resample` reads."""
    return math.ceil(_HALF * max(stride, 1))


def resample(samples: np.ndarray, times: np.ndarray, stride: float = 1.0) -> np.ndarray:
    """The signal at `times`, counted in samples, with zeros past its ends.

    `stride` is the usual distance between the times. Above one, what would alias is filtered out.

    >>> resample(np.cos(np.arange(99.0)), np.array([49.5])).round(3)
    array([0.721], dtype=float32)
    """
    kernel = _kernel(round(max(stride, 1), 2))
    phases, width = kernel.shape
    ticks = np.rint(np.clip(times, -width / 2 - 1, len(samples) + width / 2) * phases)
    whole, phase = np.divmod(ticks.astype(np.int64), phases)
    single = np.complex64 if np.iscomplexobj(samples) else np.float32
    padded = np.pad(samples.astype(single, copy=False), width + 1)
    if not phase.any() and width == 2 * _HALF:
        return padded[whole + width + 1]
    rows = np.lib.stride_tricks.sliding_window_view(padded, width)
    whole += width // 2 + 2
    values = np.empty(len(times), single)
    count = max(_BLOCK // width, 1)
    for first in range(0, len(times), count):
        part = slice(first, first + count)
        values[part] = np.einsum("nk,nk->n", rows[whole[part]], kernel.take(phase[part], axis=0))
    return values


def analytic(samples: np.ndarray) -> np.ndarray:
    """The complex signal without negative frequencies whose real part is `samples`.

    >>> complex(analytic(np.cos(np.pi / 2 * np.arange(1024)))[513].round(2) + 0)
    1j
    """
    size = 1 << len(samples).bit_length()
    spectrum = np.fft.rfft(samples, size)
    spectrum[1:-1] *= 2
    return np.fft.ifft(spectrum, size)[: len(samples)]


@functools.lru_cache(maxsize=8)
def _kernel(stride: float) -> np.ndarray:
    """A Kaiser-windowed sinc at each fraction of a sample: `[phases, taps]`."""
    half, phases = reach(stride), math.ceil(_PHASES / stride)
    time = np.arange(1 - half, half + 1) - np.arange(phases)[:, None] / phases
    window = np.i0(7 * np.sqrt(1 - (time / half) ** 2)) / np.i0(7)
    return (np.sinc(time / stride) / stride * window).astype(np.float32)
