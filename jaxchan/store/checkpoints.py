"""Trees of arrays on disk, through Orbax."""

import shutil
import threading
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from jaxchan.training.devices import agree, is_leader
from jaxchan.training.monitor import Snapshot

_TURN = threading.Lock()  # Orbax numbers its operations with one counter for all threads.


def save_tree(path: Path, tree: Any) -> None:
    """Write a checkpoint, whole or not at all. Every process of a distributed run must call this.

    Leaves are stored as host arrays, so the checkpoint opens on any number and kind of devices.
    """
    arrays = jax.tree.map(np.asarray, tree)
    try:
        with _TURN:
            ocp.PyTreeCheckpointer().save(path.absolute(), arrays, force=True)
    except ValueError as error:  # TensorStore reports a full disk in this way
        if "os_error_code" not in str(error):
            raise
        raise OSError(f"{path} could not be written: {str(error).split(' [source')[0]}") from error


def load_tree(path: Path) -> Any:
    """Read a checkpoint as nested dictionaries and lists of NumPy arrays."""
    with _TURN:
        return ocp.PyTreeCheckpointer().restore(path.absolute())


def save_snapshot(folder: Path, snapshot: Snapshot) -> None:
    """Add a snapshot to a stage's folder, and only then remove the older ones."""
    leaves = [leaf for leaf in jax.tree.leaves(snapshot.state) if np.size(leaf)]  # Orbax's rule
    save_tree(folder / str(snapshot.done), {"state": leaves, "curves": snapshot.curves})
    if is_leader():
        for done in _saved_steps(folder)[:-1]:
            shutil.rmtree(folder / str(done))


def load_snapshot(folder: Path, state: Any) -> Snapshot | None:
    """The newest whole snapshot in a stage's folder, with the structure of `state`."""
    saved = _saved_steps(folder)
    if not agree(bool(saved)):
        return None
    tree = load_tree(folder / str(saved[-1]))
    leaves = iter(tree["state"])
    state = jax.tree.map(lambda like: next(leaves) if np.size(like) else like, state)
    return Snapshot(saved[-1], state, tree["curves"])


def _saved_steps(folder: Path) -> list[int]:
    return sorted(int(path.name) for path in folder.glob("*") if path.name.isdigit())
