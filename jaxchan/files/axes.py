"""The frequencies or delays that the arrays of a file lie along."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from jaxchan.channel.profiles import MIN_TAPS
from jaxchan.errors import InputError
from jaxchan.files import names
from jaxchan.files.contents import Contents
from jaxchan.files.reading import HERTZ, SECONDS, Reading

_LOWEST_BARE_HZ = 1e7  # In kHz or any larger unit this would be 10 GHz or more.
_LONGEST_BARE_DELAY_S = 1e-4
_UNNAMED = re.compile(r"column \d+")
_AXIS = "axis"


class Axis(NamedTuple):
    """Frequencies in hertz or delays in seconds."""

    name: str
    values: np.ndarray
    is_frequency: bool
    note: str


def with_named_columns(contents: Contents, reading: Reading) -> Contents:
    """Name a table's columns as the user does, or part a bare matrix from its leading axis."""
    arrays = contents.numbers
    if reading.variable and not contents.is_table:
        picked = names.matching(reading.variable, arrays)
        arrays = {name: arrays[name] for name in picked} if reading.columns else arrays
    if reading.columns:
        return replace(contents, arrays=_renamed(contents, arrays, reading.columns))
    if contents.is_table and all(map(_UNNAMED.fullmatch, arrays)):
        first, *rest = arrays.values()
        if rest and _rises(first):
            return replace(contents, arrays=_with_axis(first, dict(list(arrays.items())[1:])))
        contents = replace(
            contents, arrays={"table": np.stack([first, *rest], -1)}, is_table=False, line_of=None
        )
        arrays = contents.arrays
    if len(arrays) == 1 and (matrix := next(iter(arrays.values()))).ndim == 2:
        for lines in (matrix.T, matrix):
            if len(lines) > 1 and not lines[0].imag.any() and _rises(lines[0].real):
                rest_by_name = {f"column {n}": line for n, line in enumerate(lines[1:], 2)}
                table = _with_axis(lines[0].real, rest_by_name)
                return replace(contents, arrays=table, is_table=True)
    return contents


def axis_names(contents: Contents) -> list[str]:
    """The arrays whose names make them frequencies, delays, times or a count of rows."""
    marks = {*names.FREQUENCY_WORDS, *names.DELAY_WORDS, *names.TIME_WORDS, *HERTZ, _AXIS}
    found = []
    for name, array in contents.numbers.items():
        said = contents.words(name)
        is_named = said & marks and not said & {*names.DECIBELS, "pdp", "power", "deg"}
        is_count = said & {*names.INDEX_WORDS, *SECONDS, "x", "tap"} and _rises(array.squeeze())
        if array.dtype.kind != "c" and (is_named or is_count) and not names.parameter_of(name):
            found.append(name)
    return found


def find_axis(contents: Contents, reading: Reading, lengths: set[int]) -> Axis | None:
    """The file's own axis among those of these `lengths`, unless the user gives one."""
    is_paths = reading.kind == "paths"
    fitting = [
        n
        for n in axis_names(contents)
        if lengths & set(contents.arrays[n].shape) - {1} or is_paths or contents.is_table
    ]
    frequencies = [n for n in fitting if contents.words(n) & {*names.FREQUENCY_WORDS, *HERTZ}]
    delays = [n for n in fitting if contents.words(n) & names.DELAY_WORDS]
    if frequencies and delays and reading.kind is None and not contents.is_table:
        raise InputError(
            f"{contents.path} has frequencies, '{frequencies[0]}', and delays, '{delays[0]}'. Say "
            "which to use with --kind sweep, impulse, pdp or paths."
        )
    if reading.kind:
        frequencies, delays = (frequencies, []) if reading.kind == "sweep" else ([], delays)
    timed = [n for n in fitting if contents.words(n) & {*names.TIME_WORDS, *SECONDS}]
    bare = [name for name in fitting if name == _AXIS]
    found = frequencies or delays or (timed if reading.kind != "sweep" else []) or bare
    if not found:
        return None
    name, values = found[0], np.squeeze(contents.arrays[found[0]]).astype(float)
    if any(not np.array_equal(contents.arrays[other].squeeze(), values) for other in found[1:]):
        chosen = [n for n in found if reading.variable and _are_kin(n, reading.variable)]
        if len(chosen) != 1:
            raise InputError(
                f"{contents.path} has several axes that differ: {names.listed(found)}. Name the "
                "group of one, with the data, in --variable, or rename the columns with --columns."
            )
        name, values = chosen[0], np.squeeze(contents.arrays[chosen[0]]).astype(float)
    return _scaled(contents, reading, name, np.atleast_1d(values), bool(frequencies))


def _scaled(
    contents: Contents, reading: Reading, name: str, values: np.ndarray, is_frequency: bool
) -> Axis | None:
    units = HERTZ if is_frequency else {**HERTZ, **SECONDS} if name == _AXIS else SECONDS
    stated = next(
        (word for word in names.words(contents.described(name))[::-1] if word in units), None
    )
    if (reading.unit and reading.unit not in units) or (
        reading.unit and stated and stated != reading.unit
    ):
        raise InputError(
            f"{contents.path}: '{name}' cannot be in {reading.unit}. Leave --unit out."
        )
    unit, note = stated or reading.unit, ""
    largest = np.nanmax(np.abs(values))
    if unit is None:
        if "hz" in units and largest >= _LOWEST_BARE_HZ:
            unit, note = "hz", f"'{name}' has no unit, and its size allows only hertz."
        elif "s" in units and largest <= _LONGEST_BARE_DELAY_S:
            unit, note = "s", f"'{name}' has no unit, and its size allows only seconds."
        elif reading.span_hz or (reading.delay_step_s and np.all(np.diff(values) == 1)):
            return None
        else:
            raise InputError(
                f"{contents.path}: '{name}' runs from {np.nanmin(values):g} to {largest:g} and has "
                f"no unit. Give it with --unit: {', '.join(units)}. If it only counts, give "
                "--span or --delay-step."
            )
    return Axis(name, values * units[unit], unit in HERTZ, note)


def _renamed(
    contents: Contents, arrays: dict[str, np.ndarray], given: str
) -> dict[str, np.ndarray]:
    titles = [title.strip() for title in given.split(",")]
    columns = list(arrays.values())
    if len(columns) == 1 and columns[0].ndim == 2:
        columns = list(columns[0].T if columns[0].shape[1] == len(titles) else columns[0])
    kept = [title for title in titles if title not in ("", "-")]
    if len(titles) != len(columns) or len(set(kept)) != len(kept):
        raise InputError(
            f"{contents.path} has {len(columns)} columns of numbers ({names.listed(arrays)}). "
            "--columns needs a different name for each, or - for one to pass over."
        )
    texts = {name: x for name, x in contents.arrays.items() if name not in contents.numbers}
    return texts | {title: x for title, x in zip(titles, columns, strict=True) if title in kept}


def _with_axis(axis: np.ndarray, rest: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {_AXIS: axis} | rest


def _rises(values: np.ndarray) -> bool:
    is_vector = values.ndim == 1 and np.isrealobj(values) and len(values) >= MIN_TAPS
    return is_vector and bool((values[1:] > values[:-1]).all())


def _are_kin(name: str, other: str) -> bool:
    """Whether two arrays are in one group, or in one block of a text file."""
    group = re.compile(r"block \d+|.*\.|")
    return group.match(name.lower())[0] == group.match(other.lower())[0]  # type: ignore[index]
