"""The monitor that workflows pass to a fit: progress bars and timed checkpoints."""

import re
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rich.progress import Progress, TaskID

from jaxchan.store.checkpoints import load_snapshot, save_snapshot
from jaxchan.store.digest import digest
from jaxchan.training.devices import agree
from jaxchan.training.monitor import Monitor, Snapshot

INTERVAL_S = 3.0
"""The least training between two checkpoints of a stage."""
OVERHEAD = 0.03
"""The share of the time that checkpoints may take. A slow disk gets fewer."""


@dataclass
class Ledger:
    """What all the monitors of one command share."""

    folder: Path
    bars: Progress
    stages: set[tuple[str, ...]] = field(default_factory=set)
    save_s: float = 0.0
    """How long the last checkpoint took. Zero before the first, which is therefore due at once."""


class CheckpointingMonitor(Monitor):
    """Shows a bar for the running stage, and keeps its state under the output folder."""

    def __init__(self, ledger: Ledger, names: tuple[str, ...] = ()) -> None:
        self._ledger, self._names = ledger, names
        self._bar: TaskID | None = None
        self._since = time.monotonic()

    @property
    def folder(self) -> Path:
        """Where this stage's checkpoints lie. Names from users' files cannot steer it."""
        readable = re.sub(r"\W+", "-", " ".join(self._names), flags=re.ASCII)[:60]
        return self._ledger.folder / f"{readable}-{digest(self._names)[:8]}"

    def within(self, name: str) -> "CheckpointingMonitor":
        return CheckpointingMonitor(self._ledger, (*self._names, name))

    def recall(self, state: Any) -> Snapshot | None:
        if self._names in self._ledger.stages:
            raise RuntimeError(f"Two stages are named {self._names} and would share checkpoints.")
        self._ledger.stages.add(self._names)
        self._since = time.monotonic()
        return load_snapshot(self.folder, state)

    def due(self, done: int, steps: int) -> bool:
        self._show(done, steps)
        worthwhile_s = self._ledger.save_s / OVERHEAD
        if done < steps and self._ledger.save_s:
            worthwhile_s = max(worthwhile_s, INTERVAL_S)
        return agree(time.monotonic() - self._since >= worthwhile_s)

    def keep(self, snapshot: Snapshot) -> None:
        start = time.monotonic()
        save_snapshot(self.folder, snapshot)
        self._since = time.monotonic()
        self._ledger.save_s = self._since - start

    def _show(self, done: int, steps: int) -> None:
        bars = self._ledger.bars
        if self._bar is None:
            self._bar = bars.add_task(" / ".join(self._names), total=steps)
        bars.update(self._bar, completed=done, visible=done < steps)
