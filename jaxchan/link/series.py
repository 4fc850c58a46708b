"""A Volterra series from a frame's samples to its symbols.

Its terms come in families. For CAP and for oversampled waveforms they are formed at every sample
and then pass a fixed filter, which keeps the signal's band; otherwise once a symbol.
"""

import functools
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
import scipy.signal

from jaxchan.dsp.volterra import volterra_indices, volterra_terms
from jaxchan.link.records import GUARD, Frame, Signal

_PIECE = 1 << 14  # values of each term at once, so that the terms stay in the cache
_BAND_TAPS = 65


class Family(NamedTuple):
    """Terms of one order, on `taps` samples that lie `spacing` apart."""

    kind: Literal["constant", "image", "power", "product"]
    """An image is a conjugated sample; a power has one tap in all its factors, a product any."""
    order: int
    taps: int
    spacing: int

    def factors(self, samples: np.ndarray, first: int, count: int, step: int) -> np.ndarray:
        """What the taps hold around samples `first`, `first + step` and so on: `[taps, count]`."""
        if self.kind == "constant":
            return np.ones((1, count), samples.dtype)
        start = first - self.taps // 2 * self.spacing
        piece = samples[start : start + (count - 1) * step + (self.taps - 1) * self.spacing + 1]
        if self.kind == "power" and self.order > 1:
            square = piece * piece.conj()
            piece = square if self.order == 2 else square * piece
        strides = (self.spacing * piece.strides[0], step * piece.strides[0])
        return np.lib.stride_tricks.as_strided(piece, (self.taps, count), strides).copy()

    def terms(self, factors: np.ndarray) -> np.ndarray:
        """`[terms, count]`. In a complex envelope, a product's last factor is conjugated."""
        if self.kind != "product":
            return factors
        return volterra_terms(factors.T, self.order, np.iscomplexobj(factors)).T

    def total(self, weights: np.ndarray, factors: np.ndarray) -> np.ndarray:
        """`weights @ terms`, with the products' last factor taken out as in Horner's rule."""
        if np.iscomplexobj(weights) and np.isrealobj(factors):
            return self.total(weights.real, factors) + 1j * self.total(weights.imag, factors)
        if self.kind != "product":
            return weights.astype(factors.dtype) @ factors
        leading = factors if self.order == 2 else volterra_terms(factors.T, self.order - 1).T
        matrix = np.zeros((self.taps, len(leading)), factors.dtype)
        matrix[_horner_places(self.taps, self.order, np.iscomplexobj(factors))] = weights
        return np.einsum("kn,kn->n", matrix @ leading, factors.conj())

    def shells(self, envelope: bool) -> np.ndarray:
        """For each term, how far from the centre it reaches, on a scale that doubles."""
        taps = np.arange(self.taps)[None]
        if self.kind == "product":
            taps = volterra_indices(self.taps, self.order, envelope)
        farthest = np.abs(taps - self.taps // 2).max(axis=0)
        return np.log2(np.maximum(farthest, 1)).astype(int)


@functools.cache
def _horner_places(taps: int, order: int, envelope: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each product's last tap, and which product of one order less its other taps make."""
    indices = volterra_indices(taps, order, envelope)
    return indices[-1], np.unique(indices[:-1], axis=1, return_inverse=True)[1].ravel()


class Series(NamedTuple):
    """The families, and the filter after them, which is empty where there is none."""

    families: Sequence[Family]
    band: np.ndarray

    def rows(self, frame: Frame, first: int, count: int) -> list[np.ndarray]:
        """Each family's `[terms, count]`, at `count` symbols from `first` on."""
        return [
            self._finish(f.kind, f.terms(self._factors(f, frame, first, count)), frame.sps)
            for f in self.families
        ]

    def evaluate(self, weights: Sequence[np.ndarray], frame: Frame) -> np.ndarray:
        """One value a symbol. The terms are summed before the filter, so that it runs once."""
        values = []
        for first, count in pieces(0, frame.symbols, _PIECE // frame.sps):
            sums: dict[str, np.ndarray] = {}
            for family, weight in zip(self.families, weights, strict=True):
                kind = "power" if family.kind == "product" else family.kind
                factors = self._factors(family, frame, first, count)
                total = family.total(weight.conj() if kind == "image" else weight, factors)
                sums[kind] = sums[kind] + total if kind in sums else total
            values.append(sum(self._finish(kind, x, frame.sps) for kind, x in sums.items()))
        return np.concatenate(values)

    def _factors(self, family: Family, frame: Frame, first: int, count: int) -> np.ndarray:
        centre = (GUARD + first) * frame.sps
        if not len(self.band) or family.kind == "constant":
            return family.factors(frame.samples, centre, count, frame.sps)
        size = (count - 1) * frame.sps + len(self.band)
        return family.factors(frame.samples, centre - len(self.band) // 2, size, 1)

    def _finish(self, kind: str, terms: np.ndarray, sps: int) -> np.ndarray:
        if len(self.band) and kind != "constant":
            band = self.band.reshape((1,) * (terms.ndim - 1) + (-1,))
            terms = scipy.signal.fftconvolve(terms, band, "valid", axes=-1)[..., ::sps]
        return terms.conj() if kind == "image" else terms


def pieces(first: int, stop: int, size: int) -> Iterator[tuple[int, int]]:
    """The start and length of each piece of a range."""
    return ((start, min(size, stop - start)) for start in range(first, stop, size))


def band_filter(signal: Signal, pilots: np.ndarray) -> np.ndarray:
    """The matched filter of CAP, the band of an oversampled waveform, or nothing."""
    if signal.modulation == "cap":
        trim = max(len(signal.pulse) // 2 - GUARD // 2 * signal.sps, 0)
        return signal.pulse[trim : len(signal.pulse) - trim].astype(np.complex64)
    if signal.alphabet is None and signal.sps == 1 and len(pilots) >= 512:
        size = 2 * (_BAND_TAPS - 1)
        power = scipy.signal.welch(
            pilots - pilots.mean(),
            window="blackmanharris",
            nperseg=size,
            detrend=False,
            return_onesided=False,
        )[1]
        empty = power < 1e-4 * power.mean()
        if empty.mean() > 0.25:
            used = np.any([np.roll(~empty, shift) for shift in range(-2, 3)], axis=0)
            taps = np.roll(np.fft.ifft(used), _BAND_TAPS // 2)[:_BAND_TAPS] * np.kaiser(
                _BAND_TAPS, 5
            )
            return (
                taps.astype(np.complex64)
                if np.iscomplexobj(pilots)
                else taps.real.astype(np.float32)
            )
    return np.zeros(0, np.float32)
