"""A text file's bytes in pieces of whole lines, whichever line ends it has."""

import re
from collections.abc import Iterator
from pathlib import Path

from jaxchan.errors import InputError
from jaxchan.files.limits import MAX_LINE_BYTES, check_limit

LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


def pieces(path: Path, offset: int, size: int = 2 << 20) -> Iterator[tuple[int, bytes]]:
    """The offset and the bytes of each piece from `offset` on: `size` and the rest of a line."""
    with path.open("rb") as file:
        while True:
            file.seek(offset + size)
            rest, reach = b"", 4096
            while (more := file.read(reach)) and not re.search(rb"\n|\r.", rest := rest + more):
                reach *= 4
                check_limit(path, len(rest), MAX_LINE_BYTES, "bytes or more in one line")
            line = LINE.match(rest)
            file.seek(offset)
            data = file.read(size + (line.end() if line else 0))
            if not data:
                return
            yield offset, data
            offset += len(data)


def bytes_at(path: Path, offset: int, size: int) -> bytes:
    with path.open("rb") as file:
        file.seek(offset)
        return file.read(size)


def line_number(path: Path, offset: int) -> int:
    """The line, counted from 1, that holds the byte at `offset`."""
    lines = 0
    for start, data in pieces(path, 0):
        if start + len(data) > offset:
            return lines + len(data[: offset - start + 1].splitlines())
        lines += data.count(b"\n") + data.count(b"\r") - data.count(b"\r\n")
    return lines + 1


def line_fault(path: Path, line: int, cause: str) -> InputError:
    return InputError(f"{path}, line {line}: {cause}. Mend the line, or export the file again.")
