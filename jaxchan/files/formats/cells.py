"""Lines of text to cells, and cells to numbers."""

import csv
import re
from collections.abc import Sequence
from typing import NamedTuple

_UNSIGNED = r"(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_REAL = re.compile(rf"[-+]?(?:{_UNSIGNED}|nan|inf|infinity)", re.IGNORECASE | re.ASCII)
_COMPLEX = re.compile(rf"\(?(?:[-+]?{_UNSIGNED} ?)?[-+]? ?{_UNSIGNED}[ij]\)?", re.IGNORECASE)
_ONE_NUMBER = re.compile(r"[-+]?\d+(,\d+)?(e[-+]?\d+)?,?", re.IGNORECASE)
_NOT_TWO_NUMBERS = re.compile(r"-0,\d+|[-+]?\d+,0\d+|[-+]?\d+,\d+e[-+]?\d+", re.IGNORECASE)
_LONGEST_NUMBER = 80


class Dialect(NamedTuple):
    """What parts the cells, where a space stands for any run of blanks, and marks decimals."""

    separator: str
    decimal: str = "."

    def cells(self, line: str) -> list[str]:
        if self.separator == " ":
            return [cell.strip('"') for cell in re.split(r"\s+(?![\s(\[])|\s+$", line.strip())]
        if '"' not in line:
            return [cell.strip() for cell in line.split(self.separator)]
        row = next(
            csv.reader([line.strip("\r\n")], delimiter=self.separator, skipinitialspace=True)
        )
        return [cell.strip() for cell in row]

    def number(self, cell: str) -> float | complex | None:
        """The value of a cell, or None if it is not a number."""
        if len(cell) > _LONGEST_NUMBER or (self.decimal == "," and "." in cell):
            return None
        cell = cell.replace(self.decimal, ".").replace("\N{MINUS SIGN}", "-")
        if _REAL.fullmatch(cell):
            return float(cell)
        if _COMPLEX.fullmatch(cell):
            return complex(cell.lower().replace(" ", "").replace("i", "j"))
        return None


_DIALECTS = [Dialect(separator, decimal) for decimal in ".," for separator in ",;\t| "]


def decode(line: bytes) -> str:
    return line.decode("utf-8-sig", errors="replace")


def find_dialect(lines: Sequence[str]) -> Dialect:
    """The dialect that makes numbers of the most digits in these lines of a table's body."""
    lines = [line.strip() for line in lines]
    single = [line for line in lines if _ONE_NUMBER.fullmatch(line)]
    if 2 * len(single) > len(lines) and any(map(_NOT_TWO_NUMBERS.fullmatch, single)):
        return Dialect(";", ",")  # One column with decimal commas.

    def digits(dialect: Dialect) -> int:
        cells = (cell for line in lines for cell in dialect.cells(line))
        numbers = "".join(cell for cell in cells if dialect.number(cell) is not None)
        return len(re.sub(r"\D", "", numbers))

    text = "".join(lines)
    possible = (d for d in _DIALECTS if d.separator in text or d == _DIALECTS[0])
    return max(possible, key=digits)


def ends_inside_number(end: bytes) -> bool:
    """Whether the text stops short of the fixed form that ends each of the lines before."""
    lines = end.splitlines()[1:]
    if len(lines) < 16 or not re.search(rb"[\d.eE+-]\Z", end):
        return False
    tails = (re.sub(rb"\d", b"0", re.split(rb"[^\w.+-]", line[-40:])[-1]) for line in lines)
    *forms, last = (tail.lstrip(b"+-0").replace(b"-", b"+") for tail in tails)
    if not all(forms):
        return False
    if all(b"e" in form.lower() for form in forms):
        return b"e" not in last.lower() or last.lower().split(b"e")[1] in _cut_exponents(forms)
    return len(forms) >= 64 and len(set(forms)) == 1 and len(last) < len(forms[0])


def _cut_exponents(forms: list[bytes]) -> set[bytes]:
    shortest = min((form.lower().split(b"e")[1] for form in forms), key=len)
    return {shortest[:length] for length in range(len(shortest))}
