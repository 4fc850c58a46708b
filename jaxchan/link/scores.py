"""The one score of an equalizer's output, on symbols that nothing was trained on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxchan.dsp.constellations import decide, label_bits
from jaxchan.dsp.error_rates import bit_errors, evm, nmse_db, q_db
from jaxchan.dsp.soft_bits import bit_llrs, gmi
from jaxchan.link.pilots import repeats

_GMI_SYMBOLS = 1 << 17  # more would change it by under 0.01 bit


class Score(NamedTuple):
    """A plain waveform has no bits, and so only the first three."""

    symbols: int
    nmse_db: float
    evm: float
    errors: int | None = None
    bits: int | None = None
    ber: float | None = None
    ber_low: float | None = None
    ber_high: float | None = None
    """With `ber_low`, the 95 % interval."""
    q_db: float | None = None
    gmi: float | None = None
    """In bits a symbol."""


def scored_symbols(
    sent: np.ndarray, trained: Sequence[np.ndarray], score_from: int | None = None
) -> np.ndarray:
    """Which symbols count: from `score_from` on, none that was trained on, nor any repeat.

    `trained` holds the frame's own pilots first, then those of any source model.
    """
    mask = np.arange(len(sent)) >= max(len(trained[0]), score_from or 0)
    for symbols in trained:
        mask &= ~repeats(sent, symbols)
    return mask


def score(
    values: np.ndarray, sent: np.ndarray, mask: np.ndarray, points: np.ndarray | None
) -> Score:
    """Compare undecided values with what was sent, where `mask` is set. Nothing is corrected."""
    values, sent = values[: len(sent)][mask], sent[mask]
    distances = len(sent), float(nmse_db(values, sent)), float(evm(values, sent))
    if points is None:
        return Score(*distances)
    counted = bit_errors(values, sent, points)
    stride = -(-len(sent) // _GMI_SYMBOLS)
    llrs = bit_llrs(values[::stride], points, noise_power(values, sent))
    rate = gmi(llrs, label_bits(decide(sent[::stride], points), len(points)))
    q = float(q_db(counted.ber)) if 0 < counted.ber < 0.5 else None
    return Score(*distances, *counted, counted.ber, *counted.interval(), q, rate)


def noise_power(values: np.ndarray, sent: np.ndarray) -> float:
    """The mean squared error, as `bit_llrs` takes it."""
    return max(float(np.mean(np.abs(values - sent) ** 2)), 1e-9)
