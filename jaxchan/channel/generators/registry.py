"""The generators by name.

A generator is a module with

- `fit(key, profiles, settings, source=None, monitor=SILENT) -> Fitted`, and
- `sample(key, model, n, conditions=None) -> Draws`, in the units of the profiles.

One that transfers also has `pretrain(key, profiles, settings, monitor=SILENT) -> Fitted`, which
`fit` calls when it gets no source. `fit_folds` is optional: see `evidence.fit_with_evidence`.
A model that honours conditions names them in `facts["conditions"]`.
"""

from types import ModuleType
from typing import NamedTuple

from jaxchan.channel.generators import (
    auto,
    gan,
    gan_scratch,
    replay,
    statistical,
    tgan,
    tgan_paper,
    tr38901,
)
from jaxchan.errors import InputError


class Method(NamedTuple):
    """A generator, the config's table with its settings, and whether it can start from a model."""

    module: ModuleType
    section: str | None = None
    takes_source: bool = False


GENERATORS = {
    "replay": Method(replay),
    "tr38901": Method(tr38901),
    "gan": Method(gan, "paper", takes_source=True),
    "gan-scratch": Method(gan_scratch, "paper"),
    "tgan-paper": Method(tgan_paper, "paper", takes_source=True),
    "statistical": Method(statistical),
    "tgan": Method(tgan, "tgan", takes_source=True),
    "auto": Method(auto, "tgan", takes_source=True),
}


def generator(name: str) -> Method:
    """Look a method up."""
    if name not in GENERATORS:
        raise InputError(f"There is no method '{name}'. Choose one of {', '.join(GENERATORS)}.")
    return GENERATORS[name]
