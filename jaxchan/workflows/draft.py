"""A link file, drafted from a folder of captures. What the files do not tell is left open."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tomli_w

from jaxchan.dsp.constellations import constellation, decide, unit_power
from jaxchan.errors import InputError
from jaxchan.files.atomic import safe_name, whole_file
from jaxchan.files.captures import find_traces, pick_trace, split_spec
from jaxchan.files.contents import Contents
from jaxchan.files.folders import data_files, in_natural_order
from jaxchan.files.load import load
from jaxchan.files.names import listed, words

_SENT = {"tx", "sent", "symbols", "bits", "labels", "pattern", "transmitted"}
_ROLES = {*_SENT, "rx", "scope", "capture", "received"}
_NUMBER = re.compile(r"((?<![^\W_])-)?\d+(?:[.p]\d+)?(?=[ _]?([a-z]*))", re.IGNORECASE)
_SHORTEST = 100
_DRIVE_UNITS = {"mv", "mvpp", "v", "vpp", "dbm", "ma"}
_KNOWN = [f"pam{2**n}" for n in range(1, 7)] + [f"qam{2**n}" for n in range(2, 11)] + ["apsk64"]
_SIGNAL = {
    "modulation": '"cap" or "baseband"',
    "constellation": '"pamN", "qamN", "apsk64", a file of points, or "none" for a waveform',
    "samples_per_symbol": "at the transmitter",
    "symbol_rate_hz": "needed if the scope's rate is not the transmitter's",
    "rolloff": "CAP only",
    "carrier": "CAP only, in symbol rates",
}


class Draft(NamedTuple):
    """The file that was written, and what its user has still to do."""

    path: Path
    captures: list[dict[str, Any]]
    open_keys: list[str]
    notes: list[str]


def draft_link(
    folder: str | Path,
    out: str | Path | None = None,
    *,
    signal: Mapping[str, Any] | None = None,
    tx: str | Path | None = None,
    trace: str | None = None,
    dtype: str | None = None,
    overwrite: bool = False,
) -> Draft:
    """Pair each capture with its symbols, take drive levels from the names, and write the TOML.

    `signal` holds the keys of `[signal]` that are known, `tx` is a file of symbols that all
    captures share, and `trace` the name of the received trace in each.
    """
    folder = Path(folder)
    path = Path(out or folder / "link.toml")
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists. Give another --out, or --overwrite to replace it.")
    known = {key: value for key, value in (signal or {}).items() if value is not None}
    files = _files(folder, dtype, apart=[tx, known.get("constellation")])
    notes = [f"Left out: {x} is named as the sent waveform." for x in files if _is_waveform(x)]
    files = [file for file in files if not _is_waveform(file)]
    sent = [file for file in files if _is_sent(file)]
    received = [file for file in files if file not in sent]
    entries: list[dict[str, Any]] = []
    stated = set()
    for file, drive in zip(received, _drives(received), strict=True):
        try:
            contents = load(file, dtype)
            name = safe_name(str(file.relative_to(folder).with_suffix("")))
            entry = {"name": name, "drive": drive}
            entry |= _traces(contents, trace, tx or _partner(file, drive, sent))
            stated.add(contents.quantity({"sps", "nsps", "samplespersymbol"}))
            entries.append(entry | {"dtype": dtype})
        except InputError as error:
            notes.append(f"Left out: {error}")
    if not entries:
        raise InputError(f"{folder} holds no capture that can be read. {' '.join(notes[:1])}")
    if "symbol_rate_hz" not in known:
        notes.append("If the scope's rate is not the transmitter's, set symbol_rate_hz.")
    if "constellation" not in known:
        known |= _agreed(
            "constellation", {_recognise(x, dtype) for x in {e["tx"] for e in entries}}
        )
    known = _agreed("samples_per_symbol", stated) | known
    _make_relative(entries, known, path.parent)
    text, open_keys = _as_toml(known, entries)
    with whole_file(path) as draft:
        draft.write_text(text, encoding="utf-8")
    return Draft(path, entries, open_keys, notes)


class _Open(NamedTuple):
    """A key that the user must fill in."""

    hint: str

    def __str__(self) -> str:
        return "?"


def _agreed(key: str, values: set[Any]) -> dict[str, Any]:
    """The key and its value, if all files give the same."""
    return {key: values.pop()} if len(values) == 1 and all(values) else {}


def _files(folder: Path, dtype: str | None, apart: list[str | Path | None]) -> list[Path]:
    left_out = [split_spec(spec)[0].resolve() for spec in apart if spec]
    return in_natural_order(data_files(folder, left_out, raw=bool(dtype)))


def _is_waveform(file: Path) -> bool:
    return "awg" in words(file.stem) and not {"rx", "symbols"} & set(words(file.stem))


def _is_sent(file: Path) -> bool:
    said = set(words(file.stem))
    return bool(said & _SENT) and "rx" not in said


def _partner(file: Path, drive: float | None, sent: list[Path]) -> Path | _Open | None:
    """The symbols of a capture: named as it is, or with its drive, or the only ones."""

    def rest(path: Path) -> list[str]:
        return [word for word in words(path.stem) if word not in _ROLES]

    named = [other for other in sent if rest(other) == rest(file)]
    driven = [x for x, its in zip(sent, _drives(sent), strict=True) if its == drive is not None]
    beside = [other for other in sent if other.parent == file.parent]
    for found in (named, driven, beside, sent):
        if len(found) == 1:
            return found[0]
    return _Open(f"one of {listed(other.name for other in sent)}") if sent else None


def _traces(
    contents: Contents, wanted: str | None, sent: str | Path | _Open | None
) -> dict[str, Any]:
    """A capture's `rx` and `tx`."""
    names = [trace.name for trace in find_traces(contents) if len(trace.samples) >= _SHORTEST]
    if not names:
        raise InputError(f"{contents.path} has no trace of {_SHORTEST} samples or more.")

    def spec(role: str) -> str | _Open:
        found = [name for name in names if role in words(name)] or names * (role == "rx")
        if len(found) == 1:
            return f"{contents.path}:{found[0]}" if len(names) > 1 else str(contents.path)
        choices = listed(f"{contents.path.name}:{name}" for name in found)
        return _Open(f"one of {choices}" if found else "the file of the sent symbols")

    if wanted:
        pick_trace(contents, wanted, usual="rx")
    rx = f"{contents.path}:{wanted}" if wanted else spec("rx")
    return {"rx": rx, "tx": sent or spec("tx")}


