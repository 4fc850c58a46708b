"""A frame as overlapping chunks of one size, so that no length of frame compiles anything."""

from typing import NamedTuple

import numpy as np

from jaxchan.link.detection.filters import ROW

_CORE_SAMPLES = 4096


class Chunking(NamedTuple):
    """Chunk k answers for `core` symbols from `k * core` on, and sees `margin` more each side."""

    sps: int

    @property
    def core(self) -> int:
        return max(_CORE_SAMPLES // self.sps // ROW, 8) * ROW

    @property
    def margin(self) -> int:
        return 32 if self.sps > 1 else 64

    @property
    def blind(self) -> int:
        """Symbols at either end of a chunk whose samples those beyond it still reach."""
        return self.margin // 2

    @property
    def in_core(self) -> np.ndarray:
        return np.pad(np.ones(self.core, bool), self.margin)

    def count(self, symbols: int) -> int:
        """How many chunks cover `symbols`."""
        return -(-symbols // self.core)

    def among(self, symbols: int, number: int) -> np.ndarray:
        """Which symbols of a chunk are among the frame's first `symbols`."""
        place = number * self.core + np.arange(-self.margin, self.core + self.margin)
        return (place >= 0) & (place < symbols)

    def cut(
        self, values: np.ndarray, number: int, each: int = 1, lead: int = 0, fill: complex = 0
    ) -> np.ndarray:
        """One chunk of `values`, which has `each` a symbol and `lead` before the first's."""
        first = lead + (number * self.core - self.margin) * each
        chunk = np.full(
            (self.core + 2 * self.margin) * each, fill, np.result_type(values, fill, 1.0)
        )
        inside = values[max(first, 0) : max(first + len(chunk), 0)]
        chunk[max(-first, 0) :][: len(inside)] = inside
        return chunk


def split(values: np.ndarray, channels: int = 2) -> np.ndarray:
    """Real or complex values as `[channels, ...]` in float32."""
    return np.stack([values.real, values.imag][:channels]).astype(np.float32)


def join(channels: np.ndarray) -> np.ndarray:
    """Undo `split`."""
    return channels[0] + 1j * channels[1] if len(channels) == 2 else channels[0]
