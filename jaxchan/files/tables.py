"""CSV tables in which a user's text cannot become a spreadsheet formula."""

import csv
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from jaxchan.files.atomic import whole_file

_FORMULA_STARTS = ("=", "+", "-", "@")


def write_table(path: str | Path, rows: Iterable[Mapping[str, Any]]) -> None:
    """Write rows as CSV, with columns in their order of first appearance. None is left empty."""
    rows = list(rows)
    columns = list(dict.fromkeys(column for row in rows for column in row))
    with whole_file(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(map(inert, columns))
        writer.writerows([inert(row.get(column)) for column in columns] for row in rows)


def inert(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would evaluate. Numbers pass.

    >>> inert("=1+1"), inert("550mV"), inert(-3)
    ("'=1+1", '550mV', -3)
    """
    if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS):
        return f"'{cell}"
    return cell
