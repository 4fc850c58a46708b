"""Which numbers of a file are the channel, and what they are. What it leaves open is asked."""

import re
from dataclasses import dataclass, field, replace

import numpy as np

from jaxchan.channel.profiles import MIN_TAPS
from jaxchan.errors import InputError
from jaxchan.files import names
from jaxchan.files.axes import Axis, axis_names, find_axis, with_named_columns
from jaxchan.files.components import join_components, role_of
from jaxchan.files.contents import Contents
from jaxchan.files.path_lists import by_position
from jaxchan.files.positions import per_profile
from jaxchan.files.reading import HERTZ, Reading

_LINEAR = {"lin", "linear", "mw", "w"}
_POWER = {"pdp", "pdps", "power", "powers", "gain", "gains", *names.DECIBELS, *_LINEAR}
_ASIDE = {
    *("aoa", "aod", "az", "azimuth", "distance", "el", "elevation", "group", "id", "label"),
    *("position", "profile", "link"),
}
_START = {"fstart", "startfreq", "startfrequency", "freqstart"}
_STOP = {"fstop", "stopfreq", "stopfrequency", "freqstop"}


@dataclass(frozen=True, eq=False)
class Measurement:
    """The sweeps, impulse responses, profiles or path lists of one variable."""

    contents: Contents
    name: str
    kind: str
    values: np.ndarray
    """`[profiles, points]`: complex gains, or else linear power."""
    grid: np.ndarray
    """Hertz or seconds, `[points]`. Each list of paths has its own row."""
    extras: dict[str, np.ndarray] = field(default_factory=dict)
    """Each profile's `position_id`, `distance_m` and `label`, as far as they are known."""
    notes: tuple[str, ...] = ()
    others: tuple[str, ...] = ()
    """The names of the file's arrays that could have been chosen."""


def find_measurements(contents: Contents, reading: Reading) -> list[Measurement]:
    """One measurement if the file and the options single it out, or else each candidate."""
    contents = with_named_columns(_as_profile_file(contents), reading)
    if "pdps" in contents.arrays and contents.fact({"delaystep"}) and not reading.variable:
        reading = replace(reading, variable="pdps", kind="pdp", scale="linear", axis=-1)
    signals = _signals(contents, reading)
    lengths = {length for array in signals.values() for length in array.shape}
    axis = find_axis(contents, reading, lengths)
    chosen = _choose(contents, reading, signals, axis)
    others = () if set(chosen) - set(signals) else tuple(x for x in signals if x not in chosen)
    found = (_measure(contents, reading, name, array, axis) for name, array in chosen.items())
    return [replace(measurement, others=others) for measurement in found]


def _as_profile_file(contents: Contents) -> Contents:
    """The table that `write_profiles` makes of a profile file, as that file's arrays again."""
    if not {"pdps_0", "delay_step_s"} <= {name.lower() for name in contents.arrays}:
        return contents
    columns = {name.lower(): column for name, column in contents.arrays.items()}
    taps = sorted(int(name[5:]) for name in columns if re.fullmatch(r"pdps_\d+", name))
    arrays = {name: x for name, x in columns.items() if not re.search(r"_\d+$", name)}
    shared = {
        name: arrays.pop(name) for name in {"delay_step_s", "simulated", "window"} & {*arrays}
    }
    if taps[-1] >= len(taps) or np.ptp(shared["delay_step_s"]):
        raise InputError(f"{contents.path} lacks a column of pdps, or has several delay steps.")
    arrays["pdps"] = np.stack([columns[f"pdps_{tap}"] for tap in taps], -1)
    facts = {name: column[0].item() for name, column in shared.items()}
    return Contents(contents.path, contents.format, arrays, facts)


def _signals(contents: Contents, reading: Reading) -> dict[str, np.ndarray]:
    """The arrays that could be a channel, with complex ones made of their parts."""
    apart = set(axis_names(contents))
    arrays = {}
    for name, array in contents.numbers.items():
        is_aside = names.words(contents.leaf(name))[:1] and _is_aside(contents, name, array)
        if name == reading.variable or not (name in apart or is_aside):
            arrays[name] = array
    for name, array in list(arrays.items()):
        if (
            contents.leaf(name).lower() == "s"
            and array.ndim == 3
            and array.shape[1] == array.shape[2]
        ):
            del arrays[name]
            arrays |= {
                f"{name}{i + 1}{j + 1}": array[:, i, j] for i, j in np.ndindex(array.shape[1:])
            }
    return join_components(contents, arrays)


