"""How far received symbols are from the sent ones. No metric corrects its input first."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from jaxchan.dsp.constellations import bits_per_symbol, decide, rings
from jaxchan.errors import InputError


class BitErrors(NamedTuple):
    """A count of wrong bits."""

    errors: int
    bits: int

    @property
    def ber(self) -> float:
        """The bit error ratio."""
        return self.errors / self.bits

    def interval(self, confidence: float = 0.95) -> tuple[float, float]:
        """Clopper and Pearson's interval for the BER, which takes errors as independent."""
        tail, right = (1 - confidence) / 2, self.bits - self.errors
        low = special.betaincinv(self.errors, right + 1, tail) if self.errors else 0.0
        high = special.betaincinv(self.errors + 1, right, 1 - tail) if right else 1.0
        return float(low), float(high)


def bit_errors(received: ArrayLike, sent: ArrayLike, points: np.ndarray) -> BitErrors:
    """Count the bits that differ between the points nearest to `received` and to `sent`."""
    received, sent = _paired(received, sent)
    wrong = np.bitwise_count(decide(received, points) ^ decide(sent, points))
    return BitErrors(int(wrong.sum()), sent.size * bits_per_symbol(len(points)))


def q_db(ber: ArrayLike) -> np.ndarray:
    """The Q factor of a counted BER: infinite at 0, and minus infinity from 0.5 on.

    >>> float(q_db(3.8e-3).round(2))
    8.53
    """
    with np.errstate(divide="ignore"):
        return 20 * np.log10(np.abs(special.ndtri(np.minimum(ber, 0.5))))


def evm(received: ArrayLike, sent: ArrayLike) -> float:
    """The RMS error vector, as a share of the RMS of what was sent."""
    received, sent = _paired(received, sent)
    return float(np.sqrt(np.sum(np.abs(received - sent) ** 2) / np.sum(np.abs(sent) ** 2)))


def nmse_db(received: ArrayLike, sent: ArrayLike) -> float:
    """The power of the error over the power of what was sent."""
    with np.errstate(divide="ignore"):
        return float(20 * np.log10(evm(received, sent)))


def ring_matrix(received: ArrayLike, sent: ArrayLike, points: np.ndarray) -> np.ndarray:
    """Symbols counted by `[sent ring, decided ring]`. Compression moves them to inner rings."""
    received, sent = _paired(received, sent)
    ring = rings(points)
    counts = np.zeros((ring.max() + 1,) * 2, int)
    np.add.at(counts, (ring[decide(sent, points)], ring[decide(received, points)]), 1)
    return counts


def _paired(received: ArrayLike, sent: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    received, sent = np.asarray(received), np.asarray(sent)
    if received.shape != sent.shape or not sent.size:
        raise InputError(
            f"Cannot score {received.shape} received against {sent.shape} sent values."
        )
    if not (np.isfinite(received).all() and np.isfinite(sent).all()):
        raise InputError("Cannot score values that are not finite.")
    return received, sent
