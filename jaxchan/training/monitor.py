"""How a pure fit is watched and resumed without knowing of terminals or disks."""

from typing import Any, NamedTuple

import numpy as np


class Snapshot(NamedTuple):
    """A stage of training after `done` steps. Enough to carry on as if never stopped."""

    done: int
    state: Any
    curves: dict[str, np.ndarray]


class Monitor:
    """Shows nothing and keeps nothing. Workflows pass one with progress bars and checkpoints."""

    def within(self, name: str) -> "Monitor":
        """The monitor of a named part of the work. Each call of `train` needs its own name."""
        return self

    def recall(self, state: Any) -> Snapshot | None:
        """What an interrupted run left of this part, with the structure of `state`."""
        return None

    def due(self, done: int, steps: int) -> bool:
        """Take note of progress, and say whether a snapshot is wanted now."""
        return False

    def keep(self, snapshot: Snapshot) -> None:
        """Store a snapshot for `recall`."""


SILENT = Monitor()
