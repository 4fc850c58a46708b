"""Tables of numbers in text, with any separator and whatever stands above, beside or below them.

Arrow parses the body in pieces. A piece that it refuses is halved until the line at fault is found.
"""

import cmath
import functools
import io
import itertools
import os
import re
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np

from jaxchan.errors import InputError
from jaxchan.files import limits
from jaxchan.files.contents import Contents
from jaxchan.files.formats.cells import TAIL_BYTES, decode, ends_inside_number
from jaxchan.files.formats.layout import Layout, find_layout, is_remark
from jaxchan.files.formats.lines import LINE, bytes_at, line_fault, line_number, pieces
from jaxchan.files.limits import check_limit
from jaxchan.files.names import without_unit

Columns = list[np.ndarray]

TEXT_COLUMNS = {"label", "link", "position", "positionid", "profile", "window"}
"""The columns of text that mean something. Others are passed over."""

_PIECE_BYTES, _BY_HAND_BYTES, _HEAD_BYTES, _FOOTER_BYTES = 4 << 20, 4 << 10, 1 << 20, 1 << 20
_HEAD_LINES = (128, 16_384)
_LENGTH_KEYS = {"recordlength", "numberofdatapoints", "numberofpoints", "numpoints", "points"}
_TOTALS = ("total", "sum", "mean", "average")
_BLOCK = re.compile(rb"^BEGIN\b", re.IGNORECASE | re.MULTILINE)
_END = re.compile(r"\W*END\b", re.IGNORECASE)


class _Stray(Exception):
    """A line that is no row of the table, with the rows of its piece that came before it."""

    def __init__(self, offset: int, before: list[Columns]) -> None:
        self.offset, self.before = offset, before


def read(path: Path) -> Contents:
    """The columns of a table. Those of further `BEGIN` blocks are named `block 2 ...` and so on."""
    size = path.stat().st_size
    check_limit(path, size, limits.MAX_TEXT_BYTES, "bytes")
    if ends_inside_number(bytes_at(path, max(0, size - TAIL_BYTES), TAIL_BYTES)):
        raise _fault(path, size - 1, "the file is truncated inside a number")
    contents, footer = _read_table(path, 0)
    for number in itertools.count(2):
        block = _BLOCK.search(bytes_at(path, footer, _FOOTER_BYTES).replace(b"\r", b"\n"))
        if not block:
            break
        more, footer = _read_table(path, footer + block.start())
        contents.arrays.update({f"block {number} {name}": x for name, x in more.arrays.items()})
    return contents


def _read_table(path: Path, offset: int) -> tuple[Contents, int]:
    """The table that starts at or after `offset`, and the offset at which it ends."""
    layout, header = _read_head(path, offset)
    start = offset + sum(map(len, header))
    parts, end = _read_body(path, layout, start)
    if not sum(len(piece[0]) for piece in parts):
        raise _fault(path, start, "the table has no rows")
    arrays = {
        layout.names[column]: np.concatenate([piece[index] for piece in parts])
        for index, column in enumerate(layout.columns)
    }
    arrays |= {
        name: x.real for name, x in arrays.items() if np.iscomplexobj(x) and not x.imag.any()
    }
    rows = functools.partial(_rows, path, layout, start)
    count = len(arrays[layout.names[layout.columns[0]]])
    for column, name in enumerate(layout.names):
        if name not in arrays and without_unit(name) in TEXT_COLUMNS:
            cells = ("".join(row[column : column + 1]) for _, row in rows())
            arrays[name] = np.array(list(itertools.islice(cells, count)))
            if arrays[name][-1].lower() in _TOTALS:
                arrays, count = {key: column[:-1] for key, column in arrays.items()}, count - 1

    def line_of(row: int) -> int:
        return line_number(path, next(itertools.islice(rows(), row, None))[0])

    contents = Contents(path, "text", arrays, layout.facts, True, line_of)
    _check_whole(contents, count, any(map(_BLOCK.match, header)), end)
    return contents, end