def _is_aside(contents: Contents, name: str, array: np.ndarray) -> bool:
    """Whether an array tells where or how a channel was measured. `position 3` is a channel."""
    said = contents.words(name)
    is_vector = array.size == max(array.shape) and np.isrealobj(array)
    return (
        is_vector and bool(said & _ASIDE) and not any(map(str.isdigit, said)) and not said & _POWER
    )


def _choose(
    contents: Contents, reading: Reading, signals: dict[str, np.ndarray], axis: Axis | None
) -> dict[str, np.ndarray]:
    """The candidates that are left by the options, the axis and the default of S21."""
    found = (
        contents.pick(reading.variable, signals)
        if reading.variable and not (reading.columns and not contents.is_table)
        else list(signals)
    )
    if axis is not None and not reading.variable:
        found = [
            name
            for name in found
            if axis.values.shape[-1] in signals[name].shape
            or axis.values.size == signals[name].size
        ]
    elif not reading.variable:
        found = [name for name in found if max(signals[name].shape) >= MIN_TAPS]
    wanted = names.parameter_of(reading.parameter or "S21") or reading.parameter
    parameters = [name for name in found if names.parameter_of(name) == wanted]
    if reading.parameter and not parameters and any(map(names.parameter_of, found)):
        raise InputError(
            f"{contents.path} has no {reading.parameter}. It holds {names.listed(found)}."
        )
    found = parameters or found
    if not reading.variable:
        if reading.kind != "pdp" and (axis is None or axis.is_frequency or contents.is_table):
            found = [name for name in found if np.iscomplexobj(signals[name])] or found
        if contents.is_table and all(np.isrealobj(signals[name]) for name in found):
            found = [name for name in found if contents.words(name) & _POWER] or found
    if not found:
        raise InputError(
            f"{contents.path} holds no sweep or profile of {MIN_TAPS} points or more. Its arrays "
            f"are {names.listed(contents.arrays)}. Name a table's columns with --columns."
        )
    are_profiles = contents.is_table and all(np.isrealobj(signals[name]) for name in found)
    if len(found) > 1 and (are_profiles or "*" in (reading.variable or "")):
        if len({signals[name].shape for name in found}) > 1:
            raise InputError(f"{contents.path}: {names.listed(found)} differ in shape.")
        return {f"{found[0]} to {found[-1]}": np.stack([signals[name] for name in found], -1)}
    return {name: signals[name] for name in found}


def _measure(
    contents: Contents, reading: Reading, name: str, array: np.ndarray, axis: Axis | None
) -> Measurement:
    span_hz = reading.span_hz or _stated_span(contents, name)
    step_s = reading.delay_step_s or contents.stated_step_s(name)
    is_sweep = axis.is_frequency if axis else bool(span_hz and not reading.delay_step_s)
    kind = reading.kind or ("sweep" if is_sweep else "impulse" if np.iscomplexobj(array) else "pdp")
    if kind == "sweep":
        _check_phase(contents, name, array)
    questions = []
    if axis is None and not (span_hz if kind == "sweep" else step_s):
        questions.append(
            "it has no axis, so give --span FIRST LAST in Hz for sweeps, or --delay-step SECONDS "
            "for profiles and impulse responses"
        )
    notes = [axis.note] if axis and axis.note else []
    if kind in ("pdp", "paths") and np.isrealobj(array):
        array = _linear_power(contents, reading, name, array, questions, notes)
    elif kind == "pdp":
        raise InputError(f"{contents.path}: '{name}' is complex, so it is no power delay profile.")
    is_listed = axis is not None and not axis.is_frequency and axis.values.ndim > 1
    values = (
        array.squeeze()
        if is_listed
        else _profiles_by_points(contents, reading, name, array, axis, questions)
    )
    if questions:
        shape = " x ".join(map(str, array.shape))
        raise InputError(f"{contents.path}, '{name}' ({shape}): {'; '.join(questions)}.")
    if axis is not None:
        grid = axis.values
    elif kind == "sweep":
        grid = np.linspace(*(span_hz or (0, 0)), values.shape[1])
    elif kind == "paths":
        raise InputError(f"{contents.path} has no delays for its paths. Name them with --columns.")
    else:
        grid = (step_s or 0) * np.arange(values.shape[1])
    if kind != "sweep" and axis is not None:
        kind, values, grid, extras = by_position(contents, reading, kind, values, grid)
    else:
        extras = per_profile(contents, reading, len(values))
    _check_finite(contents, name, values, grid)
    return Measurement(contents, name, kind, values, grid, extras, tuple(notes))


