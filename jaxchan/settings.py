"""The base of every group of settings."""

from collections.abc import Mapping
from typing import Any, Self

import pydantic

from jaxchan.errors import InputError


class Settings(pydantic.BaseModel):
    """Validated, frozen and hashable, so fit to be a static argument of `jax.jit`."""

    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Mapping[str, Any], origin: str) -> Self:
        """Validate a user's values. The error names `origin` and every key at fault."""
        try:
            return cls.model_validate(values)
        except pydantic.ValidationError as error:
            faults = "; ".join(_describe(fault) for fault in error.errors())
            raise InputError(f"{origin}: {faults}.") from None


def _describe(fault: Mapping[str, Any]) -> str:
    key = ".".join(map(str, fault["loc"]))
    if fault["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return f"unknown key '{key}'"
    cause = fault["msg"].removeprefix("Value error, ").rstrip(".")
    return f"{key}: {cause}" if key else cause
