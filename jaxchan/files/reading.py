"""The options for reading files, each of which is also a command-line flag.

These are plain dataclasses, so that `--help` lists the options without importing pydantic.
"""

# ruff: noqa: RUF009 - `_option` is `dataclasses.field`.

import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jaxchan.errors import InputError

HERTZ = {"hz": 1.0, "khz": 1e3, "mhz": 1e6, "ghz": 1e9, "thz": 1e12}
SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "ps": 1e-12}


def _option(flag: str, value: str | tuple[str, ...], text: str, default: Any = None) -> Any:
    """A field with its flag, its help, and its choices or else a name for its value."""
    choices = value if isinstance(value, tuple) else ()
    metavar = "|".join(choices) or value
    metadata = {"flag": flag, "metavar": metavar, "help": text, "choices": choices}
    return field(default=default, metadata=metadata)


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How files become profiles: a config's `[input]`. What is None is worked out, or asked."""

    band_hz: tuple[float, float] | None = _option(
        "--band", "LOW HIGH", "Cut sweeps to this band, in Hz."
    )
    window: str = _option("--window", "NAME", "The window on sweeps (hann), or none.", "hann")
    calibration: Path | None = _option("--calibration", "FILE", "A sweep to divide out.")
    parameter: str | None = _option("--parameter", "Sij", "The S-parameter to use (S21).")
    variable: str | None = _option("--variable", "NAME", "The variable or column to use.")
    columns: str | None = _option(
        "--columns", "A,B,...", "Names for a table's columns, such as freq_ghz,db,deg."
    )
    kind: str | None = _option(
        "--kind", ("sweep", "impulse", "pdp", "paths"), "What the numbers are."
    )
    scale: str | None = _option("--scale", ("linear", "db"), "The scale of powers.")
    axis: int | None = _option(
        "--axis", "N", "The axis along frequency or delay: 0 down a column, -1 along a row."
    )
    unit: str | None = _option("--unit", "UNIT", "The unit of the frequencies or delays, as GHz.")
    span_hz: tuple[float, float] | None = _option(
        "--span", "FIRST LAST", "The frequencies of sweeps that have no axis, in Hz."
    )
    delay_step_s: float | None = _option(
        "--delay-step", "SECONDS", "The step of profiles that have no axis, and of path lists."
    )
    taps: int | None = _option("--taps", "N", "Keep the first N taps.")
    position: str | None = _option(
        "--position", "file|folder|REGEX", "What the profiles of one position have in common."
    )
    positions: Path | None = _option(
        "--positions", "FILE", "A table of file, position, distance_m and label."
    )
    label_from: str | None = _option("--label-from", "NAME", "The variable that labels profiles.")
    combine: str | None = _option(
        "--combine", ("sum", "max", "mean"), "Make one profile of a position's directional scan."
    )

    def __post_init__(self) -> None:
        self._choose("unit", (*HERTZ, *SECONDS))
        for name in ("kind", "scale", "combine"):
            self._choose(name, self.__dataclass_fields__[name].metadata["choices"])
        object.__setattr__(self, "window", self.window.lower())
        for name in ("band_hz", "span_hz"):
            edges = getattr(self, name)
            if edges is not None and not -math.inf < edges[0] < edges[1] < math.inf:
                raise InputError(f"{name} needs two frequencies in Hz, the lower first: {edges}.")
        for name in ("delay_step_s", "taps"):
            value = getattr(self, name)
            if value is not None and not 0 < value < math.inf:
                raise InputError(f"{name} must be above zero, not {value}.")
        try:
            re.compile(self.position or "")
        except re.error as error:
            raise InputError(f"position is no regular expression: {error}.") from None

    def _choose(self, name: str, choices: tuple[str, ...]) -> None:
        value = getattr(self, name)
        if value is None:
            return
        if value.lower() not in choices:
            raise InputError(f"{name} must be one of {', '.join(choices)}, not '{value}'.")
        object.__setattr__(self, name, value.lower())


@dataclass(frozen=True, kw_only=True)
class LinkReading:
    """How a folder of captures becomes a link, in place of a link file."""

    modulation: str | None = _option("--modulation", ("cap", "baseband"), "What was sent.")
    constellation: str | None = _option(
        "--constellation", "NAME", "Such as qam64; else it is recognised from the sent points."
    )
    samples_per_symbol: float | None = _option("--samples-per-symbol", "N", "At the transmitter.")
    symbol_rate_hz: float | None = _option(
        "--symbol-rate", "HZ", "Needed if the scope's rate is not the transmitter's."
    )
    rolloff: float | None = _option("--rolloff", "X", "Of the CAP filters.")
    carrier: float | None = _option("--carrier", "X", "CAP's, in symbol rates.")
    trace: str | None = _option("--trace", "NAME", "The trace of each capture, such as CH1.")
    tx: str | None = _option("--tx", "FILE", "The sent symbols, if all captures share them.")
    tx_kind: str | None = _option(
        "--tx-kind", ("points", "bits", "labels", "levels"), "How the sent symbols are written."
    )
    dtype: str | None = _option("--dtype", "TYPE", "Of raw samples: int16, complex64, ci16...")

    @property
    def signal(self) -> dict[str, Any]:
        """The keys of a link file's `[signal]` that are given."""
        others = ("trace", "tx", "tx_kind", "dtype")
        return {
            k: value for k, value in vars(self).items() if k not in others and value is not None
        }

    @classmethod
    def flag(cls, key: str) -> str:
        """The flag that settles a key of the link file."""
        return cls.__dataclass_fields__["trace" if key == "rx" else key].metadata["flag"]
