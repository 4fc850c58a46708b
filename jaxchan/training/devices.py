"""The one module that knows about devices and processes."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import multihost_utils

from jaxchan.errors import InputError

_AXIS = "devices"


class Share(NamedTuple):
    """One device's part in a data-parallel step.

    Every device draws the same whole batch and takes its rows, so the result does not depend on
    the number of devices.
    """

    devices: int = 1

    def take(self, batch: Any) -> tuple[Any, jax.Array]:
        """This device's rows of a batch, and their weights in the mean over the whole batch."""
        size = len(jax.tree.leaves(batch)[0])
        if self.devices == 1:
            return batch, jnp.full(size, 1 / size)
        each = -(-size // self.devices)
        rows = jax.lax.axis_index(_AXIS) * each + jnp.arange(each)
        return jax.tree.map(lambda x: x[rows % size], batch), (rows < size) / size

    def total(self, tree: Any) -> Any:
        """The sum over devices, for weighted losses and their gradients."""
        return tree if self.devices == 1 else jax.lax.psum(tree, _AXIS)


class Layout(NamedTuple):
    """Where one training lies: its members dealt out to the devices, or a copy on each."""

    devices: int
    members: int | None = None

    @classmethod
    def choose(cls, members: int | None, data_parallel: bool) -> "Layout":
        """All devices for work that can be divided, and otherwise one."""
        divisible = data_parallel or (members or 1) > 1
        return cls(jax.device_count() if divisible else 1, members)

    def compile(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """`function` over what `deal` and `copy` return. Its first argument is donated."""
        if self.devices == 1:
            return jax.jit(function, donate_argnums=0)
        return jax.pmap(function, axis_name=_AXIS, donate_argnums=0)

    def copy(self, tree: Any) -> Any:
        """The same values on every device."""
        if self.devices == 1:
            return jax.tree.map(lambda x: jax.device_put(np.array(x)), tree)
        local = jax.local_device_count()
        return _place(jax.tree.map(lambda x: np.broadcast_to(x, (local, *np.shape(x))), tree))

    def deal(self, tree: Any) -> Any:
        """The members in equal hands. The first members fill a short hand and are dropped later."""
        if self.devices == 1 or self.members is None:
            return self.copy(tree)
        each, local = -(-self.members // self.devices), jax.local_device_count()
        hands = np.arange(self.devices * each).reshape(-1, local, each) % self.members
        return _place(jax.tree.map(lambda x: np.asarray(x)[hands[jax.process_index()]], tree))

    def collect(self, tree: Any) -> Any:
        """Undo `deal`: NumPy arrays, the same in every process."""
        if self.devices == 1:
            return jax.tree.map(np.array, tree)
        if self.members is None:
            return jax.tree.map(lambda x: np.array(x.addressable_shards[0].data)[0], tree)
        return jax.tree.map(lambda x: np.concatenate(np.asarray(x)[0])[: self.members], _all(tree))


_place = jax.pmap(lambda tree: tree)
_all = jax.pmap(functools.partial(jax.lax.all_gather, axis_name=_AXIS), axis_name=_AXIS)


def is_leader() -> bool:
    """Whether this is the process that writes results and talks to MLflow."""
    return jax.process_index() == 0


def agree(choice: bool) -> bool:
    """The leader's choice, in every process. All of them must ask, so it is also a barrier."""
    if jax.process_count() == 1:
        return choice
    return bool(multihost_utils.broadcast_one_to_all(np.bool_(choice)))


def join(coordinator: str | None, processes: int | None, process_id: int | None) -> None:
    """Connect this process to the others. With no arguments, JAX asks Slurm or MPI."""
    try:
        jax.distributed.initialize(coordinator, processes, process_id)
    except (ValueError, RuntimeError) as error:
        raise InputError(
            f"This process could not join the others: {error} Start it with srun or mpirun, or "
            "give --coordinator, --processes and --process-id."
        ) from error
