"""What the forward model learns from: the pilots, and then the receiver's own decisions."""

import itertools
from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from jaxchan.link.detection.chunks import Chunking, split
from jaxchan.link.detection.decoding import Detector
from jaxchan.link.detection.forward import modulate
from jaxchan.link.detection.learning import Examples
from jaxchan.link.records import GUARD, Frame

MOST_CHUNKS = 16
_REACH = 8  # symbols over which an unknown symbol spoils the samples
_SURE = 1.0  # the most doubt in a symbol to learn from, over the noise power
_DOUBT_REACH = 2


def from_pilots(frame: Frame, pulse: np.ndarray, chunks: int) -> Examples:
    """The pilots in the first `chunks`, with the samples as they are."""
    chunking, made = Chunking(frame.sps), []
    for number in range(min(chunks, chunking.count(len(frame.pilots) - _REACH))):
        samples = chunking.cut(frame.samples, number, frame.sps, GUARD * frame.sps)
        known = chunking.among(len(frame.pilots), number)
        sent = modulate(split(chunking.cut(frame.pilots, number)), pulse, frame.sps)
        made.append((sent, split(samples, len(pulse)), _trusted(known, _REACH, chunking)))
    return _stacked(made)


def from_decisions(frame: Frame, detector: Detector, chunks: int) -> Examples:
    """The first `chunks` without their drift: pilots, and decisions that are sure."""
    chunking, made = Chunking(frame.sps), []
    for number, (received, finding) in enumerate(itertools.islice(detector.follow(frame), chunks)):
        sure = chunking.among(frame.symbols, number) & (finding.doubt < _SURE * detector.link.noise)
        sent = modulate(finding.means, detector.link.pulse, frame.sps)
        made.append((sent, received, _trusted(sure, _DOUBT_REACH, chunking)))
    return _stacked(made)


def _trusted(sure: np.ndarray, reach: int, chunking: Chunking) -> np.ndarray:
    """The samples of a chunk's core with only `sure` symbols within `reach`."""
    trusted = ndimage.minimum_filter1d(sure, 2 * reach + 1) & chunking.in_core
    return np.repeat(trusted, chunking.sps).astype(np.float32)


def _stacked(chunks: Sequence[tuple[np.ndarray, ...]]) -> Examples:
    spare = [tuple(map(np.zeros_like, chunks[0]))] * (MOST_CHUNKS - len(chunks))
    sent, received, trusted = map(np.stack, zip(*chunks, *spare, strict=True))
    return Examples(sent, received, trusted, np.int32(len(chunks)))
