"""MATLAB's files up to version 7. Version 7.3 is HDF5."""

import math
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from jaxchan.errors import InputError
from jaxchan.files.contents import Contents, gather
from jaxchan.files.limits import MAX_VALUES, MAX_VARIABLES, check_limit

_HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15
_PLAIN_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_CONTAINERS, _SPARSE, _NUMBERS = (1, 2, 3), 5, range(6, 16)
_COMPLEX_FLAG = 0x800


def read(path: Path) -> Contents:
    """Structs and cells are opened, and a row of equal arrays in either becomes one array."""

    import scipy.io

    check_limit(path, _count_values(path), MAX_VALUES, "numbers")
    flat: dict[str, np.ndarray] = {}
    for name, value in scipy.io.loadmat(path, appendmat=False).items():
        flat |= {} if name.startswith("__") else _flatten(name, value)
    return gather(path, "MAT", flat)


def _count_values(path: Path) -> int:
    """How many values the file claims, as far as the limit, with its structure checked."""
    import scipy.io

    data = np.memmap(path, mode="r").data
    order = {b"IM": "<", b"MI": ">"}.get(bytes(data[126:_HEADER_BYTES]))
    if 0 in data[:4]:  # Version 4 has no tags.
        return sum(math.prod(shape) for _, shape, _ in scipy.io.whosmat(path, appendmat=False))
    if order is None:
        raise InputError(f"{path} is truncated, or no MAT file. From Octave, save it with -v7.")
    count = 0
    for kind, body in _elements(data[_HEADER_BYTES:], order, padded=False):
        if kind == _COMPRESSED:
            ((_, body),) = _elements(_inflate(path, body, order), order, padded=False)
        if (count := count + _count(path, body, order)) > MAX_VALUES:
            break
    return count


def _flatten(name: str, value: Any) -> dict[str, np.ndarray]:
    if type(value) is not np.ndarray:
        return {}
    if value.dtype.names:
        members = (_flatten(f"{name}.{member}", value[member]) for member in value.dtype.names)
        return {key: array for member in members for key, array in member.items()}
    if value.dtype != object:
        return {name: value}
    return join_cells(name, [_flatten(name, cell) for cell in value.ravel(order="F")])


def join_cells(name: str, cells: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """Stack the arrays of cells that have one layout, or else number them from 1."""
    if len(cells) == 1:
        return cells[0]
    if len({tuple((key, array.shape) for key, array in cell.items()) for cell in cells}) == 1:
        return {key: np.stack([cell[key].squeeze() for cell in cells]) for key in cells[0]}
    return {
        f"{name}[{number}]{key.removeprefix(name)}": array
        for number, cell in enumerate(cells, 1)
        for key, array in cell.items()
    }


def _inflate(path: Path, packed: memoryview, order: str) -> memoryview:
    """Unpack no more than the element claims, and verify its checksum."""
    start = zlib.decompressobj().decompress(packed[:4096], 512)
    _, size = struct.unpack_from(f"{order}II", start)
    if size and struct.unpack_from(f"{order}I", start, 16)[0] & 0xFF in _NUMBERS:
        dimensions = struct.unpack_from(f"{order}I", start, 28)[0] // 4
        shape = struct.unpack_from(f"{order}{dimensions}I", start, 32)
        check_limit(path, math.prod(shape), MAX_VALUES, "numbers")
    inflater = zlib.decompressobj()
    data = inflater.decompress(packed, size + 16)
    if not inflater.eof:
        raise ValueError("a compressed variable does not end where it should")
    return memoryview(data)


def _elements(data: memoryview, order: str, padded: bool = True) -> Iterator[tuple[int, Any]]:
    """The type and the bytes of each data element."""
    start = 0
    while start + 8 <= len(data):
        kind, size = struct.unpack_from(f"{order}II", data, start)
        if kind >> 16:
            yield kind & 0xFFFF, data[start + 4 : start + 8][: kind >> 16]
            start += 8
            continue
        if start + 8 + size > len(data):
            raise ValueError("a variable is cut short")
        yield kind, data[start + 8 : start + 8 + size]
        start += 8 + size + padded * (-size % 8)


def _count(path: Path, matrix: memoryview, order: str) -> int:
    """The values in a matrix, after checking the tags, which SciPy trusts and may crash on."""
    parts = list(_elements(matrix, order))
    if not parts:
        return 0
    if len(parts[0][1]) != 8 or any(kind not in (*_PLAIN_TYPES, _MATRIX) for kind, _ in parts):
        raise ValueError("a variable holds data of no known type")
    flags = struct.unpack_from(f"{order}I", parts[0][1])[0]
    members = [body for kind, body in parts if kind == _MATRIX]
    if flags & 0xFF > _NUMBERS[-1]:  # A function handle or an object, which has no shape.
        return sum(_count(path, member, order) for member in members)
    size = math.prod(np.frombuffer(parts[1][1], f"{order}u4").tolist())
    if flags & 0xFF in _CONTAINERS:
        check_limit(path, size, MAX_VARIABLES, "cells")
        return sum(_count(path, member, order) for member in members)
    expected = (6 if flags & 0xFF == _SPARSE else 4) + bool(flags & _COMPLEX_FLAG)
    if members or len(parts) != expected:
        raise ValueError("a variable does not have the parts of its type")
    return 0 if flags & 0xFF == _SPARSE else size
