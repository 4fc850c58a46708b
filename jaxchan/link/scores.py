"""The one score of an equalizer's output, on symbols that nothing was trained on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxchan.dsp.constellations import decide, label_bits
from jaxchan.dsp.error_rates import BitErrors, bit_errors, evm, nmse_db, q_db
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
    sent: np.ndarray, trained: Sequence[np.ndarray], score_from: int | None = None, first: int = 0
) -> np.ndarray:
    """Which symbols count: from `score_from` on, none that was trained on, nor any repeat.

    `trained` holds the frame's own pilots first, then those of any source model. `sent` starts at
    symbol `first` of the frame.
    """
    mask = first + np.arange(len(sent)) >= max(len(trained[0]), score_from or 0)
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
    stride = -(-len(sent) // _GMI_SYMBOLS)
    llrs = bit_llrs(values[::stride], points, max(np.mean(np.abs(values - sent) ** 2), 1e-9))
    rate = gmi(llrs, label_bits(decide(sent[::stride], points), len(points)))
    return _with_bits(Score(*distances), bit_errors(values, sent, points), rate)


def pooled(scores: Sequence[Score]) -> Score:
    """The score of several parts together, if their symbols have equal power."""
    counts = [part.symbols for part in scores]
    power = np.average([part.evm**2 for part in scores], weights=counts)
    distances = sum(counts), float(10 * np.log10(power)), float(np.sqrt(power))
    if scores[0].bits is None:
        return Score(*distances)
    errors, bits = sum(part.errors or 0 for part in scores), sum(part.bits or 0 for part in scores)
    rate = float(np.average([part.gmi or 0 for part in scores], weights=counts))
    return _with_bits(Score(*distances), BitErrors(errors, bits), rate)


def _with_bits(plain: Score, counted: BitErrors, rate: float) -> Score:
    q = float(q_db(counted.ber)) if 0 < counted.ber < 0.5 else None
    low, high = counted.interval()
    counts = plain._replace(errors=counted.errors, bits=counted.bits, ber=counted.ber)
    return counts._replace(ber_low=low, ber_high=high, q_db=q, gmi=rate)
