"""Complex values that a file keeps as two real arrays."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from jaxchan.errors import InputError
from jaxchan.files.contents import Contents
from jaxchan.files.names import DECIBELS, DIRECTIONS, parameter_of, words

_ROLES = {
    "real": {"re", "real", "inphase"},
    "imaginary": {"im", "imag", "imaginary", "quadrature"},
    "phase": {"ang", "angle", "arg", "deg", "ph", "pha", "phase", "phases", "rad"},
    "magnitude": {
        "abs",
        "amp",
        "amplitude",
        "lin",
        "linmag",
        "mag",
        "magnitude",
        "power",
        *DECIBELS,
    },
    "i": {"i"},
    "q": {"q"},
}
_PAIRS = (("real", "imaginary"), ("i", "q"), ("magnitude", "phase"))
_PART_WORDS = {"linear", "log", "part", "u", "v"}.union(*_ROLES.values())


def join_components(contents: Contents, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Make one complex array of each real and imaginary part, I and Q, or magnitude and phase."""
    joined = dict(arrays)
    for first, second in _pairs(arrays):
        is_direction = {"power", "gain"} & set(words(first)) and "phase" not in words(second)
        if is_direction or arrays[first].shape != arrays[second].shape:
            continue
        a, b = joined.pop(first), joined.pop(second)
        name = _shared_name(first, second)
        is_polar = role_of(first) == "magnitude"
        values = _from_polar(contents, first, second, a, b) if is_polar else a + 1j * b
        joined[f"{first},{second}" if not name or name in joined else name] = values
    return joined


def role_of(name: str) -> str | None:
    """Which part of a complex number a name speaks of."""
    found = set(words(name))
    if found & DIRECTIONS:
        return None
    if {"in", "phase"} <= found and not found & {"deg", "rad"}:
        return "real"
    return next((role for role, marks in _ROLES.items() if found & marks), None)


def power_from_db(decibels: np.ndarray, said: set[str]) -> np.ndarray:
    """Linear power. A loss, by the words of its name, counts downwards if it is above zero."""
    is_loss = said & {"attenuation", "loss", "pathloss"} and np.nanmedian(decibels) > 0
    with np.errstate(over="ignore"):
        return 10 ** (decibels.astype(float) / (-10 if is_loss else 10))


def _pairs(arrays: Mapping[str, np.ndarray]) -> list[tuple[str, str]]:
    """Parts whose names agree in all else, or that are the only two of their kind."""
    by_role: dict[str | None, list[str]] = defaultdict(list)
    for name, array in arrays.items():
        if array.dtype.kind != "c":
            by_role[role_of(name)].append(name)
    pairs = []
    for role, partner in _PAIRS:
        seconds = {_rest(name): name for name in by_role[partner]}
        found = [
            (name, seconds.pop(_rest(name))) for name in by_role[role] if _rest(name) in seconds
        ]
        if not found and role != "i":
            for parameter in {parameter_of(name) for name in by_role[partner]}:
                one, two = (
                    [n for n in by_role[r] if parameter_of(n) == parameter] for r in (role, partner)
                )
                found += [(one[0], two[0])] if len(one) == len(two) == 1 else []
        pairs += found
    order = {name: index for index, name in enumerate(arrays)}
    return sorted(pairs, key=lambda pair: order[pair[0]])


def _rest(name: str) -> tuple[str, ...]:
    return tuple(word for word in words(name) if word not in _PART_WORDS)


def _shared_name(first: str, second: str) -> str:
    shared = (word for word in _rest(first) if word in _rest(second))
    return " ".join(
        word.upper().replace(",", "" if len(word) == 4 else "_") if "," in word else word
        for word in shared
    )


def _from_polar(
    contents: Contents, first: str, second: str, magnitude: np.ndarray, phase: np.ndarray
) -> np.ndarray:
    marks = set(words(first)) | contents.words(first)
    if marks & {*DECIBELS, "log"} or (magnitude < 0).any():
        magnitude = np.sqrt(power_from_db(magnitude, marks))
    elif "power" in marks:
        magnitude = np.sqrt(magnitude)
    unit = (set(words(second)) | contents.words(second)) & {"deg", "rad"}
    reach, jump = np.abs(phase).max(), np.abs(np.diff(phase.ravel())).max(initial=0)
    if unit == {"deg"} or (not unit and reach <= 360 and jump > 180):
        return magnitude * np.exp(1j * np.radians(phase))
    if unit == {"rad"} or (not unit and reach <= 6.3 and jump > np.pi):
        return magnitude * np.exp(1j * phase)
    raise InputError(
        f"{contents.path} does not say whether '{second}' is in degrees or radians. Put deg or rad "
        "in its name; --columns does so for a table, as in --columns freq_hz,db,deg."
    )
