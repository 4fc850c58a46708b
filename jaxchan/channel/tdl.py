"""The tapped delay lines TDL-A to TDL-E of 3GPP TR 38.901, clause 7.7.2."""

import csv
import functools
from importlib import resources
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

MODELS = ("tdl-a", "tdl-b", "tdl-c", "tdl-d", "tdl-e")


class DelayLine(NamedTuple):
    """The rows of a model's table. A direct path is a row of its own."""

    delays: np.ndarray
    """In units of the delay spread."""
    powers: np.ndarray
    """They sum to one."""
    direct: np.ndarray


@functools.cache
def delay_line(model: str) -> DelayLine:
    """Read the table of one of `MODELS`."""
    table = resources.files("jaxchan.channel").joinpath("tables/tdl.csv").read_text("utf-8")
    rows = [row for row in csv.DictReader(table.splitlines()) if row["model"] == model[-1].upper()]
    delays, powers_db = np.array([(row["delay_norm"], row["power_db"]) for row in rows], float).T
    powers = 10 ** (powers_db / 10)
    return DelayLine(delays, powers / powers.sum(), np.array([r["fading"] == "los" for r in rows]))


@functools.partial(jax.jit, static_argnames=("n", "model"))
def draw_gains(key: jax.Array, n: int, model: str) -> jax.Array:
    """Independent fades `[n, paths]`. A direct path keeps its power and has a uniform phase."""
    line = delay_line(model)
    fading = jax.random.normal(key, (n, len(line.powers)), jnp.complex64)
    if line.direct.any():
        fading /= jnp.where(line.direct, jnp.abs(fading), 1)
    return fading * np.sqrt(line.powers)