def _drives(files: list[Path]) -> list[float | None]:
    """The number in each name that has a drive's unit, or else the only bare one that varies."""
    found = [list(_NUMBER.finditer(file.stem)) for file in files]
    chosen = [[n for n in numbers if n[2].lower() in _DRIVE_UNITS] for numbers in found]
    found = [[n for n in numbers if not n.string[: n.start()][-1:].isalpha()] for numbers in found]
    if not all(len(numbers) == 1 for numbers in chosen) and len(set(map(len, found))) == 1:
        varying = [x for x in zip(*found, strict=True) if len({number[0] for number in x}) > 1]
        chosen = [list(numbers) for numbers in zip(*varying, strict=True)] or chosen
    values = [float(x[0][0].lower().replace("p", ".")) if len(x) == 1 else None for x in chosen]
    return [int(value) if value is not None and value.is_integer() else value for value in values]


def _recognise(spec: str | Path | _Open, dtype: str | None) -> str | None:
    """The constellation that has the sent points and no others."""
    if isinstance(spec, _Open):
        return None
    path, wanted = split_spec(spec)
    try:
        values = pick_trace(load(path, dtype), wanted, usual="tx").samples[:100_000] * 1.0
    except InputError:
        return None
    if not values.any():
        return None
    points = unit_power(np.unique((values / np.abs(values).max()).round(3)))
    for name in _KNOWN:
        known = constellation(name)
        if len(known) == len(points) and np.abs(known[decide(points, known)] - points).max() < 0.01:
            return name
    return None


def _make_relative(entries: list[dict[str, Any]], signal: dict[str, Any], folder: Path) -> None:
    def relative(spec: str | Path) -> str:
        file, wanted = split_spec(spec)
        if not file.is_file():
            raise InputError(f"{file} does not exist.")
        name = Path(os.path.relpath(file.parent.resolve() / file.name, folder.resolve())).as_posix()
        return f"{name}:{wanted}" if wanted else name

    for entry in entries:
        entry |= {k: relative(entry[k]) for k in ("rx", "tx") if not isinstance(entry[k], _Open)}
    if "." in signal.get("constellation", ""):
        signal["constellation"] = relative(signal["constellation"])


def _as_toml(signal: dict[str, Any], entries: list[dict[str, Any]]) -> tuple[str, list[str]]:
    """The text, with open keys as remarks, and those of them that are required."""
    table = {key: _Open(hint) for key, hint in _SIGNAL.items()} | signal
    required = ["modulation", "constellation", "samples_per_symbol"]
    if str(signal.get("modulation")).lower() == "baseband":
        table = {key: x for key, x in table.items() if key not in ("rolloff", "carrier")}
    else:
        required += ["rolloff", "carrier"]
    open_keys = [key for key in required if key not in signal]
    open_keys += [key for key in ("rx", "tx") if any(isinstance(x[key], _Open) for x in entries)]
    tables = [("[signal]", table), *(("[[capture]]", entry) for entry in entries)]
    return "\n".join(f"{title}\n{_lines(keys)}" for title, keys in tables), open_keys


def _lines(table: Mapping[str, Any]) -> str:
    return "".join(
        f"# {key} = ?  # {value.hint}\n"
        if isinstance(value, _Open)
        else tomli_w.dumps({key: value})
        for key, value in table.items()
        if value is not None
    )
