"""The record that the channel job works on."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Profiles:
    """Power delay profiles on one grid of delays, which starts at zero."""

    pdps: np.ndarray
    """Linear power, `[profiles, taps]`."""
    delay_step_s: float
    position_id: np.ndarray | None = None
    """Equal for repeats at one position. Without it, each profile is a position."""
    distance_m: np.ndarray | None = None
    label: np.ndarray | None = None
    """A string for each profile, such as "los"."""
    window: str | None = None
    """The window on the sweeps behind the profiles, where that is known."""
    simulated: bool = False