def _stated_span(contents: Contents, name: str) -> tuple[float, float] | None:
    first, last = (contents.quantity(keys, name, HERTZ) for keys in (_START, _STOP))
    return (first, last) if first is not None and last and last > max(first, 1e7) else None


def _check_phase(contents: Contents, name: str, array: np.ndarray) -> None:
    if np.iscomplexobj(array):
        return
    is_open = contents.is_table and array.ndim == 2 and role_of(name) != "magnitude"
    advice = (
        "If its columns are the parts of one, name them, as in --columns freq_hz,re,im or "
        "--columns freq_ghz,db,deg."
        if is_open
        else "Export it again with real and imaginary parts, or with magnitude and phase."
    )
    raise InputError(
        f"{contents.place(0)}: '{name}' has no phase. A sweep of magnitude only gives no delay "
        f"profile. {advice}"
    )


def _linear_power(
    contents: Contents,
    reading: Reading,
    name: str,
    array: np.ndarray,
    questions: list[str],
    notes: list[str],
) -> np.ndarray:
    said = contents.words(name)
    named = "db" if said & names.DECIBELS else "linear" if said & _LINEAR else None
    scale = reading.scale or named
    if scale is None and np.nanmax(array) <= 0 and np.nanmin(array) < -1:
        scale = "db"
        notes.append(f"'{name}' has no unit, and no value above zero, which allows only dB.")
    if scale is None:
        questions.append(
            f"its values, {np.nanmin(array):.3g} to {np.nanmax(array):.3g}, have no unit, so give "
            "--scale linear or --scale db for powers, or --kind impulse for amplitudes"
        )
    with np.errstate(over="ignore"):
        return 10 ** (array.astype(float) / 10) if scale == "db" else array


def _profiles_by_points(
    contents: Contents,
    reading: Reading,
    name: str,
    array: np.ndarray,
    axis: Axis | None,
    questions: list[str],
) -> np.ndarray:
    """`array` with frequency or delay last, and all its other axes made one."""
    if axis is not None and contents.is_table:
        return array.reshape(len(array), -1).T
    sizes = dict(enumerate(array.shape))
    possible = [i for i, n in sizes.items() if (n == len(axis.values) if axis else n >= MIN_TAPS)]
    if reading.axis is not None and (array.ndim > 1 or reading.axis not in (0, 1)):
        is_valid = -array.ndim <= reading.axis < array.ndim
        if not is_valid or (axis and reading.axis % array.ndim not in possible):
            raise InputError(
                f"{contents.path}: --axis {reading.axis} does not fit '{name}', {array.shape}."
            )
        possible = [reading.axis]
    if not possible:
        points = f"the {len(axis.values)} points of '{axis.name}'" if axis else f"{MIN_TAPS} points"
        raise InputError(f"{contents.path}: '{name}', of shape {array.shape}, lacks {points}.")
    if len(possible) > 1:
        choices = " or ".join(f"--axis {index} for {sizes[index]}" for index in possible)
        questions.append(f"it can be read either way round, so give {choices} points in each")
    return np.moveaxis(array, possible[0], -1).reshape(-1, array.shape[possible[0]])


def _check_finite(contents: Contents, name: str, values: np.ndarray, grid: np.ndarray) -> None:
    finite = np.isfinite(values) & np.isfinite(grid)
    if not finite.all():
        row, point = np.unravel_index(finite.argmin(), finite.shape)
        raise InputError(
            f"{contents.place(int(point))}: '{name}' or its axis is NaN or infinite in profile "
            f"{row + 1}. Mend it, or leave that profile out."
        )
