"""The records that the link job works on."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from jaxchan.settings import Settings

GUARD = 64
"""Symbol periods that a `Frame` holds before its first symbol and after its last."""


class Signal(Settings):
    """What was sent: the `[signal]` table of a link file."""

    modulation: Literal["cap", "baseband"]
    constellation: str
    """pamN, qamN, apsk64, "none" for a plain waveform, or the name of a file of points."""
    samples_per_symbol: PositiveFloat
    """At the transmitter, and in a capture unless its sample rate says otherwise."""
    rolloff: float = Field(0.2, gt=0, le=1)
    carrier: PositiveFloat | None = None
    """In symbol rates. CAP needs it."""
    span: PositiveInt = 32
    symbols: PositiveInt | None = None
    score_from: int | None = Field(None, ge=0)
    symbol_rate_hz: PositiveFloat | None = None
    """With it, a capture that knows its sample rate may have any."""
    points: tuple[tuple[float, float], ...] | None = None
    """A user's own constellation: the I and Q of label 0, 1, 2 and so on."""


@dataclass(frozen=True, eq=False)
class Capture:
    """One recording as it came off the instrument, and the symbols that are known of it."""

    name: str
    rx: np.ndarray
    """Real or complex samples, at any scale, with the frame anywhere in them."""
    tx: np.ndarray
    """The known symbols as points, from the frame's first, at any scale."""
    drive: float | None = None
    sample_rate_hz: float | None = None
    origin: str = ""
    """The file that `rx` came from, for messages."""


@dataclass(frozen=True, eq=False)
class Link:
    """A link file, read."""

    signal: Signal
    captures: tuple[Capture, ...]
    simulated: bool = False


@dataclass(frozen=True, eq=False)
class Frame:
    """What an equalizer may see of a capture. It holds no symbol that is scored."""

    samples: np.ndarray
    """Synchronised, with zero mean and unit power: `[(GUARD + symbols + GUARD) * sps]`.

    The centre of symbol n is sample `(GUARD + n) * sps`. Zeros stand in for what was not recorded.
    """
    sps: int
    pilots: np.ndarray
    """The first symbols, on the constellation of unit mean power."""

    @property
    def symbols(self) -> int:
        """How many symbols the frame has, pilots included."""
        return len(self.samples) // self.sps - 2 * GUARD
