"""Every equalizer by name. A new one is a module with this interface, and a line here."""

from collections.abc import Sequence
from typing import Any, Protocol

import jax
import numpy as np

from jaxchan.errors import InputError
from jaxchan.link.equalizers import auto, detector, linear, lms_volterra, network, volterra
from jaxchan.link.records import Frame, Signal
from jaxchan.training.model import Fitted, Model
from jaxchan.training.monitor import Monitor


class Equalizer(Protocol):
    """What the module of an equalizer has."""

    def fit(
        self,
        key: jax.Array,
        frames: Sequence[Frame],
        signal: Signal,
        settings: Any,
        source: Model | None = ...,
        monitor: Monitor = ...,
    ) -> list[Fitted]:
        """A model for each frame, from its samples and pilots. With `source`, by transfer."""

    def apply(self, model: Model, frame: Frame, signal: Signal) -> np.ndarray:
        """One undecided value a symbol, on the unit constellation. It needs no pilots."""

    def multiplications(self, model: Model, signal: Signal) -> int:
        """Real multiplications that `apply` spends on a symbol."""


EQUALIZERS: dict[str, Equalizer] = {
    "auto": auto,
    "linear": linear,
    "volterra": volterra,
    "lms-volterra": lms_volterra,
    "network": network,
    "detector": detector,
}


def equalizer(name: str) -> Equalizer:
    """The equalizer of a model's `method`."""
    if name not in EQUALIZERS:
        raise InputError(f"Unknown equalizer '{name}'. This jaxchan has {', '.join(EQUALIZERS)}.")
    return EQUALIZERS[name]
