"""Lists of path delays and powers, and the profiles that a sounder would see of them."""

import numpy as np

from jaxchan.channel.profiles import MIN_TAPS
from jaxchan.dsp.pdp import power_delay_profile
from jaxchan.dsp.sweep import impulse_response
from jaxchan.errors import InputError
from jaxchan.files.contents import Contents
from jaxchan.files.positions import group_rows, per_profile
from jaxchan.files.reading import Reading

_OFF_GRID = 0.1  # In steps. Delays that are closer to an even grid were rounded in print.


def by_position(
    contents: Contents, reading: Reading, kind: str, values: np.ndarray, delays_s: np.ndarray
) -> tuple[str, np.ndarray, np.ndarray, dict[str, np.ndarray]]:
    """The kind, values, delays and extras of what lies along delays, with one row a profile.

    A table may list the rows of many positions, one below the other. Delays that do not make one
    even grid are those of paths.
    """
    extras = per_profile(contents, reading, len(values))
    if delays_s.ndim == 1 and len(values) == 1:
        by_row = per_profile(contents, reading, len(delays_s))
        if "position_id" in by_row:
            groups = group_rows(by_row["position_id"])
            extras = {name: x[[rows[0] for rows in groups]] for name, x in by_row.items()}
            values, delays_s = _padded(values[0], groups), _padded(delays_s, groups)
    if delays_s.ndim > 1 and delays_s.shape != values.shape:
        raise InputError(
            f"{contents.path}: the delays have the shape {delays_s.shape}, and the gains or powers "
            f"{values.shape}."
        )
    if delays_s.ndim > 1 and reading.axis == 0 and not contents.is_table:
        values, delays_s = values.T, delays_s.T
    first = np.atleast_2d(delays_s)[0]
    if kind != "paths" and _is_even(first) and (delays_s == first).all():
        return kind, values, np.linspace(first[0], first[-1], len(first)), extras
    if reading.kind in ("pdp", "impulse"):
        raise InputError(
            f"{contents.path}: the delays do not rise in even steps, as a profile's do."
        )
    delays_s = np.broadcast_to(delays_s, values.shape)
    absent = (np.isnan(delays_s) & np.isnan(values)) | (values == 0)
    return "paths", np.where(absent, 0, values), np.where(absent, 0, delays_s), extras


def sounded(
    values: np.ndarray, delays_s: np.ndarray, step_s: float, taps: int, window: str
) -> np.ndarray:
    """Profiles `[n, taps]` of paths. Complex gains interfere, and powers add up."""
    frequency_hz = (np.arange(taps) - (taps - 1) / 2) / (taps * step_s)
    pdps = np.zeros((len(values), taps))
    for row, (gains, delays) in enumerate(zip(values, delays_s, strict=True)):
        inside = (gains != 0) & (delays <= (taps - 1) * step_s)
        sweeps = np.exp(-2j * np.pi * np.outer(delays[inside], frequency_hz))
        responses, _ = impulse_response(frequency_hz, sweeps, window)
        if np.iscomplexobj(gains):
            pdps[row] = power_delay_profile(gains[inside] @ responses)
        else:
            pdps[row] = gains[inside] @ power_delay_profile(responses)
    return pdps


def _padded(column: np.ndarray, groups: list[np.ndarray]) -> np.ndarray:
    rows = np.full((len(groups), max(map(len, groups))), np.nan, np.result_type(column, float))
    for row, group in zip(rows, groups, strict=True):
        row[: len(group)] = column[group]
    return rows


def _is_even(delays_s: np.ndarray) -> bool:
    if len(delays_s) < MIN_TAPS:
        return False
    even, step = np.linspace(delays_s[0], delays_s[-1], len(delays_s), retstep=True)
    return bool(step > 0 and np.abs(delays_s - even).max() <= _OFF_GRID * step)