def _read_head(path: Path, offset: int) -> tuple[Layout, list[bytes]]:
    """The layout, and the lines above the numbers. Most files show both in their first lines."""
    data = next(pieces(path, offset, _HEAD_BYTES), (0, b""))[1]
    layout = None
    for count in _HEAD_LINES:
        raw = [line[0] for line in itertools.islice(LINE.finditer(data), count)]
        lines = list(map(decode, raw))
        ends = (index for index, line in enumerate(lines) if _END.match(line))
        opened = any(map(_BLOCK.match, raw))
        layout = find_layout(lines[: next(ends, None)] if opened else lines)
        may_be_settings = layout and len(layout.columns) == 1 and layout.columns[0] > 0
        if len(raw) < count or (layout and layout.start < count // 2 and not may_be_settings):
            break
    if layout is None:
        raise InputError(f"{path} holds no table of numbers.")
    check_limit(path, len(layout.columns), limits.MAX_PROFILES, "columns")
    return layout, raw[: layout.start]


def _read_body(path: Path, layout: Layout, start: int) -> tuple[list[Columns], int]:
    """The rows in pieces, and the offset of the first line after them."""
    parts: list[Columns] = []
    values = 0
    try:
        for parsed in _parse_ahead(path, layout, start):
            parts += parsed
            values += sum(len(piece[0]) for piece in parsed) * len(layout.columns)
            check_limit(path, values, limits.MAX_VALUES, "numbers or more")
    except _Stray as stray:
        _check_footer(path, layout, stray.offset)
        return parts + stray.before, stray.offset
    return parts, path.stat().st_size


def _parse_ahead(path: Path, layout: Layout, start: int) -> Iterator[list[Columns]]:
    """Parse pieces on every core, but no further ahead than that."""
    workers = min(os.cpu_count() or 1, 8)
    with ThreadPoolExecutor(workers) as pool:
        pending: deque[Future[list[Columns]]] = deque()
        for offset, data in pieces(path, start, _PIECE_BYTES):
            pending.append(pool.submit(_parse, layout, offset, data))
            if len(pending) > workers:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def _parse(layout: Layout, offset: int, data: bytes) -> list[Columns]:
    middle = LINE.search(data, len(data) // 2)
    if len(data) < _BY_HAND_BYTES or not middle or middle.end() == len(data):
        return _parse_by_hand(layout, offset, data)
    try:
        columns = _parse_by_library(layout, data)
        if all(np.isfinite(column).all() for column in columns):
            return [columns]
    except (ValueError, KeyError):
        pass
    first = _parse(layout, offset, data[: middle.end()])
    try:
        return first + _parse(layout, offset + middle.end(), data[middle.end() :])
    except _Stray as stray:
        raise _Stray(stray.offset, first + stray.before) from None


def _parse_by_library(layout: Layout, data: bytes) -> Columns:
    separator, decimal = layout.dialect
    if separator == " ":
        lines = io.StringIO(decode(data).replace(decimal, "."), newline=None)
        return list(np.loadtxt(lines, comments=None, usecols=layout.columns, ndmin=2).T)
    import pyarrow as pa
    from pyarrow import csv

    types = {f"f{column}": pa.float64() for column in layout.columns}
    table = csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(use_threads=False, block_size=len(data), autogenerate_column_names=True),
        csv.ParseOptions(delimiter=separator),
        csv.ConvertOptions(
            column_types=types, include_columns=list(types), null_values=[], decimal_point=decimal
        ),
    )
    if _has_more_numbers(layout, layout.dialect.cells(_first_line(data))):
        raise ValueError
    return [np.from_dlpack(column.chunk(0)) for column in table.combine_chunks().columns]


def _parse_by_hand(layout: Layout, offset: int, data: bytes) -> list[Columns]:
    rows: list[list[float | complex | None]] = []

    def parsed() -> list[Columns]:
        return [list(np.array(rows).T)] if rows else []

    for line in data.splitlines(keepends=True):
        row = _cells(layout, line)
        if any(row):
            values = layout.values(row)
            is_sound = None not in values and all(map(cmath.isfinite, values))  # type: ignore[arg-type]
            if not is_sound or _has_more_numbers(layout, row):
                raise _Stray(offset, parsed())
            rows.append(values)
        offset += len(line)
    return parsed()


def _has_more_numbers(layout: Layout, row: list[str]) -> bool:
    """Whether a row runs on, as when two were joined or a comma parted a number."""
    beyond = row[len(layout.names) :]
    return any(layout.dialect.number(cell) is not None for cell in beyond)


def _check_footer(path: Path, layout: Layout, offset: int) -> None:
    """Refuse the line at `offset` unless the table is over there."""
    first, *rest = bytes_at(path, offset, _FOOTER_BYTES).splitlines()
    row = _cells(layout, first)
    rest = [] if _END.match(decode(first)) else rest
    is_over = not layout.is_meant_as_data(row) or layout.is_off_screen(row)
    if is_over and not any(layout.fits(_cells(layout, x)) for x in rest):
        return
    for column, value in zip(layout.columns, layout.values(row), strict=True):
        name = layout.names[column]
        if not any(row[column : column + 1]):
            cause = f"'{name}' has no value, so the row is incomplete or the file truncated"
            raise _fault(path, offset, cause)
        if value is None or not cmath.isfinite(value):
            raise _fault(path, offset, f"'{name}' is {row[column][:40]!r}, not a finite number")
    raise _fault(path, offset, "the row has more numbers than the others")


def _check_whole(contents: Contents, rows: int, opened: bool, end: int) -> None:
    path = contents.path
    if opened and end == path.stat().st_size:
        raise _fault(path, end - 1, "the file is truncated, since its BEGIN has no END")
    segment = contents.quantity({"segmentsize"}) or 0
    stated = contents.quantity(_LENGTH_KEYS) or segment * (contents.quantity({"segments"}) or 1)
    _, gating = contents.fact({"gating"}) or ("", "0% to 100%")  # Only that part was saved.
    if rows < stated and re.match(r"0([.,]0*)?% to 100", str(gating), re.IGNORECASE):
        cause = f"the file is truncated, with {rows:,} of the {stated:,.0f} rows that it states"
        raise _fault(path, end - 1, cause)


def _rows(path: Path, layout: Layout, start: int) -> Iterator[tuple[int, list[str]]]:
    """The offset and the cells of each row."""
    for offset, data in pieces(path, start, _PIECE_BYTES):
        for line in LINE.finditer(data):
            if any(row := _cells(layout, line[0])):
                yield offset + line.start(), row


def _cells(layout: Layout, line: bytes) -> list[str]:
    text = decode(line)
    return [] if is_remark(text) else layout.dialect.cells(text)


def _first_line(data: bytes) -> str:
    return decode(re.split(rb"[\r\n]", data.lstrip(b"\r\n")[:65_536], maxsplit=1)[0])


def _fault(path: Path, offset: int, cause: str) -> InputError:
    return line_fault(path, line_number(path, offset), cause)
