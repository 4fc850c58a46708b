"""Plain waveforms, whose only prior is their spectrum.

A waveform is taken as white Gaussian values through a `colour` filter, and it is those values that
the search looks for.
"""

import numpy as np
from scipy import signal

from jaxchan.link.detection.chunks import split

_SEGMENT = 32


def colour_of(known: np.ndarray) -> np.ndarray:
    """The centred filter of unit energy that gives white values the spectrum of `known`."""
    _, spectrum = signal.welch(
        known, window="blackman", nperseg=_SEGMENT, detrend=False, return_onesided=False
    )
    taps = np.fft.fftshift(np.fft.ifft(np.sqrt(spectrum)))[1:]
    return split((taps if np.iscomplexobj(known) else taps.real) / np.linalg.norm(taps))


def coloured_pulse(pulse: np.ndarray, colour: np.ndarray, sps: int) -> np.ndarray:
    """`LearnedLink.pulse` for the white values."""
    re, im = signal.upfirdn([1], colour, up=sps)[:, None]
    of_i, of_q = pulse.swapaxes(0, 1)
    parts = (
        signal.convolve(of_i, re) + signal.convolve(of_q, im),
        signal.convolve(of_q, re) - signal.convolve(of_i, im),
    )
    return np.stack(parts, 1).astype(np.float32)
