"""Fields that are both a command-line flag and a key of a config.

They belong to plain dataclasses, so that `--help` lists them without importing pydantic.
"""

from dataclasses import field
from typing import Any


def option(flag: str, value: str | tuple[str, ...], text: str, default: Any = None) -> Any:
    """A field with its flag, its help, and its choices or else a name for its value."""
    choices = value if isinstance(value, tuple) else ()
    metavar = "|".join(choices) or value
    metadata = {"flag": flag, "metavar": metavar, "help": text, "choices": choices}
    return field(default=default, metadata=metadata)
