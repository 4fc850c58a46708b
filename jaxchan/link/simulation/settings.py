"""The settings of a simulated link."""

from typing import Any

from pydantic import Field, PositiveFloat, field_validator

from jaxchan.link.records import Signal
from jaxchan.link.simulation.leds import LEDS, Led
from jaxchan.link.simulation.water import Water
from jaxchan.settings import Settings

PAPER_DRIVES_MV = (250.0, 350.0, 450.0, 550.0, 650.0, 750.0, 850.0)
PAPER_SIGNAL = Signal(
    modulation="cap",
    constellation="qam64",
    samples_per_symbol=4,
    rolloff=0.2,
    carrier=0.62,
    symbols=51_200,
    symbol_rate_hz=500e6,
)


class Scope(Settings):
    """How a capture differs from an exactly timed frame."""

    delay: float = Field(100, ge=0, le=1e7)
    """Symbol periods recorded before the frame's first symbol."""
    frames: float = Field(1, gt=0, le=1000)
    """How many repeats of the frame are recorded."""
    sample_rate_hz: PositiveFloat | None = None
    """The transmitter's, if left out."""
    clock_offset_ppm: float = Field(0, ge=-1e4, le=1e4)
    """How much faster the scope's clock runs than it says."""
    timing_drift: float = Field(0, ge=0, le=10)
    """The amplitude of a wander that takes one frame, in symbol periods. It turns CAP's phase."""
    gain_drift_db: float = Field(0, ge=0, le=40)
    """The amplitude of a like wander of the gain."""
    inverted: bool = False
    dc: float = 0
    """An offset, in units of the signal's RMS."""


class Simulation(Settings):
    """The link from the AWG to the scope. The default stands in for the UVLC paper's."""

    led: Led = Field(LEDS["rate-equation"], discriminator="kind")
    """A name in `LEDS`, or a table of its own."""
    water: Water = Water()
    noise: float = Field(0.0141, ge=0)
    """The receiver's white noise: RMS at the transmitter's sample rate, in LED powers at bias."""
    timing_error: float = Field(0.125, ge=0, le=2)
    """Each level is sampled early or late by a uniform draw up to this many symbol periods."""
    pause: int = Field(0, ge=0, le=10_000_000)
    """Idle symbol periods between the frame's repeats."""
    scope: Scope = Scope()

    @field_validator("led", mode="before")
    @classmethod
    def _look_up(cls, led: Any) -> Any:
        if isinstance(led, str):
            if led not in LEDS:
                raise ValueError(f"unknown LED '{led}': use {', '.join(LEDS)}")
            return LEDS[led]
        return {"kind": "rate-equation", **led} if isinstance(led, dict) else led
