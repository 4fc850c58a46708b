"""Following the delay, gain, phase and offset that drift away from what the model learned."""

from typing import NamedTuple

import numpy as np
from scipy import fft

from jaxchan.link.detection.chunks import Chunking, join, split
from jaxchan.link.detection.search import Finding

_RATE_GAIN = 0.25
_LIMITS = np.array([np.inf, 1, np.inf, 1, 1])
_RAMPED = np.array([1, 1, 1, 0, 0])  # an offset is followed, but not extrapolated


class Drift(NamedTuple):
    """Delay in samples, log gain, phase in radians, and the offsets of I and Q."""

    value: np.ndarray = np.zeros(5)
    """In the middle of a chunk."""
    rate: np.ndarray = np.zeros(5)
    """From one chunk to the next."""

    @property
    def whole_samples(self) -> int:
        """The part of the delay that is undone by cutting the chunk elsewhere."""
        return round(self.value[0])

    def undo(self, samples: np.ndarray, chunking: Chunking) -> np.ndarray:
        """A chunk, already cut `whole_samples` later, as it would be without this drift."""
        time = (np.arange(len(samples)) - len(samples) / 2) / (chunking.core * chunking.sps)
        moved = _advance(samples, self.value[0] - self.whole_samples)
        moved = moved + self.rate[0] * time * _derivative(moved)
        turn = np.exp(-complex(*self.value[1:3]) - complex(*self.rate[1:3]) * time)
        undone = moved * turn - complex(*self.value[3:])
        return undone if np.iscomplexobj(samples) else undone.real

    def corrected(self, error: np.ndarray) -> "Drift":
        """After measuring `error` on this chunk."""
        return Drift(np.clip(self.value + error, -_LIMITS, _LIMITS), self.rate)

    def onward(self, predicted: "Drift") -> "Drift":
        """The next chunk's, by an alpha-beta filter. This chunk's was `predicted`."""
        rate = self.rate + _RATE_GAIN * _RAMPED * (self.value - predicted.value)
        return Drift(self.value + rate, rate)


def measure(
    finding: Finding, whitener: np.ndarray, counted: np.ndarray
) -> tuple[np.ndarray, float]:
    """The drift that is left in the `counted` symbols, and its share of the residual."""
    sps = finding.residual.shape[-1] // len(counted)
    rows = np.repeat(counted, sps)
    explained, level = join(finding.explained), np.full(len(rows), whitener.sum())
    causes = [-_derivative(explained), explained, 1j * explained, level, 1j * level]
    channels = len(finding.residual)
    columns = np.stack([split(cause[rows], channels).ravel() for cause in causes]).astype(float)
    residual = finding.residual[:, rows].ravel()
    pull = columns @ residual
    # Soft symbols lean towards the noise, which passes for a gain of up to their doubt.
    pull[1] -= np.clip(pull[1], 0, finding.doubt[counted].sum())
    # A chunk with few symbols, or a cause that hardly shows, moves little.
    error = np.linalg.solve(columns @ columns.T + 300 * np.mean(residual**2) * np.eye(5), pull)
    return error, float(error @ pull / (residual @ residual))


def _advance(samples: np.ndarray, delay: float) -> np.ndarray:
    return _filtered(samples, np.exp(2j * np.pi * fft.fftfreq(len(samples)) * delay))


def _derivative(samples: np.ndarray) -> np.ndarray:
    return _filtered(samples, 2j * np.pi * fft.fftfreq(len(samples)))


def _filtered(samples: np.ndarray, response: np.ndarray) -> np.ndarray:
    result = fft.ifft(fft.fft(samples) * response)
    return result if np.iscomplexobj(samples) else result.real
